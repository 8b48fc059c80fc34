"""The methods by name, in the order in which their studies start."""

from typing import Any

from .adversarial import Adversarial
from .base import Method
from .baseline import Baseline
from .covariance import Covariance
from .decoupled import Decoupled
from .plugin import Plugin
from .reductions import Reductions

METHODS: dict[str, Method[Any]] = {
    method.name: method
    for method in (
        Baseline(),
        Plugin(),
        Reductions(),
        Adversarial(),
        Decoupled(),
        Covariance(),
    )
}
