"""Filling the templates. Everything is escaped, and a misspelt name is an error."""

from __future__ import annotations

import math
import re
from datetime import UTC, datetime
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from .. import __version__
from ..auditing.bins import shortened
from ..fairness import rates
from ..model.encoder import MIN_ROWS
from . import wording
from .axis import Axis
from .gauges import axis_for, gauges
from .worst import Worst

_RATES = ("SELECTION", "TRUE_POSITIVE", "FALSE_POSITIVE", "PRECISION", "BAD")


def _with_code(message: str) -> Markup:
    """A message written for the terminal, with what it has in backticks set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(message))))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("fairops.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": wording.percent,
        "cell": wording.cell,
        "decimal": wording.decimal,
        "amount": wording.amount,
        "sentence": wording.sentence,
        "shortened": shortened,
        "signed": wording.signed,
        "counted": wording.counted,
        "listed": wording.listed,
        "warning": wording.warning,
        "with_code": _with_code,
        "some": wording.some,
        "thousands": "{:,}".format,
    }
    environment.tests["known"] = math.isfinite
    environment.globals |= {
        "wording": wording,
        "axis_for": axis_for,
        "gauges_of": gauges,
        "Worst": Worst,
        **{name: getattr(rates, name) for name in _RATES},
        "Axis": Axis,
        "MIN_ROWS": MIN_ROWS,
        "version": __version__,
    }
    return environment


def render(template: str, **context: Any) -> str:
    today = datetime.now(UTC)
    return (
        _environment().get_template(template).render(date=f"{today.day} {today:%B %Y}", **context)
    )
