"""What was stored from features in 8-bit integers opens, also on a processor that cannot compute them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from fixtures.stored_int8 import PHOTOS, study

import curriculum_sd as csd

FOLDER = Path(__file__).parent / "fixtures" / "int8"
EXPECTED = {name: np.array(values) for name, values in json.loads((FOLDER / "expected.json").read_text()).items()}


def test_the_features_and_their_study_open(tmp_path):
    features = csd.Features.load(FOLDER / "features.npz", csd.load(PHOTOS))
    assert features.maker.precision == "int8"
    assert features.train == pytest.approx(EXPECTED["features"], abs=1e-4)

    stored = study(features, shutil.copytree(FOLDER / "study", tmp_path / "study"))
    assert set(stored.plan().status) == {"done"}
    assert stored.run(workers=1, verbose=False).predictions() == pytest.approx(EXPECTED["predictions"], abs=1e-3)


@pytest.mark.parametrize("lacks_int8", [False, True])
def test_the_model_labels_files(lacks_int8, monkeypatch):
    if lacks_int8:
        monkeypatch.setattr("curriculum_sd.models.precision.has_int8", lambda device: False)
    found = csd.load_model(FOLDER / "head.safetensors").predict(csd.load(PHOTOS).valid.files)
    assert found == pytest.approx(EXPECTED["predictions"], abs=0.03)
