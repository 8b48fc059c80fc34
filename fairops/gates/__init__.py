"""Checks on the data before any training. The only importer of Great Expectations."""
