"""Makes a command's flags from the options that `config` declares.

Typer reads a function's signature, so these decorators give the command a longer one.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from ..config.options import Option, Record, options_of
from ..config.settings import Settings

Command = Callable[..., None]

_WITH_COMMAS = ("A,B", "SHARES")  # flags with these placeholders take their list in one value
_PIPELINE = typer.Argument(
    metavar="PIPELINE",
    help="A YAML file or a bundled name. Options override it. With neither it nor --data: adult.",
    show_default=False,
)


def with_options(*records: type[Record]) -> Callable[[Command], Command]:
    """Give a command the records' flags, in place of its `**options`. One not given is None."""

    def decorate(command: Command) -> Command:
        *arguments, _ = inspect.signature(command, eval_str=True).parameters.values()
        return _with_signature(command, arguments, records)

    return decorate


def with_settings(command: Command) -> Command:
    """Give a command the pipeline and its flags, in place of its first parameter, the settings."""
    signature = inspect.signature(command, eval_str=True, locals={"Settings": Settings})
    _, *arguments = signature.parameters.values()

    @wraps(command)
    def parsed(pipeline: str | None, data: str | None, **given: Any) -> None:
        from ..api.arguments import settings_and_table

        others = {parameter.name: given.pop(parameter.name) for parameter in arguments}
        settings, _ = settings_and_table(data, pipeline, given)
        command(settings, **others)

    return _with_signature(parsed, [_parameter("pipeline", str, _PIPELINE), *arguments], [Settings])


def _with_signature(command: Any, arguments: list[inspect.Parameter], records: Any) -> Command:
    """Have the command take these arguments, and a flag for each other option of the records."""
    names = {parameter.name for parameter in arguments}
    flags = [
        _flag(option)
        for option in options_of(*records)
        if option.word is not None and option.name not in names
    ]
    parameters = [
        parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in (*arguments, *flags)
    ]
    command.__signature__ = inspect.Signature(parameters)
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def _flag(option: Option) -> inspect.Parameter:
    spelt = option.name.replace("_", "-")
    # A switch has a `--no-` form, which turns a pipeline's `true` off.
    flag = f"--{spelt}/--no-{spelt}" if option.kind is bool else f"--{spelt}"
    is_repeated = option.repeats and option.word not in _WITH_COMMAS
    about = typer.Option(
        flag,
        metavar=option.word or None,
        help=f"{option.help} Repeatable." if is_repeated else option.help,
        rich_help_panel=option.panel,
        show_default=False,
    )
    # The record checks every value, so a flag and a pipeline's key get the same message.
    kind = option.kind if option.kind in (bool, int, float) else str
    return _parameter(option.name, list[str] if option.repeats else kind, about)


def _parameter(name: str, kind: Any, about: Any) -> inspect.Parameter:
    # None means "not given", which lets the pipeline's value or the default through.
    annotation = Annotated[kind | None, about]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
