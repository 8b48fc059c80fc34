"""The debiasing methods, one to a file."""
