from collections import Counter

import pytest
from hunt import trial

# For each sort, the number of seeds, and the endings that at least a tenth of them must have.
SLICES = {
    "evaluation": (200, ["agreed"]),
    "printed": (25, ["proved"]),
    "claim": (100, ["proved", "refuted"]),
    "abstract": (40, ["proved", "refuted"]),
    "continuous-evaluation": (10, ["grid", "grid+symbolic"]),
    "continuous-claim": (16, ["proved", "refuted"]),
    "identity": (60, ["proved", "refuted"]),
    "damaged-source": (200, ["refused", "accepted"]),
    "damaged-network": (300, ["refused", "accepted"]),
}


@pytest.mark.parametrize("sort", SLICES)
def test_giry_agrees_with_the_oracle(sort):
    count, usual = SLICES[sort]
    endings = Counter(trial(sort, seed) for seed in range(count))
    assert all(endings[ending] >= count / 10 for ending in usual), endings
