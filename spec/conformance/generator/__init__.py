"""The reference that writes the conformance cases. It uses plain Python, NumPy and mpmath, and nothing of WAVE's."""
