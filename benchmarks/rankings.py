"""The ranking of CIFAR-10 that several benchmarks share, so that it is made once."""

from common import remembered, timed

import curriculum_sd as csd


@remembered
def difficulty(seed: int, *, plain: bool) -> tuple[csd.Scores, float]:
    """The scores by default, or with the plain `Recipe()`, and the seconds that they took."""
    data = csd.load("cifar10")
    return timed(lambda: csd.scoring.difficulty(data, csd.Recipe() if plain else None, seed=seed))
