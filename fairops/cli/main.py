"""The `fairops` command."""

from __future__ import annotations

import atexit
import gc
import io
import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperGroup, TyperOption

from .. import __version__
from . import audit, check, deploy, export, predict, registry, reproduce, tune, ui, validate
from .failures import explained


class _Commands(TyperGroup):
    """The commands, with help that shows a switch bare. Typer would put `<bool>` after it."""

    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_switches(super().get_params(ctx))

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if command := super().get_command(ctx, cmd_name):
            _with_bare_switches(command.get_params(ctx))
        return command


def _with_bare_switches(parameters: list[Any]) -> list[Any]:
    for parameter in parameters:
        if isinstance(parameter, TyperOption) and parameter.is_flag:
            parameter.metavar = ""
    return parameters


app = typer.Typer(
    cls=_Commands,
    help="Tune a classifier under a fairness limit, certify it on held-out rows, and serve it.",
    add_completion=False,
    no_args_is_help=True,
    # Typer's tracebacks can print local variables, which hold people's rows.
    pretty_exceptions_enable=False,
)
for module in (tune, validate, predict, export, registry, check, deploy, audit, reproduce, ui):
    app.add_typer(module.commands)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"fairops {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None: ...


def main(arguments: Sequence[str] | None = None) -> None:
    gc.set_threshold(1_000_000, 20, 100)  # or full collections walk every library, over and over
    atexit.register(gc.freeze)  # and the last one would take a second
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a group's name may not fit the locale
    with explained():
        app(arguments, prog_name="fairops")
