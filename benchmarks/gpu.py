"""`train` on a device: its results against the CPU's, and its speed against a stock fastai Learner with a stock loader.

    python benchmarks/gpu.py [DEVICE [EXAMPLES]]   by default cuda, and all of CIFAR-10

Both train `quicknet` with AdamW, batches of 128 and flips, for three validated epochs, after an untimed one. The
stock loader is a `DataBlock` over arrays in memory, so it decodes no file, with fastai's default number of workers. It
trains in float32, and `train` by default in bfloat16 on a GPU that has it.

On a GPU it also times wider and longer versions of `Recipe.fast`, with their dynamics recorded, towards the aim of 94%
in 10 s; and the embedding of 2,000 images, where the pretrained model can be had.
"""

import sys
import tempfile
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from common import record, timed
from fastai.vision import all as fastai
from scipy.stats import spearmanr

import curriculum_sd as csd
from curriculum_sd.models.small import quicknet
from curriculum_sd.training.run import environment

DEVICE, EPOCHS = torch.device(sys.argv[1] if sys.argv[1:] else "cuda"), 3
cifar = csd.load("cifar10").sample(int(sys.argv[2]) if sys.argv[2:] else 50_000)
cifar = replace(cifar, valid=cifar.valid.take(slice(len(cifar.train) // 5)))


def agreement_with_cpu() -> dict[str, dict[str, float]]:
    """The same seed and batches, with no augmentation, since each device has its own generator."""
    data, figures = cifar.sample(min(5_000, len(cifar.train))), {}
    recipe = csd.Recipe(epochs=3, augment="none", precision="float32")
    cpu = csd.train(data, recipe, device="cpu")
    for precision in ("float32", "auto"):
        run = csd.train(data, replace(recipe, precision=precision), device=DEVICE)
        first_loss = abs(run.history.train_loss[1] - cpu.history.train_loss[1])
        ranking = spearmanr(csd.scoring.aum(run).values, csd.scoring.aum(cpu).values)[0]
        figures[precision] = {
            "first_loss_gap": first_loss,
            "aum_spearman": ranking,
            "accuracy_gap": run.accuracy - cpu.accuracy,
        }
        assert first_loss < 0.02 and ranking > 0.9 and abs(run.accuracy - cpu.accuracy) < 0.04, figures
    return figures


def stock() -> float:
    pixels = np.concatenate([split.inputs() for split in (cifar.train, cifar.valid)]).transpose(0, 2, 3, 1).copy()
    labels = np.concatenate([cifar.train.labels, cifar.valid.labels])
    dls = fastai.DataBlock(
        (fastai.ImageBlock, fastai.CategoryBlock),
        get_x=pixels.__getitem__,
        get_y=labels.__getitem__,
        splitter=fastai.IndexSplitter(range(len(cifar.train), len(labels))),
        item_tfms=fastai.FlipItem(),
        batch_tfms=fastai.Normalize.from_stats(*fastai.cifar_stats, cuda=DEVICE.type == "cuda"),
    ).dataloaders(list(range(len(labels))), bs=128, device=DEVICE)
    learn = fastai.Learner(dls, quicknet((3, 32, 32), 10), metrics=fastai.accuracy)
    with learn.no_bar(), learn.no_logging():
        learn.fit_one_cycle(1, 6e-3)
        return timed(lambda: learn.fit_one_cycle(EPOCHS, 6e-3))[1]


def ours(**options: Any) -> float:
    recipe = csd.Recipe(epochs=EPOCHS, **options)
    csd.train(cifar, replace(recipe, epochs=1), device=DEVICE)
    return timed(lambda: csd.train(cifar, recipe, device=DEVICE))[1]


def towards_94_percent() -> list[dict[str, Any]]:
    """Each candidate's accuracy and seconds, after an untimed epoch that compiles it."""
    rows = []
    for width, epochs, compiled in product((64, 128), (10, 20, 40), (False, True)):
        options = {"batch_size": 512, "lr": 0.5, "augment": "flip_shift", "validate_every": epochs, "compile": compiled}
        recipe = csd.Recipe.fast(epochs=epochs, model_options={"width": width}, **options)
        csd.train(cifar, replace(recipe, epochs=1), device=DEVICE)
        run, seconds = timed(partial(csd.train, cifar, recipe, device=DEVICE))
        assert len(run.dynamics) == epochs
        rows.append({"recipe": repr(recipe), "accuracy": run.accuracy, "seconds": seconds})
    return rows


def embedded_per_second() -> float | None:
    """With nothing cached, and with the loading of the model."""
    with tempfile.TemporaryDirectory() as root:
        data = replace(cifar.sample(min(2_000, len(cifar.train))), valid=cifar.valid.take(slice(1)), root=Path(root))
        try:
            return len(data.train) / timed(lambda: csd.embed(data, device=DEVICE))[1]
        except csd.WeightsUnavailableError:
            return None


checks = agreement_with_cpu()
further = {}
seconds = {"stock": stock(), "train, float32": ours(precision="float32")}
if DEVICE.type != "cpu":
    seconds |= {"train": ours(), "train, compiled": ours(compile=True)}
    further = {"fast": towards_94_percent(), "embedded_per_second": embedded_per_second()}
record(
    f"device_{DEVICE.type}",
    environment=environment(DEVICE),
    examples=len(cifar.train),
    against_cpu=checks,
    examples_per_second={name: EPOCHS * len(cifar.train) / taken for name, taken in seconds.items()},
    speedup={name: seconds["stock"] / taken for name, taken in seconds.items() if name != "stock"},
    **further,
)
