"""An audit of any system's decisions."""
