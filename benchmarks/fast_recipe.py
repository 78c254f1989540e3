"""`Recipe.fast` on all of CIFAR-10. Each part times its runs in turn, so leave the machine otherwise idle.

    python benchmarks/fast_recipe.py speed THREADS [SEEDS]       against Recipe(epochs=6)
    python benchmarks/fast_recipe.py resolution THREADS [SEEDS]  `Resolution` against uniform sampling
    python benchmarks/fast_recipe.py ninety THREADS [SEEDS]      the time to 90%
    python benchmarks/fast_recipe.py overhead THREADS            what weighting and selection add to a step

A time is that of the whole call of `train`, with the whitening, the record and the validations. The accuracies are
those of the test split. The recipe and the sizes of `Resolution` were chosen on the last 5,000 training images.
With --float32, a CPU that has bfloat16 does without it.
"""

import sys
import time
from functools import cache
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from common import native_precision, record, remembered, timed
from fastai.callback.core import Callback

import curriculum_sd as csd
from curriculum_sd.training import learner as feedback

GROWING_SIDES = csd.online.Resolution([19 / 32, 23 / 32, 1])
WIDER = csd.Recipe.fast(epochs=9, model_options={"width": 48}, augment="flip_shift", validate_every=9)
TRAININGS: dict[str, tuple[csd.Recipe, csd.BaseCurriculum | None]] = {
    "Recipe(epochs=6)": (csd.Recipe(epochs=6), None),
    "fast, 2 epochs": (csd.Recipe.fast(epochs=2), None),
    "fast, 4 epochs": (csd.Recipe.fast(epochs=4), None),
    "fast, 4.75 epochs of Resolution": (csd.Recipe.fast(steps=1857), GROWING_SIDES),
    "fast, 9 epochs at width 48 with shifts": (WIDER, None),
}
PARTS = {
    "speed": ["Recipe(epochs=6)", "fast, 2 epochs", "fast, 4 epochs"],
    "resolution": ["fast, 4 epochs", "fast, 4.75 epochs of Resolution"],
    "ninety": ["Recipe(epochs=6)", "fast, 9 epochs at width 48 with shifts"],
}


@cache
def cifar() -> csd.Data:
    """The data, after a few untimed steps on it."""
    data = csd.load("cifar10")
    for recipe in (csd.Recipe(steps=5), csd.Recipe.fast(steps=5)):
        csd.train(data, recipe, progress=False)
    return data


@remembered
def measure(name: str, seed: int, threads: int) -> dict[str, Any]:
    recipe, curriculum = TRAININGS[name]
    data = cifar()
    run, seconds = timed(lambda: csd.train(data, recipe, curriculum=curriculum, seed=seed, progress=False))
    figures = {"accuracy": run.accuracy, "seconds": seconds, "precision": run.provenance["precision"]}
    print(name, seed, figures, flush=True)
    return {"training": name, "seed": seed, **figures}


class Stopwatch(Callback):
    """Notes the clock as each step ends."""

    run_valid = False

    def before_fit(self) -> None:
        self.ends: list[float] = []

    def after_batch(self) -> None:
        self.ends.append(time.perf_counter())


def overhead(threads: int) -> None:
    """Two runs' clocks differ by more than the effect. So it times the curriculum's own calls within one run."""
    train_module = sys.modules[csd.train.__module__]
    data = cifar().sample(5_000)
    shares = {}
    for curriculum in (None, csd.online.SuperLoss(), csd.online.InfoBatch(), csd.online.SelfPaced()):
        spent: list[float] = []

        def clocked(function: Any, spent: list[float] = spent) -> Any:
            def call(*arguments: Any) -> Any:
                result, seconds = timed(lambda: function(*arguments))
                spent.append(seconds)
                return result

            return call

        watch = Stopwatch()
        with (
            patch.object(feedback, "feed_back", clocked(feedback.feed_back)),
            patch.object(train_module, "checked_batch", clocked(train_module.checked_batch)),
        ):
            csd.train(data, csd.Recipe.fast(epochs=4, validate_every=4), curriculum=curriculum, cbs=watch)
        step = np.median(np.diff(watch.ends))
        name = "uniform" if curriculum is None else type(curriculum).__name__
        shares[name] = sum(spent) / len(watch.ends) / step
    record("online_overhead", examples=5_000, epochs=4, seed=0, share_of_a_step=shares)


if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[1] not in [*PARTS, "overhead"]:
        sys.exit(__doc__)
    part = sys.argv[1]
    threads = int(sys.argv[2])
    seeds = int(sys.argv[3]) if sys.argv[3:] else 3
    torch.set_num_threads(threads)
    if part == "overhead":
        overhead(threads)
    else:
        runs = [measure(name, seed, threads) for seed in range(seeds) for name in PARTS[part]]
        record(f"fast_{part}_{native_precision()}_{threads}", runs=runs)
