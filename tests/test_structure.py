"""The layers, the size of a notebook, the public signatures, and the files that every later version must open."""

import ast
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from signatures import SNAPSHOT, breaks, describe, public_api

import curriculum_sd as csd

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests/fixtures/format1"
LAYERS = [
    ["base"],
    ["data"],
    ["scores"],
    ["curriculum", "models"],
    ["training"],
    ["scoring"],
    ["analysis"],
    ["study"],
    ["cli"],
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}
MODULES = [path for path in (ROOT / "curriculum_sd").rglob("*.py") if path.name != "_modidx.py"]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_only_down_the_layers():
    upward = []
    for path in MODULES:
        layer = path.relative_to(ROOT).parts[1].removesuffix(".py")
        for name in imports(path):
            package, target = [*name.split("."), ""][:2]
            assert package != "fastai" or path.name == "engine.py", f"{path} imports fastai"
            if package == "curriculum_sd" and target != "__version__" and layer != "__init__":
                upward += [f"{path.name}: {name}"] * (LEVEL[target] > LEVEL[layer])
    assert upward == [] and len(MODULES) > 50


def test_no_module_has_grown_a_second_job():
    lines = {path.name: len(re.findall(r"^(?!# %%).", path.read_text(), re.MULTILINE)) for path in MODULES}
    assert {name: count for name, count in lines.items() if count > 250} == {}


def test_every_notebook_is_in_the_sidebar():
    listed = set(re.findall(r"[\w/]+\.ipynb", (ROOT / "_quarto.yml").read_text()))
    found = {path.relative_to(ROOT / "nbs").as_posix() for path in (ROOT / "nbs").rglob("*.ipynb")}
    assert {name for name in found if ".ipynb_checkpoints" not in name} == listed


def test_no_public_name_is_removed_or_narrowed():
    kept, now = json.loads(SNAPSHOT.read_text()), public_api()
    assert breaks(kept, now) == []
    assert kept == now, "The interface has grown. Record that with: python tests/signatures.py"


@pytest.mark.parametrize(
    ("later", "broken"),
    [
        (lambda a, b=1, *, c=2: 0, False),
        (lambda a, b=1, d=0, c=2, **more: 0, False),
        (lambda a=0, b=1, *, c=2, e=3: 0, False),
        (lambda a, b=1: 0, True),
        (lambda a, b, *, c=2: 0, True),
        (lambda a, *, b=1, c=2: 0, True),
        (lambda a, d=0, b=1, *, c=2: 0, True),
        (lambda a, b=5, *, c=2: 0, True),
        (lambda a, b=1, *, c=2, e: 0, True),
    ],
)
def test_the_snapshot_tells_a_break_from_an_addition(later, broken):
    assert bool(breaks({"f": describe(lambda a, b=1, *, c=2: 0)}, {"f": describe(later)})) == broken
    assert breaks({"f": []}, {}) == ["f is gone"]


def test_format_1_opens_whole(tmp_path):
    """tests/fixtures/make.py wrote these files, and what each held. Never write them again."""
    folder = shutil.copytree(FIXTURES, tmp_path / "copy")
    data, expected = csd.load(folder / "data.npz"), json.loads((folder / "expected.json").read_text())

    scores = csd.Scores.load(folder / "scores.csv", data)
    assert scores.ids.tolist() == expected["ids"] and scores.values.tolist() == expected["difficulty"]
    assert scores.uncertainty.tolist() == expected["uncertainty"] and scores.reliability == expected["reliability"]

    run = csd.Run.load(folder / "run.safetensors", data)
    assert run.recipe == csd.Recipe("fcn-4", epochs=3, batch_size=8) and run.accuracy == expected["accuracy"]
    np.testing.assert_allclose(run.predict(), expected["predictions"], atol=1e-5)
    np.testing.assert_allclose(csd.scoring.aum(run).values, expected["aum"], atol=1e-9)

    study = csd.Study.from_toml(folder / "study.toml", out=folder / "study")
    assert (study.plan().status == "done").all() and (replace(study, seeds=2).plan().status != "done").any()
    findings = study.run(workers=1, verbose=False)
    assert findings.runs.accuracy.tolist() == expected["accuracies"] and len(findings.run().history) == 9
    assert findings.scores["difficulty"].values.tolist() == expected["difficulty"]
    pd.testing.assert_series_equal(
        findings.issues.suspicion,
        pd.Series(expected["suspicion"]),
        check_names=False,
        check_index_type=False,
        check_like=True,
    )
