"""TabICLv2's network: attention down the columns, across each row, then over the rows."""
