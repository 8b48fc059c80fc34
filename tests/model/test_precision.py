"""The precision to which a model reads numbers, against NumPy's own printing."""

import numpy as np

from fairops.model.precision import rounded

RNG = np.random.default_rng(0)
SMALL = RNG.choice([-1, 1], 20_000) * 10 ** RNG.uniform(-10, 5, 20_000)


def test_a_fraction_is_the_shortest_decimal_of_its_single_precision():
    singles = SMALL.astype(np.float32)
    np.testing.assert_array_equal(rounded(SMALL), singles.astype(str).astype(float))
    np.testing.assert_array_equal(rounded(singles.astype(float)), rounded(SMALL))


def test_cents_and_whole_numbers_are_exact_at_any_size():
    cents = RNG.integers(10 ** RNG.integers(2, 13, 20_000)) / 100
    exact = np.append(cents, [299_999.99, 24_999_999, 99_999_998, 1e300, -0.0, np.nan])
    np.testing.assert_array_equal(rounded(exact), exact)


def test_the_order_is_kept_and_reading_again_changes_nothing():
    numbers = np.sort(np.append(SMALL, 2**17 + RNG.uniform(-0.1, 0.1, 2000)))
    read = rounded(numbers)
    assert (np.diff(read) >= 0).all()
    np.testing.assert_array_equal(rounded(read), read)
