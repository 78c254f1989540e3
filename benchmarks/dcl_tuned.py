"""Can DCL win on a CNN? Each arm is tuned on held-out training images, and then runs on new seeds.

python benchmarks/dcl_tuned.py
"""

from dataclasses import replace
from typing import Any

import torch
from common import record, remembered

import curriculum_sd as csd

RECIPE = csd.Recipe(model_options={"width": 16}, epochs=8, batch_size=50, validate_every=8)
RATES = [0.002, 0.006]
KEEPS = [0.4, 0.9]  # beside the 0.6 of the first stage
TUNING_SEEDS = [10, 11]
REPORTED_SEEDS = range(5)


def mammals(noise: float) -> csd.Data:
    return csd.load("small_mammals").with_label_noise(noise, seed=0)


def curriculum_of(rule: str | None, keep: float) -> csd.DynamicCurriculum | None:
    """No rule stands for uniform sampling."""
    return None if rule is None else csd.DynamicCurriculum(keep=keep, rule=rule, shuffle=True, balance="proportional")


@remembered
def candidates(noise: float, rule: str | None) -> list[dict[str, Any]]:
    """The held-out accuracy of each setting that the two stages try."""
    pacing = None if rule is None else {"keep": KEEPS}
    options: dict[str, Any] = {"optimizer": {"lr": RATES}, "pacing": pacing, "seeds": TUNING_SEEDS}
    found = csd.two_stage_search(mammals(noise), RECIPE, curriculum_of(rule, 0.6), **options)
    table = found.table.reindex(columns=["lr", "keep", "accuracy"])
    table = table.fillna({"lr": found.recipe.lr, "keep": 1 if rule is None else 0.6})
    return table.assign(noise=noise, rule=rule).to_dict("records")


@remembered
def accuracy(noise: float, rule: str | None, keep: float, lr: float, seed: int) -> float:
    recipe = replace(RECIPE, lr=lr)
    return csd.train(mammals(noise), recipe, curriculum=curriculum_of(rule, keep), seed=seed, progress=False).accuracy


def best_of(rows: list[dict[str, Any]]) -> dict[str, Any]:
    best = max(rows, key=lambda row: row["accuracy"])
    return {name: best[name] for name in ("noise", "rule", "keep", "lr")}


if __name__ == "__main__":
    torch.set_num_threads(1)
    tried = []
    runs = []
    for noise in (0.0, 0.2):
        of_uniform = candidates(noise, None)
        of_dcl = candidates(noise, "magnitude") + candidates(noise, "aligned")
        tried += of_uniform + of_dcl
        winner = best_of(of_dcl)
        arms = {"uniform": best_of(of_uniform), "dcl": winner, "control": winner | {"rule": "random"}}
        for arm, settings in arms.items():
            for seed in REPORTED_SEEDS:
                runs.append({"arm": arm, **settings, "seed": seed, "accuracy": accuracy(**settings, seed=seed)})
    record("dynamic/tuned", tried=tried, runs=runs)
