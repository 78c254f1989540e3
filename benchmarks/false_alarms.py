"""How often `compare` declares a difference between simulated arms that have none, on five seeds, under each budget.

Training is replaced by a formula. A doubling of the steps is worth two points, a seed moves all its arms by about two,
and each run varies by half a point and by a twentieth of its time. Each arm has a scoring that costs one training, and
is exactly as good as uniform sampling with the budget that it is owed.
"""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from common import record

import curriculum_sd as csd
from curriculum_sd.analysis import compare as comparing
from curriculum_sd.training import timing

TRIALS = 2000
STEPS = 1000
rng = np.random.default_rng(0)
data = csd.load("digits").sample(20)
scores = replace(csd.scoring.stddev(data), effort=[(STEPS, STEPS)])


def declares_a_difference(budget: str, arms: int) -> bool:
    luck_of_seed = rng.normal(0, 0.02, 5)

    def simulated(data: csd.Data, recipe: csd.Recipe, *, curriculum: Any, seed: int, **options: Any) -> SimpleNamespace:
        steps = recipe.steps or STEPS
        worth = 2 * steps if curriculum is not None and budget != "steps" else steps
        accuracy = 0.8 + 0.02 * np.log2(worth / STEPS) + luck_of_seed[seed] + rng.normal(0, 0.005)
        provenance = {"operations": steps, "seconds": steps * rng.normal(1, 0.05)}
        return SimpleNamespace(metric_value=accuracy, data=data, history=None, provenance=provenance)

    curricula = {f"arm {arm}": csd.Curriculum(scores, csd.pacing.Linear(0.1 * (arm + 1))) for arm in range(arms)}
    with patch.object(comparing, "train", simulated), patch.object(timing, "training_seconds", return_value=0):
        table: pd.DataFrame = csd.compare(data, csd.Recipe(steps=STEPS), curricula, budget=budget).table
    judged = table.loc[list(curricula)]
    return bool(((judged.gain_low > 0) | (judged.gain_high < 0)).any())


def declares_a_lower_error(arms: int) -> bool:
    """The same through `compare_runs`, for an RMSE of about 55 that a seed moves by 3 and a run by 1."""
    luck_of_seed = rng.normal(55, 3, 5)
    curricula = {f"arm {arm}": csd.Curriculum(scores, csd.pacing.Linear(0.1 * (arm + 1))) for arm in range(arms)}
    comparison = csd.compare_runs(
        lambda _, seed: luck_of_seed[seed] + rng.normal(), curricula, metric="rmse", higher_is="worse"
    )
    judged = comparison.table.loc[list(curricula)]
    return bool(((judged.gain_low > 0) | (judged.gain_high < 0)).any())


rows = []
for budget in ("steps", "compute", "time"):
    for arms in (1, 3):
        rate = np.mean([declares_a_difference(budget, arms) for _ in range(TRIALS)])
        rows.append({"budget": budget, "arms": arms, "rate": rate})
lower_is_better = {arms: np.mean([declares_a_lower_error(arms) for _ in range(TRIALS)]) for arms in (1, 3)}
record("false_alarms", trials=TRIALS, rows=rows, lower_is_better=lower_is_better)
