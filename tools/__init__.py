"""Commands for working on WAVE. Run them from the root of a clone, as `python -m tools.NAME`."""
