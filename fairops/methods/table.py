"""The methods by name, in the order in which their studies start."""

from .adversarial import Adversarial
from .base import Method
from .baseline import Baseline
from .covariance import Covariance
from .decoupled import Decoupled
from .plugin import Plugin
from .reductions import Reductions

METHODS: dict[str, Method] = {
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
