"""The methods by name, in the order in which their studies start."""

from typing import Any

from .base import Method
from .baseline import Baseline
from .plugin import Plugin

METHODS: dict[str, Method[Any]] = {
    method.name: method
    for method in (
        Baseline(),
        Plugin(),
    )
}
