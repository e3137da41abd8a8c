"""The speed, memory and answers of each way to run a fit on this machine."""
