"""Each way to prune all of CIFAR-10 against a random subset, at equal steps, over seeds 0 to 2.

Every run has the 782 steps of two epochs of `Recipe.fast`, at width 16. The ranking is `difficulty` with seed 0, and
DUAL's is that of four such epochs with no label smoothing. A fresh random subset for each pass is, at equal steps,
nearly uniform sampling of all the data, which is the last row.
"""

import warnings
from dataclasses import replace
from itertools import product

import torch
from common import record, remembered
from rankings import difficulty

import curriculum_sd as csd
from curriculum_sd.analysis.pruning import Pruning, pruning_table

RECIPE = csd.Recipe.fast(steps=782, validate_every=1000, model_options={"width": 16})
STRATEGIES = ["random", "window", "dual"]
SHARES = (0.1, 0.4, 0.8)
cifar = csd.load("cifar10")


@remembered
def dual_and_confidence() -> tuple[csd.Scores, csd.Scores]:
    run = csd.train(cifar, replace(RECIPE, steps=2 * 782, label_smoothing=0), seed=100)
    return csd.scoring.dual(run), csd.scoring.confidence(run)


@remembered
def accuracy(strategy: str, keep: float, seed: int) -> float:
    scores, confidence = dual_and_confidence() if strategy == "dual" else (difficulty(0, plain=False)[0], None)
    kept = csd.prune(scores, keep=keep, strategy=strategy, confidence=confidence, seed=seed)
    return csd.train(cifar.subset(kept), RECIPE, seed=seed).accuracy


warnings.filterwarnings("ignore", category=csd.Notice)
torch.set_num_threads(1)
prunings = [*(Pruning(*pair) for pair in product(STRATEGIES, SHARES)), Pruning("random", 1.0)]
accuracies = {pruning: {seed: accuracy(*pruning, seed) for seed in range(3)} for pruning in prunings}
table = pruning_table(accuracies).assign(accuracies=[list(by_seed.values()) for by_seed in accuracies.values()])
record("pruning", rows=table.astype(object).where(table.notna(), None).to_dict("records"))
