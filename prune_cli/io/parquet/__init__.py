"""Predictions in Parquet files and Arrow tables."""
