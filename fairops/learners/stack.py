"""ReLU networks in torch, several trained as one batch. Import this only when about to train.

The networks are small, so the time goes to calls, not arithmetic. Hence one flat tensor for all
parameters, and gradients written out rather than recorded.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from ..errors import TrialError
from ..fairness.rates import Floats, Ints
from ..model.design import Design
from ..model.scorers import Network
from .features import Features

_LEAST_STEPS = 40  # in an epoch: a small table gets smaller batches
_SMALLEST_BATCH = 8


@contextmanager
def training() -> Iterator[None]:
    """Set torch to train repeatably and fast.

    One thread keeps the order of sums fixed. Denormal numbers, into which Adam's idle moments
    decay, are slow, and are flushed to 0.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        with torch.inference_mode():
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)


def tensor(values: Floats, device: str) -> Tensor:
    return torch.as_tensor(values, dtype=torch.float32, device=device)


def initial(design: Design, hidden: Sequence[int], seed: int) -> Network:
    """Glorot's random start."""
    rng = np.random.default_rng(seed)
    shapes = list(pairwise((design.width, *hidden, 1)))
    weights = tuple(rng.uniform(-1, 1, shape) * math.sqrt(6 / sum(shape)) for shape in shapes)
    return Network(design, weights, tuple(np.zeros(outputs) for _, outputs in shapes))


class Batches:
    """Shuffled rows of several tables side by side.

    Indicators are spread out a batch at a time, so memory does not grow with the number of
    categories.
    """

    def __init__(
        self,
        tables: Sequence[Features],
        extras: Sequence[Floats],
        size: int,
        seed: int,
        device: str,
    ) -> None:
        self.rows = [len(table) for table in tables]
        self.size = min(size, max(max(self.rows) // _LEAST_STEPS, _SMALLEST_BATCH))
        self.steps = math.ceil(max(self.rows) / self.size)
        self._width = max(table.design.width for table in tables)
        leading = max(len(table.design.centre) for table in tables)
        quantities, indicators = [], []
        for table in tables:
            values = table.design.quantities(table.matrix)
            padded = np.pad(values, ((0, 0), (0, leading - values.shape[1])))
            quantities.append(tensor(padded, device))
            indicators.append(torch.as_tensor(table.design.indicators(table.matrix)).int())
        self._quantities = torch.cat(quantities)
        self._indicators = torch.cat(indicators).to(device)
        self._extras = torch.cat([tensor(extra, device) for extra in extras])
        self._shufflers = [np.random.default_rng(seed) for _ in tables]

    def epoch(self) -> Iterator[tuple[Tensor, Tensor]]:
        """The design's rows and their extras, each shaped (tables, rows, columns)."""
        starts = np.cumsum(self.rows) - self.rows
        orders = [
            start + np.resize(rng.permutation(rows), (self.steps, self.size))
            for start, rows, rng in zip(starts, self.rows, self._shufflers, strict=True)
        ]
        shape = len(self.rows), self.size, -1
        for chosen in torch.as_tensor(np.hstack(orders), device=self._extras.device):
            x = self._extras.new_zeros(len(chosen), self._width)
            x[:, : self._quantities.shape[1]] = self._quantities.index_select(0, chosen)
            x.scatter_(1, self._indicators.index_select(0, chosen).long(), 1.0)
            yield x.view(shape), self._extras.index_select(0, chosen).view(shape)


class Stack:
    """Networks with the same hidden layers. Row k of `parameters` is all of network k."""

    def __init__(
        self, networks: Sequence[Network], device: str, signs: Sequence[Ints] = ()
    ) -> None:
        """Copy in the networks. `signs` gives the direction of each column of each one's design."""
        self._designs = [network.design for network in networks]
        sizes = (max(design.width for design in self._designs), *map(len, networks[0].biases))
        shapes = [
            shape
            for inputs, outputs in pairwise(sizes)
            for shape in ((inputs, outputs), (1, outputs))
        ]
        lengths = [inputs * outputs for inputs, outputs in shapes]
        self.parameters = torch.zeros(len(networks), sum(lengths), device=device)
        parts = self.parameters.split(lengths, dim=1)
        views = [part.view(-1, *shape) for part, shape in zip(parts, shapes, strict=True)]
        self._layers = list(zip(views[::2], views[1::2], strict=True))
        for k, network in enumerate(networks):
            for (weights, bias), given_weights, given_bias in zip(
                self._layers, network.weights, network.biases, strict=True
            ):
                weights[k, : len(given_weights)], bias[k, 0] = (
                    tensor(given_weights, device),
                    tensor(given_bias, device),
                )
        is_weight = np.arange(len(shapes)) % 2 == 0
        self.is_weight = tensor(np.repeat(is_weight, lengths), device)
        self._inputs: list[Tensor] = []
        self._box: tuple[Tensor, Tensor] | None = None
        if any(network_signs.any() for network_signs in signs):
            boxes = [
                _monotone_box(np.pad(directions, (0, sizes[0] - len(directions))), sizes[1:])
                for directions in signs
            ]
            self._box = low, high = tuple(tensor(side, device) for side in np.stack(boxes, axis=1))
            # Clamping a random start would leave half of the signed weights at 0.
            wrong = (self.parameters < low) | (self.parameters > high)
            self.parameters[wrong] *= -1
            self.keep_directions()

    def keep_directions(self) -> None:
        """Clamp the parameters to the signs that keep the directions. Call it after each step."""
        if self._box:
            self.parameters.clamp_(*self._box)

    def forward(self, x: Tensor) -> Tensor:
        """Log-odds, shaped (networks, rows, 1)."""
        self._inputs = []
        for weights, bias in self._layers:
            self._inputs.append(x.relu_() if self._inputs else x)
            x = torch.baddbmm(bias, x, weights)
        return x

    def backward(self, slope: Tensor) -> Tensor:
        """A loss's gradient by `parameters`, from that by the last `forward`'s log-odds."""
        parts: list[Tensor] = []
        for depth in reversed(range(len(self._layers))):
            x = self._inputs[depth]
            parts += [slope.sum(dim=1), torch.bmm(x.mT, slope).flatten(1)]
            if depth:
                slope = torch.bmm(slope, self._layers[depth][0].mT).mul_(x.sign())
        return torch.cat(parts[::-1], dim=1)

    def networks(self) -> list[Network]:
        if not self.parameters.isfinite().all():
            raise TrialError("It diverged: some weights are not finite.")
        networks = []
        for k, design in enumerate(self._designs):
            first, *rest = (w[k].cpu().numpy().astype(float) for w, _ in self._layers)
            biases = tuple(b[k, 0].cpu().numpy().astype(float) for _, b in self._layers)
            networks.append(Network(design, (first[: design.width], *rest), biases))
        return networks


def _monotone_box(inputs: Ints, widths: Sequence[int]) -> Floats:
    """The lowest and highest value of each parameter, for an output that keeps the directions.

    Each hidden unit rises with the directed inputs, falls with them, or does not see them.
    """
    units = [inputs, *(np.resize([1, -1, 0], width) for width in widths[:-1]), np.ones(1)]
    lows, highs = [], []
    for source, target in pairwise(units):
        sign, free = np.outer(source, target), (source == 0)[:, None]
        lows += [np.where(free | (sign < 0), -np.inf, 0).ravel(), np.full(len(target), -np.inf)]
        highs += [np.where(free | (sign > 0), np.inf, 0).ravel(), np.full(len(target), np.inf)]
    return np.array([np.concatenate(lows), np.concatenate(highs)])


class Adam:
    """Adam on one tensor, its step falling evenly to 0 over `steps` if those are given.

    torch.optim's first step imports the compiler, which takes longer than a whole fit here.
    """

    def __init__(self, parameters: Tensor, rate: float, steps: float = math.inf) -> None:
        self._parameters, self._rate, self._steps, self._taken = parameters, rate, steps, 0
        self._mean, self._square = torch.zeros_like(parameters), torch.zeros_like(parameters)

    def step(self, gradient: Tensor) -> None:
        rate = self._rate * (1 - self._taken / self._steps)
        self._taken += 1
        # Kingma and Ba's usual decay rates, 0.9 and 0.999.
        self._mean.lerp_(gradient, 0.1)
        self._square.lerp_(gradient * gradient, 0.001)
        unbiased = rate * math.sqrt(1 - 0.999**self._taken) / (1 - 0.9**self._taken)
        self._parameters.addcdiv_(self._mean, self._square.sqrt().add_(1e-8), value=-unbiased)
