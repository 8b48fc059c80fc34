"""Care for what leaves the process: atomic writes, redaction and vendored code."""
