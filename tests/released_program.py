"""A program written against the first release. It writes a hash of each result that it computes to FOLDER/NAME.json.

Run it as `python tests/released_program.py FOLDER NAME`. Each version of the package must write the same hashes.
"""

import hashlib
import json
import sys
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
import torch
from PIL import Image
from torch.utils.data import DataLoader

import curriculum_sd as csd
from curriculum_sd.curriculum.sampler import CurriculumSampler
from curriculum_sd.scores.core import Scores
from curriculum_sd.scoring.callback import RecordDynamics
from curriculum_sd.training.callback import CurriculumCallback
from curriculum_sd.training.dcl import DynamicCurriculum
from curriculum_sd.training.engine import DataLoaders, Learner

LATER_OPTIONS = ("label_smoothing", "lookahead", "alternate_flips")  # a provenance lists them, though they are off
ISSUE_COLUMNS = ["suspicion", "given", "suggested", "flagged"]
SMALL = csd.Recipe(epochs=2, batch_size=32, model_options={"width": 4})
DENSE = csd.Recipe("fcn-8", epochs=3, batch_size=32)


def digest(result):
    if isinstance(result, csd.Run):
        return digest([result.model, result.history, result.dynamics.margin, result.cost, result.alignment])
    if isinstance(result, csd.Data):
        splits = [[split.ids, split.labels, split.inputs()] for split in result.splits.values()]
        return digest([result.fingerprint, result.notes, splits])
    if isinstance(result, Scores):
        return digest([result.name, result.ids, result.values, result.uncertainty, result.provenance])
    if isinstance(result, torch.nn.Module):
        return digest(result.state_dict())
    if isinstance(result, pd.DataFrame):
        return digest(result.reset_index().to_dict("list"))
    if isinstance(result, dict):
        return digest(sorted((name, value) for name, value in result.items() if name not in LATER_OPTIONS or value))
    if isinstance(result, list | tuple):
        result = [digest(part) for part in result]
    plain = result.tolist() if hasattr(result, "tolist") else result
    return hashlib.sha256(json.dumps(plain).encode()).hexdigest()[:16]


def files(folder):
    rng = np.random.default_rng(0)
    for index in range(30):
        picture, clip = (folder / kind / "abc"[index % 3] / str(index) for kind in ("pictures", "clips"))
        picture.parent.mkdir(parents=True, exist_ok=True)
        clip.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(12 + index % 4, 14, 3), dtype=np.uint8)).save(f"{picture}.png")
        soundfile.write(f"{clip}.wav", 0.2 * rng.normal(size=1600 + 20 * index), 8000)
    for kind in ("pictures", "clips"):
        data = csd.load(folder / kind, root=folder / "root")
        yield kind, data
        yield f"training on {kind}", csd.train(data, replace(SMALL, batch_size=8, augment="flip_shift"))
    for name in ("quickres", "cnn8", "resnet20", "cnn10"):
        yield name, csd.train(data, csd.Recipe(name, steps=2, batch_size=4)).model


def trainings(data, scores):
    yield "sam", csd.train(data, replace(SMALL, optimizer="sam", lr=0.05, record="exact", select="best"), seed=1)
    yield "decay", csd.train(data, replace(DENSE, optimizer="sgd", schedule=csd.StepDecay(2, 5), validate_steps=4))
    yield "resized", csd.train(data, replace(SMALL, size=12, optimizer="adam"))
    for draw in ("passes", "full_passes", "uniform"):
        for balanced in (False, True):
            paced = csd.Curriculum(scores, csd.pacing.Root(0.2, 0.6), draw=draw, balance_batches=balanced)
            run = csd.train(data, DENSE, curriculum=paced, seed=2)
            yield f"{draw} {balanced}", [run, run.provenance["curriculum"]]
            sampler = CurriculumSampler(paced, ids=data.train.ids, steps=30, batch_size=8, rank=1, world_size=2)
            yield f"sampler {draw} {balanced}", [list(sampler), sampler.pool_sizes()]
    for rule in ("magnitude", "printed", "random"):
        dynamic = DynamicCurriculum(keep=csd.pacing.Linear(0.5, 0.5), rule=rule, reverse=True, record_passes=[2])
        run = csd.train(data, DENSE, curriculum=dynamic)
        yield f"dcl {rule}", [run, run.provenance["curriculum"]]


def all_scores(data, run):
    for name in ("stddev", "entropy", "norm", "class_norm", "random"):
        yield name, getattr(csd.scoring, name)(data)
    for name in "ce_loss cum_acc first_iteration forgetting aum el2n confidence variability prediction_depth".split():
        yield name, getattr(csd.scoring, name)(run)
    yield "cv_loss", csd.scoring.cv_loss(data, DENSE)
    yield "c_score", csd.scoring.c_score(data, DENSE, ratios=[0.4, 0.7], budget=7)
    yield "difficulty", csd.scoring.difficulty(data, DENSE, features=data.train.inputs())
    yield "teacher", csd.scoring.transfer_teacher(data, run.model)
    yield "margin", csd.scoring.transfer_teacher(data, features=data.train.inputs(), output="margin")
    yield "alignment", csd.scoring.gradient_alignment(csd.train(data, replace(SMALL, epochs=1)).model, run.model, data)


def possible_gains(table):
    """A comparison's table, with its intervals kept to the range of an accuracy. The release's went beyond it."""
    bounds = {}
    for gain in ("gain", "order_gain"):
        baseline = table.accuracy - table[gain]
        bounds[f"{gain}_low"] = table[f"{gain}_low"].clip(lower=-baseline)
        bounds[f"{gain}_high"] = table[f"{gain}_high"].clip(upper=1 - baseline)
    return table.assign(**bounds).drop(columns="scoring_cost", errors="ignore")  # the release had no such column


def decisions(data, scores):
    issues = csd.label_issues(data, DENSE)
    yield "label_issues", issues[ISSUE_COLUMNS].sort_index().given  # the rule for the other columns is corrected
    issues = issues.loc[scores.ids].assign(suspicion=scores.values, flagged=np.arange(len(scores)) % 9 == 0)
    for strategy in ("coverage", "hardest", "easiest", "random"):
        yield f"prune {strategy}", csd.prune(scores, keep=0.4, strategy=strategy, cutoff=0.1)
    arms = {"advised": csd.recommended_curriculum(issues, data), "dcl": DynamicCurriculum(keep=0.8)}
    comparison = csd.compare(data, DENSE, arms, seeds=2)
    yield "compare", [comparison.accuracies, possible_gains(comparison.table).round(10)]
    for name, arm in (("paced", csd.Curriculum(scores, csd.pacing.Linear())), ("dynamic", arms["dcl"])):
        pacing = {"start": [0.3, 0.6]} if name == "paced" else {"keep": [0.5, 0.9]}
        yield f"search {name}", csd.two_stage_search(data, DENSE, arm, optimizer={"lr": [0.01]}, pacing=pacing).table


def own_learner(data, scores):
    torch.manual_seed(0)
    items = list(zip(torch.tensor(data.train.inputs()).flatten(1) / 255, data.train.labels.tolist(), strict=True))
    loaders = DataLoaders(DataLoader(items, 32, shuffle=True), DataLoader(items, 64))
    paced = CurriculumCallback(csd.Curriculum(scores, csd.pacing.Linear()), total_steps=12, ids=data.train.ids)
    recorder = RecordDynamics()
    learn = Learner(loaders, torch.nn.Linear(64, 10), loss_func=torch.nn.CrossEntropyLoss(), cbs=[paced, recorder])
    with learn.no_logging(), learn.no_bar():
        learn.fit(1)
        learn.fit(2)
    yield "own learner", [learn.model, paced.pools, recorder.scores(), recorder.to_run().provenance["curriculum"]]


def study(data, folder):
    curricula = [{"orders": ["easy_first", "dcl-"], "pacings": ["step"]}]
    return csd.Study(data, DENSE, out=folder, seeds=2, scores=["aum", "stddev"], curricula=curricula)


def results(folder, name):
    data = csd.load("digits").sample(200).with_label_noise(0.1, seed=0)
    run = csd.train(data, SMALL)
    scores = csd.scoring.aum(run)
    yield from {"digits": data, "uniform": run}.items()
    yield from files(folder)
    yield from trainings(data, scores)
    yield from all_scores(data, run)
    yield from decisions(data, scores)
    yield from own_learner(data, scores)
    findings = study(data, folder / name).run(workers=1, verbose=False)
    yield "study", [findings.runs, list(findings.scores.values()), possible_gains(findings.comparison.table).round(10)]
    yield "the release's study", study(data, folder / "release").plan()


if __name__ == "__main__":
    folder, name = Path(sys.argv[1]), sys.argv[2]
    torch.set_num_threads(1)
    warnings.simplefilter("ignore", csd.Notice)
    hashes = {title: digest(result) for title, result in results(folder, name)}
    (folder / f"{name}.json").write_text(json.dumps({"package": csd.__file__, "hashes": hashes}, indent=1))
