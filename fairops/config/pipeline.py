"""From a pipeline file and the flags that override it, to checked settings."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Container, Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from ..errors import InputError, did_you_mean
from . import bundled
from .options import Record, Trait, as_text, names_with, several
from .records import Derived, Download, Match, ReasonWording
from .settings import NAME_LENGTH, Settings
from .yamlfile import read_mapping

DEFAULT_PIPELINE = "adult"
BUNDLED = "bundled:"  # before the name of a table that travels with fairops

_TABLE_SUFFIXES = re.compile(
    r"(\.(csv|tsv|txt|data?|parquet|pq|xls[xmb]?|ods|arff|sas7bdat|xpt|dta|z?sav|gz|bz2|xz|zip|zst))+$",
    re.IGNORECASE,
)
_REQUIRED = {
    "target": "Name the column to predict with --target.",
    "favourable": "Name the label that is good for the person with --favourable: it is never "
    "guessed.",
    "sensitive": "Name the column that holds the groups with --sensitive.",
}
_DIRECTIONS = ("increasing", "decreasing", "free")
_INNER_RECORDS = {"download": (Download,), "derive": (Derived, Match), "reasons": (ReasonWording,)}

R = TypeVar("R", bound=Record)


def bundled_pipelines() -> dict[str, Path]:
    return {path.stem: path for path in sorted(bundled.folder("pipelines").glob("*.yaml"))}


def load_settings(
    pipeline: str | Path | None,
    overrides: Mapping[str, Any],
    *,
    has_table: bool = False,
    inherit: Callable[[str], Mapping[str, Any]] | None = None,
) -> Settings:
    """Check a run's settings: those of a version that it renews, under its pipeline and options.

    Args:
        pipeline: A file or a bundled name. Default: Adult's, unless there is a table or `renew`.
        overrides: The options. One that is None is not given.
        has_table: Whether the caller holds the rows, so that no file need be named.
        inherit: Gives the settings of the version that `renew` names, as a pipeline's keys.
    """
    flags = _given(overrides)
    if not pipeline and not has_table and not flags.keys() & {"data", "download", "renew"}:
        pipeline = DEFAULT_PIPELINE
    path = find_pipeline(pipeline) if pipeline else None
    stored = read_pipeline(path) if path else {}
    given = stored | flags
    has_table = has_table or bool(given.keys() & {"data", "download"})
    if "renew" in given:
        if not has_table:
            raise InputError("--renew tunes on a new table. Give it with --data.")
        if inherit:
            stored = overlaid(inherit(str(given["renew"])), stored)
    stem = path.stem if path else _TABLE_SUFFIXES.sub("", Path(str(flags.get("data", ""))).name)
    settings = checked(Settings, {"name": _model_name(stem)} | overlaid(stored, flags), path, flags)
    if not has_table:
        raise InputError(f"The pipeline {settings.name!r} names no table. Give one with --data.")
    return settings


def overlaid(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """One set of settings on top of another.

    The upper one's lists of columns add to the lower one's, so that no option makes a leak or a
    group a feature by the way. Anything else replaces what it contradicts.
    """
    values = {**under, **over}
    rivals = [("objective", "cost_ratio"), ("cost_ratio", "objective")]
    # The objective "selection_rate" seeks the share that --approve would fix.
    if under.get("objective") == "selection_rate":
        rivals.append(("approve", "objective"))
    if over.get("objective") == "selection_rate":
        rivals.append(("objective", "approve"))
    for key, rival in rivals:
        if key in over and rival not in over:
            values.pop(rival, None)

    unread = _listed(over, "drop", "protected", "sensitive")  # so they need no direction or code
    undone = dict.fromkeys(_DIRECTIONS, unread + _listed(over, *_DIRECTIONS))
    undone["drop"] = _listed(over, "allow_feature")
    undone["code"] = [code for code in _listed(under, "code") if code.rpartition("=")[0] in unread]
    for key in names_with(Trait.ADDS, Settings):
        kept = [name for name in _listed(under, key) if name not in undone.get(key, ())]
        values[key] = kept + [name for name in _listed(over, key) if name not in kept]
    still_named = _listed(values, "sensitive", "target")
    values["protected"] += [name for name in _listed(under, "sensitive") if name not in still_named]
    return values


def _listed(source: Mapping[str, Any], *keys: str) -> list[Any]:
    return [as_text(value) for key in keys for value in several(source.get(key, ()))]


def checked(
    record: type[R], values: Mapping[str, Any], path: Path | None = None, flags: Container[str] = ()
) -> R:
    """The values as a record, or an `InputError` that names each wrong option or key of `path`."""
    try:
        return record.model_validate(values)
    except ValidationError as error:
        problems = error.errors()
    # A misspelt key also looks like a missing one.
    unknown_keys = [problem for problem in problems if problem["type"] == "extra_forbidden"]
    problems = unknown_keys or problems
    first_by_key = {problem["loc"][:1]: problem for problem in reversed(problems)}
    sentences = [_explain(problem, path, flags) for problem in reversed(first_by_key.values())]
    raise InputError("\n".join(sentences))


def _given(values: Mapping[Any, Any]) -> dict[str, Any]:
    """The values with "_" for "-" in their keys, and without the options that are None."""
    given: dict[str, Any] = {}
    for spelt, value in values.items():
        key = str(spelt).replace("-", "_")
        if key in given:
            raise InputError(f"The key {key!r} is given twice.")
        if value is not None or key not in Settings.model_fields:
            given[key] = value
    return given


def find_pipeline(pipeline: str | Path) -> Path:
    """The file of a pipeline, given its path or a bundled one's name."""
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
    """A pipeline file's keys, with its paths taken from the file's own folder."""
    stored = _given(read_mapping(path))
    for key in ("data", "expectations"):
        place = stored.get(key)
        if isinstance(place, str) and not place.startswith(BUNDLED) and "://" not in place:
            stored[key] = str(path.parent / Path(place).expanduser())
    return stored


def _model_name(stem: str) -> str:
    """A name that every registry takes, made from a file's stem."""
    letters = "".join(
        letter
        for letter in unicodedata.normalize("NFKD", stem)
        if not unicodedata.combining(letter)
    )
    name = re.sub(r"[^a-z0-9._]+", "-", letters.casefold())[:NAME_LENGTH].strip("-._")
    if name or not stem:
        return name or "model"
    # Two files named in another script must not share a model.
    return f"model-{sha256(stem.encode(errors='replace')).hexdigest()[:6]}"


def _explain(problem: Mapping[str, Any], path: Path | None, flags: Container[str]) -> str:
    """One of pydantic's errors as a sentence that names the flag, or the key and its file."""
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
    if kind in ("missing", "too_short"):
        return f"{place} is {'missing' if kind == 'missing' else 'empty'}."
    wanted = re.sub(r"^\w+ should| or instance of \w+", "", message.partition(", unable")[0])
    wanted = wanted.replace("a valid dictionary", "lines of `key: value`").replace("valid ", "")
    wanted = wanted.replace("a integer", "an integer")
    given = problem["input"]
    shown = f"a {type(given).__name__}" if isinstance(given, list | dict) else repr(given)
    is_percentage = kind == "less_than" and problem["ctx"]["lt"] <= 1 <= float(given) < 100
    hint = f" Write {float(given):g}% as {float(given) / 100:g}." if is_percentage else ""
    return f"{place} must {wanted.strip()}, not {shown}.{hint}"
