"""The command line: it parses the flags, calls `api` or `jobs`, and prints the result.

A command has a module with a Typer called `commands`, which `main.py` adds. It imports its heavy
libraries only when it runs, so that `--help` is quick. The sentences come from `report`.
"""
