"""Table 1 of Sadasivan and Dasgupta, on the four of its data sets that are small."""

from common import record

import curriculum_sd as csd

names = ["mnist", "fashion_mnist", "small_mammals", "cifar10"]
record("stddev_direction", sets={name: csd.scoring.stddev_direction(csd.load(name))._asdict() for name in names})
