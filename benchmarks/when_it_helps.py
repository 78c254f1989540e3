"""When a curriculum pays, on 2,500 CIFAR-10 images with `Recipe.fast` at width 16, over seeds 0 to 2.

    python benchmarks/when_it_helps.py prices   time each arm and each scoring, on an otherwise idle machine
    python benchmarks/when_it_helps.py          train each arm, and uniform sampling for as long as that arm takes

The data root must hold cifar10-checks.npz, for the crowd's labels. Nothing was tuned on these rows.
"""

import sys
import warnings
from dataclasses import replace
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import torch
from common import record, remembered, timed

import curriculum_sd as csd
from curriculum_sd.base.storage import data_root

ROWS = np.arange(10_000, 12_500)
LABELS = ["clean", "uniform noise", "CIFAR-10N worst"]
SHORT = 60
LONG = 240  # what the library chooses for so many images
SCORING = 120  # the steps of each scoring network
ONLINE = ["SuperLoss", "InfoBatch", "SelfPaced", "Resolution"]
SCORED = ["easy first", "flagged dropped"]


def recipe(steps: int) -> csd.Recipe:
    return csd.Recipe.fast(steps=steps, model_options={"width": 16}, validate_every=1000)


@cache
def cifar(labels: str, tested: int = 5_000) -> csd.Data:
    """The rows with those labels, and the first images of the test split to validate on."""
    whole = csd.load("cifar10")
    data = replace(whole.subset(ROWS), valid=whole.valid.take(np.arange(tested)))
    if labels == "CIFAR-10N worst":
        return data.with_labels(np.load(data_root() / "cifar10-checks.npz")["worst"][ROWS])
    return data if labels == "clean" else data.with_label_noise(0.4, seed=0)


@remembered
def scoring(labels: str) -> tuple[Any, float]:
    """The difficulty of clean data or the label issues of noisy data, and the seconds that they took."""
    work: Any = csd.scoring.difficulty if labels == "clean" else csd.label_issues
    data = cifar(labels)
    return timed(lambda: work(data, replace(recipe(SCORING), label_smoothing=0)))


def train(data: csd.Data, labels: str, arm: str, steps: int, seed: int) -> csd.Run:
    curriculum = None
    if arm in ONLINE:
        curriculum = getattr(csd.online, arm)()
    elif arm == "DCL":
        curriculum = csd.DynamicCurriculum(keep=0.9, shuffle=True, balance="proportional")
    elif arm == "flagged dropped":
        data = data.subset(scoring(labels)[0].query("not flagged").index)
    elif arm == "easy first" and labels == "clean":
        curriculum = csd.Curriculum(scoring(labels)[0], csd.pacing.Log(0.2, 0.5))
    elif arm == "easy first":
        curriculum = csd.recommended_curriculum(scoring(labels)[0], data)
    return csd.train(data, recipe(steps), curriculum=curriculum, seed=seed, progress=False)


@remembered
def seconds_a_step(arm: str) -> float:
    """Of a short run with next to no validation. A scored arm's steps cost what uniform sampling's do."""
    data = cifar("clean", tested=100)
    train(data, "clean", "uniform", steps=3, seed=0)
    return timed(lambda: train(data, "clean", arm, SHORT, seed=0))[1] / SHORT


def rival_steps(labels: str, arm: str, steps: int) -> int:
    """The steps of uniform sampling that take as long as the arm, to the nearest tenth of its budget."""
    seconds = steps * seconds_a_step("uniform" if arm in SCORED else arm)
    if arm in SCORED:
        seconds += scoring(labels)[1]
    tenth = steps // 10
    return tenth * round(seconds / seconds_a_step("uniform") / tenth)


@remembered
def accuracy(labels: str, arm: str, steps: int, seed: int) -> float:
    return train(cifar(labels), labels, arm, steps, seed).accuracy


def row(labels: str, steps: int, arm: str, seed: int) -> dict[str, Any]:
    rival = rival_steps(labels, arm, steps)
    return {
        **{"labels": labels, "steps": steps, "arm": arm, "seed": seed, "rival_steps": rival},
        "accuracy": accuracy(labels, arm, steps, seed),
        "uniform": accuracy(labels, "uniform", steps, seed),
        "rival": accuracy(labels, "uniform", rival, seed),
    }


warnings.filterwarnings("ignore", category=csd.Notice)
torch.set_num_threads(1)
prices = {arm: seconds_a_step(arm) for arm in ["uniform", *ONLINE, "DCL"]}
scorings = {labels: scoring(labels)[1] for labels in LABELS}
print(prices, scorings, flush=True)
if sys.argv[1:] != ["prices"]:
    runs = [
        row(labels, steps, arm, seed)
        for labels, steps, arm, seed in product(LABELS, (SHORT, LONG), [*SCORED, *ONLINE, "DCL"], range(3))
        if (labels, arm) != ("clean", "flagged dropped") and (steps, arm) != (LONG, "DCL")
    ]
    flagged = {labels: scoring(labels)[0].flagged.mean() for labels in LABELS[1:]}
    record("when_it_helps", seconds_a_step=prices, scoring_seconds=scorings, flagged=flagged, runs=runs)
