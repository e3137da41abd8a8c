"""How a table becomes a Fit. `driver.fit` lists the steps."""
