"""`label_issues`, training from scratch, on CIFAR-10 with planted label errors.

full      all 50,000 images with 40% uniform noise, and then the recommended curriculum against uniform sampling
cleanlab  side by side with cleanlab (`pip install cleanlab`), on 10,000 images and five kinds of labels
"""

import sys
from dataclasses import replace
from importlib.metadata import version

import numpy as np
import pandas as pd
import torch
from common import record, remembered
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

import curriculum_sd as csd
from curriculum_sd.analysis.intervals import paired_interval
from curriculum_sd.data.splitter import Splitter
from curriculum_sd.training.members import steady_logits, train_member

SMALL = csd.Recipe(model_options={"width": 16})
SIMILAR = {"truck": "automobile", "bird": "airplane", "deer": "horse", "cat": "dog", "dog": "cat"}
cifar = csd.load("cifar10")


def quality(wrong: np.ndarray, suspicion: np.ndarray, flagged: np.ndarray) -> dict[str, float]:
    figures = {"wrong": wrong.mean(), "flagged": flagged.mean()}
    if wrong.any():
        found = (wrong & flagged).sum()
        figures |= {"auroc": roc_auc_score(wrong, suspicion), "recall": found / wrong.sum()}
        figures |= {"precision": found / max(1, flagged.sum())}
    return figures


@remembered
def full_issues() -> pd.DataFrame:
    return csd.label_issues(cifar.with_label_noise(0.4, seed=0), features=None)


@remembered
def full_accuracy(paced: bool, seed: int) -> float:
    noisy = cifar.with_label_noise(0.4, seed=0)
    plan = csd.recommended_curriculum(full_issues(), noisy) if paced else None
    return csd.train(noisy, csd.Recipe(validate_every=6), curriculum=plan, seed=seed).accuracy


def full() -> None:
    issues, truth = full_issues().loc[cifar.train.ids], np.array(cifar.classes)[cifar.train.labels]
    wrong = (issues.given != truth).to_numpy()
    figures = quality(wrong, issues.suspicion.to_numpy(), issues.flagged.to_numpy())
    figures["right_suggestions"] = (issues.suggested == truth)[wrong & issues.flagged].mean()
    print(figures, flush=True)
    runs = pd.DataFrame([[full_accuracy(paced, seed) for paced in (False, True)] for seed in range(3)])
    gain = dict(zip(["gain", "gain_low", "gain_high"], paired_interval(runs[1] - runs[0], 1), strict=True))
    record("label_errors_full", **figures, uniform=runs[0].tolist(), curriculum=runs[1].tolist(), **gain)


def planted(kind: str) -> tuple[csd.Data, csd.Data]:
    """The clean data, and the same with wrong labels."""
    clean, rng = cifar.sample(10_000), np.random.default_rng(0)
    if kind == "rare classes":  # five classes keep a tenth of their examples, and errors follow the classes' shares
        clean = clean.subset(clean.train.ids[(clean.train.labels < 5) | (rng.random(10_000) < 0.1)])
    truth, luck = clean.train.labels, rng.random(len(clean.train))
    if kind == "uniform":
        return clean, clean.with_label_noise(0.4, seed=0)
    if kind == "class-dependent":
        similar = np.array([clean.classes.index(SIMILAR.get(name, name)) for name in clean.classes])
        labels = np.where(luck < 0.4, similar[truth], truth)
    elif kind == "example-dependent":  # as a model of other images would err: on what it doubts, to what it confuses
        others = cifar.subset(np.setdiff1d(cifar.train.ids, clean.train.ids)).sample(5_000)
        doubts = csd.train(others, SMALL, seed=1).predict(clean.train)
        doubts[np.arange(len(truth)), truth] = 0
        changed, labels = rng.choice(len(truth), 4_000, replace=False, p=doubts.sum(1) / doubts.sum()), truth.copy()
        labels[changed] = [rng.choice(10, p=row / row.sum()) for row in doubts[changed]]
    else:
        labels = np.where(luck < 0.2 * (kind == "rare classes"), rng.permutation(truth), truth)
    return clean, clean.with_labels(labels)


@remembered
def side_by_side(kind: str) -> list[dict[str, object]]:
    from cleanlab.filter import find_label_issues
    from cleanlab.rank import get_label_quality_scores

    clean, noisy = planted(kind)
    split, steps = noisy.train, SMALL.budget(len(noisy.train)).steps
    issues, wrong = csd.label_issues(noisy, SMALL).loc[split.ids], split.labels != clean.train.labels

    # The same network, flips and total of steps, in plain cross-validation.
    fold, probabilities = Splitter(split, seed=0).folds(3), np.empty((len(split), 10))
    equal = replace(SMALL, steps=-(-(steps + 3 * max(steps // 2, 240)) // 3))
    for index in range(3):
        run = train_member(noisy, equal, index, None, fold != index)
        probabilities[fold == index] = softmax(steady_logits(run, split.take(fold == index)), axis=1)
    theirs = -get_label_quality_scores(split.labels, probabilities)
    results = {
        "label_issues": (issues.suspicion.to_numpy(), issues.flagged.to_numpy()),
        "cleanlab": (theirs, find_label_issues(split.labels, probabilities, n_jobs=1)),
    }
    rare = (split.labels >= 5) & ~wrong
    return [
        {"labels": kind, "tool": tool, **quality(wrong, suspicion, flagged)}
        | ({"right_rare_labels_flagged": flagged[rare].mean()} if kind == "rare classes" else {})
        for tool, (suspicion, flagged) in results.items()
    ]


def cleanlab() -> None:
    kinds = ["uniform", "class-dependent", "example-dependent", "rare classes", "clean"]
    rows = [row for kind in kinds for row in side_by_side(kind)]
    record("label_errors_cleanlab", cleanlab=version("cleanlab"), rows=rows)


torch.set_num_threads(1)
{"full": full, "cleanlab": cleanlab}[sys.argv[1]]()
