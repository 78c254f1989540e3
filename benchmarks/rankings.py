"""The ranking of CIFAR-10 that several benchmarks share, so that it is made once."""

import torch
from common import remembered, timed

import curriculum_sd as csd


@remembered
def difficulty(seed: int, *, plain: bool, threads: int = 1) -> tuple[csd.Scores, float]:
    """The scores by default, or with the plain `Recipe()`, and the seconds that they took."""
    torch.set_num_threads(threads)
    data = csd.load("cifar10")
    return timed(lambda: csd.scoring.difficulty(data, csd.Recipe() if plain else None, seed=seed))
