"""The learners that methods share, one to a file."""
