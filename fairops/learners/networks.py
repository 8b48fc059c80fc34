"""ReLU networks: the thesis's MLP, and the paper's shallow and over-parameterised ones."""

from __future__ import annotations

import math
from typing import ClassVar

import numpy as np

from ..model.scorers import Network
from .base import Learner, Task
from .devices import training_device
from .space import Params, Space

BATCH = 256  # rows in a step, at most; a convention
_WARM_SHARE = 0.4  # of the epochs, when starting from a similar task's fit


class _Perceptron(Learner):
    """A ReLU network with `layers` hidden layers, whose width is searched within `widths`."""

    monotone = True
    layers: ClassVar[int]
    widths: ClassVar[tuple[int, int]]

    def suggest(self, space: Space) -> Params:
        width, epochs, rate, penalty = self.defaults
        usual_rate = self.defaults[rate]
        return {
            width: space.suggest_int(width, *self.widths, log=True),
            epochs: space.suggest_int(epochs, 6, 20, log=True),
            rate: space.suggest_float(rate, usual_rate / 4, usual_rate * 3, log=True),
            penalty: space.suggest_float(penalty, 0.1, 30, log=True),
        }

    def fit(self, task: Task, params: Params) -> Network:
        from .stack import Adam, Batches, Stack, initial, training

        width, epochs, rate, penalty = (params[key] for key in self.defaults)
        start = task.warm_start
        if start is None:
            start = initial(task.features.design, [width] * self.layers, task.seed)
        else:
            epochs = math.ceil(_WARM_SHARE * epochs)
        with training():
            extras = np.column_stack([task.labels, task.row_weights])
            device = training_device(task.device, [width] * self.layers)
            batches = Batches([task.features], [extras], BATCH, task.seed, device)
            stack = Stack([start], device, [task.features.design_signs])
            ridge = stack.is_weight * (penalty / len(extras))
            adam = Adam(stack.parameters, rate, epochs * batches.steps)
            for _ in range(epochs):
                for x, extra in batches.epoch():
                    labels, weights = extra.split(1, dim=2)
                    slope = (stack.forward(x).sigmoid_() - labels) * weights / batches.size
                    adam.step(stack.backward(slope).addcmul_(ridge, stack.parameters))
                    stack.keep_directions()
            return stack.networks()[0]


def _defaults(name: str, width: int, epochs: int, rate: float, penalty: float) -> Params:
    values = {"width": width, "epochs": epochs, "rate": rate, "penalty": penalty}
    return {f"{name}_{key}": value for key, value in values.items()}


class MLP(_Perceptron):
    """The thesis's network, with two hidden layers."""

    name, layers, widths = "mlp", 2, (12, 64)
    defaults = _defaults(name, width=30, epochs=12, rate=0.006, penalty=5.0)


class ReLU(_Perceptron):
    """The paper's shallow network, with one narrow hidden layer."""

    name, layers, widths = "relu", 1, (4, 32)
    defaults = _defaults(name, width=16, epochs=12, rate=0.01, penalty=3.0)


class WideReLU(_Perceptron):
    """The paper's over-parameterised network, with one wide hidden layer."""

    name, layers, widths = "relu_wide", 1, (256, 2048)
    defaults = _defaults(name, width=512, epochs=12, rate=0.004, penalty=3.0)
