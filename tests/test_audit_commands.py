"""From `audit` through `apply` to a corrected data set, and the review that a study writes."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import curriculum_sd as csd
from curriculum_sd.cli import main
from curriculum_sd.loading.flags import DATA_FLAGS
from curriculum_sd.loading.load import LoadOptions
from curriculum_sd.study import study as outputs

HERE = {"workers": 1, "threads": 1, "verbose": False}
DECISIONS = "split,id,action,label\ntrain,red/p0_0.png,relabel,blue\ntrain,blue/p9_copy.png,drop,\n"


def run(line):
    return main(shlex.split(line))


@pytest.fixture
def photos(tmp_path, rng, monkeypatch):
    """Red and blue noise, with one blue picture among the reds, one copy, and a model's probabilities."""
    monkeypatch.chdir(tmp_path)
    colours = {"red": (200, 40, 40), "blue": (40, 40, 200)}
    folder = Path("my photos")
    for name in colours:
        (folder / name).mkdir(parents=True)
        for index in range(20):
            colour = colours["blue" if index == 0 else name]
            pixels = (colour + rng.integers(-40, 40, (8, 8, 3))).astype(np.uint8)
            Image.fromarray(pixels).save(folder / name / f"p{index // 2}_{index % 2}.png")
    shutil.copy(folder / "blue/p9_1.png", folder / "blue/p9_copy.png")
    ids = csd.load(folder, valid_fraction=0).train.ids
    looks_blue = np.array([name.startswith("blue") or name == "red/p0_0.png" for name in ids])
    blue = np.where(looks_blue, 0.95, 0.05) + rng.uniform(-0.04, 0.04, len(ids))
    pd.DataFrame({"id": ids, "red": 1 - blue, "blue": blue}).iloc[::-1].to_csv("p.csv", index=False)
    np.save("p.npy", np.column_stack([blue, 1 - blue]))
    return folder


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.png")}


def test_the_line_that_audit_prints_gives_the_corrected_data(photos, capsys):
    before = files_of(photos)
    audit = r"audit 'my photos' --out 'the audit' --probabilities p.csv --group-pattern '/(p\d+)_' --skip-bad"
    assert run(audit) == run(audit) == 0
    line = capsys.readouterr().out.splitlines()[-1]
    flagged = pd.read_csv("the audit/findings.csv").query("flagged")
    assert flagged.query("kind == 'label'").id.tolist() == ["red/p0_0.png"]
    assert set(flagged.query("kind == 'copy'").id) == {"blue/p9_1.png", "blue/p9_copy.png"}
    assert set(flagged.split) == {"train"} and "p9_copy.png" in Path("the audit/review.html").read_text("utf-8")

    program, *arguments = shlex.split(line)
    assert program == "curriculum-sd" and main(arguments) == 2
    assert "Download it from the review page" in capsys.readouterr().err
    Path("the audit/decisions.csv").write_text(DECISIONS)
    assert main(arguments) == main(arguments) == 0
    assert "Of 41 examples: 1 dropped, 1 relabelled.\n  1 from 'red' to 'blue'" in capsys.readouterr().out

    corrected = csd.load("the audit/corrected.csv", valid_fraction=0)
    ids = [Path(file).resolve().relative_to(photos.resolve()).as_posix() for file in corrected.train.files]
    classes = dict(zip(ids, np.array(corrected.classes)[corrected.train.labels], strict=True))
    expected = {path.relative_to(photos).as_posix(): path.parent.name for path in before} | {"red/p0_0.png": "blue"}
    del expected["blue/p9_copy.png"]
    assert classes == expected and len(set(corrected.train.groups)) == 10
    assert files_of(photos) == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("audit 'my photos' --out kept", "'findings.csv' would be overwritten"),
        ("audit 'my photos' --out p.csv", "is a file"),
        ("audit 'my photos' --out new --probabilities nowhere.csv", "nowhere.csv"),
        ("audit 'my photos' --out new --probabilities objects.npy", "holds Python objects"),
        ("apply 'my photos' d.csv --out p.csv", "'p.csv' would be overwritten"),
        ("apply 'my photos' d.csv --out d.csv", "overwrite the decisions"),
        ("apply p.csv d.csv --out p.csv", "overwrite the source"),
        ("apply 'my photos' d.csv --out new.npz", "ends in .csv"),
        ("apply 'my photos' other.csv --out new.csv", "green/1.png"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(photos, capsys, line, message):
    Path("kept").mkdir()
    Path("kept/findings.csv").write_text("the user's")
    Path("d.csv").write_text(DECISIONS)
    Path("other.csv").write_text("split,id,action,label\ntrain,green/1.png,drop,\n")
    np.save("objects.npy", np.array([{}]))
    before = {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}
    assert run(line) == 2
    assert message in capsys.readouterr().err
    assert before == {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def test_apply_imports_no_torch(photos):
    Path("d.csv").write_text(DECISIONS)
    arguments = ["apply", str(photos), "d.csv", "--out", "c.csv"]
    code = f"import sys; from curriculum_sd.cli import main; print(main({arguments}), 'torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("0 False\n")


@pytest.mark.parametrize("file", ["p.csv", "p.npy"])
def test_issues_takes_probabilities(photos, capsys, file):
    assert run(f"issues 'my photos' --probabilities {file} --out i.csv") == 0
    assert pd.read_csv("i.csv").query("flagged").id.tolist() == ["red/p0_0.png"]
    assert "your own model's probabilities" in capsys.readouterr().out


def test_a_study_file_and_its_flags_name_groups(photos, monkeypatch):
    studies = []
    monkeypatch.setattr(csd.Study, "plan", lambda study: studies.append(study) or sys.exit())
    table = pd.DataFrame({"path": [path.as_posix() for path in files_of(photos)]})
    table["label"] = table.path.str.split("/").str[1]
    table["who"] = table.path.str.extract(r"/(p\d+)_")
    table.to_csv("m.csv", index=False)
    Path("s.toml").write_text("data = { source = 'm.csv', group_column = 'who' }")
    for line in ("s.toml", "m.csv --group-column who", r"'my photos' --group-pattern '/(p\d+)_'"):
        with pytest.raises(SystemExit):
            run(f"study {line} --out out --dry-run")
        data = studies[-1]._inputs()[0].data
        assert len(set(data.valid.groups)) == 2 and not set(data.valid.groups) & set(data.train.groups)


@pytest.fixture
def study(photos, monkeypatch):
    """A study of heads on given features. Its report lists only its notices."""
    monkeypatch.setattr(outputs, "render_report", lambda findings: "\n".join(findings.notices))
    examples = csd.load(photos, valid_fraction=0).train
    features = pd.DataFrame(examples.inputs().reshape(len(examples), -1) / 255, index=pd.Index(examples.ids, name="id"))
    recipe = csd.Recipe("fcn-4", epochs=1)
    return csd.Study(photos, recipe, out="out", seeds=1, scores=["norm"], curricula=[], features=features)


def test_a_study_writes_a_review_from_its_own_label_table(study, monkeypatch):
    findings = study.run(**HERE)
    flagged = pd.read_csv("out/findings.csv").query("flagged")
    assert flagged.query("kind == 'label'").id.tolist() == findings.issues.query("flagged").index.tolist() != []
    assert "blue/p9_copy.png" in set(flagged.query("kind == 'copy'").id)
    assert findings.inspection is not None and "p9_copy.png" in Path("out/review.html").read_text("utf-8")

    monkeypatch.setattr("curriculum_sd.study.study.render_review", None)
    with pytest.warns(csd.Notice, match="no review page, because making it failed"):
        assert study.run(**HERE).inspection is None
    assert "no review page" in Path("out/report.html").read_text() and Path("out/issues.csv").exists()
    assert not Path("out/review.html").exists() and not Path("out/findings.csv").exists()


def test_a_users_page_of_that_name_stays_and_the_study_goes_on(study):
    Path("out").mkdir()
    Path("out/review.html").write_text("the user's")
    with pytest.warns(csd.Notice, match="did not write 'review.html'"):
        study.run(**HERE)
    assert Path("out/review.html").read_text() == "the user's" and Path("out/scores.csv").exists()


def test_every_option_of_load_that_a_shell_can_give_has_a_flag(photos):
    assert set(LoadOptions.__annotations__) - set(DATA_FLAGS) == {"seed", "audio"}
    Path("held.txt").write_text("red/p1_0.png\nblue/p1_0.png\n")
    flags = "--exclude '*copy*' --exclude 'p0_*' --valid-list held.txt --label-pattern '^(.)'"
    assert run(f"score 'my photos' --method norm --out s.csv {flags}") == 0
    assert pd.read_csv("s.csv").label.value_counts().to_dict() == {"b": 17, "r": 17}
