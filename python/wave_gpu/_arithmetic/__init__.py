"""NumPy's operators, indexing by arrays and ranges, for arrays on a device."""
