import os
from pathlib import Path

import numpy as np
import pytest
import torch

import curriculum_sd as csd
from curriculum_sd.base.storage import data_root

REAL_ROOT = data_root()
os.environ["HF_HUB_OFFLINE"] = "1"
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


@pytest.fixture(scope="session")
def digits():
    return csd.load("digits")


@pytest.fixture(scope="session")
def small(digits):
    return digits.sample(300)


@pytest.fixture
def rng():
    return np.random.default_rng(0)
