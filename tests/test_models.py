import sys

import numpy as np
import pytest
import timm
import torch
import torchvision
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional as F

import curriculum_sd as csd
from curriculum_sd import models
from curriculum_sd.cli import main
from curriculum_sd.models.probes import probe_layers
from curriculum_sd.models.zoo import BUILDERS, Network, build_model

NAMES = "quicknet fcn-8 cnn8 cnn8_plain resnet20 resnet50 efficientnet_b0 efficientnet_b4 cnn10 cnn14"


@pytest.mark.parametrize("name", [*NAMES.split(), "test_convnext", "torchvision:resnet18"])
def test_every_network_takes_a_step_on_one_channel(name, rng):
    x, y = rng.normal(size=(4, 1, 32, 40)), [0, 1, 0, 1]
    run = csd.train(csd.Data.from_arrays(x, y, x, y), csd.Recipe(name, steps=1, optimizer="sgd", lr=1e-3))
    assert np.allclose(run.predict().sum(1), 1)
    expected = {
        "resnet50": 19,
        "efficientnet_b0": 20,
        "efficientnet_b4": 36,
        "cnn10": 12,
        "cnn14": 16,
        "resnet20": 12,
        "cnn8": 10,
    }
    probes = csd.scoring.prediction_depth(run, k=1).provenance["probes"]
    assert len(probes) == expected[name] if name in expected else len(probes) > 2


@pytest.mark.parametrize(("name", "probes"), [("resnet50", 19), ("efficientnet_b0", 20), ("efficientnet_b4", 36)])
def test_torchvision_s_networks_have_the_probes_of_rampp_et_al(name, probes):
    network = build_model(f"torchvision:{name}", (3, 32, 32), 10)
    input_and_output = 2
    assert len(probe_layers(network, torch.zeros(2, 3, 32, 32))) + input_and_output == probes


@pytest.mark.parametrize(("name", "published"), [("cnn10", 5_219_279), ("cnn14", 80_753_615)])
def test_a_pann_has_the_parameters_of_table_12_of_kong_et_al(name, published):
    with torch.device("meta"):
        network = build_model(name, (1, 64, 101), 527)
    assert sum(parameter.numel() for parameter in network.parameters()) == published


@pytest.mark.parametrize(("options", "rates"), [({}, [0.5, 0.5]), ({"head_dropout": 0}, [0, 0])])
def test_head_dropout_leaves_the_blocks_dropout_alone(monkeypatch, options, rates):
    asked = []
    monkeypatch.setattr(F, "dropout", lambda x, rate, training: asked.append(rate) or x)
    build_model("cnn10", (1, 16, 16), 3, options=options)(torch.zeros(2, 1, 16, 16))
    assert asked == [0.2] * 4 + rates


def test_the_plain_cnn8_has_the_layers_and_initial_weights_of_its_authors_code():
    network = build_model("CNN-8-plain", (3, 32, 32), 5)
    kinds = [type(layer).__name__ for layer in network if not isinstance(layer, nn.ZeroPad2d)]
    block = ["Conv2d", "ELU", "Conv2d", "ELU", "MaxPool2d", "Dropout"]
    assert kinds == 4 * block + ["Flatten", "Linear", "ELU", "Dropout", "Linear"]
    assert [layer.p for layer in network if isinstance(layer, nn.Dropout)] == [0.25] * 4 + [0.5]
    dense = network[-4]
    assert dense.weight.abs().max().item() == pytest.approx((6 / (1024 + 512)) ** 0.5, rel=0.01)
    assert not dense.bias.any()


def test_weight_decay_under_sgd_is_the_authors_penalty(rng):
    x, y = rng.normal(size=(4, 1, 16, 16)), [0, 1, 0, 1]
    data = csd.Data.from_arrays(x, y, x, y)
    plain = {"steps": 1, "optimizer": "sgd", "momentum": 0, "schedule": "constant", "augment": "none"}
    initial, free, decayed = (
        csd.train(data, csd.Recipe("cnn8_plain", lr=lr, weight_decay=decay, **plain)).model
        for lr, decay in [(0, 0), (0.1, 0), (0.1, 0.01)]
    )
    for name, start in initial.named_parameters():
        gradient_of_penalty = 2 * 0.005 * start if name.endswith("weight") else 0 * start
        difference = free.get_parameter(name) - decayed.get_parameter(name)
        torch.testing.assert_close(difference, 0.1 * gradient_of_penalty, atol=1e-7, rtol=1e-2)


ADDED_MODULE = """
import math
from torch import nn

def plain(shape, n_classes, *, hidden=7):
    return nn.Sequential(nn.Flatten(), nn.Linear(math.prod(shape), hidden), nn.ReLU(), nn.Linear(hidden, n_classes))
"""


@pytest.fixture
def added_module(tmp_path, monkeypatch):
    """What a contributor's notebook `models/added.ipynb` would export."""
    (tmp_path / "added.py").write_text(ADDED_MODULE)
    monkeypatch.setattr(models, "__path__", [*models.__path__, str(tmp_path)])
    yield
    sys.modules.pop("curriculum_sd.models.added", None)


@pytest.mark.parametrize("name", ["plain", "plain-net", "plain_net_2", "fcn-deep", "quicknet-wide"])
def test_a_network_is_one_module_and_one_line(added_module, tmp_path, monkeypatch, rng, name):
    x, y = rng.normal(size=(8, 5)), [0, 1] * 4
    vectors = csd.Data.from_arrays(x, y, x, y)

    monkeypatch.setitem(BUILDERS, name, Network("added:plain"))
    assert main(f"score digits --method aum --subset 50 --epochs 2 --model {name} --out {tmp_path}/s.csv".split()) == 0
    with pytest.raises(ValueError, match=f"{name} needs images or spectrograms.*use quicknet or fcn-<width>"):
        csd.train(vectors, csd.Recipe(name, steps=1))
    with pytest.raises(ValueError, match=f"Choose from: .*{name}"):
        csd.Recipe("no such network")

    monkeypatch.setitem(BUILDERS, name, Network("added:plain", takes_vectors=True))
    recipe = csd.Recipe(name.upper().replace("-", "_"), steps=1, model_options={"hidden": 3})
    assert recipe.model == name
    csd.train(vectors, recipe).save(tmp_path / "run.safetensors")
    assert csd.Run.load(tmp_path / "run.safetensors", vectors).model[1].weight.shape == (3, 5)


def pann_checkpoint(blocks):
    """The published keys and shapes, written out without our network."""
    width = 64 * 2 ** (blocks - 1)
    shapes = {
        "fc1.weight": (width, width),
        "fc1.bias": (width,),
        "fc_audioset.weight": (527, width),
        "fc_audioset.bias": (527,),
    }
    shapes |= {f"spectrogram_extractor.stft.conv_{part}.weight": (513, 1, 1024) for part in ("real", "imag")}
    shapes["logmel_extractor.melW"], norms = (513, 64), {"bn0": 64}
    for block in range(1, blocks + 1):
        wide = 32 * 2**block
        shapes[f"conv_block{block}.conv1.weight"] = wide, wide // 2 if block > 1 else 1, 3, 3
        shapes[f"conv_block{block}.conv2.weight"] = wide, wide, 3, 3
        norms |= {f"conv_block{block}.bn{layer}": wide for layer in (1, 2)}
    generator = torch.Generator().manual_seed(0)
    state = {key: torch.randn(shape, generator=generator) / np.prod(shape[1:]) ** 0.5 for key, shape in shapes.items()}
    for name, size in norms.items():
        state |= {
            f"{name}.{key}": torch.rand(size, generator=generator) + 0.5
            for key in ("weight", "bias", "running_mean", "running_var")
        }
        state[f"{name}.num_batches_tracked"] = torch.tensor(9)
    return state


def pann_embedding(state, x, blocks):
    """The published forward pass, on (B, 1, time, mels)."""

    def norm(x, name):
        return F.batch_norm(x, *(state[f"{name}.{key}"] for key in ("running_mean", "running_var", "weight", "bias")))

    x = norm(x.transpose(1, 3), "bn0").transpose(1, 3)
    for block in range(1, blocks + 1):
        for layer in (1, 2):
            x = norm(
                F.conv2d(x, state[f"conv_block{block}.conv{layer}.weight"], padding=1), f"conv_block{block}.bn{layer}"
            ).relu()
        x = x if block == 6 else F.avg_pool2d(x, 2)
    return F.linear(x.mean(3).amax(2) + x.mean((2, 3)), state["fc1.weight"], state["fc1.bias"]).relu()


@pytest.mark.parametrize(
    ("name", "blocks", "file"), [("cnn10", 4, "Cnn10_mAP=0.380.pth"), ("cnn14", 6, "Cnn14_mAP=0.431.pth")]
)
def test_a_panns_checkpoint_loads_with_no_key_missed_but_the_head(tmp_path, rng, name, blocks, file):
    state, path = pann_checkpoint(blocks), tmp_path / "root/weights" / file
    path.parent.mkdir(parents=True)
    torch.save({"iteration": 1, "model": state, "sampler": {"indexes": [np.arange(3)], "at": np.int64(1)}}, path)
    own = build_model(name, (1, 64, 70), 3, pretrained=True).state_dict()
    assert [key for key in own if key not in state or not own[key].equal(state[key])] == ["head.weight", "head.bias"]

    x, y = rng.normal(-30, 10, (2, 1, 64, 70)), [0, 1]
    features = csd.scoring.teacher_features(csd.Data.from_arrays(x, y, x, y), name)
    expected = pann_embedding(state, torch.tensor(x).float().transpose(2, 3), blocks)
    np.testing.assert_allclose(features, expected, rtol=1e-3, atol=1e-3)
    if name == "cnn10":
        del state["conv_block2.bn1.bias"]
        torch.save({"model": state}, path)
        with pytest.raises(ValueError, match="conv_block2.bn1.bias"):
            build_model(name, (1, 64, 70), 3, pretrained=path)
    path.unlink()


@pytest.mark.parametrize("classes", [1000, 7])
def test_timm_weights_from_a_file_fit_one_channel(tmp_path, classes):
    state = timm.create_model("efficientnet_b0", num_classes=classes).state_dict()
    save_file(state, tmp_path / "b0.safetensors")
    own = build_model("efficientnet_b0", (1, 64, 64), 10, pretrained=tmp_path / "b0.safetensors").state_dict()
    torch.testing.assert_close(own["conv_stem.weight"], state["conv_stem.weight"].sum(1, keepdim=True))
    assert own["conv_head.weight"].equal(state["conv_head.weight"]) and len(own["classifier.bias"]) == 10
    with pytest.raises(ValueError, match="does not fit"):
        build_model("resnet18", (3, 64, 64), 10, pretrained=tmp_path / "b0.safetensors")


@pytest.mark.parametrize("name", ["resnet18", "torchvision:resnet18"])
def test_teacher_features_from_a_weight_file(tmp_path, rng, name):
    reference = torchvision.models.resnet18().eval()
    torch.save(reference.state_dict(), tmp_path / "w.pth")
    x, y = rng.integers(256, size=(4, 3, 32, 32), dtype=np.uint8), [0, 1, 0, 1]
    features = csd.scoring.teacher_features(csd.Data.from_arrays(x, y, x, y), name, pretrained=tmp_path / "w.pth")
    reference.fc = nn.Identity()
    inputs = torchvision.transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])(torch.tensor(x) / 255)
    np.testing.assert_allclose(features, reference(F.interpolate(inputs, 64, mode="bilinear")).detach(), atol=1e-4)


def test_missing_weights_are_never_random_weights(tmp_path, monkeypatch):
    def offline(*args, **options):
        raise ConnectionError("no route")

    monkeypatch.setattr(timm.models._hub, "hf_hub_download", offline)
    with pytest.raises(FileNotFoundError, match=f"huggingface.co/timm/efficientnet_b4.*{tmp_path / 'root/weights'}"):
        build_model("efficientnet_b4", (3, 64, 64), 10, pretrained=True)
    with pytest.raises(FileNotFoundError, match="does not exist"):
        build_model("resnet50", (3, 64, 64), 10, pretrained=tmp_path / "absent.pth")
    with pytest.raises(ValueError, match="no published weights"):
        build_model("quicknet", (3, 64, 64), 10, pretrained=True)
    (tmp_path / "bad.pth").write_text("<html>")
    with pytest.raises(ValueError, match="damaged"):
        build_model("resnet18", (3, 64, 64), 10, pretrained=tmp_path / "bad.pth")


def test_automatic_and_named_probes():
    model, x = nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 2)), torch.zeros(2, 4)
    assert probe_layers(model, x) == ["0", "2"] and probe_layers(model, x, layers=["3", "1"]) == ["1", "3"]
    assert model.training
    with pytest.raises(ValueError, match="no layer '9'"):
        probe_layers(model, x, layers=["1", "9"])


@pytest.mark.parametrize("name", ["quicknet", "cnn10"])
@pytest.mark.parametrize("shape", [(3, 1, 16, 20), (1, 1, 16, 20), (3, 1, 16, 1), (3, 1, 1, 16), (3, 2, 16, 20)])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_the_first_layers_gradients_equal_finite_differences(name, shape, layout):
    torch.manual_seed(0)
    model, x = build_model(name, shape[1:], 3).double().eval().to(memory_format=layout), torch.randn(shape).double()
    model(x).sum().backward()
    for parameter in list(model.parameters())[:2]:
        start, step, ends = parameter.data, 1e-8 * torch.randn_like(parameter), []
        for parameter.data in (start + step, start - step, start):  # noqa: B020
            ends.append(model(x).sum().item())
        assert (parameter.grad * step).sum().item() == pytest.approx((ends[0] - ends[1]) / 2, rel=1e-3, abs=1e-15)
