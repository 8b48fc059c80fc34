from dataclasses import replace

import numpy as np
import pytest
import torch

from fairops.errors import TrialError
from fairops.fairness.objective import Objective
from fairops.methods.adversarial import THESIS
from fairops.methods.adversary import Adversary, direction
from fairops.methods.table import METHODS
from tests.methods.fitted import counts_of, rule_of
from tests.support import encoded, goal_for, loans

SAMPLE = encoded(loans(2000))[2]


def test_the_update_is_the_thesis_formula_by_hand():
    predictor = torch.tensor([[3.0, 4.0], [1.0, 2.0], [1.0, 2.0]])
    adversary = torch.tensor([[2.0, 0.0], [1.0, 1.0], [0.0, 0.0]])
    # (3, 4) - (3, 0) - (0.2, 0); (1, 2) - (1.5, 1.5) - (0.1, 0.1); nothing to project on.
    expected = np.array([[-0.2, 4.0], [-0.6, 0.4], [1.0, 2.0]])
    assert direction(predictor, adversary, 0.1).numpy() == pytest.approx(expected)


@pytest.mark.parametrize("squared", [True, False])
def test_the_adversary_has_the_gradients_of_the_thesis_listing(squared):
    random = torch.Generator().manual_seed(0)
    log_odds = torch.randn(40, generator=random).requires_grad_()
    y, a = (torch.rand(2, 40, generator=random) < 0.5).float()
    parameters = torch.tensor([0.3, -0.8, 0.5, 0.1, -0.7], requires_grad=True)
    w, b, c = parameters.split([3, 1, 1])
    s = torch.sigmoid((1 + c.abs()) * log_odds)
    guess = torch.stack([s, s * y, s * (1 - y)], dim=1) @ w + b
    losses = torch.nn.functional
    (losses.mse_loss if squared else losses.binary_cross_entropy_with_logits)(guess, a).backward()

    ours = Adversary(1, torch.ones(4, 1), squared, 0)
    ours.parameters[0] = parameters.detach()
    rows = (column.view(1, -1, 1) for column in (log_odds.detach(), y, a, torch.ones(40) / 40))
    by_log_odds, own = ours.gradients(*rows)
    assert by_log_odds.flatten().numpy() == pytest.approx(log_odds.grad.numpy(), abs=1e-6)
    assert own[0].numpy() == pytest.approx(parameters.grad.numpy(), abs=1e-6)


def test_stacked_folds_train_as_they_would_alone():
    method, goal = METHODS["adversarial"], goal_for(SAMPLE)
    first, second = SAMPLE.take(np.arange(1000)), SAMPLE.take(np.arange(1000, 2000))
    # Filling the gaps drops a column from the second design.
    filled = np.nan_to_num(second.features.matrix, nan=5.0)
    second = replace(second, features=replace(second.features, matrix=filled))
    assert first.features.design.width > second.features.design.width
    params = {"adversarial_warm_up": 1, "adversarial_epochs": 1, "adversarial_projection": True}
    for sample, fit in zip(
        [first, second], method.fit_folds([first, second], params, goal), strict=True
    ):
        alone = rule_of("adversarial", sample, params, goal).margin(sample.inputs)
        assert fit.rule.margin(sample.inputs) == pytest.approx(alone, abs=0.02)


def test_the_thesis_setting_gives_a_linear_predictor():
    goal = goal_for(SAMPLE, "equalized_odds_difference<=0.05")
    rule = rule_of("adversarial", SAMPLE, THESIS, goal)
    assert len(rule.scorer.weights) == 1
    assert Objective().value(counts_of(rule, SAMPLE)) > 0.65


def test_a_collapse_fails_the_trial_with_its_reason():
    noise = replace(SAMPLE, outcomes=1 * (np.random.default_rng(0).random(len(SAMPLE)) < 0.03))
    with pytest.raises(TrialError, match="collapsed"):
        rule_of("adversarial", noise, {}, goal_for(noise))
