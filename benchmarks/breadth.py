"""The default search for wrong labels and copies on every set, easy and hard, beside cleanlab (`pip install cleanlab`).

python benchmarks/breadth.py [SET ...] measures those sets, and with none measures the rest and writes the table.

The data root must hold the folders and tables that `SETS` names, and cifar10-checks.npz. The sets in `SET_ASIDE` had no
part in any choice. The others were tuned on, with other swaps, other Gaussians and the first 10,000 rows of CIFAR-10.
Where this CPU embeds in fewer bits, the same search is also made on features in float32.
"""

import sys
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
from common import record, remembered
from sklearn.linear_model import LogisticRegression
from wrong_labels import ROOT, cifar, cleanlab_verdicts, cross_validated, quality

import curriculum_sd as csd
from curriculum_sd.auditing.copies import clusters_of, plain_features
from curriculum_sd.auditing.labels import choose_survey, judge_survey, judgement_table
from curriculum_sd.models.embedding import suits_pretrained
from curriculum_sd.models.heads import unit_rows

SWAPPED = 0.05
SEEDS = range(6)
BAND_EDGES = [0.05, 0.2, 0.4, 0.6, 0.8, 0.95]
Labelled = tuple[csd.Data, np.ndarray]  # the data, and the labels that count as true


def as_published(data: csd.Data) -> Labelled:
    return replace(data, valid=data.train, test=None, self_validating=True), data.train.labels


@cache
def files(path: str, **options: Any) -> csd.Data:
    return csd.load(ROOT / path, valid_fraction=0, **options)


def texts(path: str, label_column: str = "label") -> Labelled:
    return as_published(files(path, text_column="text", label_column=label_column))


def noisy_news() -> Labelled:
    data, _ = texts("noisy-ag-news/news.csv")
    return data, pd.Index(data.classes).get_indexer(pd.read_csv(ROOT / "noisy-ag-news/news.csv").original)


def speakers() -> Labelled:
    data = csd.load("fsdd")
    names = np.array([name.split("_")[1] for name in data.train.ids], dtype=object)
    return as_published(replace(data, train=replace(data.train, groups=names)))


def two_kinds_of_trash(draw: int) -> Labelled:
    photos = files("trashnet")
    classes = np.random.default_rng(draw).choice(photos.classes, 2, replace=False)
    return as_published(photos.with_classes(classes).sample(250, seed=draw))


def gaussians(draw: int) -> Labelled:
    """Four classes in 32 dimensions, each shifted by 1.3 along an axis of its own."""
    random = np.random.default_rng(draw)
    labels = random.integers(4, size=1000)
    points = random.normal(size=(1000, 32)) + 1.3 * np.eye(32)[labels]
    return as_published(csd.Data.from_arrays(points.astype(np.float32), labels, valid_fraction=0))


# Each set's loader, and the number of draws with swapped labels. The crowd's labels have errors of their own.
SETS: dict[str, tuple[Callable[[], Labelled], int]] = {
    "CIFAR-10": (partial(cifar, "own", 10_000), 3),
    "CIFAR-10N worst": (partial(cifar, "worst", 10_000), 0),
    "CIFAR-10N single": (partial(cifar, "single", 10_000), 0),
    "CIFAR-10N majority": (partial(cifar, "majority", 10_000), 0),
    "MNIST": (lambda: as_published(csd.load("mnist").sample(2000)), 1),
    "Small Mammals": (lambda: as_published(csd.load("small_mammals")), 5),
    "TrashNet": (lambda: as_published(files("trashnet")), 5),
    "250 TrashNet photos": (partial(two_kinds_of_trash, 0), 10),
    "solar cells": (lambda: as_published(files("solar-cells")), 5),
    "ESC-10": (lambda: as_published(files("esc10")), 5),
    "spoken digits": (lambda: as_published(csd.load("fsdd")), 5),
    "spoken digits, by speaker": (speakers, 5),
    "Banking77": (partial(texts, "banking77/train.csv", "category"), 5),
    "Banking77 test split": (partial(texts, "banking77/test.csv", "category"), 5),
    "NoisyAG-News": (noisy_news, 0),
    "emotion tweets": (partial(texts, "tweets/emotion.csv"), 10),
    "sentiment tweets": (partial(texts, "tweets/sentiment.csv"), 10),
    "SIB-200 German": (partial(texts, "sib200/deu_Latn.csv"), 5),
    "SIB-200 Thai": (partial(texts, "sib200/tha_Thai.csv"), 5),
    "SIB-200 Chinese": (partial(texts, "sib200/zho_Hans.csv"), 5),
    "SIB-200 Arabic": (partial(texts, "sib200/arb_Arab.csv"), 5),
    "overlapping Gaussians": (partial(gaussians, 0), 10),
}
DRAWN_ANEW = {"250 TrashNet photos": two_kinds_of_trash, "overlapping Gaussians": gaussians}
SET_ASIDE = ["MNIST", "Small Mammals", "SIB-200 Chinese", "SIB-200 Arabic"]


class Judge:
    """`label_issues` for any labels of some examples. Their survey depends on no label, so it is made once."""

    def __init__(self, data: csd.Data, precision: str = "auto") -> None:
        data = replace(data, valid=data.train, test=None)
        features = csd.embed(data, precision=precision) if suits_pretrained(data) else None
        self.surveyed = choose_survey(data, {"train": data.train}, features or "auto", seed=0, device=None)
        self.from_scratch = self.surveyed.model is None
        self.features = plain_features(data.train) if features is None else features.train
        self.issues = cache(self.search)
        is_rounded = features is not None and features.maker.precision != "float32"
        self.exact = Judge(data, "float32") if is_rounded else None

    def search(self, data: csd.Data, seed: int) -> pd.DataFrame:
        if self.from_scratch:
            return csd.label_issues(data, seed=seed).loc[data.train.ids]
        surveyed = self.surveyed._replace(examples=data.train)
        judgement = judge_survey(data, surveyed, split="train", seed=seed)
        return judgement_table(data, judgement).loc[data.train.ids]

    def beside_cleanlab(self, data: csd.Data, truth: np.ndarray) -> dict[str, Any]:
        """Each tool's figures, and the totals for a reliability diagram of `suspicion`."""
        labels = data.train.labels
        wrong = labels != truth
        issues = self.issues(data, 0)
        probabilities = cross_validated(LogisticRegression(C=10, max_iter=1000), unit_rows(self.features), labels)
        totals = pd.DataFrame({"labels": 1, "suspicion": issues.suspicion.to_numpy(), "wrong": wrong})
        exact = issues if self.exact is None else self.exact.issues(data, 0)
        return {
            "agreement": issues.attrs["agreement"],
            "float32": quality(wrong, exact.suspicion, exact.flagged),
            "label_issues": quality(wrong, issues.suspicion, issues.flagged),
            "cleanlab": quality(wrong, *cleanlab_verdicts(labels, probabilities)),
            "bands": totals.groupby(np.digitize(totals.suspicion, BAND_EDGES)).sum().reset_index(names="band"),
        }

    def flags_by_seed(self, data: csd.Data) -> list[int]:
        return [int(self.issues(data, seed).flagged.sum()) for seed in SEEDS]


JUDGES: dict[bytes, Judge] = {}


def judge_of(data: csd.Data) -> Judge:
    key = data.train.digests.tobytes() + bytes(data.train.groups is None)
    if key not in JUDGES:
        JUDGES[key] = Judge(data)
    return JUDGES[key]


@remembered
def measure(name: str) -> dict[str, Any]:
    """One set as it is published, and in each draw with swapped labels."""
    load, draw_count = SETS[name]
    data, truth = load()
    judge = judge_of(data)
    published = judge.beside_cleanlab(data, truth)
    clusters = clusters_of(judge.surveyed.copies, len(data.train))
    flags = {} if judge.from_scratch else {"published": judge.flags_by_seed(data)}  # there, a search takes minutes
    draws = []
    for draw in range(1, draw_count + 1):
        clean, true_labels = DRAWN_ANEW[name](draw) if name in DRAWN_ANEW else (data, truth)
        swapped = clean.with_label_noise(SWAPPED, seed=draw)
        draws.append(judge_of(clean).beside_cleanlab(swapped, true_labels))
        if draw == 1:
            flags["swapped"] = judge_of(clean).flags_by_seed(swapped)
    bands = [result.pop("bands") for result in [published, *draws]]
    return {
        "data": name,
        "set_aside": name in SET_ASIDE,
        "examples": len(data.train),
        "model": "from scratch" if judge.from_scratch else judge.surveyed.model,
        "copies": (np.bincount(clusters)[clusters] > 1).mean(),
        "flags_by_seed": flags,
        "published": published,
        "draws": draws,
        "bands": pd.concat(bands[1:] or bands).groupby("band").sum().to_dict("records"),
    }


if __name__ == "__main__":
    warnings.filterwarnings("ignore", category=csd.Notice)
    results = [measure(name) for name in sys.argv[1:] or SETS]
    if not sys.argv[1:]:
        record("breadth", cleanlab=version("cleanlab"), sets=results)
