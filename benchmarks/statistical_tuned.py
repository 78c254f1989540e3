"""Case 8 of Sadasivan and Dasgupta with each arm tuned on held-out training images, and then run on new seeds.

python benchmarks/statistical_tuned.py
"""

from dataclasses import replace
from functools import cache
from typing import Any

import torch
from common import STUDIES, record, remembered

import curriculum_sd as csd
from curriculum_sd.curriculum.pacing import Constant, FixedExp

RECIPE = csd.Study.from_toml(STUDIES / "statistical/cifar10.toml", out="unused").recipe
ORDERS = {"stddev+": "easy_first", "stddev−": "hard_first"}
RATES = [0.001, 0.003, 0.01]  # the ends and the middle of the paper's range
PACINGS = {"inc": [1.1, 2.0], "step_length": [20, 100]}  # the corners of its range
TUNING_SEEDS = [10]
REPORTED_SEEDS = range(10)


@cache
def images() -> tuple[csd.Data, csd.Scores]:
    data = csd.load("cifar10")
    return data, csd.scoring.stddev(data)


def curriculum_of(order: str | None, inc: float = 1.7, step_length: int = 20) -> csd.Curriculum:
    """No order stands for the paper's vanilla sampling."""
    pacing = Constant(1) if order is None else FixedExp(0.04, inc, step_length)
    return csd.Curriculum(images()[1], pacing, order=order or "random", draw="uniform", balance_batches=True)


@remembered
def tuned(order: str | None) -> dict[str, Any]:
    """The settings that the two stages choose."""
    options: dict[str, Any] = {"optimizer": {"lr": RATES}, "pacing": PACINGS if order else None, "seeds": TUNING_SEEDS}
    found: Any = csd.two_stage_search(images()[0], RECIPE, curriculum_of(order), **options)
    pacing = {name: getattr(found.curriculum.pacing, name) for name in PACINGS} if order else {}
    return {"order": order, "lr": found.recipe.lr, **pacing}


@remembered
def accuracy(seed: int, order: str | None, lr: float, **pacing: Any) -> float:
    recipe = replace(RECIPE, lr=lr, validate_every=RECIPE.epochs)
    return csd.train(images()[0], recipe, curriculum=curriculum_of(order, **pacing), seed=seed, progress=False).accuracy


if __name__ == "__main__":
    torch.set_num_threads(1)
    arms = {"uniform": tuned(None)} | {name: tuned(order) for name, order in ORDERS.items()}
    runs = []
    for arm, settings in arms.items():
        runs += [
            {"arm": arm, **settings, "seed": seed, "accuracy": accuracy(seed, **settings)} for seed in REPORTED_SEEDS
        ]
    record("statistical/tuned", runs=runs)
