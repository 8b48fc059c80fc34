"""The debiasing methods, and the learners they share. The only importer of torch."""
