import json
import re
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import image_folder, sound_folder

import curriculum_sd as csd
from curriculum_sd.cli import main
from curriculum_sd.models.zoo import build_model
from curriculum_sd.scoring.registry import BUILT_IN


def run(*arguments):
    return main([str(argument) for argument in arguments])


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_score_is_reachable(tmp_path, digits, name):
    torch.save(build_model("fcn-8", (1, 8, 8), 10).state_dict(), tmp_path / "teacher.pth")
    labels = np.zeros(1797, int)
    labels[digits.train.ids] = digits.train.labels
    np.savez(tmp_path / "c.npz", labels=labels, scores=np.linspace(0, 1, 1797))
    extra = {
        "transfer_teacher": ["--pretrained", tmp_path / "teacher.pth"],
        "feature_difficulty": ["--option", f"features={np.eye(10)[digits.sample(60).train.labels].tolist()}"],
        "c_score": ["--option", "ratios=[0.5]"],
        "published_c_score": ["--option", f"path={tmp_path / 'c.npz'}"],
    }
    flags = ["--subset", 60, "--model", "fcn-8", "--epochs", 2, *extra.get(name, [])]
    assert run("score", "digits", "--method", name, "--out", tmp_path / "s.csv", *flags) == 0
    table, train = pd.read_csv(tmp_path / "s.csv"), digits.sample(60).train
    assert list(table) == ["id", "label", name] and table.id.tolist() == train.ids.tolist()
    assert table.label.tolist() == train.labels.tolist()


def test_seeds_are_averaged_and_a_users_function_is_found(tmp_path, small, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("own_scores.py").write_text("from curriculum_sd import scoring\ndef mine(run): return scoring.aum(run)")
    assert (
        run(*"score digits --method own_scores:mine --out s.csv --subset 300 --epochs 2 --seeds 2 --seed 4".split())
        == 0
    )
    expected = [csd.scoring.aum(csd.train(small, csd.Recipe(epochs=2), seed=seed)).values for seed in (4, 5)]
    assert np.allclose(csd.Scores.load("s.csv", small).values, np.mean(expected, axis=0))


@pytest.mark.filterwarnings("always::curriculum_sd.Notice")
@pytest.mark.parametrize("kind", ["image", "audio"])
def test_a_study_of_a_folder(tmp_path, capsys, kind):
    folder = (
        sound_folder(tmp_path / "d")
        if kind == "audio"
        else image_folder(tmp_path / "d", ("<script>a", "=1+1", "a$b^$"))
    )
    assert run("study", folder, "--out", tmp_path / "out", "--seeds", 2, "--epochs", 2, "--workers", 1) == 0
    printed, page = capsys.readouterr(), (tmp_path / "out/report.html").read_text()
    assert printed.out.index("makes 6 training runs") < printed.out.index("[1/") and "held out" in printed.err
    assert printed.out.endswith(f"Report: {tmp_path / 'out/report.html'}\n") and "uniform sampling" in printed.out
    assert "<script" not in page and all(
        link.startswith("data:") or (tmp_path / "out" / link).is_file()
        for link in re.findall(r'(?:src|href)="([^"]*)', page)
    )
    assert ("<audio controls" in page) == (kind == "audio")
    assert kind == "audio" or all(f">{name}</b>" in page for name in ("&lt;script&gt;a", "=1+1", "a$b^$"))
    for heading in (
        "The data map",
        "Agreement between runs",
        "Agreement between scores",
        "Learning curves",
        "hardware",
    ):
        assert heading in page
    assert csd.Scores.load(tmp_path / "out/scores.csv", csd.load(folder), column="aum").name == "aum"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("study nowhere --out kept.csv", "no file or folder"),
        ("study digits", "--out"),
        ("study digits --out out --epochs 0", "epochs must be"),
        ("study digits --out out --subset 99999", "larger than"),
        ("study digits --out out --device tpu9", "device="),
        ("study digits --out out --pretrained", "no published weights"),
        ("score digits --method uam --out kept.csv", "Choose from: difficulty"),
        ("score digits --method aum --option untl=best --out kept.csv", "Choose from: until"),
        ("score digits --method aum --model fcn-8 --optimizer sgd --lr 1e30 --out s.csv", "diverged"),
        ("score digits --method aum --out kept.csv", "would be overwritten"),
        ("score kept.csv --method aum --out kept.csv", "overwrite the source"),
        ("score digits --method aum --out s.npz", "ends in .csv"),
    ],
)
def test_bad_input_gets_one_message_and_overwrites_nothing(tmp_path, capsys, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    Path("kept.csv").write_text("mine")
    assert run(*arguments.split()) == 2
    assert message in (error := capsys.readouterr().err) and error.count("\n") == 1
    assert list(tmp_path.iterdir()) == [tmp_path / "kept.csv"] and Path("kept.csv").read_text() == "mine"


def test_flags_are_never_abbreviated_or_ignored_in_silence(tmp_path, capsys):
    for arguments in ("study digits --seed 3", "issues digits --record exact"):
        with pytest.raises(SystemExit):
            run(*arguments.split(), "--out", tmp_path / "s.csv")
        assert "unrecognized arguments" in capsys.readouterr().err
    with warnings.catch_warnings(action="always"):
        assert run(*"score digits --method norm --model cnn8 --batch-size 5 --out".split(), tmp_path / "s.csv") == 0
    assert "ignores --model, --batch-size" in capsys.readouterr().err


def test_load_checks_the_kind_and_gets_the_text_column(tmp_path, capsys):
    folder = image_folder(tmp_path / "images")
    score = ["score", folder, "--method", "norm", "--out", tmp_path / "s.csv"]
    assert run(*score, "--kind", "image") == 0
    assert run(*score, "--kind", "video") == 2
    assert "kind='video' is not valid. Choose from: image, audio" in capsys.readouterr().err
    assert run(*score, "--text-column", "review") == 2
    assert "text_column= is for a table" in capsys.readouterr().err


def test_help_loads_neither_torch_nor_fastai():
    code = "import sys, curriculum_sd.cli as c; c.parser().format_help(); print({'torch', 'fastai'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_readme_example_runs_without_a_warning(monkeypatch, small, capsys, recwarn, tmp_path):
    cells = json.loads((Path(__file__).parent.parent / "nbs/index.ipynb").read_text())["cells"]
    example = next(source for cell in cells if "csd.compare(" in (source := "".join(cell["source"])))
    monkeypatch.setattr(csd, "load", {"cifar10": small}.get, raising=False)
    monkeypatch.setattr("curriculum_sd.training.timing.LONG_SECONDS", float("inf"))  # a slow CPU would get an estimate
    monkeypatch.chdir(tmp_path)
    exec(example, names := {})
    assert csd.load_model("model.safetensors").classes == small.classes
    assert names["run"].recipe == csd.Recipe.fast(epochs=4)
    assert "hardest" in capsys.readouterr().out and not recwarn.list
