"""Every score's agreement with the published C-scores, against its cost, on all of CIFAR-10.

The first 25,000 images chose the recipe of `difficulty`, so the figures are those of the other 25,000. A cost is the
arithmetic of the networks and of the neighbour search, over that of one `Recipe()`. The SVC is not counted.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from common import RESULTS, record, remembered
from PIL import Image
from scipy.stats import spearmanr

import curriculum_sd as csd
from curriculum_sd.models import neighbours
from curriculum_sd.training.members import forward_cost

OF_A_RUN = ["aum", "confidence", "el2n", "cum_acc", "first_iteration", "forgetting", "variability"]
Results = dict[str, tuple[csd.Scores, float]]
cifar = csd.load("cifar10")
data = replace(cifar, valid=cifar.valid.take(slice(10)))


@contextmanager
def counting() -> Iterator[list[float]]:
    """Collects operations: three times a layer's forward pass if it will have a backward one."""
    counts, products = [0.0], neighbours.products

    def layer_ran(layer: torch.nn.Module, inputs: Any, output: torch.Tensor) -> None:
        if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear):
            counts.append(2 * output.numel() * layer.weight[0].numel() * (3 if output.requires_grad else 1))

    def counted(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        counts.append(2 * a.numel() * len(b))
        return products(a, b)

    with torch.nn.modules.module.register_module_forward_hook(layer_ran), patch.object(neighbours, "products", counted):
        yield counts


@remembered
def of_data(name: str, **options: Any) -> tuple[csd.Scores, float]:
    with counting() as counts:
        return getattr(csd.scoring, name)(data, **options), sum(counts)


@remembered
def of_a_run() -> Results:
    with counting() as training:
        run = csd.train(data, seed=0)
    results = {}
    for name in [*OF_A_RUN, "ce_loss", "prediction_depth"]:
        with counting() as counts:
            results[name] = getattr(csd.scoring, name)(run), sum(training) + sum(counts)
    return results


@remembered
def of_features() -> tuple[csd.Scores, float]:
    with counting() as counts:
        features = csd.scoring.teacher_features(data)
    return csd.scoring.transfer_teacher(data, features=features), sum(counts)


torch.set_num_threads(1)
results = {"difficulty(Recipe())": of_data("difficulty", recipe=csd.Recipe())}
best, _ = results["difficulty(Recipe())"]
results["transfer_teacher"] = of_features()
results |= of_a_run()
results["cv_loss"] = of_data("cv_loss")
results["c_score(ratios=[0.1, 0.3])"] = of_data("c_score", ratios=[0.1, 0.3])
results |= {name: of_data(name) for name in ("stddev", "entropy", "norm", "class_norm", "random")}

published, half = csd.scoring.published_c_score(data).values, slice(25_000, None)
unit = 3 * forward_cost(data, csd.Recipe()) * 6 * 391 * 128
rows = [
    {"score": name, "spearman": spearmanr(scores.values[half], published[half])[0], "cost": operations / unit}
    for name, (scores, operations) in results.items()
]
record("agreement_by_cost", seed=0, reliability=best.reliability, scores=rows)

by_class = [best.order()[data.train.labels[best.order()] == label] for label in range(10)]
picked = [[members[place] for members in by_class] for place in (0, 1, -2, -1)]
sheet = np.vstack([np.hstack(data.train.inputs(row).transpose(0, 2, 3, 1)) for row in picked])
Image.fromarray(sheet).save(RESULTS / "easiest_and_hardest.png")
