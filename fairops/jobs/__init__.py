"""The jobs, each from a table to its result. Commands and Python callers share them."""
