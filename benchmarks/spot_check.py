"""The spot check, with a reviewer who is simulated from the known labels.

python benchmarks/spot_check.py

The data root must hold the sets of `breadth.py`. The design was chosen on other swaps, on the first 10,000 rows of
CIFAR-10N, on TrashNet, on made-up rankings, and on errors that a weak model planted in TrashNet, the emotion
tweets and German SIB-200. No constant was chosen on NoisyAG-News, but a low F1 there prompted `worth_a_review`.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from breadth import SETS, SWAPPED, as_published
from common import record, remembered
from scipy.stats import binomtest
from sklearn.metrics import f1_score, precision_score

import curriculum_sd as csd
from curriculum_sd.auditing.audit import judge_twice, measured
from curriculum_sd.auditing.labels import choose_survey
from curriculum_sd.data.dataset import all_examples
from curriculum_sd.data.decisions import read_decisions

DRAWS = 100
RELEARNT_DRAWS = 10  # in these the judge also learns from the verdicts, as in `audit`. That changes no count
AS_LABELLED = ["NoisyAG-News", "CIFAR-10N worst", "CIFAR-10N single", "CIFAR-10N majority"]
WITH_SWAPS = ["Banking77 test split", "emotion tweets", "sentiment tweets"]


def verdicts_on(sample: np.ndarray, data: csd.Data, truth: np.ndarray) -> pd.DataFrame:
    is_right = data.train.labels[sample] == truth[sample]
    actions = np.where(is_right, "keep", "relabel")
    return pd.DataFrame(
        {"id": data.train.ids[sample], "action": actions, "label": np.array(data.classes)[truth[sample]]}
    )


def uniform_width(wrong: np.ndarray, seed: int) -> float:
    """The width of Wilson's interval from 100 uniform draws."""
    drawn = np.random.default_rng(seed).choice(wrong, 100, replace=False)
    interval = binomtest(int(drawn.sum()), 100).proportion_ci(method="wilson")
    return (interval.high - interval.low) * len(wrong)


@remembered
def measure(name: str) -> dict[str, Any]:
    data, truth = SETS[name][0]()
    data, _ = as_published(data)
    if name in WITH_SWAPS:
        data = data.with_label_noise(SWAPPED, seed=1)
    wrong = data.train.labels != truth
    surveyed = choose_survey(data, {"train": data.train}, "auto", seed=0, device=None)
    nothing = read_decisions([], all_examples(data))
    before, _ = judge_twice(data, surveyed, nothing, 0, None)
    draws = []
    for seed in range(DRAWS):
        sample = measured(data, before, before, nothing, seed)[1].sample
        outcome = read_decisions(verdicts_on(sample, data, truth), all_examples(data))
        after, measurement = measured(data, before, before, outcome, seed)
        tables = {"f1_before": before, "f1_after": after}
        if seed < RELEARNT_DRAWS:
            relearnt = judge_twice(data, surveyed, outcome, 0, None)[1]
            tables["f1_relearnt"] = measured(data, before, relearnt, outcome, seed)[0]
        unreviewed = np.delete(np.arange(len(wrong)), sample)
        rows = {column: table.loc[data.train.ids[unreviewed]] for column, table in tables.items()}
        count = measurement.wrong_labels
        assert count is not None
        next_hundred = np.argsort(-rows["f1_after"].suspicion.to_numpy(), kind="stable")[:100]
        draws.append(
            {column: f1_score(wrong[unreviewed], table.flagged, zero_division=0) for column, table in rows.items()}
            | {"precision_after": precision_score(wrong[unreviewed], rows["f1_after"].flagged, zero_division=0)}
            | {"estimate": count.estimate, "covers": count.low <= wrong.sum() <= count.high}
            | {"width": count.high - count.low, "uniform_width": uniform_width(wrong, seed)}
            | {"next_expected": measurement.next_hundred, "next_found": wrong[unreviewed][next_hundred].sum()}
        )
    means = pd.DataFrame(draws).astype(float).mean().round(3).to_dict()
    return {"data": name, "examples": len(wrong), "wrong": int(wrong.sum()), **means}


if __name__ == "__main__":
    warnings.filterwarnings("ignore", category=csd.Notice)
    record("spot_check", draws=DRAWS, sets=[measure(name) for name in AS_LABELLED + WITH_SWAPS])
