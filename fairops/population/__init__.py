"""Who a verdict is about: outcomes, groups, strata, units, weights and folds."""
