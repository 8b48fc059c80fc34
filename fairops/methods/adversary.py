"""The adversarial game in torch (thesis 4.2.3). Import this only when about to train."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..fairness.rates import Floats, Ints, Tally
from ..learners.devices import training_device
from ..learners.stack import Adam, Batches, Stack, initial, tensor, training
from ..model.scorers import Network
from .base import Params
from .goal import Goal
from .sample import Sample

# Which of [s, sy, s(1 - y)] the adversary sees, by the labels that a limit conditions on.
_SEES = {(None,): (1, 0, 0), (1,): (1, 0, 0), (0,): (1, 0, 0), (1, 0): (1, 1, 1)}
_ADVERSARY_RATE = 0.05


def direction(predictor: Tensor, adversary: Tensor, alpha: float) -> Tensor:
    """The predictor's step (4.6), from the two losses' gradients, with a row for each fold."""
    along = torch.linalg.vecdot(predictor, adversary) / (adversary.square().sum(dim=1) + 1e-30)
    return predictor - (along[:, None] + alpha) * adversary


class Adversary:
    """Listing 5.1 for each fold, with an output for each guess (kind of limit, and group)."""

    def __init__(self, folds: int, sees: Tensor, squared: bool, sharpness: float) -> None:
        self._sees, self._squared = sees, squared
        self.parameters = sees.new_zeros(folds, 4 * sees.shape[1] + 1)
        self._weights = self.parameters[:, :-1].view(folds, 4, -1)  # the last row is the bias
        self._c = self.parameters[:, -1:, None].fill_(sharpness)

    def gradients(
        self, log_odds: Tensor, labels: Tensor, truth: Tensor, weights: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The gradients of its weighted loss, by the predictor's log-odds and by its parameters."""
        sharpness = 1 + self._c.abs()
        s = (sharpness * log_odds).sigmoid_()
        ones = torch.ones_like(labels)
        factors = torch.cat([ones, labels, 1 - labels], dim=2)
        inputs = torch.cat([s * factors, ones], dim=2)
        guesses = torch.bmm(inputs, self._weights)
        slope = (2 * (guesses - truth) if self._squared else guesses.sigmoid_() - truth) * weights
        by_s = (torch.bmm(slope, self._weights[:, :3].mT) * factors).sum(dim=2, keepdim=True)
        by_logit = by_s * s * (1 - s)
        by_c = (by_logit * log_odds).sum(dim=1) * self._c[:, 0].sign()
        by_weights = torch.bmm(inputs.mT, slope) * self._sees
        return by_logit * sharpness, torch.cat([by_weights.flatten(1), by_c], dim=1)


def train(samples: Sequence[Sample], params: Params, goal: Goal) -> list[tuple[Network, Network]]:
    """Each sample's predictor after the warm-up, and after the game."""
    squared, alpha = params["adversarial_loss"] == "squared", params["adversarial_alpha"]
    warm_up, epochs = params["adversarial_warm_up"], params["adversarial_epochs"]
    hidden = [params["adversarial_width"]] * params["adversarial_layers"]
    device, rate = training_device(goal.device, hidden), params["adversarial_rate"]
    sees, guesses, extras = _guesses(samples, goal, params["adversarial_balance"])
    with training():
        tables = [sample.features for sample in samples]
        batches = Batches(tables, extras, params["adversarial_batch"], goal.seed, device)
        stack = Stack(
            [initial(table.design, hidden, goal.seed) for table in tables],
            device,
            [table.design_signs for table in tables],
        )
        adversary = Adversary(
            len(samples), tensor(sees, device), squared, params["adversarial_sharpness"]
        )
        answers = tensor(guesses, device)
        ridge = stack.is_weight * (params["adversarial_penalty"] / max(batches.rows))
        adversary_steps = Adam(adversary.parameters, _ADVERSARY_RATE)
        stages = []
        for playing, length in ((False, warm_up), (True, epochs)):
            decay = length * batches.steps if params["adversarial_decay"] else np.inf
            predictor_steps = Adam(stack.parameters, rate, decay)
            for x, extra in (batch for _ in range(length) for batch in batches.epoch()):
                labels, costs, masses, profiles = extra.split(1, dim=2)
                truth, weights = answers[profiles[..., 0].long()].chunk(2, dim=2)
                log_odds = stack.forward(x)
                against, adversary_gradient = adversary.gradients(
                    log_odds, labels, truth, weights * (masses / batches.size)
                )
                chance = log_odds.sigmoid()
                slope = (chance - labels) * costs / batches.size
                if squared:
                    slope *= 2 * chance * (1 - chance)
                if playing and not params["adversarial_projection"]:
                    slope -= alpha * against
                gradient = stack.backward(slope).addcmul_(ridge, stack.parameters)
                if playing and params["adversarial_projection"]:
                    gradient = direction(gradient, stack.backward(against), alpha)
                predictor_steps.step(gradient)
                stack.keep_directions()
                adversary_steps.step(adversary_gradient)
            stages.append(stack.networks())
    return list(zip(*stages, strict=True))


def _guesses(
    samples: Sequence[Sample], goal: Goal, balance: bool
) -> tuple[Floats, Floats, list[Floats]]:
    """The adversary's tasks, as three tables.

    The first says what each guess sees. The second gives each guess's truth and weight for each
    profile, which is a label with groups. The third, for each sample, gives each row's label, cost,
    sampling weight and profile.
    """
    guesses = [
        (notion, grouping, group)
        for notion in dict.fromkeys(
            tuple(rate.among.outcome for rate in limit.rates) for limit in goal.in_training.limits
        )
        for grouping, names in enumerate(samples[0].groups.names)
        for group in range(len(names) == 2, len(names))  # of two groups, one implies the other
    ]
    tables: list[Floats] = []
    extras = []
    for sample in samples:
        rows = np.column_stack([sample.labels, sample.groups.codes])
        profiles, profile = np.unique(rows, axis=0, return_inverse=True)
        sizes = np.bincount(profile, sample.row_weights)
        truth = [profiles[:, 1 + grouping] == group for _, grouping, group in guesses]
        weights = [
            _weights(notion, profiles[:, 0], profiles[:, 1 + grouping], group, sizes, balance)
            for notion, grouping, group in guesses
        ]
        position = profile + sum(map(len, tables))
        extras.append(
            np.column_stack(
                [sample.labels, sample.weights(goal.weights), sample.row_weights, position]
            )
        )
        tables.append(np.column_stack([*truth, *weights]))
    sees = np.array([(*_SEES[notion], 1) for notion, _, _ in guesses]).T
    return sees, np.concatenate(tables), extras


def _weights(
    notion: tuple[int | None, ...],
    labels: Ints,
    codes: Ints,
    group: int,
    sizes: Tally,
    balance: bool,
) -> Floats:
    """Each profile's weight in one guess.

    With `balance`, a group and the rest weigh the same within each label. Otherwise a small group
    hardly counts, and the label alone gives the group away, which no predictor can prevent.
    """
    weights = np.zeros(len(sizes))
    for condition in notion:
        counted = (codes >= 0) & (labels == condition if condition is not None else True)
        sides = counted & (codes == group), counted & (codes != group)
        if not balance:
            weights[counted] = 1
        elif all(side.any() for side in sides):
            for side in sides:
                weights[side] = sizes.sum() / sizes[side].sum() / 2
    return weights
