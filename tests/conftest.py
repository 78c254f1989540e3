import os
import tempfile
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub import constants as hub

import curriculum_sd as csd
from curriculum_sd.base.storage import data_root
from curriculum_sd.models.model_files import find_model

REAL_ROOT = data_root()
REAL_HUB_CACHE = hub.HF_HUB_CACHE

# A test has no network and no pretrained weights, whatever this machine has, unless it asks for `real_weights`.
EMPTY_HUB_CACHE = tempfile.TemporaryDirectory()
os.environ["HF_HUB_CACHE"] = hub.HF_HUB_CACHE = EMPTY_HUB_CACHE.name
os.environ["HF_HUB_OFFLINE"] = "1"
hub.HF_HUB_OFFLINE = True
torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def own_root(tmp_path, monkeypatch):
    """No test writes to the user's cache."""
    monkeypatch.setenv("CURRICULUM_SD_DATA", str(tmp_path / "root"))


@pytest.fixture
def real():
    """Loads a named set if its files are on this machine, and skips the test if not."""
    folders = {
        "cifar10": "cifar-10-batches-py",
        "mnist": "MNIST/raw",
        "fashion_mnist": "FashionMNIST/raw",
        "small_mammals": "small-mammals",
        "fsdd": "free-spoken-digit-dataset",
    }

    def load(name):
        if not Path(REAL_ROOT, folders[name]).is_dir():
            pytest.skip(f"{name} is not under the data root")
        return csd.load(name, root=REAL_ROOT)

    return load


@pytest.fixture
def real_weights(monkeypatch):
    """Makes a pretrained model usable. In CI it is downloaded. Elsewhere the test is skipped if it is not cached."""
    in_ci = os.environ.get("CI") == "true"
    monkeypatch.setenv("HF_HUB_CACHE", REAL_HUB_CACHE)
    monkeypatch.setattr(hub, "HF_HUB_CACHE", REAL_HUB_CACHE)

    def require(name):
        try:
            with monkeypatch.context() as patch:
                patch.setattr(hub, "HF_HUB_OFFLINE", not in_ci)
                return find_model(name).folder()
        except csd.WeightsUnavailableError:
            if in_ci:
                raise
            pytest.skip(f"{name} is not on this machine; with CI=true it is downloaded")

    return require


@pytest.fixture(scope="session")
def digits():
    return csd.load("digits")


@pytest.fixture(scope="session")
def small(digits):
    return digits.sample(300)


@pytest.fixture
def rng():
    return np.random.default_rng(0)
