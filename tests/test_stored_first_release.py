"""What the first release stored opens whole."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fixtures import stored_designs

import curriculum_sd as csd
from curriculum_sd.base.storage import write_header, write_text

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests/fixtures"
EXPECTED = json.loads((FIXTURES / "format1_curricula/expected.json").read_text())


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(FIXTURES / "format1_curricula", tmp_path / "copy")


def test_every_key_is_the_one_that_the_release_gave(stored):
    write_text(stored / "none/study.json", write_header("study", 1))
    assert stored_designs.sound(stored).fingerprint == EXPECTED["fingerprint"]
    assert stored_designs.keys(stored) == EXPECTED["keys"]


def test_a_stored_study_of_sound_with_a_paced_run_and_dcl_opens_and_trains_nothing(stored):
    def results():
        return {file: file.stat().st_mtime_ns for file in (stored / "study/results").glob("*/*")}

    before, study = results(), stored_designs.stored_study(stored)
    assert (study.plan().status == "done").all()
    findings = study.run(workers=1, verbose=False)
    assert results() == before
    assert findings.runs.set_index("arm").accuracy.to_dict() == EXPECTED["accuracies"]
    for arm, predictions in EXPECTED["predictions"].items():
        np.testing.assert_allclose(findings.run(arm).predict(), predictions, atol=1e-4)
        assert findings.run(arm).provenance["curriculum"] == EXPECTED["curricula"][arm]


@pytest.mark.parametrize("name", EXPECTED["losses"])
def test_a_checkpoint_of_the_release_goes_on(stored, name):
    data, curriculum = stored_designs.sound(stored), stored_designs.interrupted(stored)[name]
    with pytest.warns(csd.Notice, match="Going on from the checkpoint at step 4"):
        run = csd.train(data, stored_designs.RECIPE, curriculum=curriculum, checkpoint=stored / f"{name}.safetensors")
    np.testing.assert_allclose(run.history.train_loss, EXPECTED["losses"][name], atol=1e-4)
    assert list(run.alignment) == ([1] if name == "dynamic" else [])


def test_format_1_opens_whole(tmp_path):
    """tests/fixtures/make.py wrote these files, and what each held. Never write them again."""
    folder = shutil.copytree(FIXTURES / "format1", tmp_path / "copy")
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
