"""Files and frames in and out, and how their cells are read."""
