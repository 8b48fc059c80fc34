"""The name by which jobs/tuning.py tabulates the front."""

from .front import front_table

__all__ = ["front_table"]
