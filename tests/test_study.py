"""Studies: what is recomputed, and what survives kills, damage, failures and other workers."""

import errno
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import same_weights
from nbclient import NotebookClient
from torch import nn

import curriculum_sd as csd
from curriculum_sd.study import tasks

STUDIES = Path(__file__).parent.parent / "studies"
TOML = """
data = { source = "digits", subset = 300, label_noise = 0.2 }
recipe = { model = "fcn-32", model_options = { dropout = 0.2 }, epochs = 12, batch_size = 16, validate_every = 4 }
seeds = 3
label_issues = false
models = ["fcn-8"]
scores = ["aum", "cum_acc", "stddev"]
curricula = [{ orders = ["easy_first", "hard_first"], seeds = 2 }]
"""
RUN = """
import sys, curriculum_sd as csd
csd.Study.from_toml(sys.argv[1], out=sys.argv[2]).run(workers=int(sys.argv[3]), threads=1, checkpoint_seconds=0)
"""
HERE = {"workers": 1, "threads": 1, "verbose": False}


def tables(folder):
    return {path.name: path.read_bytes() for path in [*Path(folder).glob("tables/*.csv"), Path(folder, "scores.csv")]}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A study that was left alone, and its file."""
    (file := tmp_path_factory.mktemp("study") / "study.toml").write_text(TOML)
    (study := csd.Study.from_toml(file, out=file.parent / "alone")).run(**HERE)
    return study, file


@pytest.fixture
def trained(monkeypatch):
    """The seed of each training that this process starts."""
    seeds = []
    monkeypatch.setattr(
        tasks, "train", lambda *args, **options: seeds.append(options["seed"]) or csd.train(*args, **options)
    )
    return seeds


def start(file, out, workers=1):
    return subprocess.Popen(
        [sys.executable, "-c", RUN, file, out, str(workers)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_a_study_equals_compare_and_a_finished_one_trains_nothing(finished, trained):
    study, _ = finished
    before, findings = tables(study.out), study.run(**HERE)
    assert not trained and tables(study.out) == before
    scores = csd.ensemble(csd.scoring.aum(csd.train(findings.data, study.recipe, seed=seed)) for seed in range(3))
    direct = csd.compare(findings.data, study.recipe, {"aum": csd.Curriculum(scores, csd.pacing.Log())}, seeds=2)
    arms = ["uniform", "aum, easy_first, Log(0.2, 0.5)", "random(Log(0.2, 0.5))"]
    assert np.array_equal(findings.comparison.accuracies[arms], direct.accuracies)
    assert np.array_equal(csd.Scores.load(study.out / "scores.csv", findings.data, column="aum").values, scores.values)


@pytest.mark.parametrize(
    ("change", "runs", "scores"),
    [
        ({"seeds": 4}, 1 + 4, 2),  # the ensemble grows, and the controls stay
        ({"seeds": 4, "ensemble": 3}, 1, 2),
        ({"ensemble": 2}, 4, 0),
        ({"models": ["fcn-9"]}, 1, 2),
        ({"optimizers": ["sgd", "adamw"]}, 1, 2),
        ({"scores": ["aum", {"method": "stddev", "center": False}]}, 0, 1),
        ({"scores": [{"method": "aum", "until": "best"}]}, 4, 4),
        ({"scores": [{"method": "aum", "until": "final"}]}, 0, 0),
        ({"curricula": [{"seeds": 2, "pacings": [{"kind": "log", "start": 0.2}], "saturate": [0.5, 0.6]}]}, 4, 0),
        ({"curricula": [{"seeds": 3}]}, 2, 0),
        ({"curricula": [{"seeds": 2, "saturate": 0.6}]}, 4, 0),
        ({"curricula": [{"seeds": 2, "balance": "none"}]}, 4, 0),
        ({"curricula": [{"seeds": 2, "ties": "index"}]}, 2, 0),
        ({"data": {"source": "digits", "subset": 300, "label_noise": 0.2, "noise_seed": 1}}, 10, 9),
    ],
)
def test_one_change_recomputes_just_what_depends_on_it(finished, change, runs, scores):
    todo = replace(finished[0], **change).plan().query("status != 'done'").kind
    assert ((todo == "run").sum(), (todo == "score").sum()) == (runs, scores)


def test_every_recipe_option_is_in_the_key(finished, tmp_path):
    study = replace(finished[0], models=[])
    changes = {
        "model": "fcn-31",
        "epochs": 11,
        "batch_size": 17,
        "optimizer": "adam",
        "lr": 0.1,
        "schedule": "constant",
    }
    changes |= {
        "weight_decay": 0.3,
        "momentum": 0.5,
        "augment": "flip",
        "size": 9,
        "model_options": {},
    }
    changes |= {"record": "exact", "select": "best", "validate_every": 3, "key": "v2", "pretrained": tmp_path / "w"}
    changes |= {"validate_steps": 7, "precision": "bfloat16", "compile": True}
    changes |= {"label_smoothing": 0.1, "lookahead": True, "alternate_flips": True}
    assert set(changes) | {"steps", "sam_radius"} == set(study.recipe.to_dict())
    for name, value in changes.items():
        assert replace(study, recipe=replace(study.recipe, **{name: value})).plan().query(
            "status == 'done'"
        ).task.tolist() == ["stddev"]
    keys = set()
    for content in ("one", "two"):
        (tmp_path / "w").write_text(content)
        keys.add(replace(study, recipe=replace(study.recipe, pretrained=tmp_path / "w")).plan().key[0])
    assert len(keys) == 2


def test_sigkill_at_several_points_changes_nothing(finished, tmp_path):
    out, notices = tmp_path / "out", ""
    for results, pattern, workers in ((0, "*/checkpoint*", 1), (6, "*.lock", 2), (14, "*/checkpoint*", 1)):
        with start(finished[1], out, workers) as process:
            wait_until(
                lambda n=results, p=pattern: len(list(out.glob("results/*"))) >= n and any(out.glob(f"work/{p}"))
            )
            process.send_signal(signal.SIGKILL)
            notices += process.stderr.read()  # this ends only when its workers have gone too
        assert not (out / "report.html").exists()
    kept = {path: path.stat().st_mtime_ns for path in out.glob("results/*/*")}
    replace(finished[0], out=out).run(**HERE)
    assert "Going on from the checkpoint" in notices and tables(out) == tables(finished[0].out)
    assert kept == {path: path.stat().st_mtime_ns for path in kept}


def test_two_processes_share_one_folder(finished, tmp_path):
    with start(finished[1], tmp_path / "out") as first, start(finished[1], tmp_path / "out") as second:
        assert (first.wait(), second.wait()) == (0, 0)
    assert tables(tmp_path / "out") == tables(finished[0].out)


@pytest.mark.parametrize("name", ["run.safetensors", "summary.json", "arrays.npz", "result.json"])
def test_a_damaged_file_is_named_and_recomputed(finished, trained, name):
    study, before = finished[0], tables(finished[0].out)
    file = study.out / "results" / study.plan().key[1] / name
    file.write_bytes(file.read_bytes()[:-5])
    with pytest.warns(csd.Notice, match=f"{file} is damaged"):
        study.run(**HERE)
    assert trained == [1] and tables(study.out) == before


def test_a_damaged_checkpoint_and_a_later_format(small, tmp_path):
    study = csd.Study(small, csd.Recipe("fcn-8", epochs=1), out=tmp_path, seeds=1, scores=["aum"], curricula=[])
    (work := tmp_path / "work" / study.plan().key[0]).mkdir(parents=True)
    (work / "checkpoint.safetensors").write_text("half")
    with pytest.warns(csd.Notice, match="checkpoint.safetensors is damaged"):
        assert study.run(**HERE).failures.empty
    (tmp_path / "study.json").write_text('{"format": "curriculum_sd.study", "format_version": 99}')
    with pytest.raises(ValueError, match="Upgrade"):
        study.run(**HERE)


def test_failed_runs_are_reported_never_averaged_and_stop_nothing(small, tmp_path, monkeypatch, trained):
    def flaky(*args, curriculum, seed, **options):
        if curriculum and curriculum.order == "hard_first" and seed == 1:
            raise RuntimeError("out of memory")
        return csd.train(*args, curriculum=curriculum, seed=seed, **options)

    options = {
        "optimizers": [{"optimizer": "sgd", "lr": 1e30}],
        "curricula": [{"orders": ["easy_first", "hard_first"]}],
    }
    study = csd.Study(small, csd.Recipe("fcn-8", epochs=2), out=tmp_path, seeds=3, scores=["aum"], **options)
    with monkeypatch.context() as patch:
        patch.setattr(tasks, "train", flaky)
        findings = study.run(**HERE)
    assert [reason.split(":")[0] for reason in findings.failures.reason] == [
        "Training diverged",
        "Skipped",
        "RuntimeError",
    ]
    assert findings.comparison.table.accuracy.isna().tolist() == [False, False, True, False]
    assert len(findings.tables["baselines"]) == 1 and "out of memory" in findings.report.read_text()
    assert len(study.run(**HERE).failures) == 2 and trained == [1]  # the diverged run is not tried again


def test_a_study_in_which_every_run_diverges_still_reports(small, tmp_path):
    findings = csd.Study(small, csd.Recipe("fcn-8", optimizer="sgd", lr=1e30, epochs=1), out=tmp_path, seeds=2).run(
        **HERE
    )
    assert (
        "no verdict" in findings.verdict
        and "diverged" in findings.report.read_text()
        and list(findings.scores) == ["stddev"]
    )


def test_a_full_disk_is_a_clear_error_and_loses_nothing(finished, tmp_path, monkeypatch):
    study, fsync = replace(finished[0], out=tmp_path / "out"), os.fsync

    def fill(descriptor):
        if len(list(tmp_path.glob("out/results/*/result.json"))) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(descriptor)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="disk is full.*results are kept"):
        patch.setattr(os, "fsync", fill)
        study.run(**HERE)
    assert (study.plan().status == "done").sum() == 2
    study.run(**HERE)
    assert tables(study.out) == tables(finished[0].out)


def test_own_functions_are_never_stale(small, tmp_path):
    level = [1.0]

    def mine(run):
        return csd.Scores.from_values(level[0] * run.dynamics.error_norm[0], run.data)

    study = csd.Study(small, csd.Recipe("fcn-8", epochs=1), out=tmp_path, seeds=1, scores=[mine], curricula=[])
    first = study.run(**HERE).scores["mine"].values
    level[0] = 2.0
    with pytest.warns(csd.Notice, match="computed afresh"):
        assert np.array_equal(study.run(**HERE).scores["mine"].values, 2 * first)
    for entry in ({"method": mine, "key": "v1"}, csd.scoring.norm(small)):
        (keyed := replace(study, scores=[entry])).run(**HERE)
        assert (keyed.plan().status == "done").all()
    with pytest.raises(ValueError, match="key="):
        replace(study, recipe=csd.Recipe(lambda: nn.Linear(1, 1))).plan()


def test_two_dask_workers_one_killed_midway_equal_a_local_run(finished, tmp_path):
    distributed = pytest.importorskip("distributed")
    file, out = finished[1], tmp_path / "out"
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        pids = client.run(os.getpid)
        command = [Path(sys.executable).with_name("curriculum-sd"), "study", file, "--out", out, "--threads", "1"]
        with subprocess.Popen(
            [*command, "--scheduler", cluster.scheduler_address], stdout=subprocess.DEVNULL
        ) as process:
            wait_until(lambda: any(out.glob("results/*")) and all(client.processing().values()))
            os.kill(next(iter(pids.values())), signal.SIGKILL)
            assert process.wait() == 0
        assert tables(out) == tables(finished[0].out)


def test_a_local_worker_that_dies_is_replaced(small, tmp_path):
    def dies_once(data):
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return csd.scoring.norm(data)

    study = csd.Study(
        small, csd.Recipe("fcn-8", epochs=1), out=tmp_path / "out", seeds=1, scores=[dies_once], curricula=[]
    )
    assert list(study.run(workers=2, verbose=False).scores) == ["dies_once"] and (tmp_path / "died").exists()


def test_a_model_from_a_notebook_cell_runs_on_local_and_dask_workers(tmp_path):
    pytest.importorskip("distributed")
    define = """
import torch, curriculum_sd as csd
class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.out = torch.nn.Linear(64, 10)
    def forward(self, x):
        return self.out(x.view(len(x), -1))
def study(out):
    return csd.Study("digits", csd.Recipe(Net, epochs=1, key="v1"), out=out, seeds=2, scores=["ce_loss"])
"""
    run = """
from distributed import Client
assert study("local").run(workers=2, threads=1).failures.empty
with Client(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0") as client:
    assert study("dask").run(client=client, threads=1).failures.empty
"""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in (define, run)])
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    assert tables(tmp_path / "local") == tables(tmp_path / "dask")


@pytest.mark.parametrize(
    ("name", "runs"), [("paper/cifar10", 264), ("paper/dcase2020", 216), ("cifar10", 36), ("fsdd", 36)]
)
def test_the_study_files_list_the_papers_grid(tmp_path, name, runs):
    plan = csd.Study.from_toml(STUDIES / f"{name}.toml", out=tmp_path / "out").plan()
    assert (plan.group == "order × pacing").sum() == runs and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("seed = 3", "Choose from: data, recipe"),
        ("recipe = { epoch = 3 }", "Choose from: model, epochs"),
        ('scores = ["AUM"]', "Choose from: difficulty"),
        ('curricula = [{ pacing = "log" }]', "Choose from: name, scores"),
        ('curricula = [{ pacings = ["logg"] }]', "Choose from: log"),
        ('curricula = [{ pacings = ["constant"] }]', "keep"),
        ('curricula = [{ orders = ["anti"] }]', "Choose from: easy_first"),
        ("curricula = [{ seeds = 9 }]", "only 5"),
        ("ensemble_sizes = [2]", "need 6 seeds"),
        ('scores = [{ method = "aum", untill = "best" }]', "Choose from: until"),
        ('cross = "false"', "Choose from: True, False"),
        ('recipe = "fcn-8"', "table of options"),
        ('scores = [{ method = "aum", until = "bets" }]', "Choose from: final, best"),
        ('scores = [{ method = "stddev", center = "no" }]', "Choose from: True, False"),
        ('scores = [{ method = "transfer_teacher", outptu = "margin" }]', "Choose from: model"),
        ('scores = [{ method = "cv_loss", seed = 1 }]', "each of its seeds"),
        ('scores = [{ method = "aum", seeds = 6 }]', "only 5"),
        ("seeds = ", "not valid TOML"),
    ],
)
def test_a_bad_study_file_fails_before_anything_is_written(tmp_path, line, message):
    (tmp_path / "s.toml").write_text(f'data = "digits"\nout = "out"\n{line}\n')
    with pytest.raises(ValueError, match=message):
        csd.Study.from_toml(tmp_path / "s.toml").run()
    assert not (tmp_path / "out").exists()


def test_keys_tell_apart_whatever_differs(small, tmp_path):
    def keys(recipe=None, **options):
        return tuple(
            csd.Study(small, recipe or csd.Recipe(), out=tmp_path, seeds=1, curricula=[], **options).plan().key
        )

    teachers = [{"method": "transfer_teacher", "features": torch.full((300, 2), value), "key": "k"} for value in (1, 2)]
    assert keys(scores=teachers[:1]) != keys(scores=teachers[1:])
    assert keys() == keys(csd.Recipe(sam_radius=1))
    assert keys(csd.Recipe(optimizer="sam")) != keys(csd.Recipe(optimizer="sam", sam_radius=1))
    with pytest.raises(ValueError, match="different functions have the key 'v1'"):
        keys(scores=[{"method": lambda data: None, "name": name, "key": "v1"} for name in "ab"])
    with pytest.raises(ValueError, match="different functions have the key 'v1'"):
        keys(csd.Recipe(lambda: None, key="v1"), models=[{"model": lambda: 1, "key": "v1"}])
    plan = csd.Study(small, out=tmp_path, optimizers=[{"schedule": "constant"}, {"weight_decay": 0}]).plan()
    assert plan.task.is_unique


def test_a_folder_of_the_users_own_files_is_refused(small, tmp_path):
    (tmp_path / "scores.csv").write_text("mine")
    with pytest.raises(ValueError, match="'scores.csv' would be overwritten"):
        csd.Study(small, out=tmp_path).run(**HERE)
    assert (tmp_path / "scores.csv").read_text() == "mine"


def test_each_analysis_takes_the_runs_that_belong_to_it(small, tmp_path):
    grids = [
        {"orders": ["easy_first", "hard_first"], "seeds": 2},
        {"start": 0.9, "ensemble_sizes": [1, 2, 3], "seeds": 1},
    ]
    study = csd.Study(
        small, csd.Recipe("fcn-8", epochs=2), out=tmp_path, seeds=6, groups=2, scores=["aum"], curricula=grids
    )
    findings = study.run(**HERE)
    found, runs = findings.tables, findings.runs
    counts = found["order_by_pacing"].set_index("order").runs.to_dict()
    assert counts == {"uniform": 6, "random": 2, "easy_first": 2, "hard_first": 2}
    aum = findings.varied_scores["aum"]["seed"]
    pair = csd.agreement([csd.ensemble(aum[0:4:2]), csd.ensemble(aum[1:4:2])]).iloc[0, 1]
    point = found["robustness_against_accuracy"].set_index("size").loc[2]
    assert point.agreement == pytest.approx(pair) and point.accuracy == pytest.approx(
        runs.accuracy[runs["size"] == 2].mean()
    )
    fused = np.mean([findings.run(seed=seed).predict() for seed in range(6)], axis=0).argmax(1) == small.valid.labels
    assert found["late_fusion"].set_index("name").accuracy["B6"] == fused.mean()
    assert "steadier ranking" in findings.report.read_text()


@pytest.mark.parametrize("baseline", ["vanilla", "independent"])
def test_a_drawn_baseline_is_the_papers_draw_and_the_reference_of_dcl(small, tmp_path, baseline):
    recipe = csd.Recipe("fcn-8", steps=12, batch_size=50)
    grid = {"orders": ["dcl+"], "pacings": [csd.pacing.Constant(0.5)]}
    study = csd.Study(small, recipe, out=tmp_path, seeds=1, scores=["stddev"], curricula=[grid], label_issues=False)
    study.run(workers=1, verbose=False)
    findings = replace(study, baseline=baseline).run(workers=1, verbose=False)
    options = {"order": "random", "draw": "uniform", "balance_batches": baseline == "vanilla"}
    vanilla = csd.train(
        small, recipe, curriculum=csd.Curriculum(csd.scoring.random(small), csd.pacing.Constant(1), **options)
    )
    dynamic = csd.train(small, recipe, curriculum=csd.DynamicCurriculum(keep=0.5, reference=vanilla))
    assert same_weights(findings.run().model, vanilla.model)
    assert same_weights(findings.run("dcl+, magnitude, Constant(0.5)").model, dynamic.model)


def test_the_default_study_leads_with_difficulty_and_has_the_label_errors(small, tmp_path):
    recipe, noisy = csd.Recipe("fcn-16", epochs=3), small.with_label_noise(0.2, seed=0)
    findings = csd.Study(noisy, recipe, out=tmp_path, seeds=2).run(**HERE)
    expected, saved = (
        csd.scoring.difficulty(noisy, recipe),
        csd.Scores.load(tmp_path / "scores.csv", column="difficulty"),
    )
    assert np.array_equal(saved.values, expected.values) and np.allclose(saved.uncertainty, expected.uncertainty)
    assert list(findings.comparison.controls) == ["difficulty, easy_first, Log(0.2, 0.5)"]
    pd.testing.assert_frame_equal(findings.issues, csd.label_issues(noisy, recipe))
    assert pd.read_csv(tmp_path / "issues.csv").id.tolist() == findings.issues.index.tolist()
    assert f"{findings.issues.flagged.sum()} of 300 training labels" in (page := findings.report.read_text())
    assert f"correlation of {expected.reliability:.2f}" in page
    assert f"accuracy is only {findings.comparison.table.accuracy['uniform']:.0%}, so many flags" in page


@pytest.mark.parametrize("file", sorted((STUDIES).rglob("*.toml")), ids=lambda file: file.stem)
def test_every_study_file_can_be_planned(file, tmp_path):
    plan = csd.Study.from_toml(file, out=tmp_path).plan()
    assert (plan.kind == "run").sum() >= 9 and plan.key.is_unique
