"""`difficulty` on all of CIFAR-10: its agreement with the second half of the published C-scores, and its cost.

python benchmarks/difficulty_cost.py time THREADS   the default against `Recipe()`, seed 0, on an idle machine
python benchmarks/difficulty_cost.py curve [SEEDS]  the default on each seed, and the mean of more and more of them

With --float32, a CPU that has bfloat16 does without it.
"""

import sys
import warnings

from common import native_precision, record
from rankings import difficulty
from scipy.stats import spearmanr

import curriculum_sd as csd

REPORTED = slice(25_000, None)


def agreement(scores: csd.Scores) -> float:
    published = csd.scoring.published_c_score(csd.load("cifar10"))
    return spearmanr(scores.values[REPORTED], published.values[REPORTED])[0]


def time(threads: int) -> None:
    rows = []
    for plain in (False, True):
        scores, seconds = difficulty(0, plain=plain, threads=threads)
        figures = {"spearman": agreement(scores), "seconds": seconds, "models": scores.provenance["models"]}
        rows.append({"call": "difficulty(data, Recipe())" if plain else "difficulty(data)", **figures})
    record(f"difficulty_time_{native_precision()}_{threads}", seed=0, rows=rows)


def curve(seeds: int = 3) -> None:
    each = [difficulty(seed, plain=False)[0] for seed in range(seeds)]
    pooled = [agreement(csd.ensemble(each[:count])) for count in range(1, seeds + 1)]
    record("difficulty_curve", models=each[0].provenance["models"], single=list(map(agreement, each)), pooled=pooled)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", category=csd.Notice)
    if len(sys.argv) < 2 or sys.argv[1] not in ("time", "curve"):
        sys.exit(__doc__)
    (time if sys.argv[1] == "time" else curve)(*map(int, sys.argv[2:]))
