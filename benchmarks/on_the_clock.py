"""Whether a curriculum pays in fine-tuning resnet18, on two sets that had no part in choosing it, over seeds 0 to 4.

python benchmarks/on_the_clock.py prices        time a step and the scoring, on an otherwise idle machine
python benchmarks/on_the_clock.py runs SET...   then train the arms of those sets, on one thread
python benchmarks/on_the_clock.py               train the rest, and write the table
"""

import sys
import tempfile
import warnings
from dataclasses import replace
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import torch
from common import record, remembered, timed
from selection_trials import unlearnt

import curriculum_sd as csd
from curriculum_sd.base.storage import data_root
from curriculum_sd.curriculum.online import LossPools, Pool

SIZES = {"TrashNet": 96, "Small Mammals": 64}
STEPS = 130
SHORTER = 104  # 0.8 of them
SWAPPED = 0.2
SEEDS = range(5)
FIXED_SHARE = 0.78  # of each side. It has the arithmetic of `Resolution()`


@cache
def labelled(name: str, swapped: float) -> csd.Data:
    data = csd.load(data_root() / "trashnet", valid_fraction=0.3) if name == "TrashNet" else csd.load("small_mammals")
    return data.with_label_noise(swapped, seed=0) if swapped else data


@cache
def issues(name: str, swapped: float) -> pd.DataFrame:
    data = labelled(name, swapped)
    return csd.label_issues(data).loc[data.train.ids]


class SkipBoth(csd.online.SkipSuspects):
    """The best of the trials on clean labels: it also skips most of what is learnt."""

    def start(self, setup: csd.Setup) -> csd.Policy:
        return SkipBothPolicy(self, setup)


class SkipBothPolicy(LossPools):
    def choose(self, losses: np.ndarray, step: int, random: np.random.Generator) -> Pool:
        chances = unlearnt(losses, high=1) * (1 - self.setup.align(self.curriculum.issues).values)
        return Pool(np.flatnonzero(random.random(len(losses)) < chances))


def train(name: str, swapped: float, arm: str, steps: int, seed: int, tested: int | None = None) -> csd.Run:
    data, size, curriculum = labelled(name, swapped), SIZES[name], None
    if arm in ("SkipSuspects", "skip both"):
        curriculum = (SkipBoth if arm == "skip both" else csd.online.SkipSuspects)(issues(name, swapped))
    elif arm == "flagged dropped":
        data = data.subset(issues(name, swapped).query("not flagged").index)
    elif arm == "Resolution":
        curriculum = csd.online.Resolution()
    elif arm == "a fixed smaller size":
        size = round(FIXED_SHARE * size)
    recipe = csd.Recipe.finetune("resnet18", size=size, steps=steps, validate_every=1000)
    data = replace(data, valid=data.valid.take(slice(tested)))
    return csd.train(data, recipe, curriculum=curriculum, seed=seed, progress=False)


@remembered
def result(name: str, swapped: float, arm: str, steps: int, seed: int) -> dict[str, Any]:
    accuracy = train(name, swapped, arm, steps, seed).accuracy
    row = {"data": name, "swapped": swapped, "arm": arm, "steps": steps, "seed": seed, "accuracy": accuracy}
    print(row, flush=True)
    return row


def arms(name: str) -> list[tuple[float, str, int]]:
    noisy = [(SWAPPED, arm, STEPS) for arm in ("uniform", "SkipSuspects", "flagged dropped")]
    clean = [(0.0, "uniform", STEPS), (0.0, "uniform", SHORTER), (0.0, "skip both", SHORTER)]
    resized = [(0.0, arm, STEPS) for arm in ("Resolution", "a fixed smaller size") if name == "TrashNet"]
    return noisy + clean + resized


@remembered
def prices(name: str) -> dict[str, Any]:
    """The seconds of the scoring with nothing cached and with the features cached, and of each arm's step."""
    with tempfile.TemporaryDirectory() as root:
        data = replace(labelled(name, SWAPPED), root=root)
        scoring = timed(lambda: csd.label_issues(data))[1]
        for survey in (data_root(root) / "features" / "surveys").iterdir():
            survey.unlink()
        cached = timed(lambda: csd.label_issues(data))[1]

    def seconds_a_step(swapped: float, arm: str) -> float:
        short, long = (timed(lambda n=n: train(name, swapped, arm, n, 0, tested=8))[1] for n in (3, 24))
        return (long - short) / 21

    for swapped, arm, _ in arms(name):  # the first call of each pays for imports and for the scoring
        train(name, swapped, arm, 3, 0, tested=8)
    steps = {arm: seconds_a_step(swapped, arm) for swapped, arm, _ in arms(name) if not swapped or arm != "uniform"}
    return {"threads": torch.get_num_threads(), "scoring": scoring, "cached_scoring": cached, "step": steps}


def as_long(name: str, scoring: str) -> int:
    """The steps of uniform sampling that take as long as that scoring and `SkipSuspects`, whose steps cost the same."""
    seconds = prices(name)
    return STEPS + round(seconds[scoring] / seconds["step"]["uniform"])


if __name__ == "__main__":
    warnings.filterwarnings("ignore", category=csd.Notice)
    if sys.argv[1:] == ["prices"]:
        print({name: prices(name) for name in SIZES})
        sys.exit()
    torch.set_num_threads(1)
    names = sys.argv[2:] or list(SIZES)
    runs = [result(name, *arm, seed) for seed in SEEDS for name in names for arm in arms(name)]
    for name, scoring, seed in product(names, ["scoring", "cached_scoring"], SEEDS):
        runs.append(result(name, SWAPPED, "uniform", as_long(name, scoring), seed) | {"arm": f"uniform + {scoring}"})
    if not sys.argv[1:]:
        record("on_the_clock", prices={name: prices(name) for name in names}, runs=runs)
