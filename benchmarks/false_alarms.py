"""How often a verdict declares a difference between simulated arms that have none, on five seeds."""

import numpy as np
import pandas as pd
from common import record

import curriculum_sd as csd

TRIALS, rng = 4000, np.random.default_rng(0)


def rate(arms: int) -> float:
    controls = {f"arm {arm}": f"random(arm {arm})" for arm in range(arms)}
    columns, declared = ["uniform", *controls, *controls.values()], 0
    for _ in range(TRIALS):
        accuracies = rng.normal(0.8, 0.02, (5, 1)) + rng.normal(0, 0.01, (5, len(columns)))
        verdict = csd.Comparison(pd.DataFrame(accuracies, columns=columns), controls).verdict
        declared += "better" in verdict or "worse" in verdict
    return declared / TRIALS


record("false_alarms", trials=TRIALS, rates={arms: rate(arms) for arms in (1, 3)})
