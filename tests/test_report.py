"""The report's opening, its notices, and next steps that run as they are printed."""

import html
import re
import shlex
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import image_folder, same_weights, sound_folder

import curriculum_sd as csd
from curriculum_sd.cli import main
from curriculum_sd.loading.flags import command_line
from curriculum_sd.loading.load import open_data
from curriculum_sd.study import next_steps as code_lines
from curriculum_sd.study import report

RECIPE = csd.Recipe("fcn-32", epochs=8, batch_size=32, lr=0.02)
AWKWARD = "it's $HOME & <b> 猫"


@pytest.fixture(scope="module", autouse=True)
def no_plots():
    """They take most of a small study's time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(report, "analysis_parts", lambda *arguments: [])
        patch.setattr(report, "learning_curves", lambda *arguments: [])
        yield


def run_study(source, recipe=RECIPE, **options):
    return csd.Study(source, recipe, seeds=1, scores=["aum"], **options).run(workers=1, verbose=False)


def words_of(page):
    return html.unescape(re.sub(r"<[^>]*>", " ", page.partition("<body>")[2]))


def code_of(findings, language):
    blocks = re.findall(f'<pre class="{language}">(.*?)</pre>', report.render_report(findings), re.DOTALL)
    return [html.unescape(block) for block in blocks]


def executed(code, **names):
    exec(code, names)
    return SimpleNamespace(**names)


def make_it_win(findings, arm):
    """Replace the measured accuracies by some with a clear winner."""
    accuracies = pd.DataFrame(0.8, index=range(3), columns=findings.comparison.accuracies.columns)
    accuracies[arm] = [0.90, 0.91, 0.92]
    findings.comparison = replace(findings.comparison, accuracies=accuracies)


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    source = {"source": "digits", "classes": [0, 1, 2], "subset": 150, "subset_seed": 3, "label_noise": 0.1}
    curricula = [{"orders": ["easy_first", "dcl-"], "pacings": ["step"]}, {"pacings": ["root"], "balance": "equal"}]
    return run_study(source, out=tmp_path_factory.mktemp("study") / AWKWARD, curricula=curricula)


def test_the_report_opens_with_plain_sentences_and_then_what_to_do(noisy):
    opening, _, rest = words_of(noisy.report.read_text(encoding="utf-8")).partition("What to do next")
    assert (
        f"{noisy.issues.flagged.sum()} of 150 training labels" in opening and "15 wrong labels were planted" in opening
    )
    assert "How far to trust it" in opening and "This study cannot tell." in opening and "csd.train(" in rest
    assert not re.search(r"easy_first|dcl-|Step\(|Root\(|balance=|\bnan\b", opening)


def test_only_flagged_labels_are_called_wrong(noisy, monkeypatch):
    assert 0 < noisy.issues.flagged.sum() < 20
    gallery = report.label_errors(noisy)[1].content
    assert gallery.html.count("<img") == noisy.issues.flagged.sum()

    monkeypatch.setattr(noisy, "issues", noisy.issues.assign(flagged=False, suspicion=0.02))
    words = words_of(report.render_report(noisy))
    assert "None of the 150 labels that were judged can be called wrong" in words
    assert "are probably wrong" not in words
    monkeypatch.setattr(noisy, "issues", noisy.issues.assign(judged=False))
    assert "None of the 150 labels could be judged" in report.render_report(noisy)


def test_every_number_in_a_gallery_has_a_label(noisy):
    page = report.render_report(noisy)
    captions = re.findall(r"\n([^\n<]*)<div style=\"opacity:.7;overflow", page)
    assert len(captions) == page.count("image-rendering") > 20
    assert all(re.fullmatch(r"[a-z]+ -?[\d.e+-]+", caption) for caption in captions)


def test_findings_are_counted_linked_and_every_notice_is_there_once(noisy, monkeypatch):
    kinds = ["copy"] * 4 + ["leak", "odd", "odd"]
    table = pd.DataFrame({"kind": kinds, "split": "valid", "flagged": [True] * 6 + [False]})
    by_class = pd.DataFrame({"examples": 50, "label": 0, "copy": [0, 4], "leak": [1, 0], "odd": [1, 0]}, ["a", "<b>"])
    notices = ("Of <both>.", "Of the inspection.")
    inspection = SimpleNamespace(table=table, by_class=by_class, notices=notices, broken_classes=())
    monkeypatch.setattr(noisy, "inspection", inspection)
    monkeypatch.setattr(noisy, "notices", ("Of <both>.", "Of the study.", "Of the judge."))
    monkeypatch.setitem(noisy.issues.attrs, "notices", ["Of the judge."])
    page = report.render_report(noisy)
    words = words_of(page)
    assert "4 examples that have a copy, 1 leak (1 of the validation examples" in words and "1 odd example (" in words
    assert '<a href="review.html">' in page and "<b>" not in page
    opening = words.partition("What to do next")[0]
    for notice in ("Of <both>.", "Of the inspection.", "Of the study.", "Of the judge."):
        assert words.count(notice) == opening.count(notice) == 1


def test_a_judge_s_doubts_are_in_the_report_of_a_second_run_too(digits, tmp_path):
    x = digits.train.inputs()
    y = np.random.default_rng(0).integers(0, 2, 150)
    data = csd.Data.from_arrays(x[:100], y[:100], x[100:150], y[100:])
    for _ in range(2):
        findings = run_study(data, replace(RECIPE, epochs=1), out=tmp_path)
        assert "do not trust the flags" in findings.report.read_text(encoding="utf-8").partition("What to do next")[0]
    longer = executed(code_of(findings, "python")[-1], findings=findings).run
    assert longer.recipe == replace(RECIPE, epochs=4)


@pytest.mark.parametrize("arm", range(3))
def test_the_printed_lines_repeat_the_training_that_paid(noisy, arm, monkeypatch, tmp_path):
    monkeypatch.setattr(noisy, "comparison", noisy.comparison)
    name = list(noisy.comparison.controls)[arm]
    make_it_win(noisy, name)
    monkeypatch.chdir(tmp_path)
    assert "Yes: " in report.render_report(noisy)
    assert same_weights(executed(code_of(noisy, "python")[-1]).run.model, noisy.run(name).model)


def test_the_printed_lines_take_what_cannot_be_written_from_the_findings(small, tmp_path):
    def network(shape, classes):
        return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(16, classes))

    values = {name: split.inputs().reshape(-1, 64)[:, 16:32] / 255 for name, split in small.splits.items()}
    features = csd.Features(data=small, **values)
    mine = {"mine": csd.Curriculum(csd.scoring.stddev(small), csd.pacing.Log())}
    recipe = replace(RECIPE, model=network, key="1")
    findings = run_study(small, recipe, out=tmp_path, features=features, curricula=[mine], label_issues=False)
    assert "findings is what Study.run returned" in report.render_report(findings)
    assert same_weights(executed(code_of(findings, "python")[-1], findings=findings).run.model, findings.run().model)
    make_it_win(findings, "mine")
    run = executed(code_of(findings, "python")[-1], findings=findings).run
    assert same_weights(run.model, findings.run("mine").model)


def test_the_printed_line_loads_the_same_data_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    image_folder(Path(AWKWARD), ("a", "b", "c"), 10)
    sound_folder(Path("digits"))
    listed = "\n".join(min(Path(AWKWARD).glob(f"{name}/*")).relative_to(AWKWARD).as_posix() for name in "abc")
    Path("outside.txt").write_text(listed)
    Path(AWKWARD, "inside.txt").write_text(listed)
    sources = [
        {"source": AWKWARD, "valid_list": "outside.txt"},
        {"source": AWKWARD, "valid_list": "inside.txt"},
        {"source": AWKWARD, "size": (4, 6), "valid_fraction": 0.3, "seed": 2, "root": "cache"},
        {"source": Path(AWKWARD), "classes": ["a", "c"], "label_noise": np.float64(0.2), "noise_seed": 1},
        {"source": Path("digits"), "audio": {"seconds": 0.2}},
    ]
    lines = {code_lines.loading_code(source): open_data(**source).fingerprint for source in sources}
    monkeypatch.chdir(tmp_path / "digits")
    assert {line: eval(line, {"csd": csd}).fingerprint for line in lines} == lines


@pytest.mark.skipif(not shutil.which("sh"), reason="needs a POSIX shell")
def test_a_shell_reads_a_command_back_word_for_word():
    words = [AWKWARD, "--group-pattern=^(\\w+)-*", "`id`", ""]
    line = command_line(["printf", "%s\\n", *words])
    assert subprocess.run(["sh", "-c", line], capture_output=True, text=True).stdout.splitlines() == words
    assert shlex.split(line)[2:] == words


@pytest.mark.parametrize("has_winner", [False, True])
@pytest.mark.parametrize("features", [None, "given"])
def test_the_steps_run_in_order_and_train_on_the_corrected_labels(tmp_path, monkeypatch, rng, has_winner, features):
    texts = [f"{['red', 'blue'][row % 2]} {rng.integers(10**9)}" for row in range(60)]
    table = pd.DataFrame({"text": texts, "gold": ["a", "b"] * 30, "label": "unused"})
    table.loc[59] = table.loc[57]
    table.to_csv(tmp_path / "t.csv", index=False)
    if features:
        features = pd.DataFrame(rng.normal(size=(60, 4)) + 3 * (np.arange(60) % 2)[:, None]).rename_axis("id")
    source = {"source": tmp_path / "t.csv", "label_column": "gold"}
    findings = run_study(source, out=tmp_path / "out", features=features)
    if has_winner:
        make_it_win(findings, next(iter(findings.comparison.controls)))
    relabelled, dropped = findings.data.train.ids[:2]
    other = "ba"[relabelled % 2]
    (tmp_path / "out/decisions.csv").write_text(f"id,action,label\n{relabelled},relabel,{other}\n{dropped},drop,\n")

    monkeypatch.chdir(tmp_path / "out")
    [command] = code_of(findings, "shell")
    assert command in html.unescape((tmp_path / "out/review.html").read_text(encoding="utf-8"))
    assert main(shlex.split(command)[1:]) == 0
    assert pd.read_csv(tmp_path / "out/corrected.csv").set_index("text").gold[texts[relabelled]] == other
    step = executed(code_of(findings, "python")[-1], findings=findings)
    trained = step.run.data
    assert hasattr(step, "curriculum") == has_winner
    assert (trained.train.ids[0], trained.classes[trained.train.labels[0]]) == (relabelled, other)
    assert dropped not in trained.train.ids and np.array_equal(trained.valid.ids, findings.data.valid.ids)
