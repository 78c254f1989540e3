"""Difficulty from frozen features on CIFAR-10: its Spearman correlation with the published C-scores.

study      the default `curriculum-sd study` of a folder of 500, and of 3,000, PNG files
blend      `feature_difficulty`, `difficulty` and `difficulty(features="auto")`, from 500 images to all 50,000

The first 25,000 images chose the score and the blend, so the samples start at row 25,000, and of all 50,000 only the
second half is counted.
"""

import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import record, remembered
from PIL import Image
from scipy.stats import spearmanr

import curriculum_sd as csd
from curriculum_sd.cli import main

FIRST_ROW = 25_000


def agreement(values: np.ndarray, rows: np.ndarray) -> float:
    published = csd.scoring.published_c_score(csd.load("cifar10")).values
    return spearmanr(values[rows >= FIRST_ROW], published[rows[rows >= FIRST_ROW]])[0]


@remembered
def study_of_folder(count: int) -> dict[str, Any]:
    cifar = csd.load("cifar10")
    with tempfile.TemporaryDirectory() as folder:
        for row in range(FIRST_ROW, FIRST_ROW + count):
            file = Path(folder, "images", cifar.classes[cifar.train.labels[row]], f"{row}.png")
            file.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(cifar.train.inputs([row])[0].transpose(1, 2, 0)).save(file)
        assert main(["study", f"{folder}/images", "--out", f"{folder}/results", "--workers", "1"]) == 0
        scores = pd.read_csv(f"{folder}/results/scores.csv")
    rows = scores.id.str.extract(r"(\d+)\.png")[0].astype(int).to_numpy()
    scored = int(scores.difficulty.count())
    return {"images": count, "scored": scored, "spearman": agreement(scores.difficulty.to_numpy(), rows)}


def study() -> None:
    record("frozen_study", rows=[study_of_folder(count) for count in (500, 3000)])


@remembered
def blend_of(count: int) -> dict[str, Any]:
    first = min(FIRST_ROW, 50_000 - count)
    data = csd.load("cifar10").subset(np.arange(first, first + count))
    scores = {"feature_difficulty": csd.scoring.feature_difficulty(data)}
    if count < 50_000:  # difficulty_cost.py has that figure
        scores["difficulty"] = csd.scoring.difficulty(data)
    scores['difficulty(features="auto")'] = csd.scoring.difficulty(data, features="auto")
    return {"images": count} | {name: agreement(each.values, each.ids) for name, each in scores.items()}


def blend() -> None:
    record("frozen_blend", seed=0, rows=[blend_of(count) for count in (500, 3000, 50_000)])


if __name__ == "__main__":
    warnings.filterwarnings("ignore", category=csd.Notice)
    if sys.argv[1:] not in (["study"], ["blend"]):
        sys.exit(__doc__)
    (study if sys.argv[1] == "study" else blend)()
