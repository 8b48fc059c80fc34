"""Files that declare their columns' types: Parquet and ARFF."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

import arff
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..errors import InputError
from . import capacity
from .provenance import record

_INTEGERS = {
    pa.type_for_alias(f"{kind.lower()}{bits}"): pd.api.types.pandas_dtype(f"{kind}{bits}")
    for kind in ("Int", "UInt")
    for bits in (8, 16, 32, 64)
}
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"(@attribute +(?:{_QUOTED}|\S+) +)(integer|date)\b *(.*)", re.I)
_BETWEEN = re.compile(rf"({_QUOTED})|\s*[,\t]\s*")
_JAVA_DATES = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m"}
_JAVA_DATES |= {"dd": "%d", "d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M"}
_JAVA_DATES |= {"ss": "%S", "SSS": "%f", "a": "%p", "EEE": "%a", "EEEE": "%A", "Z": "%z"}


def from_arrow(stored: pa.Table) -> pd.DataFrame:
    """The table in pandas, where a null makes no floats of whole numbers."""
    frame = stored.to_pandas(ignore_metadata=True, types_mapper=_INTEGERS.get)
    frame.attrs = {}
    return frame


def read_parquet(content: bytes) -> pd.DataFrame:
    # In nanoseconds, Spark's and Hive's 9999-12-31 would wrap round to 1816.
    file = pq.ParquetFile(pa.BufferReader(content), coerce_int96_timestamp_unit="us")
    capacity.require_shape(file.metadata.num_rows, len(file.schema_arrow))
    _require_room(content, file)
    batches, size = [], 0
    for batch in file.iter_batches():
        size += batch.nbytes
        capacity.require_memory(size)
        batches.append(batch)
    stored = pa.Table.from_batches(batches, file.schema_arrow)
    # pandas stores an index that has no name as a column, under this one.
    index = [name for name in stored.column_names if name.startswith("__index_level_")]
    frame = from_arrow(stored.drop_columns(index))
    # An index of evenly spaced numbers is stored only as its ends and its step.
    for level in (stored.schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(level, dict) and level["name"] and level["name"] not in frame:
            numbers = range(level["start"], level["stop"], level["step"])
            if len(numbers) == len(frame):  # another program may have filtered the rows since
                frame[level["name"]] = numbers
    return frame


def _require_room(content: bytes, file: pq.ParquetFile) -> None:
    """Refuse a file whose values would not fit in memory.

    Parquet stores a repeated value once, so a tiny file can hold gigabytes.
    """
    size, coded = 0, set()
    for group in map(file.metadata.row_group, range(file.num_row_groups)):
        for position, chunk in enumerate(map(group.column, range(group.num_columns))):
            width = max(file.schema.column(position).length or 0, 8)
            size += max(chunk.total_uncompressed_size, chunk.num_values * width)
            is_delta = any(name.startswith("DELTA") for name in chunk.encodings)
            if chunk.physical_type == "BYTE_ARRAY" and chunk.has_dictionary_page and not is_delta:
                coded.add(chunk.path_in_schema)
    capacity.require_memory(size)
    names = [name for name in file.schema_arrow.names if name in coded]
    as_codes = pq.ParquetFile(pa.BufferReader(content), read_dictionary=names)
    for name in names:
        for part in as_codes.read([name]).column(0).chunks:
            if pa.types.is_dictionary(part.type):
                size += pc.sum(pc.binary_length(part.dictionary).take(part.indices)).as_py() or 0
        capacity.require_memory(size)


def read_arff(lines: Iterable[str]) -> pd.DataFrame:
    patterns: dict[int, str] = {}
    try:
        stored = arff.load(_in_liac_s_dialect(lines, patterns))
    except (ValueError, IndexError):
        raise InputError("Its header has a declaration that is not complete.") from None
    frame = pd.DataFrame(stored["data"], columns=[name for name, _ in stored["attributes"]])
    for position, pattern in patterns.items():
        frame.isetitem(position, _dates(frame.iloc[:, position], pattern))
    frame.attrs["separator"] = ""
    nominal = (name for name, kind in stored["attributes"] if isinstance(kind, list))
    record(frame, nominal=frozenset(nominal))
    return frame


def _in_liac_s_dialect(lines: Iterable[str], patterns: dict[int, str]) -> Iterator[str]:
    """Rewrite an ARFF file's lines so that liac-arff reads them as Weka does.

    liac-arff knows no tabs or dates, and truncates an `integer`, which Weka reads as a real.

    Each date column's pattern goes into `patterns`, by its position.
    """
    position = -1
    for line in map(str.strip, lines):
        if line.startswith("@"):
            line = line.replace("\t", " ")
            if line.lower().startswith("@attribute"):
                position += 1
            if match := _ATTRIBUTE.fullmatch(line):
                is_date = match[2].lower() == "date"
                line = match[1] + ("string" if is_date else "numeric")
                if is_date:
                    patterns[position] = re.sub(r"""^(["'])(.*)\1$""", r"\2", match[3])
        elif "\t" in line and not line.startswith("{"):
            line = _BETWEEN.sub(lambda gap: gap[1] or ",", line)
        yield line


def _dates(cells: pd.Series, pattern: str) -> pd.Series:
    """Read dates by a `pattern` in the notation of Java's SimpleDateFormat."""

    def translate(token: re.Match[str]) -> str:
        return token[1] or _JAVA_DATES.get(token[0], token[0])

    form = re.sub(r"'([^']+)'|([a-zA-Z])\2*", translate, pattern.replace("\\'", "'"))
    try:
        return pd.to_datetime(cells, format=form or "ISO8601")
    except ValueError:
        declared = pattern or "yyyy-MM-dd'T'HH:mm:ss"
        raise InputError(f"Not every date in {cells.name!r} has the form {declared}.") from None
