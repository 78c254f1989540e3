"""When a curriculum pays, on 5,000 CIFAR-10 images with `quicknet` of width 16, over seeds 0 to 2."""

from dataclasses import replace

import pandas as pd
import torch
from common import record, remembered

import curriculum_sd as csd

RECIPE = csd.Recipe(model_options={"width": 16}, steps=240, validate_every=1000)
SETTINGS = {"clean": (0, 240), "40% label noise": (0.4, 240), "short budget": (0, 80)}
SCORING_STEPS = 4 * 240  # what `label_issues` trains for, and `difficulty` too
cifar = csd.load("cifar10").sample(5_000)


@remembered
def difficulty() -> csd.Scores:
    return csd.scoring.difficulty(cifar, RECIPE)


@remembered
def issues(noise: float) -> pd.DataFrame:
    return csd.label_issues(cifar.with_label_noise(noise, seed=0), RECIPE)


@remembered
def accuracy(setting: str, arm: str, seed: int) -> float:
    noise, steps = SETTINGS[setting]
    data, recipe, plan = cifar.with_label_noise(noise, seed=0), replace(RECIPE, steps=steps), None
    if arm in ("curriculum", "random order"):
        easy_first = None if noise else csd.Curriculum(difficulty(), csd.pacing.Log(0.2, 0.5))
        plan = easy_first or csd.recommended_curriculum(issues(noise), data)
        plan = plan if arm == "curriculum" else plan.control()
    elif arm == "flagged dropped":
        data = data.subset(issues(noise).query("not flagged").index)
    elif arm == "uniform, with the scoring's steps":
        recipe = replace(recipe, steps=steps + SCORING_STEPS)
    return csd.train(data, recipe, curriculum=plan, seed=seed).accuracy


def curricula() -> None:
    arms = ["uniform", "curriculum", "random order", "flagged dropped", "uniform, with the scoring's steps"]
    jobs = [(setting, arm, seed) for setting in SETTINGS for arm in arms for seed in range(3)]
    jobs = [job for job in jobs if job[:2] != ("short budget", arms[-1])]  # that would be no short budget
    runs = [dict(zip(["setting", "arm", "seed", "accuracy"], [*job, accuracy(*job)], strict=True)) for job in jobs]
    record("when_it_helps", runs=runs, flagged={noise: issues(noise).flagged.mean() for noise in (0, 0.4)})


torch.set_num_threads(1)
curricula()
