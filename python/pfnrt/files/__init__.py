"""Reads and writes tables as CSV and Parquet files."""
