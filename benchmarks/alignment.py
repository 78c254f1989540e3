"""The cost of ρ: in forward passes, and against explicit gradients from vmap(grad)."""

import statistics
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from common import record, timed
from torch.func import functional_call, grad, vmap

import curriculum_sd as csd
from curriculum_sd.curriculum.dcl import alignment


def median_seconds(work: Callable[[], Any], repeats: int) -> float:
    work()
    return statistics.median(timed(work)[1] for _ in range(repeats))


def measure(data: csd.Data, recipe: csd.Recipe, repeats: int, explicit: bool) -> dict[str, float]:
    run, reference = (csd.train(data, recipe, seed=seed) for seed in (0, 1))
    model, target, batches = run.model, reference.model.state_dict(), list(run.learner.dls.train.in_order())
    weights = {name: value.detach() for name, value in model.named_parameters()}

    def loss(values: dict[str, torch.Tensor], x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.cross_entropy(functional_call(model, values, (x[None],)), y[None])

    def from_gradients() -> np.ndarray:
        a = {name: target[name] - value for name, value in weights.items()}
        each = (vmap(grad(loss), (None, 0, 0))(weights, x, y) for x, y in batches)
        dots = [sum(gradients[name].flatten(1) @ a[name].flatten() for name in a) for gradients in each]
        return (-torch.cat(dots) / torch.cat([step.flatten() for step in a.values()]).norm()).numpy()

    seconds = median_seconds(lambda: alignment(model, target, batches), repeats)
    with torch.no_grad():
        figures = {"forward_passes": seconds / median_seconds(lambda: [model(x) for x, _ in batches], repeats)}
    if explicit:
        np.testing.assert_allclose(alignment(model, target, batches), from_gradients(), atol=1e-4)
        figures["speedup"] = median_seconds(from_gradients, 3) / seconds
    return figures


fcn = csd.Recipe("fcn-128", model_options={"bias": False}, steps=20)
record(
    "alignment",
    fcn=measure(csd.load("small_mammals"), fcn, repeats=21, explicit=True),
    quicknet=measure(csd.load("cifar10").sample(10_000), csd.Recipe(steps=5), repeats=3, explicit=False),
)
