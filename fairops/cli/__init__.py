"""Parses, calls, prints. Each command imports its heavy libraries only when it runs."""
