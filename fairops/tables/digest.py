"""A table's hash: the same for the same content, whichever way it was saved."""

from __future__ import annotations

from hashlib import sha256

import numpy as np

from .content import Contents
from .reading import UNNAMED
from .records import fold


def table_hash(contents: Contents) -> str:
    """The order of rows counts, and that of columns does not. Stores know a table by this."""
    names = (name for name in contents.parser.table if not name.startswith(UNNAMED))
    parts = sorted(sha256(fold(n).encode() + b"\0" + _bytes(contents, n)).digest() for n in names)
    return sha256(b"".join(parts)).hexdigest()


def _bytes(contents: Contents, name: str) -> bytes:
    content = contents.read(name, contents.parser.kind(name))
    if content.kind == "number" and (contents.parser.column(name, "number").unit or "").islower():
        content = contents.read(name, "category")  # the word in "36 months" is content too
    if content.is_text:
        return "\0".join(content.values).encode() + content.codes.astype("<i4").tobytes()
    # There are many NaNs.
    return np.nan_to_num(content.values, nan=np.inf)[content.codes].astype("<f8").tobytes()
