"""Keeps the passwords in addresses out of messages and logs."""

import re

# Up to the last @, since people leave that sign unescaped in passwords.
_IN_ADDRESS = re.compile(r"(://[^\s:/]*:)\S*@")
_IN_QUERY = re.compile(r"([?&;]\w*(?:password|pwd|token|secret)\w*=)[^\s&;'\"]*", re.IGNORECASE)


def redact(text: str) -> str:
    """The text with *** for any password, token or secret in an address."""
    return _IN_QUERY.sub(r"\1***", _IN_ADDRESS.sub(r"\1***@", text))
