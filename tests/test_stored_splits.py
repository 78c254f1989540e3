"""A stored run, score file or study opens on the examples that it had, however `load` would divide them now."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from fixtures.stored_splits import CASES, PHOTOS, RECIPE, study
from helpers import write_image

import curriculum_sd as csd

HERE = {"workers": 1, "verbose": False}
STORED = ["first/copies", "second/copies", "second/groups", "third/copies", "third/groups"]


@pytest.fixture
def photos(tmp_path):
    return shutil.copytree(PHOTOS, tmp_path / "photos")


@pytest.fixture(params=STORED)
def stored(request, tmp_path):
    return shutil.copytree(PHOTOS.parent / request.param, tmp_path / request.param)


def expected(stored):
    return json.loads((stored / "expected.json").read_text())


def add_photos(photos):
    for number in range(6):
        write_image(photos / "cat" / f"a{number}-0.png", (number, 9, 9), size=(4, 4))


def check_run(stored, data):
    run = csd.Run.load(stored / "run.safetensors", data)
    assert run.data.train.ids.tolist() == expected(stored)["train"]
    assert run.data.valid.ids.tolist() == expected(stored)["valid"]
    np.testing.assert_allclose(run.predict(), expected(stored)["predictions"], atol=1e-5)


def check_scores(stored, data):
    scores = csd.Scores.load(stored / "scores.csv", data)
    assert dict(zip(scores.ids, scores.values, strict=True)) == dict(
        zip(expected(stored)["train"], expected(stored)["scores"], strict=True)
    )


def check_study(stored, photos):
    opened = study(photos, stored.name, stored / "study")
    assert (opened.plan().status == "done").all()
    findings = opened.run(**HERE)
    assert findings.data.valid.ids.tolist() == expected(stored)["valid"]
    assert findings.scores["cv_loss"].values.tolist() == expected(stored)["scores"]
    return findings


def test_the_first_release_held_out_other_examples_than_load_does_today(photos):
    assert csd.load(photos).valid.ids.tolist() != expected(PHOTOS.parent / "first/copies")["valid"]


def test_a_run_and_its_scores_open(stored, photos):
    data = csd.load(photos, **CASES[stored.name])
    check_run(stored, data)
    check_scores(stored, data)


def test_a_study_opens_and_then_survives_added_files(stored, photos):
    check_study(stored, photos)
    add_photos(photos)
    assert any("began are left out: 6." in notice for notice in check_study(stored, photos).notices)


def test_added_files_lock_no_score_file(stored, photos):
    add_photos(photos)
    check_scores(stored, csd.load(photos, **CASES[stored.name]))


@pytest.mark.parametrize("stored", STORED[-2:], indirect=True)
@pytest.mark.parametrize("options", [{}, {"seed": 5}, {"valid_fraction": 0}])
def test_a_run_opens_on_grown_data_that_is_divided_otherwise(stored, photos, options):
    add_photos(photos)
    check_run(stored, csd.load(photos, **options))


@pytest.mark.parametrize("change", ["removed", "moved", "repainted"])
def test_a_run_refuses_data_that_lacks_one_of_its_examples(stored, photos, change):
    file = photos / expected(stored)["train"][0]
    if change == "repainted":
        write_image(file, (1, 2, 3), size=(4, 4))
    elif change == "moved":
        file.rename(photos / "dog" / f"other{file.name}")
    else:
        file.unlink()
    with pytest.raises(ValueError, match="other data"):
        csd.Run.load(stored / "run.safetensors", csd.load(photos, **CASES[stored.name]))


def test_a_study_whose_labels_changed_reuses_nothing(photos, tmp_path):
    first = csd.Study(photos, RECIPE, out=tmp_path / "out", seeds=1, scores=["aum"], curricula=[], label_issues=False)
    first.run(**HERE)
    next((photos / "cat").iterdir()).rename(photos / "dog/moved.png")
    assert (replace(first).plan().status == "to do").all()
