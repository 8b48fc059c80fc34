"""The largest input that fairops takes."""

from ..errors import InputError

MAX_BYTES = 2**30  # of a file, and of its content once unpacked
MAX_MEMORY = 4 * 2**30  # of the values in a Parquet file, which stores repeats only once
MAX_ROWS = 10_000_000
MAX_COLUMNS = 2_000
MAX_GROUPS = 100  # in one grouping; the inequalities grow with the square of it


def require_shape(rows: int, columns: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"The table has over {MAX_ROWS:,} rows, the limit. Use a part of it.")
    if columns > MAX_COLUMNS:
        raise InputError(
            f"The table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Remove some."
        )


def require_memory(size: int) -> None:
    if size > MAX_MEMORY:
        raise InputError(
            f"Its values take over {MAX_MEMORY / 2**30:g} GiB of memory, the limit. "
            "Use fewer rows or columns."
        )


def require_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"The file holds over {MAX_BYTES / 2**30:g} GiB, the limit. Save it as Parquet, "
            "or use a part of it."
        )
