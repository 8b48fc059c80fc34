"""From a pipeline file and the flags that override it, to checked settings."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ..errors import InputError, did_you_mean
from . import bundled
from .settings import NAME_LENGTH, Derived, Download, Match, Settings, Texts
from .yamlfile import read_mapping

DEFAULT_PIPELINE = "adult"
BUNDLED = "bundled:"  # before the name of a table that travels with fairops

_TABLE_SUFFIXES = re.compile(
    r"(\.(csv|tsv|txt|data?|parquet|pq|xls[xmb]?|ods|arff|gz|bz2|xz|zip|zst))+$", re.IGNORECASE
)
_REQUIRED = {
    "target": "Name the column to predict with --target.",
    "favourable": "Name the label that is good for the person with --favourable: it is never "
    "guessed.",
    "sensitive": "Name the column that holds the groups with --sensitive.",
}
_READINGS = ("missing", "merge", "keep_group")
_DIRECTIONS = ("increasing", "decreasing", "free")
_ADDED_TO = ("drop", "protected", "categorical", "allow_feature", *_READINGS, *_DIRECTIONS)
_TEXTS: TypeAdapter[tuple[str, ...]] = TypeAdapter(Texts)
_INNER_RECORDS = {"download": (Download,), "derive": (Derived, Match)}


def bundled_pipelines() -> dict[str, Path]:
    return {path.stem: path for path in sorted(bundled.folder("pipelines").glob("*.yaml"))}


def load_settings(
    pipeline: str | Path | None, overrides: Mapping[str, Any], *, has_table: bool = False
) -> Settings:
    """The settings of a pipeline, if any, under `overrides`. An override of None is not given."""
    flags = _given(overrides)
    if not pipeline and not has_table and not flags.keys() & {"data", "download"}:
        pipeline = DEFAULT_PIPELINE
    path = find_pipeline(pipeline) if pipeline else None
    stored = read_pipeline(path) if path else {}
    stem = path.stem if path else _TABLE_SUFFIXES.sub("", Path(str(flags.get("data", ""))).name)
    values = {"name": _model_name(stem)} | stored | flags
    for key, rival in (("objective", "cost_ratio"), ("cost_ratio", "objective")):
        if key in flags and rival not in flags:  # both set the objective, and the flag wins
            values.pop(rival, None)
    try:
        settings = Settings.model_validate(values | dict.fromkeys(_DIRECTIONS, ()))
        settings = Settings.model_validate(values | _column_lists(settings, stored, flags))
    except ValidationError as error:
        problems = error.errors()
        # A misspelt key also looks like a missing one.
        problems = [p for p in problems if p["type"] == "extra_forbidden"] or problems
        first = {problem["loc"][:1]: problem for problem in reversed(problems)}
        lines = [explain_problem(problem, path, flags) for problem in reversed(first.values())]
        raise InputError("\n".join(lines)) from None
    if not (has_table or settings.data or settings.download):
        raise InputError(f"The pipeline {settings.name!r} names no table. Give one with --data.")
    return settings


def _column_lists(
    settings: Settings, stored: Mapping[str, Any], flags: Mapping[str, Any]
) -> dict[str, list[str]]:
    """Flags add to these lists, so that no flag makes a leak or a group a feature by the way."""

    def of(source: Mapping[str, Any], key: str) -> tuple[str, ...]:
        return _TEXTS.validate_python(source.get(key, ()))

    lists = {key: [*of(stored, key), *of(flags, key)] for key in _ADDED_TO}
    still_named = (*settings.sensitive, settings.target)
    lists["protected"] += [n for n in of(stored, "sensitive") if n not in still_named]
    wanted = of(flags, "allow_feature")
    lists["drop"] = [n for n in lists["drop"] if n not in wanted or n in of(flags, "drop")]
    redirected = {name for key in _DIRECTIONS for name in of(flags, key)}
    for key in _DIRECTIONS:  # for one column, the flag wins
        lists[key] = [n for n in lists[key] if n not in redirected or n in of(flags, key)]
    return lists


def _given(values: Mapping[Any, Any]) -> dict[str, Any]:
    given: dict[str, Any] = {}
    for spelt, value in values.items():
        key = str(spelt).replace("-", "_")
        if key in given:
            raise InputError(f"The key {key!r} is given twice.")
        if value is not None or key not in Settings.model_fields:
            given[key] = value
    return given


def find_pipeline(pipeline: str | Path) -> Path:
    path, known = Path(pipeline).expanduser(), bundled_pipelines()
    if _TABLE_SUFFIXES.search(path.name):
        raise InputError(f"{path} is a table, not a pipeline file. Give it with --data.")
    if path.is_file():
        return path
    if str(pipeline) in known:
        return known[str(pipeline)]
    raise InputError(
        f"There is no pipeline file {str(pipeline)!r}.{did_you_mean(path.stem, known)} "
        f"The bundled pipelines are: {', '.join(known)}."
    )


def read_pipeline(path: Path) -> dict[str, Any]:
    stored = _given(read_mapping(path))
    for key in ("data", "expectations"):
        place = stored.get(key)
        if isinstance(place, str) and not place.startswith(BUNDLED) and "://" not in place:
            stored[key] = str(path.parent / Path(place).expanduser())
    return stored


def _model_name(stem: str) -> str:
    letters = "".join(
        c for c in unicodedata.normalize("NFKD", stem) if not unicodedata.combining(c)
    )
    name = re.sub(r"[^a-z0-9._]+", "-", letters.casefold())[:NAME_LENGTH].strip("-._")
    if name or not stem:
        return name or "model"
    # Two files named in another script must not share a model.
    return f"model-{sha256(stem.encode(errors='replace')).hexdigest()[:6]}"


def explain_problem(problem: Mapping[str, Any], path: Path | None, flags: Mapping[str, Any]) -> str:
    keys = [str(key) for key in problem["loc"] if not isinstance(key, int)]
    kind = problem["type"]
    message = problem["msg"].removeprefix("Value error, ")
    if not keys:
        return str(message)
    if len(keys) == 1 and keys[0] in _REQUIRED and kind in ("missing", "too_short"):
        return _REQUIRED[keys[0]]
    is_flag = keys[0] in flags or path is None
    if kind == "extra_forbidden":
        records = _INNER_RECORDS.get(keys[0], (Match,)) if len(keys) > 1 else (Settings,)
        hint = did_you_mean(keys[-1], (key for record in records for key in record.model_fields))
        what = "Unknown option" if is_flag else f"{path} has the unknown key"
        return f"{what} {'.'.join(keys)!r}.{hint}"
    place = f"--{'.'.join(keys).replace('_', '-')}" if is_flag else f"{'.'.join(keys)} in {path}"
    if kind == "value_error":
        return f"{place}: {message}"
    if kind == "missing":
        return f"{place} is missing."
    wanted = re.sub(r"^\w+ should| or instance of \w+", "", message.partition(", unable")[0])
    wanted = wanted.replace("a valid dictionary", "lines of `key: value`").replace("valid ", "")
    given = problem["input"]
    shown = f"a {type(given).__name__}" if isinstance(given, list | dict) else repr(given)
    return f"{place} must {wanted.strip()}, not {shown}."
