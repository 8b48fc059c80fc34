"""Zhang et al.: a predictor trained so that an adversary cannot tell the group from its output."""

from __future__ import annotations

from collections.abc import Sequence

from ..errors import TrialError
from ..model.rules import Threshold
from ..model.scorers import Network
from .base import Fit, Method, Params, Space
from .goal import Goal
from .sample import Sample

_SEARCHED: Params = {
    "adversarial_alpha": 10.0,
    "adversarial_loss": "logistic",  # or "squared", for both players
    "adversarial_projection": False,
    "adversarial_layers": 1,  # hidden ones; 0 is a linear predictor
    "adversarial_width": 30,
    "adversarial_rate": 0.01,
    "adversarial_penalty": 5.0,
}
DEFAULTS: Params = {
    **_SEARCHED,
    "adversarial_warm_up": 4,  # epochs in which each player learns, and neither fights
    "adversarial_epochs": 8,
    "adversarial_batch": 256,
    "adversarial_decay": True,
    "adversarial_balance": True,
    "adversarial_sharpness": 2.0,  # where listing 5.1's c starts
}
# Listing 5.1 and section 4.2.3, which state no rate, batch or number of epochs.
THESIS: Params = {
    **DEFAULTS,
    "adversarial_alpha": 0.1,
    "adversarial_loss": "squared",
    "adversarial_projection": True,
    "adversarial_layers": 0,
    "adversarial_penalty": 0.0,
    "adversarial_warm_up": 0,
    "adversarial_epochs": 20,
    "adversarial_decay": False,
    "adversarial_balance": False,
    "adversarial_sharpness": 0.5,
}


class Adversarial(Method):
    """A network that is trained against an adversary. `adversary.py` holds the game."""

    name = "adversarial"
    trials = 8
    leans = True

    def suggest(self, space: Space, goal: Goal) -> Params:
        params = {
            "alpha": space.suggest_float("adversarial_alpha", 0.5, 30, log=True),
            "loss": space.suggest_categorical("adversarial_loss", ["logistic", "squared"]),
            "projection": space.suggest_categorical("adversarial_projection", [False, True]),
            "layers": space.suggest_int("adversarial_layers", 0, 2),
            "width": space.suggest_int("adversarial_width", 12, 48, log=True),
            "rate": space.suggest_float("adversarial_rate", 0.003, 0.03, log=True),
            "penalty": space.suggest_float("adversarial_penalty", 0.3, 30, log=True),
        }
        return {f"adversarial_{key}": value for key, value in params.items()}

    def starts(self, goal: Goal) -> list[Params]:
        return [
            _SEARCHED,
            {**_SEARCHED, "adversarial_alpha": 4.0, "adversarial_projection": True},
            {**_SEARCHED, "adversarial_alpha": 4.0},
        ]

    def fit(self, sample: Sample, params: Params, goal: Goal) -> Fit:
        return self.fit_folds([sample], params, goal)[0]

    def fit_folds(self, samples: Sequence[Sample], params: Params, goal: Goal) -> list[Fit]:
        from .adversary import train

        trained = train(samples, {**DEFAULTS, **params}, goal)
        return [_fit(sample, *networks) for sample, networks in zip(samples, trained, strict=True)]


def _fit(sample: Sample, warm: Network, final: Network) -> Fit:
    """The predictor from before the game, and the one from after it."""
    favoured = final.raw(sample.features.matrix)[:, 0] >= 0
    if favoured.all() or not favoured.any():
        raise TrialError("It collapsed: the predictor gives everyone the same answer.")
    return Fit(Threshold(warm), (Threshold(final),))
