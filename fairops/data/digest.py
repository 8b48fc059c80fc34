"""A table's hash: the same for the same content, whichever way it was saved."""

from __future__ import annotations

from contextlib import suppress
from hashlib import sha256

import numpy as np

from ..errors import CellError
from ..model import coerce
from ..model.schema import Column
from .cells import converted, folded
from .parsing import ColumnParser, as_text, guess_kind
from .reading import UNNAMED
from .records import fold


def table_hash(parser: ColumnParser) -> str:
    """The order of rows counts, since the split depends on it. That of columns does not."""
    names = (name for name in parser.table if not name.startswith(UNNAMED))
    parts = sorted(sha256(fold(n).encode() + b"\0" + _content(parser, n)).digest() for n in names)
    return sha256(b"".join(parts)).hexdigest()


def _content(parser: ColumnParser, name: str) -> bytes:
    kind = guess_kind(parser.table[name])
    if kind != "category":
        with suppress(CellError):
            numbers = converted(parser.plain(name, kind), Column(name, kind).coerce)
            if not np.isnan(numbers).all():
                # There are many NaNs and two zeros.
                return np.where(np.isnan(numbers), np.inf, numbers + 0.0).astype("<f8").tobytes()
    codes, values = as_text(parser.table[name]).factorize(use_na_sentinel=False)
    keys = folded(values.to_series()).str.normalize("NFC")
    merged, keys = keys.mask(keys.isin(coerce.UNSAID), "").factorize()
    return "\0".join(keys.tolist()).encode() + merged[codes].astype("<i4").tobytes()
