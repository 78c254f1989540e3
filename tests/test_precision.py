"""Embedding in fewer bits: how near it is, that precisions never mix, and that a head keeps to its own."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from test_embedding import TINY, saved, write_photos
from torch import nn

import curriculum_sd as csd
from curriculum_sd.models import embedding, precision
from curriculum_sd.models.precision import Int8Linear, has_int8, precision_on, weight_steps

CPU = torch.device("cpu")
pytestmark = pytest.mark.skipif(not has_int8(CPU), reason="needs an x86 CPU")


@pytest.fixture(autouse=True)
def no_bfloat16(monkeypatch):
    monkeypatch.setattr(precision, "has_native_bfloat16", lambda device: False)
    torch.manual_seed(0)


@pytest.fixture
def dino(tmp_path):
    config = transformers.Dinov2Config(**TINY, initializer_range=0.2)
    return saved(tmp_path / "dino", transformers.Dinov2Model(config))


@pytest.fixture
def photos(tmp_path):
    return csd.load(write_photos(tmp_path / "photos", range(20)), size=8)


def cosines(first, second):
    return torch.cosine_similarity(torch.tensor(first), torch.tensor(second))


@pytest.mark.parametrize("extreme", [False, True])
def test_the_layer_is_the_formula_in_whole_numbers(extreme):
    layer, x = nn.Linear(64, 5).requires_grad_(False), torch.randn(7, 64) * torch.logspace(-3, 3, 7)[:, None]
    if extreme:  # the largest products, which overflow 16 bits if two neighbouring weights come to 129 steps
        x, layer.weight[:] = (x > -x.std(1, keepdim=True)).float(), torch.rand(5, 64).round()
    least = x.amin(1, keepdim=True)
    steps_x, steps_w = (x.amax(1, keepdim=True) - least) / 255, weight_steps(layer.weight)[:, None]
    rounded_x = ((x - least) / steps_x).round() * steps_x + least
    expected = rounded_x.double() @ ((layer.weight / steps_w).round() * steps_w).double().T + layer.bias
    assert ((Int8Linear(layer)(x) - expected).abs() / (1 + x.abs().amax(1, keepdim=True))).max() < 1e-4
    assert (Int8Linear(layer)(x) - layer(x)).norm() < 0.015 * layer(x).norm()
    assert Int8Linear(layer)(torch.zeros(1, 64)) == pytest.approx(layer.bias[None])


def test_precisions_never_share_a_cache_and_an_example_does_not_depend_on_its_batch(photos, dino, tmp_path):
    rounded = csd.embed(photos, dino, precision="int8").train
    some = photos.sample(4)
    alone = csd.embed(replace(some, root=tmp_path / "other"), dino, precision="int8")
    exact = csd.embed(photos, dino).train
    assert cosines(rounded, exact).min() > 0.98
    assert (np.abs(rounded - exact).max(axis=1) > 1e-3).all()
    assert alone.train == pytest.approx(csd.embed(some, dino, precision="int8").train, abs=1e-5)


def test_int8_is_chosen_only_where_it_was_checked(monkeypatch, photos):
    assert (precision_on(CPU, int8_is_safe=True), precision_on(CPU)) == ("int8", "float32")
    assert precision_on(torch.device("mps"), int8_is_safe=True) == "float32"
    with pytest.raises(ValueError, match="DINOv2 and BERT"):
        csd.embed(photos, nn.AdaptiveAvgPool2d(1), precision="int8")
    with pytest.raises(ValueError, match="Choose from"):
        csd.embed(photos, nn.AdaptiveAvgPool2d(1), precision="int4")
    monkeypatch.setattr(precision, "has_native_bfloat16", lambda device: True)
    assert precision_on(CPU, int8_is_safe=True) == "bfloat16"


def test_a_head_labels_new_files_in_the_precision_that_it_learnt_from(photos, dino, tmp_path):
    file = csd.embed(photos, dino, precision="int8").save(tmp_path / "features.npz")
    run = csd.train(csd.Features.load(file, photos).as_data(), csd.Recipe("fcn-8", steps=50))
    model = csd.load_model(run.export(tmp_path / "model.safetensors"))
    assert model.predict(photos.valid.files) == pytest.approx(run.predict(), abs=1e-5)


def test_a_study_from_before_int8_keeps_its_runs(photos, dino, tmp_path, monkeypatch):
    study = csd.Study(photos, out=tmp_path / "study", features=dino, seeds=1, scores=["aum"], label_issues=False)
    study.run(verbose=False)
    monkeypatch.setattr(embedding, "SAFE_IN_INT8", [embedding.find_model(dino).name])
    assert "done" not in set(study.plan().status)
    for marker in study.out.rglob("study.json"):
        marker.write_text(marker.read_text().replace('"int8": true, ', ""))
    assert set(study.plan().status) == {"done"}


def test_the_default_model_stays_near_its_exact_features(photos, real_weights):
    real_weights("facebook/dinov2-small")
    few = photos.sample(4)
    rounded = csd.embed(few)
    assert rounded.maker.precision == "int8"
    assert cosines(rounded.train, csd.embed(few, precision="float32").train).min() > 0.95


def test_a_second_audit_finds_the_same_without_a_second_search(photos, dino, monkeypatch):
    first = csd.audit(photos, features=dino).table
    with monkeypatch.context() as patch:
        patch.setattr("curriculum_sd.auditing.copies.find_copies", None)
        assert csd.audit(photos, features=dino).table.equals(first)
    for file in (embedding.data_root() / "features" / "surveys").iterdir():
        file.write_bytes(b"damaged")
    assert csd.audit(photos, features=dino).table.equals(first)
