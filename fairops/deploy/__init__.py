"""Packaging, live counters and guards. With serving/, the only importer of BentoML."""
