"""The reference lists every public name with an example, and the tutorials that download run."""

import json
import re
import shlex
from itertools import pairwise
from pathlib import Path
from statistics import mean

import pandas as pd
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


def stored(name):
    return json.loads((NOTEBOOKS / "results" / f"{name}.json").read_text())


def headline_figures():
    """The phrases of the README's figures, from the stored results."""
    sets = {each["data"]: each["draws"] or [each["published"]] for each in stored("breadth")["sets"]}
    overlapping = ("tweets", "Gaussians", "solar", "NoisyAG")
    crowds = [name for name in sets if "CIFAR-10N" in name]
    swapped = [name for name in sets if name not in crowds and not any(word in name for word in overlapping)]
    for names in (crowds, swapped):
        for tool in ("label_issues", "cleanlab"):
            f1 = [mean(draw[tool]["f1"] for draw in sets[name]) for name in names]
            yield f"{min(f1):.2f} to {max(f1):.2f}"

    leaks = {row["method"]: row["test_image"] for row in stored("copies_real")["rows"] if row["worst"] == 500}
    yield f"{leaks['audit']:.0%} are among"
    yield f"has {leaks['cosine']:.0%}, and a perceptual hash {leaks['perceptual hash']:.0%}"
    yield "{:.2f} on 500 images and {:.2f} on 3,000".format(
        *(row["spearman"] for row in stored("frozen_study")["rows"])
    )
    blends = [row['difficulty(features="auto")'] for row in stored("frozen_blend")["rows"]]
    yield f"{blends[1]:.2f} on 3,000 and {blends[2]:.2f} on 50,000"
    yield f"reaches {stored('difficulty_time_bfloat16_2')['rows'][0]['spearman']:.2f} in"

    fast = pd.DataFrame(stored("fast_speed_bfloat16_2")["runs"]).groupby("training")[["accuracy", "seconds"]].mean()
    yield "{:.1%} accuracy in {:.0f} s and {:.1%} in {:.0f} s".format(*fast.filter(like="fast", axis=0).values.flat)
    seconds = stored("rival")["rounds"][0]["seconds"]
    yield f"take {seconds['ours'] / seconds['theirs']:.2f} of"
    yield f"{stored('wrong_labels_speed')['speedup']:.1f} times as fast"

    tuning = pd.DataFrame(stored("finetune")["rows"]).groupby("training", sort=False).mean()
    yield f"{tuning.accuracy.iloc[0]:.1%} in {tuning.seconds.iloc[0] / tuning.seconds.iloc[1]:.2f} of"
    yield f"reaches {tuning.accuracy.iloc[1]:.1%}"
    noisy = pd.DataFrame(stored("on_the_clock")["runs"]).query("data == 'TrashNet' and swapped > 0")
    points = 100 * noisy.groupby("arm").accuracy.mean()
    yield f"gains {points.SkipSuspects - points.uniform:.1f} points"


def test_the_headline_figures_are_those_of_the_stored_results():
    readme = (NOTEBOOKS.parent / "README.md").read_text(encoding="utf-8")
    assert [phrase for phrase in headline_figures() if phrase not in readme] == []
