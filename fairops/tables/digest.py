"""A table's hash: the same for the same content, whichever way it was saved."""

from __future__ import annotations

from hashlib import sha256

import numpy as np

from .content import Contents
from .reading import UNNAMED
from .records import fold


def table_hash(contents: Contents) -> str:
    """Hash a table's content, which is how stores know it.

    The order of the rows counts, and that of the columns does not.
    """
    names = (name for name in contents.parser.table if not name.startswith(UNNAMED))
    parts = sorted(
        sha256(fold(name).encode() + b"\0" + _bytes(contents, name)).digest() for name in names
    )
    return sha256(b"".join(parts)).hexdigest()


def _bytes(contents: Contents, name: str) -> bytes:
    content = contents.read(name, contents.parser.kind(name))
    if content.kind == "number" and (contents.parser.column(name, "number").unit or "").islower():
        content = contents.read(name, "category")  # the word in "36 months" is content too
    if content.is_text:
        return "\0".join(content.values).encode() + content.codes.astype("<i4").tobytes()
    # NaNs differ in their bits, so infinity stands for them all.
    return np.nan_to_num(content.values, nan=np.inf)[content.codes].astype("<f8").tobytes()
