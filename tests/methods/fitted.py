"""The shortest way from a sample to a method's rules and their counts."""

import numpy as np

from fairops.fairness.counts import count
from fairops.methods.table import METHODS


def quick(name, goal, **params):
    """The method's first setting, with fewer trees."""
    return {**METHODS[name].starts(goal)[0], "lightgbm_trees": 30, "lightgbm_leaves": 6, **params}


def counts_of(rule, sample):
    return count(sample.labels, rule.margin(sample.inputs) >= 0, sample.groups)


def rule_of(name, sample, params, goal):
    return METHODS[name].fit(sample, params, goal).rule


def design_matrix(features):
    design = features.design
    x = np.zeros((len(features), design.width))
    x[:, : len(design.centre)] = design.quantities(features.matrix)
    np.put_along_axis(x, design.indicators(features.matrix), 1, axis=1)
    return x
