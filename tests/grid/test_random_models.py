import pytest

from random_models import KINDS, trial


@pytest.mark.parametrize("seed", range(3 * len(KINDS)))
def test_the_estimate_covers_the_true_error(seed):
    source, error, estimate = trial(seed)
    assert error is not None, source
    assert error <= estimate <= 1e-8, source
