"""The layers, the size of a notebook, and the public signatures."""

import ast
import json
import re
from pathlib import Path

import pytest
from signatures import SNAPSHOT, breaks, describe, public_api

ROOT = Path(__file__).parent.parent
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
