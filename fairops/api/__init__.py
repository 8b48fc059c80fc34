"""The functions that Python users call, as `fairops.tune` and its like."""
