"""`Recipe.finetune` beside fastai's stock `vision_learner(...).fine_tune`, with resnet18 on TrashNet.

python benchmarks/finetune.py

Both start from the same weights, see photos of the same size, and are asked for three epochs. `fine_tune` adds one
with the body frozen. Our defaults were chosen on a quarter of the training photos, and never on the 30% that test.
"""

import warnings
from typing import Any

import pandas as pd
from common import record, remembered, timed
from fastai.vision.all import ImageDataLoaders, Resize, accuracy, aug_transforms, set_seed, vision_learner

import curriculum_sd as csd
from curriculum_sd.base.storage import data_root

SIZE = 160
EPOCHS = 3
SEEDS = range(3)


def photos() -> csd.Data:
    return csd.load(data_root() / "trashnet", valid_fraction=0.3)


def ours(seed: int) -> float:
    return csd.train(
        photos(), csd.Recipe.finetune("resnet18", size=SIZE, epochs=EPOCHS), seed=seed, progress=False
    ).accuracy


def stock(seed: int, table: pd.DataFrame) -> float:
    set_seed(seed)
    loaders = ImageDataLoaders.from_df(
        table, data_root() / "trashnet", valid_col="is_valid", item_tfms=Resize(SIZE), batch_tfms=aug_transforms()
    )
    learn = vision_learner(loaders, "resnet18", metrics=accuracy)
    with learn.no_bar(), learn.no_logging():
        learn.fine_tune(EPOCHS)
    return learn.recorder.values[-1][-1]


@remembered
def pair(seed: int) -> list[dict[str, Any]]:
    parts = [
        pd.DataFrame({"file": split.ids, "label": split.labels.astype(str), "is_valid": name == "valid"})
        for name, split in photos().splits.items()
    ]
    table = pd.concat(parts, ignore_index=True)
    results = {"Recipe.finetune": timed(lambda: ours(seed)), "fastai's fine_tune": timed(lambda: stock(seed, table))}
    rows = [
        {"training": name, "seed": seed, "accuracy": round(value, 4), "seconds": round(seconds, 1)}
        for name, (value, seconds) in results.items()
    ]
    print(rows, flush=True)
    return rows


if __name__ == "__main__":
    warnings.filterwarnings("ignore", category=csd.Notice)
    record("finetune", size=SIZE, epochs=EPOCHS, rows=[row for seed in SEEDS for row in pair(seed)])
