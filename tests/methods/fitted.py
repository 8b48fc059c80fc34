"""The shortest way from a sample to a method's rules and their counts."""

import numpy as np

from fairops.adjustment.bins import with_label_bins
from fairops.adjustment.route import Route
from fairops.adjustment.scores import HeldOutScores
from fairops.fairness.counts import count
from fairops.learners.merging import mean_of, merged
from fairops.methods.table import METHODS
from fairops.selection.cross_validation import Measured, make_folds, trace_front


def quick(name, goal, **params):
    """The method's first setting, with fewer trees."""
    return {**METHODS[name].starts(goal)[0], "lightgbm_trees": 30, "lightgbm_leaves": 6, **params}


def counts_of(rule, sample):
    return count(sample.labels, rule.margin(sample.inputs) >= 0, sample.groups)


def rule_of(name, sample, params, goal):
    return METHODS[name].fit(sample, params, goal).rule


def route_of(sample, goal, free=(), folds=2):
    training, held_out = zip(*make_folds(sample, folds, goal.seed), strict=True)
    sample, *training = (with_label_bins(rows, goal) for rows in (sample, *training))
    return Route.of(sample, training, held_out, goal, free)


def adjusted(name, sample, goal, cautions, free=(), **params):
    """For the method's own score and then each caution: the out-of-fold counts, and the rule."""
    method, route = METHODS[name], route_of(sample, goal, free)
    families = route.families(route.fit(method, quick(name, goal, **params), goal))
    scores, found = HeldOutScores.of([families], route.held_out, goal), []
    for _, weights in trace_front(scores, cautions if method.mitigates else ()):
        rules = [family.rule(weights) for family in families]
        found.append((Measured.of(rules, route.held_out).counts, merged(mean_of(rules))))
    return found


def design_matrix(features):
    design = features.design
    x = np.zeros((len(features), design.width))
    x[:, : len(design.centre)] = design.quantities(features.matrix)
    np.put_along_axis(x, design.indicators(features.matrix), 1, axis=1)
    return x
