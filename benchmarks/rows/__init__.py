"""The families of rows that `gpu.py` runs."""
