"""The default recipe on full CIFAR-10: its accuracy, and its scores' agreement with the published C-scores."""

import torch
from common import record
from joblib import Parallel, delayed

import curriculum_sd as csd

SCORES = ["aum", "confidence", "ce_loss", "el2n", "cum_acc", "first_iteration", "forgetting", "variability"]


def measure(seed: int) -> dict[str, float]:
    torch.set_num_threads(1)
    data = csd.load("cifar10")
    run = csd.train(data, csd.Recipe(epochs=6), seed=seed, progress=False)
    scores = [csd.scoring.published_c_score(data), *(getattr(csd.scoring, name)(run) for name in SCORES)]
    return {"seed": seed, "accuracy": run.accuracy, **csd.agreement(scores).iloc[0, 1:]}


if __name__ == "__main__":
    torch.set_num_threads(1)
    record("default_recipe", runs=Parallel(n_jobs=3)(delayed(measure)(seed) for seed in range(3)))
