"""Side by side with aucurriculum, from PNG files of Fashion-MNIST to a finished curriculum run.

    python -m venv rival && rival/bin/pip install aucurriculum==0.1.1
    python benchmarks/rival.py rival/bin/aucurriculum [EXAMPLES]

Both train `quicknet` with Adam at 0.001, in batches of 128, for five epochs on two threads, and validate each epoch on
a fifth as many images. Both then compute the four scores, and train once more, easy first. Each tool's processes are
timed whole. aucurriculum's epochs shrink with the pool, so its second run has fewer steps than ours.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from functools import partialmethod
from pathlib import Path
from typing import Any

import pandas as pd
import torch
import yaml
from common import record, timed
from PIL import Image

import curriculum_sd as csd
from curriculum_sd.training.dynamics import EpochRecorder
from curriculum_sd.training.loop import StepLoop

EPOCHS = 5
OPTIONS: dict[str, Any] = {"epochs": EPOCHS, "optimizer": "adam", "lr": 1e-3, "schedule": "constant"}
THEIR_NAMES = {"ce_loss": "CELoss", "cum_acc": "CumulativeAccuracy", "first_iteration": "FirstIteration"}
THEIR_NAMES |= {"prediction_depth": "PredictionDepth"}
NETWORK = """
from autrainer.models import AbstractModel
from curriculum_sd.models.small import quicknet

class Quicknet(AbstractModel):
    def __init__(self, output_dim):
        super().__init__(output_dim)
        self.net = quicknet((1, 28, 28), output_dim)
    def embeddings(self, x):
        return self.net[:-2](x)
    def forward(self, x):
        return self.net(x)
"""


def write_images(work: Path, count: int) -> None:
    data = csd.load("fashion_mnist").sample(count)
    splits = {"train": data.train, "dev": data.valid.take(slice(count // 5)), "test": data.valid.take(slice(10))}
    tables = {}
    for name, split in splits.items():
        (work / "data/default" / name).mkdir(parents=True)
        tables[name] = pd.DataFrame({"path": [f"{name}/{row}.png" for row in split.ids], "label": split.labels})
        for path, pixels in zip(tables[name].path, split.inputs(), strict=True):
            Image.fromarray(pixels[0]).save(work / "data/default" / path)
        tables[name].assign(label=[f"c{label}" for label in split.labels]).to_csv(
            work / f"data/{name}.csv", index=False
        )
    manifest = pd.concat([tables["train"].assign(split="train"), tables["dev"].assign(split="valid")])
    manifest.assign(label="c" + manifest.label.astype(str)).to_csv(work / "data/default/manifest.csv", index=False)


def our_data(work: Path) -> csd.Data:
    return csd.load(work / "data/default/manifest.csv", root=work / "cache")


def our_scores(run: csd.Run) -> dict[str, csd.Scores]:
    scores = {name: getattr(csd.scoring, name)(run) for name in list(THEIR_NAMES)[:3]}
    return scores | {"prediction_depth": csd.scoring.prediction_depth(run, include_self=True)}


def our_job(work: Path) -> None:
    data, recipe = our_data(work), csd.Recipe(record="exact", **OPTIONS)
    run = csd.train(data, recipe)
    run.save(work / "ours/baseline.safetensors")
    for name, scores in (found := our_scores(run)).items():
        scores.save(work / f"ours/{name}.csv")
    plan = csd.Curriculum(found["cum_acc"], csd.pacing.Log(0.2, 0.5))
    csd.train(data, csd.Recipe(**OPTIONS), curriculum=plan).save(work / "ours/curriculum.safetensors")


def recording_seconds(data: csd.Data, mode: str) -> tuple[float, float]:
    """The time that the three dynamics scores add to a training, and that of the training without them."""
    spent: Counter[str] = Counter()

    def clocked(self: Any, method: Any, *arguments: Any) -> None:
        spent["recording"] += timed(lambda: method(self, *arguments))[1]

    hooks = [(StepLoop, "after_train"), *([(EpochRecorder, "update")] if mode == "online" else [])]
    originals = [getattr(*hook) for hook in hooks]
    for hook, method in zip(hooks, originals, strict=True):
        setattr(*hook, partialmethod(clocked, method))
    run, training = timed(lambda: csd.train(data, csd.Recipe(record=mode, **OPTIONS)))
    for hook, method in zip(hooks, originals, strict=True):
        setattr(*hook, method)
    scoring = timed(lambda: [csd.scoring.score_dynamics(run.dynamics, name) for name in list(THEIR_NAMES)[:3]])[1]
    return spent["recording"] + scoring, training - spent["recording"]


def configure(work: Path, data: csd.Data, run_name: str) -> None:
    """aucurriculum's files: the data, the network, two trainings, and the scores of the run of that name."""
    mean, std = ([255 * float(values[0])] for values in data.train.channel_stats)
    dataset = {"id": "Fashion", "_target_": "autrainer.datasets.BaseClassificationDataset", "path": "data"}
    dataset |= {"features_subdir": "default", "index_column": "path", "target_column": "label", "file_type": "png"}
    dataset |= {"file_handler": "autrainer.datasets.utils.ImageFileHandler", "metrics": ["autrainer.metrics.Accuracy"]}
    dataset |= {"criterion": "autrainer.criterions.CrossEntropyLoss", "tracking_metric": "autrainer.metrics.Accuracy"}
    dataset["transform"] = {
        "type": "grayscale",
        "base": [{"autrainer.transforms.Normalize": {"mean": mean, "std": std}}],
    }
    shared = {"results_dir": "theirs", "experiment_id": "job", "device": "cpu", "progress_bar": False}

    def launcher(kind: str, parameters: dict[str, Any], **more: Any) -> dict[str, Any]:
        return {
            "defaults": [f"_aucurriculum_{kind}_", "_self_"],
            **shared,
            **more,
            "hydra": {"sweeper": {"params": parameters}},
        }

    def training(*choices: Any) -> dict[str, Any]:
        usual = {"+seed": 0, "+batch_size": 128, "+learning_rate": 0.001, "dataset": "Fashion", "model": "Quicknet"}
        names = ["", "/sampling", "/scoring", "/pacing", ".pacing.initial_size", ".pacing.final_iteration"]
        paced = {f"curriculum{name}": value for name, value in zip(names, choices, strict=True)}
        return launcher("train", usual | {"optimizer": "Adam"} | paced, iterations=EPOCHS)

    files = {
        "dataset/Fashion": dataset,
        "model/Quicknet": {"id": "Quicknet", "_target_": "network.Quicknet", "transform": {"type": "grayscale"}},
        "baseline": training("None", "None", "None", "None", 1, 0),
        "paced": training("Curriculum", "Original", "CumulativeAccuracy", "Logarithmic", 0.2, 0.5),
        "scores": launcher(
            "score", {"curriculum/scoring": ",".join(THEIR_NAMES.values())}, batch_size=128, correlation={}
        ),
    }
    extra: dict[str, dict[str, Any]] = {"CELoss": {"criterion": "autrainer.criterions.CrossEntropyLoss"}}
    extra["PredictionDepth"] = {"probe_placements": ["net_norm"], "max_embedding_size": 8192, "match_dimensions": True}
    for name in THEIR_NAMES.values():
        own = {"id": name, "type": name, "_target_": f"aucurriculum.curricula.scoring.{name}", "stop": "last"}
        files[f"curriculum/scoring/{name}"] = own | {"run_name": run_name} | extra.get(name, {})
    for name, content in files.items():
        (path := work / f"conf/{name}.yaml").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(yaml.safe_dump(json.loads(json.dumps(content)), sort_keys=False))
    (work / "network.py").write_text(NETWORK)


def agreement_on_their_weights(data: csd.Data, folder: Path) -> dict[str, float]:
    """Our scores of aucurriculum's checkpoints, against its own."""
    run, logits = csd.train(data, csd.Recipe(steps=1)), []
    for epoch in range(1, EPOCHS + 1):
        state = torch.load(next(folder.glob(f"training/*_None_None_N_*/epoch_{epoch}/model.pt")), weights_only=True)
        run.model.load_state_dict({name.removeprefix("net."): value for name, value in state.items()})
        logits.append(run.logits("train"))
    run.dynamics, figures = csd.Dynamics.from_logits(logits, data.train.labels), {}
    for name, scores in our_scores(run).items():
        file = folder / f"curriculum/{THEIR_NAMES[name]}/{THEIR_NAMES[name]}.csv"
        figures[name] = csd.agreement([scores, csd.Scores.load(file, data)], ties="index").iloc[0, 1]
    return figures


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def one_round(work: Path, tool: Path, count: int) -> dict[str, Any]:
    """Both tools' whole job in a new folder, with nothing cached."""
    paths = {"PYTHONPATH": [work, Path(csd.__file__).parents[1]], "PATH": [tool.parent, os.environ["PATH"]]}
    environment = os.environ | {name: os.pathsep.join(map(str, parts)) for name, parts in paths.items()}

    def seconds(*command: Any) -> float:
        options: dict[str, Any] = {"cwd": work, "env": environment | {"OMP_NUM_THREADS": "2"}, "check": True}
        return timed(lambda: subprocess.run(command, stdout=subprocess.DEVNULL, **options))[1]

    write_images(work, count)
    ours, data = seconds(sys.executable, Path(__file__).absolute(), "--our-job"), our_data(work)
    configure(work, data, "")
    theirs = {"baseline": seconds(tool, "train", "-cn", "baseline")}
    baseline = next((work / "theirs/job/training").glob("Fashion*"))
    configure(work, data, baseline.name)
    theirs["scores"] = seconds(tool, "curriculum", "-cn", "scores")
    theirs["curriculum"] = seconds(tool, "train", "-cn", "paced")
    timers = [next(work.glob(f"theirs/job/curriculum/{name}/*/timer.yaml")) for name in list(THEIR_NAMES.values())[:3]]
    (exact, _), (online, training) = recording_seconds(data, "exact"), recording_seconds(data, "online")
    return {
        "seconds": {"ours": ours, "theirs": sum(theirs.values())},
        "their_commands": theirs,
        "dynamics_seconds": {
            "ours": exact,
            "theirs": sum(yaml.safe_load(timer.read_text())["model_forward"]["total_seconds"] for timer in timers),
        },
        "online_overhead": online / training,
        "megabytes": {
            "ours": megabytes(work / "ours") + megabytes(work / "cache"),
            "theirs": megabytes(work / "theirs"),
        },
        "accuracy": {
            "ours": csd.Run.load(work / "ours/baseline.safetensors", data).accuracy,
            "theirs": pd.read_csv(baseline / "metrics.csv").accuracy.iloc[-1],
        },
        "spearman": agreement_on_their_weights(data, work / "theirs/job"),
    }


torch.set_num_threads(2)
if sys.argv[1] == "--our-job":
    our_job(Path.cwd())
else:
    examples = int(sys.argv[2]) if sys.argv[2:] else 10_000
    with tempfile.TemporaryDirectory() as scratch:
        rounds = [one_round(Path(scratch), Path(sys.argv[1]).absolute(), examples)]
    record("rival", command="python benchmarks/rival.py rival/bin/aucurriculum", examples=examples, rounds=rounds)
