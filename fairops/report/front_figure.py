"""The name by which jobs/tuning.py draws the front."""

from .front import front_picture as front_figure

__all__ = ["front_figure"]
