"""MLproject's entry points. MLflow hands over each `-P key=value` as `--key value`."""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import typer

from ..errors import GateError, InputError, NoModelError, did_you_mean
from .audit import NOT_SHOWN
from .failures import INTERRUPTED, explained
from .main import app, main

_OUTCOMES: dict[Any, str] = {0: "done", NOT_SHOWN: "not_shown", INTERRUPTED: "interrupted"}
_OUTCOMES |= {error.status: error.outcome for error in (InputError, GateError, NoModelError)}


def arguments(command: str, pairs: Sequence[str]) -> list[str]:
    """The command line that MLflow's `--key value` pairs stand for."""
    group: Any = typer.main.get_command(app)
    known = {_key(parameter.opts[0]): parameter for parameter in group.commands[command].params}
    options, positionals = [], {}
    for given, value in zip(pairs[::2], pairs[1::2], strict=True):
        key = _key(given)
        if key not in known:
            raise InputError(f"{command} has no parameter {key!r}.{did_you_mean(key, known)}")
        parameter = known[key]
        if not value:
            continue
        if parameter.param_type_name == "argument":
            positionals[key] = value
        elif not parameter.is_flag:
            items = _items(value) if parameter.multiple else [value]
            options += [f"{parameter.opts[0]}={item}" for item in items]
        elif value.lower() == "true":
            options.append(parameter.opts[0])
        elif value.lower() == "false":
            # A switch with no --no- form is off already, since no pipeline can set it.
            options += parameter.secondary_opts[:1]
        else:
            raise InputError(f"{key} is a switch: write -P {key}=true or false, not {value!r}.")
    # MLflow sorts the parameters by name, and the command takes its arguments in its own order.
    in_order = [positionals[key] for key in known if key in positionals]
    return [command, *options, "--", *in_order]


def _key(option: str) -> str:
    return option.lstrip("-").replace("-", "_").lower()


def _items(value: str) -> list[str]:
    """The values of a repeatable option. MLflow rejects a repeated key, so they come as JSON."""
    with suppress(ValueError):
        items = json.loads(value)
        if isinstance(items, list):
            return [item if isinstance(item, str) else json.dumps(item) for item in items]
    return [value]


def _run(command: str, *pairs: str) -> None:
    from ..tracking.runs import launched

    # MLflow turns every failing status into 1, so the run says what happened.
    with explained(), launched() as tags:
        try:
            with explained():
                main(arguments(command, pairs))
        except SystemExit as stop:
            tags["outcome"] = _OUTCOMES.get(stop.code or 0, "failed")
            raise


if __name__ == "__main__":
    _run(*sys.argv[1:])
