"""The Python functions' arguments, made from the declared options."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import Any, Literal, Protocol, TypeVar, cast, get_origin

from ..config.options import Option, Record, options_of
from ..config.pipeline import load_settings
from ..config.settings import Settings
from ..errors import InputError, did_you_mean


class ArrowTable(Protocol):
    """A DataFrame of pandas or polars, or any other table that Arrow can read."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


File = str | os.PathLike[str]
Data = ArrowTable | File
Function = TypeVar("Function", bound=Callable[..., Any])

_NAMING_MODELS = {"against", "renew"}


def takes(*records: type[Record]) -> Callable[[Function], Function]:
    """Put the records' options in place of a function's `**options`, and in its docstring.

    Each defaults to None, which means "not given" and lets a pipeline's value through. The function
    gets only those that are given.
    """

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        *declared, rest = signature.parameters.values()
        options = {
            option.name: option
            for option in options_of(*records)
            if option.name not in signature.parameters
        }
        added = [
            inspect.Parameter(name, rest.KEYWORD_ONLY, default=None, annotation=_annotation(option))
            for name, option in options.items()
        ]
        signature = signature.replace(parameters=[*declared, *added])

        @wraps(function)
        def call(*args: Any, **given: Any) -> Any:
            for name in given.keys() - signature.parameters.keys():
                hint = did_you_mean(name, signature.parameters)
                raise TypeError(f"{function.__name__}() has no argument {name!r}.{hint}")
            given = {name: value for name, value in given.items() if value is not None}
            for name in given.keys() & _NAMING_MODELS:
                require_model_name(given[name], name)
            return function(*args, **given)

        call.__signature__ = signature  # type: ignore[attr-defined]
        lines = "\n".join(option.in_docstring() for option in options.values())
        call.__doc__ = inspect.cleandoc(function.__doc__ or "").replace("    **options", lines)
        return cast(Function, call)

    return decorate


def _annotation(option: Option) -> Any:
    """The type that an option's argument shows in the function's signature."""
    kind: Any = option.kind
    if option.word == "VALUE":
        kind = str | int | float | bool
    elif option.word == "HTML":
        kind = File
    elif kind not in (str, int, float, bool) and get_origin(kind) is not Literal:
        kind = Mapping[str, Any]
    if option.repeats:
        return kind | Iterable[kind] | None
    return kind | None


def require_model_name(value: object, argument: str) -> None:
    """Refuse an estimator, a model or a result in place of a registered model's name."""
    if not isinstance(value, str):
        raise InputError(
            f'`{argument}` takes a registered model\'s name, such as "loans" or "loans/1", not a '
            f"value of type {type(value).__name__}. To test a model that is not registered, put "
            "its decisions in a column and call fairops.audit."
        )


def pipeline_path(pipeline: File | None) -> str:
    """The pipeline's file or bundled name, or "" for none."""
    if not isinstance(pipeline, str | os.PathLike | None):
        raise InputError(
            "`pipeline` takes a YAML file of fairops' arguments, not a value of type "
            f"{type(pipeline).__name__}."
        )
    return os.fspath(pipeline or "")


def frame_or_path(data: Data | None) -> tuple[Any, str | None]:
    """Split `data` into a DataFrame and a path, of which at least one is None."""
    if isinstance(data, str | os.PathLike):
        return None, os.fspath(data)
    if data is None or (hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns")):
        return data, None
    lazy = " Call .collect() on it first." if hasattr(data, "collect") else ""
    raise InputError(
        f"Expected a pandas or polars DataFrame, or a file's path, got {type(data).__name__}.{lazy}"
    )


def settings_and_table(
    data: Data | None, pipeline: File | None, options: Mapping[str, Any]
) -> tuple[Settings, Any]:
    """The settings of `tune` or `validate`, and the DataFrame if one was given."""
    table, path = frame_or_path(data)
    file, given = pipeline_path(pipeline), {**options, "data": path}
    return load_settings(file, given, has_table=table is not None, inherit=_inherited), table


def _inherited(model: str) -> dict[str, Any]:
    from ..jobs.renewing import inherited_settings  # only a renewal waits for MLflow to load

    return inherited_settings(model)
