"""The reference lists every public name with an example, and the tutorials that download run."""

import json
import re
import shlex
from itertools import pairwise
from pathlib import Path

import pytest
from conftest import REAL_ROOT
from helpers import exported

from curriculum_sd.cli import parser
from site_builder.flag_tables import subcommands
from site_builder.reference import subject_of
from site_builder.reference_pages import COMMAND, NAME, listed_names

NOTEBOOKS = Path(__file__).parent.parent / "nbs"
LISTED = listed_names(NOTEBOOKS / "reference")


def cells_of(file):
    cells = json.loads(file.read_text(encoding="utf-8"))["cells"]
    return [(cell["cell_type"], "".join(cell["source"])) for cell in cells]


def test_the_reference_lists_each_public_name_and_command_once():
    subjects = [subject_of(entry.name) for entry in LISTED if not entry.is_command]
    assert set(subjects) == {value for value in exported().values() if callable(value)}
    assert len(subjects) == len(set(subjects))
    assert {entry.name.split()[1] for entry in LISTED if entry.is_command} == set(subcommands().choices)


def test_each_entry_has_an_example():
    followed = []
    for file in (NOTEBOOKS / "reference").glob("*.ipynb"):
        for (_, text), (next_kind, next_text) in pairwise(cells_of(file)):
            if (NAME.match(text) and next_kind == "code") or (COMMAND.match(text) and next_text.startswith("```sh")):
                followed.append(text.splitlines()[0].removeprefix("## "))
    assert sorted(followed) == sorted(entry.name for entry in LISTED)


def test_every_command_in_the_manual_parses():
    text = "\n".join(text for file in NOTEBOOKS.rglob("*.ipynb") for kind, text in cells_of(file) if kind == "markdown")
    lines = re.findall(r"^curriculum-sd (.*)", text, re.MULTILINE)
    assert len(lines) > 15
    for line in lines:
        assert parser().parse_args(shlex.split(line, comments=True)).command


def test_every_tutorial_says_how_long_it_takes():
    for file in (NOTEBOOKS / "tutorials").glob("*.ipynb"):
        assert re.search(r"\*\*[^*]* minute\.?,?\*\*", cells_of(file)[1][1]), file.name


@pytest.mark.parametrize(
    ("tutorial", "data", "model"),
    [
        ("1_photos", "cifar10", "facebook/dinov2-small"),
        ("2_sound", "fsdd", "openai/whisper-base"),
        ("3_text", None, "sentence-transformers/all-MiniLM-L6-v2"),
    ],
)
def test_a_tutorial_that_downloads_runs(tutorial, data, model, real, real_weights, tmp_path):
    """The notebooks' own run skips these. Each ends with assertions."""
    if data:
        real(data)
    real_weights(model)
    root = tmp_path / "root"
    root.mkdir()
    for folder in ("cifar-10-batches-py", "free-spoken-digit-dataset"):
        (root / folder).symlink_to(REAL_ROOT / folder)
    names = {}
    for kind, source in cells_of(NOTEBOOKS / f"tutorials/{tutorial}.ipynb"):
        if kind == "code":
            exec(source, names)
    assert not Path(names["scratch"].name).exists()
