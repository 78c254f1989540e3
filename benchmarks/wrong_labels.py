"""The other routes of `label_issues`, its speed and its curriculum, beside cleanlab (`pip install cleanlab`).

probabilities  a network's own probabilities of the CIFAR-10 test set, against the errors that people confirmed
speed [PHOTOS] TrashNet with an empty cache, against the usual script
scratch [ROWS]  the route that trains networks, on CIFAR-10 from row 10,000: crowd, uniformly wrong and own labels
curriculum [ROWS]  a network from scratch on CIFAR-10N `worst`: `recommended_curriculum` against uniform sampling
online [ROWS]   the same rows and recipe: `SuperLoss`, with no scoring run, against uniform sampling and its control
longer [ROWS]   the same for 20 epochs, not 12

The data root must hold trashnet/<class>/ and cifar10-checks.npz. breadth.py has the default route on many sets.
"""

import sys
import tempfile
import warnings
from dataclasses import replace
from importlib.metadata import version
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from common import record, remembered, timed
from PIL import Image
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import curriculum_sd as csd
from curriculum_sd.analysis.intervals import paired_interval
from curriculum_sd.auditing.flags import fit_noise
from curriculum_sd.base.storage import data_root

ROOT = data_root()
FIRST_ROW = 10_000
SMALL = csd.Recipe(epochs=12, model_options={"width": 16}, validate_every=12)


def checks(key: str) -> np.ndarray:
    return np.load(ROOT / "cifar10-checks.npz")[key]


def cifar(labels: str, rows: int) -> tuple[csd.Data, np.ndarray]:
    """The rows with the crowd's labels of that name, or with their "own", and their true labels."""
    ids = np.arange(FIRST_ROW, FIRST_ROW + rows)
    clean = csd.load("cifar10").subset(ids)
    return (clean if labels == "own" else clean.with_labels(checks(labels)[ids])), clean.train.labels


def quality(wrong: np.ndarray, suspicion: Any, flagged: Any) -> dict[str, float]:
    figures = {"wrong": wrong.mean(), "flagged": np.mean(flagged), "found": np.mean(wrong & np.asarray(flagged))}
    if wrong.any():
        figures |= {"auroc": roc_auc_score(wrong, suspicion), "f1": f1_score(wrong, flagged, zero_division=0)}
    return figures


def cleanlab_verdicts(labels: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    from cleanlab.filter import find_label_issues
    from cleanlab.rank import get_label_quality_scores

    return -get_label_quality_scores(labels, probabilities), find_label_issues(labels, probabilities, n_jobs=1)


def cross_validated(head: LogisticRegression, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    return cross_val_predict(head, features, labels, cv=folds, method="predict_proba")


def probabilities() -> None:
    labels = csd.load("cifar10").valid.labels
    values = checks("test_probabilities")
    confirmed = np.isin(np.arange(len(labels)), checks("test_errors"))
    flags = {
        "label_issues": csd.label_issues(labels, probabilities=values).sort_index().flagged.to_numpy(),
        "cleanlab": cleanlab_verdicts(labels, values)[1],
    }
    rows = [
        {"rows": part, "tool": tool, "flagged": flagged[start:].mean()}
        | {"confirmed": int(confirmed[start:].sum()), "found": int((flagged & confirmed)[start:].sum())}
        for part, start in {"all": 0, "second half": len(labels) // 2}.items()
        for tool, flagged in flags.items()
    ]
    record("wrong_labels_probabilities", cleanlab=version("cleanlab"), rows=rows)


def usual_script(files: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The model's own processor, float32, `cross_val_predict` and cleanlab."""
    from transformers import AutoImageProcessor, AutoModel

    processor = AutoImageProcessor.from_pretrained("facebook/dinov2-small")
    model = AutoModel.from_pretrained("facebook/dinov2-small").eval()
    features = []
    with torch.inference_mode():
        for start in range(0, len(files), 32):
            images = [Image.open(file).convert("RGB") for file in files[start : start + 32]]
            features.append(model(**processor(images, return_tensors="pt")).pooler_output.numpy())
    head = LogisticRegression(max_iter=1000)
    return cleanlab_verdicts(labels, cross_validated(head, np.concatenate(features), labels))


@remembered
def timings(tool: str, photos: int | None) -> dict[str, dict[str, float]]:
    """The seconds and quality of each call. Both tools find the weights on disk and the libraries imported."""
    import cleanlab.filter  # noqa: F401
    from transformers import AutoImageProcessor, Dinov2Model  # noqa: F401

    def planted(root: Any) -> tuple[csd.Data, np.ndarray]:
        clean = csd.load(ROOT / "trashnet", valid_fraction=0, root=root)
        clean = clean.sample(photos) if photos else clean
        noisy = clean.with_label_noise(0.05, seed=1)
        return noisy, noisy.train.labels != clean.train.labels

    noisy, wrong = planted(ROOT)
    if tool == "usual script":
        found, seconds = timed(lambda: usual_script(noisy.train.files, noisy.train.labels))
        return {tool: {"seconds": seconds, **quality(wrong, *found)}}
    calls = {}
    with tempfile.TemporaryDirectory() as empty_root:
        for call in ("first call", "second call"):
            issues, seconds = timed(lambda: csd.label_issues(planted(empty_root)[0]).loc[noisy.train.ids])
            assert issues.attrs["route"] == "features"
            calls[call] = {"seconds": seconds, **quality(wrong, issues.suspicion, issues.flagged)}
    return calls


def speed(photos: int | None = None) -> None:
    calls = timings("label_issues", photos) | timings("usual script", photos)
    rows = [{"run": name, **figures} for name, figures in calls.items()]
    speedup = calls["usual script"]["seconds"] / calls["first call"]["seconds"]
    record("wrong_labels_speed", threads=torch.get_num_threads(), speedup=speedup, rows=rows)


@remembered
def scratch_draw(labels: str, rows: int) -> list[dict[str, Any]]:
    """Cleanlab gets the out-of-sample probabilities of the very same networks."""
    data, truth = cifar("own" if labels == "uniform" else labels, rows)
    data = data.with_label_noise(0.4, seed=1) if labels == "uniform" else data
    split = data.train
    wrong = split.labels != truth
    with patch("curriculum_sd.auditing.labels.fit_noise", wraps=fit_noise) as rule:
        issues = csd.label_issues(data, features=None).loc[split.ids]
    probabilities = softmax(rule.call_args.args[0].astype(float), axis=1)
    return [
        {"labels": labels, "tool": "label_issues", **quality(wrong, issues.suspicion, issues.flagged)},
        {"labels": labels, "tool": "cleanlab", **quality(wrong, *cleanlab_verdicts(split.labels, probabilities))},
    ]


def scratch(rows: int = 10_000) -> None:
    results = [row for labels in ("worst", "uniform", "own") for row in scratch_draw(labels, rows)]
    record("wrong_labels_scratch", cleanlab=version("cleanlab"), examples=rows, rows=results)


@remembered
def crowd_issues(rows: int) -> pd.DataFrame:
    return csd.label_issues(cifar("worst", rows)[0])


@remembered
def accuracy(paced: bool, seed: int, rows: int) -> float:
    noisy = cifar("worst", rows)[0]
    plan = csd.recommended_curriculum(crowd_issues(rows), noisy) if paced else None
    return csd.train(noisy, SMALL, curriculum=plan, seed=seed).accuracy


def curriculum(rows: int = 10_000) -> None:
    uniform, paced = ([accuracy(paced, seed, rows) for seed in range(3)] for paced in (False, True))
    gain = dict(zip(["gain", "gain_low", "gain_high"], paired_interval(pd.Series(paced) - uniform), strict=True))
    steps = SMALL.budget(rows).steps
    record("wrong_labels_curriculum", examples=rows, steps=steps, uniform=uniform, curriculum=paced, **gain)


def record_superloss(name: str, rows: int, epochs: int, seeds: int) -> None:
    recipe = replace(SMALL, epochs=epochs, validate_every=epochs)
    comparison = csd.compare(cifar("worst", rows)[0], recipe, {"SuperLoss": csd.online.SuperLoss()}, seeds=seeds)
    row = comparison.table.loc["SuperLoss"].filter(like="gain")
    record(name, examples=rows, accuracies=comparison.accuracies.to_dict("list"), **row)


def online(rows: int = 10_000) -> None:
    record_superloss("wrong_labels_online", rows, epochs=12, seeds=5)


def longer(rows: int = 10_000) -> None:
    record_superloss("wrong_labels_online_longer", rows, epochs=20, seeds=3)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", category=csd.Notice)
    works = (probabilities, speed, scratch, curriculum, online, longer)
    commands: dict[str, Any] = {work.__name__: work for work in works}
    if len(sys.argv) < 2 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    commands[sys.argv[1]](*map(int, sys.argv[2:]))
