"""The figures of `audit`, on any system's decisions, and of `check`, on a model's new rows."""
