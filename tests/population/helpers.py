import numpy as np

from fairops.config.pipeline import load_settings
from fairops.population.prepare import prepare

LOANS = {"target": "repaid", "favourable": "good", "sensitive": "sex"}


def settings_for(**options):
    return load_settings(None, LOANS | options, has_table=True)


def prepared(frame=None, **options):
    return prepare(settings_for(**options), frame)


def kinds(dataset):
    return {column.name: column.kind for column in dataset.schema.features}


def detail(dataset, column):
    return next(reading.detail for reading in dataset.readings if reading.column == column)


def feature(dataset, column):
    """A feature's values in the table's order, from both sides of the split."""
    sides = (dataset.development, dataset.sealed)
    order = np.argsort(np.concatenate([side.positions for side in sides]))
    return np.concatenate([side.typed[column] for side in sides])[order]


def group_sizes(dataset, grouping=0):
    rows = dataset.label_counts()[grouping].sum(axis=(0, 2))
    return dict(zip(dataset.schema.groupings[grouping].names, rows.tolist(), strict=True))


def assert_same_rows(first, second):
    np.testing.assert_array_equal(first.positions, second.positions)
    np.testing.assert_array_equal(first.labels, second.labels)
    np.testing.assert_array_equal(first.groups.codes, second.groups.codes)
    assert first.typed.keys() == second.typed.keys()
    for name, values in first.typed.items():
        np.testing.assert_array_equal(values, second.typed[name], err_msg=name)
