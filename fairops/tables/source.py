"""The table that the settings name: the user's file, a bundled one or a download."""

from __future__ import annotations

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pandas as pd

from ..config.pipeline import BUNDLED
from ..config.records import Download
from ..config.settings import PopulationOptions, Settings
from ..errors import InputError, did_you_mean
from .kinds import guess_kind
from .missing import blank_missing
from .provenance import provenance
from .reading import as_table, read_table, require_named
from .records import fold

_TABLES = Path(__file__).parent / "bundled"


def load_table(settings: Settings, frame: Any = None) -> pd.DataFrame:
    """The whole table, checked to have every column that the settings name.

    `frame` is a pandas or polars DataFrame, to be read in place of the settings' file.
    """
    named = [
        *map(settings.source_of, (settings.target, *settings.sensitive, *settings.protected)),
        *filter(None, (settings.person, settings.time, settings.weight, settings.incumbent)),
        *filter(None, [settings.within]),
        *settings.features,
        *settings.drop,
        *settings.categorical,
        *settings.allow_feature,
        *settings.keep_rows,
        *settings.drop_rows,
        *settings.order,
    ]
    if frame is None:
        table = read_table(locate(settings), named, header=settings.header)
    else:
        table = as_table(frame, named)
    require_named(table, named)
    for name in (settings.target, *settings.sensitive, *settings.protected):
        if fold(settings.source_of(name)) != fold(name) and fold(name) in map(fold, table):
            raise InputError(
                f"The pipeline derives {name!r}, but the table has a column of that name. "
                "Give the derived one another."
            )
    if table.empty:
        raise InputError("The table has a header but no rows.")
    return blank_missing(_with_special_codes(table, settings), settings.missing)


def _with_special_codes(table: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """The table, with SPSS's user-missing codes back in the columns that have no other role."""
    labels_and_groups = (settings.target, *settings.sensitive, *settings.protected)
    roles = {*map(settings.source_of, labels_and_groups), *settings.keep_rows, *settings.drop_rows}
    others = (settings.person, settings.time, settings.weight, settings.incumbent, settings.within)
    roles.update(filter(None, others))
    for name, book in provenance(table).codebooks.items():
        if book.missing and name in table and name not in roles:
            kind = "category" if name in settings.categorical else guess_kind(table[name])
            if kind != "date":
                table[name] = book.restored(table[name], book.missing, as_labels=kind != "number")
    return table


def locate(settings: PopulationOptions) -> str | Path:
    """The table's file, downloaded first if need be."""
    if settings.data is None:
        if settings.download is None:
            raise InputError("There is no table to read. Give one with --data.")
        return _fetch(settings.download)
    if not settings.data.startswith(BUNDLED):
        return settings.data
    name = settings.data.removeprefix(BUNDLED)
    known = {path.name.partition(".")[0]: path for path in sorted(_TABLES.glob("*.csv.*"))}
    if name not in known:
        raise InputError(
            f"There is no bundled table {name!r}.{did_you_mean(name, known)} "
            f"There are: {', '.join(known)}."
        )
    return known[name]


def _fetch(download: Download) -> str:
    import pooch

    name = f"{download.sha256[:16]}-{Path(urlsplit(download.url).path).name}"
    try:
        known_hash = f"sha256:{download.sha256}"
        return str(pooch.retrieve(download.url, known_hash, name, pooch.os_cache("fairops")))
    except OSError as error:
        problem = f"Cannot download {download.url} ({type(error).__name__})."
    except ValueError:
        problem = f"The file at {download.url} does not have the pipeline's SHA-256."
    raise InputError(f"{problem} Give a copy of your own with --data.")
