"""The ways of choosing examples that were tried in fine-tuning. `SkipSuspects` was chosen here, and nowhere else.

python benchmarks/selection_trials.py

resnet18 at 64 pixels learns from 1,500 of CIFAR-10's training images, and is judged on 2,000 others of them.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import torch
from common import record, remembered
from scipy.special import softmax
from torch.nn.functional import cross_entropy

import curriculum_sd as csd
from curriculum_sd.auditing.labels import choose_survey, logits_of_heads
from curriculum_sd.curriculum.online import LossPools, Pool
from curriculum_sd.models.probes import evaluating
from curriculum_sd.training.engine import Callback

STEPS = 150
LONGER = 188  # of which STEPS are 0.8
FRESH = 112  # with the passes that renew the losses, these take as long as STEPS
SEEDS = range(2)


@dataclass
class Known:
    """The data, and what heads on frozen features say of each example that they did not learn from."""

    data: csd.Data
    logits: np.ndarray
    loss: np.ndarray
    suspicion: np.ndarray


@cache
def known(swapped: float) -> Known:
    whole = csd.load("cifar10")
    data = replace(whole.subset(np.arange(1500)), valid=whole.train.take(np.arange(2000, 4000)), test=None)
    data = data.with_label_noise(swapped, seed=0) if swapped else data
    features = csd.embed(replace(data, valid=data.train), precision="float32")
    logits = logits_of_heads(choose_survey(data, {"train": data.train}, features, 0, None), 10, seed=0)
    suspicion = csd.label_issues(data, features=features).suspicion.loc[data.train.ids].to_numpy()
    return Known(data, logits, -logits[np.arange(len(logits)), data.train.labels], suspicion)


def unlearnt(losses: np.ndarray, high: float = 0.3, floor: float = 0.15) -> np.ndarray:
    return np.clip(np.nan_to_num(losses, nan=high) / high, floor, 1)


def top_half(excess: np.ndarray) -> np.ndarray:
    return excess >= np.median(excess)


Chances = Callable[[np.ndarray, Known], np.ndarray]  # of being in a pass, from the last losses
RULES: dict[str, Chances] = {
    "skip the wrong": lambda losses, of: 1 - of.suspicion,
    "skip both": lambda losses, of: unlearnt(losses) * (1 - of.suspicion),
    "skip both, more boldly": lambda losses, of: unlearnt(losses, high=1) * (1 - of.suspicion),
    "skip both, from the first pass": lambda losses, of: (
        unlearnt(np.where(np.isnan(losses), of.loss, losses), floor=0.5 if np.isnan(losses).all() else 0.15)
        * (1 - of.suspicion)
    ),
    "RHO-loss, of the last losses": lambda losses, of: unlearnt(np.nan_to_num(losses, nan=2.3) - of.loss, floor=0.05),
    "RHO-loss, of fresh losses": lambda losses, of: top_half(losses - of.loss),
}


@dataclass
class Trial(csd.BaseCurriculum):
    rule: str
    swapped: float
    shuffled = False

    def start(self, setup: csd.Setup) -> csd.Policy:
        return TrialPolicy(self, setup)

    def control(self) -> "Trial":
        return self


class TrialPolicy(LossPools):
    def choose(self, losses: np.ndarray, step: int, random: np.random.Generator) -> Pool:
        of = known(self.curriculum.swapped)
        if "fresh" in self.curriculum.rule:
            if step == 0:
                return Pool(np.flatnonzero(of.loss < 2.3))
            with evaluating(self.setup.model):
                parts = [cross_entropy(self.setup.model(x), y, reduction="none") for x, y in self.setup.examples()]
            losses = torch.cat(parts).numpy()
        return Pool(np.flatnonzero(random.random(len(losses)) < RULES[self.curriculum.rule](losses, of)))


class SoftTargets(Callback):
    """Half of each target is the heads' softened probabilities, and more where the label is suspect."""

    def __init__(self, of: Known) -> None:
        labels = np.eye(10)[of.data.train.labels]
        trust = 0.5 * (1 - of.suspicion)[:, None]
        self.targets = torch.tensor(trust * labels + (1 - trust) * softmax(of.logits / 2, axis=1)).float()

    def after_loss(self) -> None:
        if self.training:
            self.learn.loss_grad = cross_entropy(self.pred, self.targets[self.dl.positions])


@remembered
def trial(swapped: float, way: str, steps: int, seed: int) -> dict[str, Any]:
    of = known(swapped)
    recipe = csd.Recipe.finetune("resnet18", size=64, steps=steps, validate_every=1000)
    curriculum = Trial(way, swapped) if way in RULES else None
    callbacks = [SoftTargets(of)] if way == "soft targets" else []
    run = csd.train(of.data, recipe, curriculum=curriculum, cbs=callbacks, seed=seed, progress=False)
    row = {"swapped": swapped, "way": way, "steps": steps, "seed": seed, "accuracy": run.accuracy}
    print(row, round(run.provenance["seconds"]), flush=True)
    return row


CLEAN = ["uniform", "soft targets", *(rule for rule in RULES if rule != "skip the wrong")]
NOISY = ["uniform", "soft targets", "skip the wrong", "skip both", "RHO-loss, of the last losses"]

if __name__ == "__main__":
    warnings.filterwarnings("ignore", category=csd.Notice)
    torch.set_num_threads(1)
    trials = [(0.0, "uniform", LONGER)] + [(0.0, way, FRESH if "fresh" in way else STEPS) for way in CLEAN]
    trials += [(0.2, way, STEPS) for way in NOISY]
    record("selection_trials", runs=[trial(*each, seed) for seed in SEEDS for each in trials])
