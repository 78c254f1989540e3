"""Each format that came with the audit, the fast recipe and the online curricula opens whole."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from fixtures import stored_audit

import curriculum_sd as csd

FOLDER = Path(__file__).parent / "fixtures/format1_audit"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(FOLDER, tmp_path / "copy")


@pytest.fixture
def data(stored):
    return stored_audit.pictures(stored)


def test_every_key_stays(stored):
    shutil.copytree(stored / "study", stored / "none", ignore=shutil.ignore_patterns("results"))
    assert stored_audit.keys(stored) == EXPECTED["keys"]


def test_features(stored, data):
    assert csd.Features.load(stored / "features.npz", data).train.tolist() == EXPECTED["features"]


def test_decisions_and_their_manifest(stored, data):
    for corrected in (data.apply(stored / "decisions.csv"), csd.load(stored / "corrected.npz")):
        assert corrected.train.ids.tolist() == list(range(1, 24))
        assert [corrected.classes[label] for label in corrected.train.labels[:3]] == ["été", "été", "NA"]
        assert corrected.train.groups[:3].tolist() == ["0", "1", "1"]


def test_the_record_of_a_command_tells_its_own_file_from_an_edited_one(stored, tmp_path):
    edited = shutil.copytree(stored, tmp_path / "edited")
    with open(edited / "entropy.csv", "a") as file:
        file.write("a note\n")
    assert stored_audit.score_command(edited) == 2
    assert stored_audit.score_command(stored) == 0


def test_a_fast_run_and_the_effort_of_its_scores(stored, data):
    run = csd.Run.load(stored / "fast.safetensors", data)
    assert (run.recipe.model, run.recipe.lookahead) == ("whitenet", True)
    np.testing.assert_allclose(run.predict(), EXPECTED["fast"], atol=1e-4)
    assert [list(part) for part in csd.Scores.load(stored / "aum.csv", data).effort] == EXPECTED["effort"]


def test_a_run_of_a_user_s_learner(stored, data):
    learner = stored_audit.own_learner(data)
    run = csd.Run.load(stored / "own.safetensors", csd.Data.from_dls(learner.dls), model=learner)
    np.testing.assert_allclose(run.predict(), EXPECTED["own"], atol=1e-5)


@pytest.mark.parametrize("version", [2, 3])
def test_a_checkpoint_with_a_policy_s_state(stored, data, version):
    if version == 3:  # of the same training
        shutil.copy(FOLDER.with_name("checkpoint3.safetensors"), stored / "checkpoint.safetensors")
    options = {"curriculum": csd.online.SelfPaced(), "checkpoint": stored / "checkpoint.safetensors"}
    with pytest.warns(csd.Notice, match="Going on from the checkpoint at step 3"):
        run = csd.train(data, stored_audit.RECIPE, **options)
    np.testing.assert_allclose(run.history.train_loss, EXPECTED["losses"], atol=1e-4)


def test_the_state_of_a_loop(stored):
    loop = stored_audit.new_loop()
    loop.load_state_dict(torch.load(stored / "loop.pt", weights_only=True))
    assert stored_audit.follow(loop) == EXPECTED["batches"]


def test_a_study_of_heads_trains_nothing(stored):
    study = stored_audit.heads_study(stored)
    assert (study.plan().status == "done").all()
    findings = study.run(workers=1, verbose=False)
    assert findings.runs.accuracy.tolist() == EXPECTED["accuracies"]
    np.testing.assert_allclose(findings.issues.suspicion.sort_index(), EXPECTED["suspicion"])
