"""What a study keeps from one run to the next, and what it refuses before it trains."""

import os
import shutil
import subprocess
import sys
import warnings
from dataclasses import replace
from functools import partial

import cloudpickle
import numpy as np
import pytest
from helpers import image_folder

import curriculum_sd as csd
from curriculum_sd.base import workers
from curriculum_sd.base.notices import notify
from curriculum_sd.cli import main
from curriculum_sd.models import embedding
from curriculum_sd.scoring import network as depth
from curriculum_sd.scoring import registry
from curriculum_sd.study import options as entries
from curriculum_sd.study import tasks
from curriculum_sd.study.store import Store

HERE = {"workers": 1, "threads": 1, "verbose": False}
RECIPE = csd.Recipe("fcn-4", epochs=1)
SMALLEST = {"seeds": 1, "curricula": [], "label_issues": False}


@pytest.fixture(autouse=True)
def plain_report(monkeypatch):
    """Drawing the report is most of a tiny study's time."""
    monkeypatch.setattr("curriculum_sd.study.study.render_report", lambda findings: "\n".join(findings.notices))


def test_notices_reach_every_run_whatever_the_filters(tmp_path):
    def doubtful(data):
        notify("This score is a guess.")
        notify("Downloading a model (1 MB) to a folder. This happens once.", kind="progress")
        return csd.scoring.norm(data)

    folder = image_folder(tmp_path / "d")
    shutil.copy(folder / "cat/0.png", folder / "stray.png")
    study = csd.Study(folder, RECIPE, out=tmp_path / "out", scores=[{"method": doubtful, "key": "1"}], **SMALLEST)
    with warnings.catch_warnings(record=True, action="ignore") as shown:
        first = study.run(**HERE)
    assert not shown
    with pytest.warns(csd.Notice, match="This score is a guess"):
        second = replace(study).run(**HERE)
    assert first.notices == second.notices and len(set(first.notices)) == len(first.notices)
    text = second.report.read_text()
    assert "is a guess" in text and "stray.png" in text and "held out" in text and "Downloading" not in text


@pytest.fixture
def with_copies(tmp_path):
    folder = image_folder(tmp_path / "d", count=8)
    for file in list(folder.glob("*/*.png")):
        shutil.copy(file, file.with_stem(f"{file.stem} copy"))
    return folder


def test_a_new_study_keeps_copies_together_on_every_run(with_copies, tmp_path):
    study = csd.Study(with_copies, RECIPE, out=tmp_path / "out", scores=["norm"], **SMALLEST)
    data = study.run(**HERE).data
    assert not np.isin(data.valid.digests, data.train.digests).any()
    assert (replace(study).plan().status == "done").all()


def test_difficulty_from_offline_is_computed_again_once_the_weights_arrive(small, tmp_path, monkeypatch):
    class Hub:
        is_reachable = False

        def load(self):
            if not self.is_reachable:
                raise csd.WeightsUnavailableError("No weights.")

        def features(self, data, *arguments):
            self.load()
            return csd.Features.from_values(data.train.inputs().reshape(len(data.train), -1), data)

    hub = Hub()
    for module in (embedding, entries):
        monkeypatch.setattr(module, "suits_pretrained", lambda data: True)
    monkeypatch.setattr(embedding, "features_for", hub.features)
    monkeypatch.setattr(entries, "choose_model", lambda data, model: hub)
    scores = [{"method": "difficulty", "features": "auto"}]
    study = csd.Study(small.sample(40), RECIPE, out=tmp_path, scores=scores, **SMALLEST)

    offline = study.run(**HERE)
    assert (study.plan().status == "done").all() and "without pretrained features" in offline.report.read_text()
    hub.is_reachable = True
    assert study.plan().status.tolist() == ["done", "to do"]
    online = study.run(**HERE)
    assert not np.array_equal(online.scores["difficulty"].values, offline.scores["difficulty"].values)
    hub.is_reachable = False
    assert study.run(**HERE).scores["difficulty"].values.tolist() == online.scores["difficulty"].values.tolist()
    assert "without pretrained features" not in online.report.read_text()


@pytest.mark.parametrize(
    ("score", "message"),
    [
        ({"method": "transfer_teacher"}, "2 to 200 classes"),
        ({"method": "prediction_depth"}, "at most 100 examples"),
        ({"method": "cv_loss", "folds": 500}, "exceeds the 402"),
        ({"method": "c_score", "budget": 2}, "budget=2 is too small"),
        ({"method": "difficulty", "budget": 1}, "budget=1 is too small"),
        ({"method": "el2n", "epoch": 2}, "trains for 1"),
        ({"method": "published_c_score"}, "published for cifar10"),
    ],
)
def test_a_limit_is_met_before_any_training(tmp_path, rng, monkeypatch, capsys, score, message):
    np.savez(tmp_path / "d.npz", x=rng.random((603, 2)), y=np.arange(603) % 201)
    monkeypatch.setattr(depth, "MAX_EXAMPLES", 100)
    for module in (tasks, registry):
        monkeypatch.setattr(module, "train", None)
    with pytest.raises(ValueError, match=message):
        csd.Study(tmp_path / "d.npz", RECIPE, out=tmp_path / "out", scores=["aum", score], seeds=1).run(**HERE)
    assert not (tmp_path / "out").exists()
    if score["method"] == "prediction_depth":
        assert main(f"score {tmp_path}/d.npz --method prediction_depth --out {tmp_path}/s.csv".split()) == 2
        assert message in capsys.readouterr().err


@pytest.mark.parametrize(("setting", "threads"), [("3", 3), ("2,4", 2), ("64", 8), ("", 8), ("0", 8), ("many", 8)])
def test_one_worker_keeps_to_omp_num_threads(monkeypatch, setting, threads):
    monkeypatch.setattr(workers.loky, "cpu_count", lambda: 8)
    monkeypatch.setitem(os.environ, "OMP_NUM_THREADS", setting)
    assert workers.share_cores(1, None, None, "cpu") == (1, threads)
    assert workers.share_cores(1, 5, None, "cpu") == (1, 5)


def test_a_worker_that_cannot_see_the_data_says_where_to_put_it(small, tmp_path):
    distributed = pytest.importorskip("distributed")
    file = tmp_path / "decoded.npy"
    np.save(file, small.train.store)
    mapped = replace(small, train=replace(small.train, store=np.load(file, mmap_mode="r")))
    context = tasks.Context(mapped, Store(tmp_path / "out"))
    assert cloudpickle.loads(cloudpickle.dumps(context)).data.fingerprint == context.data.fingerprint
    file.rename(tmp_path / "elsewhere.npy")
    with distributed.Client(
        processes=False, protocol="tcp", n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as client:
        with workers.on_cluster(partial(tasks.execute, context), client) as pool:
            error = pool.submit(tasks.RunTask("key", "a run", RECIPE, 0)).exception()
    assert f"This worker cannot see the data in {file}" in str(error)


def test_a_worker_that_showed_progress_ends_without_a_warning():
    program = """from curriculum_sd.base.notices import progress
from curriculum_sd.base.workers import in_local_processes

with in_local_processes(lambda count: sum(progress(range(count), count, "adding")), 1) as pool:
    print(pool.submit(4).result())
"""
    finished = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (finished.stdout, finished.stderr) == ("6\n", "")
