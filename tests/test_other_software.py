"""What we rely on in PyTorch, torchvision, fastai and HTTP, and what a user's own model may give."""

import copy
import hashlib
import http.server
import pickle
import threading
import warnings
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.special import softmax
from torch import nn
from torchvision import datasets, models

import curriculum_sd as csd
from curriculum_sd.base import storage as downloads
from curriculum_sd.loading import named
from curriculum_sd.models import libraries
from curriculum_sd.models import libraries as panns
from curriculum_sd.models.libraries import numpy_globals, read_weights
from curriculum_sd.models.probes import pool_representation
from curriculum_sd.models.small import GlobalMaxPool
from curriculum_sd.models.zoo import build_model
from curriculum_sd.training import learner as precision
from curriculum_sd.training.engine import Callback, DataLoaders, Learner
from curriculum_sd.training.learner import suits_channels_last
from curriculum_sd.training.optim import make_optimizer

fastai = pytest.importorskip("fastai.vision.all")

# ---- Downloads

CONTENT = b"0123456789" * 100


class Unreliable(http.server.BaseHTTPRequestHandler):
    """Serves `CONTENT`, and cuts it short in the way that the path names."""

    def do_GET(self):
        self.send_response(200)
        if "chunked" in self.path:
            self.send_header("Transfer-Encoding", "chunked")
        elif "unannounced" not in self.path:
            self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        if "chunked" in self.path:
            self.wfile.write(b"a\r\n0123456789\r\n")
        else:
            self.wfile.write(CONTENT if "whole" in self.path else CONTENT[:400])


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Unreliable) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,)).start()
        yield f"127.0.0.1:{httpd.server_port}"
        httpd.shutdown()


@pytest.mark.parametrize(
    ("name", "checked", "cause"),
    [
        ("cut.pth", False, "400 bytes read, 600 more"),
        ("chunked.pth", False, "ended prematurely"),
        ("unannounced.pth", True, "published checksum"),
        ("unannounced.zip", False, "not a whole ZIP"),
    ],
)
def test_a_cut_download_is_not_kept(tmp_path, server, name, checked, cause):
    checksum = downloads.Checksum("sha256", hashlib.sha256(CONTENT).hexdigest()[:8]) if checked else None
    with pytest.raises(FileNotFoundError, match=cause):
        downloads.download(f"http://{server}/{name}", tmp_path / name, checksum=checksum)
    assert not list(tmp_path.iterdir())
    assert downloads.download(f"http://{server}/whole", tmp_path / "a.pth", checksum=checksum).read_bytes() == CONTENT


def test_https_never_gives_way_to_http(tmp_path, server):
    with pytest.raises(FileNotFoundError, match="SSL"):  # the server speaks only plain HTTP
        downloads.download(f"https://{server}/whole", tmp_path / "a.pth")
    secure, plain = (f"{scheme}://{server}/whole" for scheme in ("https", "http"))
    for target in (secure, "/whole"):
        downloads.refuse_insecure_redirect(SimpleNamespace(url=secure, headers={"Location": target}))
    with pytest.raises(OSError, match="not secure"):
        downloads.refuse_insecure_redirect(SimpleNamespace(url=secure, headers={"Location": plain}))

    addresses = [*named.MNIST_URLS.values(), named.FSDD_URL, named.DCASE_URL, *panns.CHECKPOINTS.values()]
    assert all(url.startswith("https://") for url in [*addresses, datasets.CIFAR10.url, datasets.CIFAR100.url])


def test_downloaded_weights_must_have_their_checksum(tmp_path, server, monkeypatch):
    assert all(
        libraries.checksum_in_name(models.get_model_weights(name).DEFAULT.url) for name in models.list_models(models)
    )
    monkeypatch.setattr(models.SqueezeNet1_1_Weights.DEFAULT.value, "url", f"http://{server}/whole-b8a52dc0.pth")
    monkeypatch.setitem(panns.CHECKPOINTS, "cnn10", f"http://{server}/whole.pth")
    for name in ("torchvision:squeezenet1_1", "cnn10"):
        with pytest.raises(FileNotFoundError, match="published checksum"):
            build_model(name, (1, 64, 64), 2, pretrained=True)
    assert not list(tmp_path.glob("root/weights/*"))


# ---- Weight files


@pytest.mark.parametrize("content", [torch.ones(2), [torch.ones(2)], 3, None, {}, {"model": torch.ones(2).tolist()}])
def test_a_file_without_named_weights_is_refused(tmp_path, content):
    torch.save(content, tmp_path / "a.pth")
    with pytest.raises(ValueError, match="a.pth holds a .*state_dict"):
        read_weights(tmp_path / "a.pth")


@pytest.mark.parametrize("wrapper", ["state_dict", "model_state_dict"])
def test_a_checkpoint_may_name_its_model_beside_the_weights(tmp_path, wrapper):
    torch.save({"model": "resnet18", "loss": torch.tensor(0.5), wrapper: {"bias": torch.ones(2)}}, tmp_path / "a.pth")
    assert list(read_weights(tmp_path / "a.pth")) == ["bias"]


@pytest.mark.parametrize("zipped", [True, False])
def test_a_weight_file_cut_anywhere_is_called_damaged(tmp_path, zipped):
    file = tmp_path / "a.pth"
    torch.save({"bias": torch.ones(2000)}, file, _use_new_zipfile_serialization=zipped)
    content = file.read_bytes()
    for length in [*range(0, 400, 7), *range(400, len(content), 501)]:
        file.write_bytes(content[:length])
        with pytest.raises(ValueError, match="damaged"):
            read_weights(file)


def test_every_platforms_integers_may_be_unpickled():
    assert {type(np.dtype(code)) for code in np.typecodes["AllInteger"]} <= set(numpy_globals())


# ---- torchvision's families


@pytest.mark.parametrize("name", ["googlenet", "inception_v3", "mnasnet0_5", "squeezenet1_1", "vit_b_32"])
@pytest.mark.filterwarnings("ignore:.*meta parameter")
def test_torchvisions_unusual_networks_take_their_weights_and_give_logits(tmp_path, monkeypatch, name):
    """On the meta device, which has shapes and no values."""
    has_auxiliary_heads = name in ("googlenet", "inception_v3")
    side = 299 if name == "inception_v3" else 224
    with torch.device("meta"):
        published = models.get_model(name, **({"init_weights": False} if has_auxiliary_heads else {})).state_dict()
        older = {
            key.replace("mlp.0", "mlp.linear_1").replace("mlp.3", "mlp.linear_2"): published[key] for key in published
        }
        monkeypatch.setattr(libraries, "read_weights", lambda path: older)
        (tmp_path / "a.pth").touch()
        model = build_model(f"torchvision:{name}", (1, side, side), 3, pretrained=tmp_path / "a.pth")
        assert model.train()(torch.zeros(2, 1, side, side)).shape == (2, 3)
    assert model.pixel_stats[0][0] == (0.5 if has_auxiliary_heads else 0.485)


def test_a_run_of_mnasnet_keeps_its_best_state_and_opens_again(tmp_path, rng):
    data = csd.Data.from_arrays(rng.integers(256, size=(10, 8, 8), dtype=np.uint8), [0, 1] * 5)
    run = csd.train(data, csd.Recipe("torchvision:mnasnet0_5", epochs=2, select="best"))
    again = csd.Run.load(run.save(tmp_path / "run.safetensors"), data)
    assert run.other_state and np.array_equal(again.predict(state="final"), run.predict(state="final"))


# ---- Optimisers and compilation


def test_fused_sgd_takes_a_late_first_gradient_as_plain_sgd_does():
    ours = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
    plain = copy.deepcopy(ours)
    optimizers = [make_optimizer(ours, "sgd", 0.1, 0.0, 0.9), torch.optim.SGD(plain.parameters(), 0.1, momentum=0.9)]
    for model, optimizer in zip([ours, plain], optimizers, strict=True):
        for depth in (1, 2, 1, 2):
            optimizer.zero_grad()
            model[:depth](torch.ones(1, 2)).square().sum().backward()
            optimizer.step()
    torch.testing.assert_close(ours.state_dict(), plain.state_dict())


@pytest.mark.parametrize("optimizer", ["sgd", "sam", "adamw"])
def test_a_layer_that_a_callback_unfreezes_is_trained(small, optimizer):
    class Unfreeze(Callback):
        def after_epoch(self):
            self.model.requires_grad_(True)
            weights.append(self.model[1].weight.detach().clone())

    def network():
        return nn.Sequential(nn.Flatten(), nn.Linear(64, 8).requires_grad_(False), nn.Linear(8, 10))

    weights = []
    csd.train(small, csd.Recipe(network, epochs=2, optimizer=optimizer), cbs=Unfreeze())
    assert not weights[0].equal(weights[1])


def test_reduce_lr_on_plateau_lowers_the_rate_or_is_said_to_be_overruled(small):
    def impatient():
        return fastai.ReduceLROnPlateau(min_delta=100, factor=10)

    run = csd.train(small, csd.Recipe("fcn-4", epochs=4, lr=0.1, schedule="constant"), cbs=impatient())
    assert run.history.groupby("epoch").lr.max().tolist() == pytest.approx([0.1, 0.1, 0.01, 0.001])
    with pytest.warns(csd.Notice, match="overrules.*constant"):
        csd.train(small, csd.Recipe("fcn-4", epochs=4), cbs=impatient())
    with warnings.catch_warnings(action="error", category=csd.Notice):
        csd.train(small, csd.Recipe("fcn-4", epochs=2), cbs=fastai.ParamScheduler({"lr": fastai.SchedLin(0.1, 0)}))


def test_the_tenth_network_of_a_process_is_compiled_too(monkeypatch):
    graphs = []
    real = torch.compile

    def counting(graph, inputs):
        graphs.append(graph)
        return graph.forward

    monkeypatch.setattr(torch, "compile", lambda model, **options: real(model, backend=counting, **options))
    for width in range(1, 11):
        forward = precision.training_forward(nn.Sequential(nn.Linear(3, width)), csd.Recipe(compile=True))
        for _ in range(2):
            forward(torch.zeros(2, 3))
    assert len(graphs) == 10 and torch._dynamo.config.cache_size_limit == 8


# ---- Other devices


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_the_global_maximum_is_the_adaptive_pools_with_ties_too(rng, layout):
    x = torch.tensor(rng.integers(3, size=(2, 16, 5, 7))).float().contiguous(memory_format=layout).requires_grad_()
    ours, adaptive = (pool(x) for pool in (GlobalMaxPool(), nn.AdaptiveMaxPool2d(1)))
    assert ours.equal(adaptive)
    assert torch.autograd.grad(ours.sum(), x)[0].equal(torch.autograd.grad(adaptive.sum(), x)[0])
    for name in ("quicknet", "quickres"):
        assert not any(isinstance(layer, nn.AdaptiveMaxPool2d) for layer in build_model(name, (1, 8, 8), 2).modules())


def test_mps_gets_neither_channels_last_nor_an_adaptive_pool():
    class OnMps:
        """Lacks all that a pool needs of a tensor."""

        device = torch.device("mps")

        def __getitem__(self, row):
            return maps[row]

        def cpu(self):
            return maps

    maps = torch.rand(2, 1, 7, 7)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.Tensor, "to", lambda tensor, device: SimpleNamespace(values=tensor, device=device))
        pooled = pool_representation(OnMps(), limit=9)
    assert pooled.device.type == "mps" and pooled.values.equal(nn.AdaptiveAvgPool2d(3)(maps).flatten(1))
    assert not suits_channels_last(csd.Recipe(), torch.device("mps"))


# ---- What a user's model gives

OUTPUTS = {
    "logits": lambda logits: logits,
    "log-probabilities": lambda logits: logits.log_softmax(1),
    "probabilities": lambda logits: logits.softmax(1),
    "one logit": lambda logits: logits[:, 1:] - logits[:, :1],
    "one flat logit": lambda logits: logits[:, 1] - logits[:, 0],
    "one probability": lambda logits: logits.softmax(1)[:, 1:],
}


def recorded(epochs, labels, **options):
    recorder = csd.DynamicsRecorder(labels, **options)
    for outputs in epochs:
        for positions in np.array_split(np.arange(len(labels)), 2):
            recorder.update(positions, outputs[positions])
        recorder.end_epoch()
    return recorder


@pytest.mark.parametrize("kind", OUTPUTS)
def test_every_kind_of_output_gives_the_same_record(rng, kind):
    logits = torch.tensor(rng.normal(size=(3, 8, 2))).float()
    logits[0] = torch.tensor([0.1, 0.4])  # an untrained model, whose single logit looks like a probability
    labels = np.arange(8) % 2
    epochs = [OUTPUTS[kind](epoch) for epoch in logits]
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        records = [
            recorded(epochs, labels).dynamics,
            csd.Dynamics.from_logits([each.reshape(8, -1) for each in epochs], labels),
        ]
    assert len(said) == (2 if kind in ("probabilities", "one probability") else 0)
    for dynamics in records:
        np.testing.assert_allclose(dynamics.probability, softmax(logits.numpy(), 2)[:, range(8), labels], atol=1e-5)
        assert np.array_equal(dynamics.predicted, logits.argmax(2))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_certainty_is_not_divergence(dtype):
    certain = torch.tensor([[1, 0, 0], [0, 1, 0], [0.3, 0.3, 0.4]], dtype=dtype)
    for outputs in (certain, certain.log()):
        np.testing.assert_allclose(recorded([outputs], [0, 0, 2]).dynamics.probability, [[1, 0, 0.4]], atol=0.01)
    assert recorded([certain], [0, 0, 2], outputs="logits").dynamics.margin[0, :2].tolist() == [1, -1]
    with pytest.raises(FloatingPointError, match="diverged"):
        recorded([certain * torch.nan], [0, 0, 2]).scores()


def test_one_output_is_refused_for_three_classes_and_so_are_predicted_classes():
    for labels, outputs in [([0, 2], torch.zeros(2, 1)), ([0, 1], torch.tensor([0, 1]))]:
        with pytest.raises(ValueError, match="a column for each"):
            csd.DynamicsRecorder(labels).update([0, 1], outputs)


def test_a_recorder_pickled_with_plain_records_goes_on():
    recorder = recorded([torch.tensor([[2.0, 0.0], [0.0, 4.0]])], [0, 1])
    (reading,) = vars(recorder).pop("_readings")
    vars(recorder).update(_open=reading.open, _records=reading.records)
    assert pickle.loads(pickle.dumps(recorder)).scores("aum").values.tolist() == [-2, -4]


def test_train_says_that_a_softmax_does_not_belong_in_the_model(small):
    with pytest.warns(csd.Notice, match="Remove its softmax"):
        csd.train(small, csd.Recipe(lambda: nn.Sequential(nn.Flatten(), nn.Linear(64, 10), nn.Softmax(1)), steps=1))


def own_learner(kind, *callbacks):
    """A Learner whose logits are its inputs, before they become that kind of output. Training changes nothing."""
    points = torch.tensor(np.random.default_rng(0).normal(size=(22, 2))).float()
    labels = (torch.arange(22) % 2).float()[:, None]
    items = list(zip(points, labels, strict=True))
    loaders = DataLoaders(
        fastai.DataLoader(items[:14], bs=4, shuffle=True, drop_last=True), fastai.DataLoader(items[14:], bs=4)
    )
    model = nn.Sequential(nn.Linear(2, 2, bias=False), fastai.Lambda(OUTPUTS[kind]))
    nn.init.eye_(model[0].weight)
    return Learner(loaders, model, loss_func=lambda outputs, _: 0 * outputs.sum(), wd=0, cbs=list(callbacks))


@pytest.mark.parametrize("kind", OUTPUTS)
def test_a_run_of_ones_own_learner_is_scored_saved_and_opened_whatever_it_gives(tmp_path, kind):
    recorder = csd.RecordDynamics()
    learn = own_learner(kind, recorder)
    with learn.no_bar(), learn.no_logging():
        learn.fit(2)
    run = recorder.to_run()
    chances = softmax(run.data.train.inputs(), 1)
    accuracy = (run.data.valid.inputs().argmax(1) == run.data.valid.labels).mean()
    assert run.history.valid_accuracy.dropna().tolist() == [accuracy] * 2

    path = run.save(tmp_path / "run.safetensors")
    fresh = own_learner(kind)
    nn.init.zeros_(fresh.model[0].weight)
    with pytest.raises(ValueError, match="model=learn"):
        csd.Run.load(path, run.data)
    again = csd.Run.load(path, csd.Data.from_dls(fresh.dls), model=fresh)
    assert not fresh.model[0].weight.any() and again.history.equals(run.history)
    for each in (run, again):
        np.testing.assert_allclose(each.predict("train"), chances, atol=1e-5)
        np.testing.assert_allclose(each.dynamics.probability[-1], chances[range(14), run.data.train.labels], atol=1e-5)
    assert len(csd.scoring.prediction_depth(again, k=3, layers=["0"])) == 14
