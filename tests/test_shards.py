"""`embed(client=...)` gives the features of a local run, whatever happens to the workers."""

import os
import shutil
import signal
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
import transformers
from PIL import Image
from torch import nn

import curriculum_sd as csd
from curriculum_sd.models import model_files

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.filterwarnings("ignore::curriculum_sd.Notice")
LOOPBACK = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
PASSES = []


@pytest.fixture(scope="module")
def client():
    """A cluster of threads, whose workers share this process's patches."""
    options = {"processes": False, "n_workers": 1, "threads_per_worker": 2, "set_as_default": False}
    with distributed.Client(**options, **LOOPBACK) as client:
        yield client


@pytest.fixture
def photos(tmp_path, rng):
    for number in range(40):
        path = tmp_path / "photos" / "ab"[number % 2] / f"{number:02}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(40, 40, 3), dtype=np.uint8)).save(path)
    shutil.copy(path, path.with_name("copy.png"))
    PASSES.clear()
    return csd.load(tmp_path / "photos", size=16)


class Summary(nn.Module):
    """Two numbers of a picture, a clip, a text or a vector."""

    def forward(self, batch):
        PASSES.append(len(batch))
        if isinstance(batch, list):
            return torch.tensor([[len(text), ord(text[-1])] for text in batch])
        return torch.stack([batch.flatten(1).mean(dim=1), batch.flatten(1).amax(dim=1)], dim=1)


def assert_as_local(features, data, model, root, **options):
    local = csd.embed(replace(data, root=root / "another root"), model, **options)
    np.testing.assert_allclose(features.train, local.train, atol=1e-5)
    np.testing.assert_allclose(features.valid, local.valid, atol=1e-5)


@pytest.mark.skipif(os.name == "nt", reason="there is no SIGKILL")
def test_two_workers_one_killed_midway_equal_a_local_run(photos, tmp_path):
    caller = os.getpid()
    log = str(tmp_path / "log")
    Path(log).mkdir()

    class DiesOnce(nn.Module):  # defined here, so that it travels whole, as one from a notebook would
        def forward(self, batch):
            self.batches = getattr(self, "batches", 0) + 1
            if os.getpid() != caller and self.batches == 1:
                with open(f"{log}/loads", "a") as loads:
                    print(os.getpid(), file=loads)
            if os.getpid() != caller and self.batches == 3 and not os.path.exists(f"{log}/died"):
                os.mkdir(f"{log}/died")
                os.kill(os.getpid(), signal.SIGKILL)
            return batch.mean(dim=(2, 3))

    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster:
        features = csd.embed(photos, DiesOnce(), size=32, client=cluster.scheduler_address)
    assert Path(log, "died").exists()
    loaders = Path(log, "loads").read_text().split()
    assert len(loaders) == len(set(loaders)) >= 2
    assert_as_local(features, photos, DiesOnce(), tmp_path, size=32)


def test_sound_text_and_vectors(client, tmp_path, rng):
    for number in range(10):
        (tmp_path / "clips" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        wave = rng.uniform(-0.5, 0.5, 3000 * (1 + number % 3))
        soundfile.write(tmp_path / "clips" / "ab"[number % 2] / f"{number}.wav", wave, 8000)
    texts = pd.DataFrame({"text": [f"text {7**number}" for number in range(10)], "label": ["a", "b"] * 5})
    texts.to_csv(tmp_path / "texts.csv", index=False)
    vectors = csd.Data.from_arrays(rng.normal(size=(3000, 3)), np.arange(3000) % 2)
    for data in (csd.load(tmp_path / "clips"), csd.load(tmp_path / "texts.csv", text_column="text"), vectors):
        assert_as_local(csd.embed(data, Summary(), client=client), data, Summary(), tmp_path)
    assert client.status == "running"


def test_an_unseen_file_is_named_and_what_arrived_is_kept(client, photos, tmp_path):
    last = Path(photos.valid.files[-1])
    hidden = last.rename(tmp_path / "hidden")
    with pytest.raises(FileNotFoundError, match=f"worker on .* cannot see .*{last.name}"):
        csd.embed(photos, Summary(), size=32, client=client)
    hidden.rename(last)
    while any(client.processing().values()):
        threading.Event().wait(0.01)

    PASSES.clear()
    features = csd.embed(photos, Summary(), size=32)
    assert 0 < sum(PASSES) <= 20
    assert_as_local(features, photos, Summary(), tmp_path, size=32)


def test_the_cluster_and_a_local_run_share_one_cache(client, photos):
    csd.embed(photos.sample(10), Summary(), size=32)
    csd.embed(photos, Summary(), size=32, client=client)
    csd.embed(photos, Summary(), size=32)
    assert sum(PASSES) == 40


def test_a_worker_without_the_weights_says_so(client, photos):
    with pytest.raises(csd.WeightsUnavailableError, match=r"worker on .* cannot get the model facebook/dinov2-small"):
        csd.embed(photos, client=client)


def test_a_worker_with_other_weights_is_refused(client, photos, tmp_path, monkeypatch):
    config = transformers.Dinov2Config(hidden_size=24, num_hidden_layers=1, num_attention_heads=2)
    transformers.Dinov2Model(config).save_pretrained(tmp_path / "dino")
    monkeypatch.chdir(tmp_path)
    assert csd.embed(photos, "dino", size=28, client=client).train.shape == (len(photos.train), 24)

    monkeypatch.setattr(model_files, "checksum", lambda file: threading.current_thread().name)
    with pytest.raises(ValueError, match="has another version of dino"):
        csd.embed(photos, "dino", size=28, client=client)


def test_a_client_of_the_wrong_kind_is_refused(photos):
    with pytest.raises(TypeError, match="client must be a Dask Client or a scheduler's address, not int"):
        csd.embed(photos, Summary(), client=4)
