"""The second paper's settings (section 4), and how its models are named."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from .encoding import ODDS, PARITY
from .results import ModelResult

NETWORK, WIDE = "ReLU network", "wide ReLU network"
CONVEX = ("logistic", "AdaBoost")
COMPARED = (NETWORK, *CONVEX)
LEARNERS = {NETWORK: "relu", CONVEX[0]: "logistic", CONVEX[1]: "adaboost", WIDE: "relu_wide"}
# Section 4.2 gives the first five, and then discusses the others.
EPSILONS = (0.002, 0.004, 0.006, 0.008, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1)
TIGHT = 0.01
TOLERANCE = 0.001  # which the paper leaves open: half a standard error of Adult's error rate
ITERATIONS = 20


@dataclass(frozen=True)
class Notion:
    title: str
    metric: str
    suffix: str  # of its violations' names among the figures


EQUALIZED_ODDS = Notion("equalized odds", ODDS, "_by_label")
DEMOGRAPHIC_PARITY = Notion("parity", PARITY, "")
NOTIONS = (EQUALIZED_ODDS, DEMOGRAPHIC_PARITY)


def model_name(learner: str, notion: str, epsilon: float) -> str:
    return f"{learner}, {notion}, ε = {epsilon:g}"


def curve(
    models: Mapping[str, ModelResult], learner: str, notion: Notion
) -> dict[float, ModelResult]:
    """The results by ε, tightest first."""
    names = {epsilon: model_name(learner, notion.title, epsilon) for epsilon in EPSILONS}
    return {epsilon: models[name] for epsilon, name in names.items() if name in models}
