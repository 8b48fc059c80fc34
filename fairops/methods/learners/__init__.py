"""The learners that methods share. Each fits weighted rows and returns a scorer."""
