"""The HTML pages, and the sentences that the terminal shares with them.

`run.py`, `audit.py`, `check.py`, `local_law.py` and `version.py` each fill a page from
`templates/`. The other modules work out what those pages say or draw. Nothing here decides a
verdict.
"""
