"""Run random programs against oracles that share no code with Giry.

    python tests/random/hunt.py SORT FIRST_SEED COUNT

prints each disagreement with its seed and program, and then how the trials ended. `SORTS` lists the sorts.
"""

import random
import resource
import sys
import time
import traceback
from collections import Counter

import continuous_trials
import finite_trials
import fuzzing
import identities

_MEMORY = 3 * 2**30
SORTS = {
    "evaluation": finite_trials.evaluation,
    "printed": finite_trials.printed,
    "claim": finite_trials.claim,
    "abstract": finite_trials.abstract_claim,
    "continuous-evaluation": continuous_trials.evaluation,
    "continuous-claim": continuous_trials.claim,
    "identity": identities.identity,
    "damaged-source": fuzzing.source,
    "damaged-network": fuzzing.network,
}


def trial(sort, seed):
    return SORTS[sort](random.Random(f"{sort} {seed}"))


def main(sort, first, count):
    resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, _MEMORY))
    endings = Counter()
    for seed in range(first, first + count):
        try:
            endings[trial(sort, seed)] += 1
        except Exception as fault:
            endings["FAULT"] += 1
            print(
                f"==== {sort} {seed}:",
                fault if isinstance(fault, AssertionError) else traceback.format_exc(-6),
                flush=True,
            )
    print(f"{sort}, seeds {first} to {first + count - 1}, {time.process_time():.0f} s of CPU: {dict(endings)}")
    return "FAULT" in endings


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
