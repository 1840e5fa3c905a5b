"""Conversion of CAN logs, speed traces and a label sheet into a Parquet dataset."""
