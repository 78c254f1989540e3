"""The GPU path. What needs no GPU runs everywhere; the rest is skipped without one."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import Spy, same_weights
from torch.overrides import TorchFunctionMode

import curriculum_sd as csd
from curriculum_sd.base import devices
from curriculum_sd.training.engine import Callback, MixedPrecision

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
RECIPE = csd.Recipe(steps=6, batch_size=50, augment="flip_shift", precision="float32")
TO_HOST = {
    "item",
    "cpu",
    "tolist",
    "numpy",
    "nonzero",
    "unique",
    "equal",
    "__bool__",
    "__float__",
    "__int__",
    "__index__",
}


class Watch(TorchFunctionMode):
    """Notes the calls that would make the host wait for a device."""

    def __init__(self):
        super().__init__()
        self.calls, self.waits = 0, []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.calls += 1
        if getattr(function, "__name__", "") in TO_HOST:
            self.waits.append(function.__name__)
        return function(*args, **kwargs or {})


class Between(Callback):
    """Calls `start` when the first step has ended, and `stop` before the last."""

    order, run_valid = 2000, False

    def __init__(self, start, stop):
        self.actions = {0: start, RECIPE.steps - 2: stop}

    def after_batch(self):
        self.actions.get(self.iter, lambda: None)()


@pytest.mark.parametrize("optimizer", ["adamw", "sgd", "sam"])
def test_no_step_brings_a_value_to_the_host(small, optimizer):
    watch = Watch()
    between = Between(watch.__enter__, lambda: watch.__exit__(None, None, None))
    csd.train(small, replace(RECIPE, optimizer=optimizer), cbs=between, device="cpu")
    assert watch.calls > 100 and watch.waits == []


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("name", ["SuperLoss", "InfoBatch", "SelfPaced", "Resolution"])
def test_no_step_of_an_online_curriculum_or_the_fast_recipe_waits(small, name, device):
    watch = Watch()
    between = Between(watch.__enter__, lambda: watch.__exit__(None, None, None))
    if device == "cuda":
        mode = torch.cuda.set_sync_debug_mode
        between = Between(lambda: mode("error"), lambda: mode("default"))
    recipe = csd.Recipe.fast(steps=RECIPE.steps, batch_size=40, augment="flip_shift")
    try:
        csd.train(small, recipe, curriculum=getattr(csd.online, name)(), cbs=between, device=device)
    finally:
        if device == "cuda":
            mode("default")
    assert watch.waits == [] and (watch.calls > 100 or device == "cuda")


@needs_gpu
@pytest.mark.parametrize("optimizer", ["adamw", "sgd", "sam"])
def test_no_step_synchronises_the_gpu(small, optimizer):
    mode = torch.cuda.set_sync_debug_mode
    try:
        between = Between(lambda: mode("error"), lambda: mode("default"))
        run = csd.train(small, replace(RECIPE, optimizer=optimizer, precision="auto"), cbs=between, device="cuda")
    finally:
        mode("default")
    assert run.learner.dls.train.resident.is_cuda and len(run.dynamics) == 1


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_bfloat16_is_for_training_steps_only(small, device):
    kinds = []

    def network():
        model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(64, 10))
        model[1].register_forward_hook(lambda layer, _, output: kinds.append((layer.training, output.dtype)))
        return model

    recipe, spy = replace(RECIPE, model=network, optimizer="sam", record="exact"), Spy()
    low = csd.train(small, replace(recipe, precision="bfloat16"), cbs=spy, device=device)
    assert set(kinds) == {(True, torch.bfloat16), (False, torch.float32)} and spy.seen[0][3].dtype == torch.float32
    assert low.learner.model is low.model and not torch.is_autocast_enabled(device)
    np.testing.assert_allclose(low.predict(), csd.train(small, recipe, device=device).predict(), atol=0.02)


def test_a_compiled_run_compiles_once_and_gives_the_same_weights(small, monkeypatch):
    graphs, real = [], torch.compile

    def backend(graph, inputs):
        graphs.append(graph)
        return graph.forward

    monkeypatch.setattr(torch, "compile", lambda model, **options: real(model, backend=backend, **options))
    recipe = replace(RECIPE, steps=14)
    compiled, plain = (csd.train(small, replace(recipe, compile=flag), device="cpu") for flag in (True, False))
    assert len(graphs) == 1 and same_weights(compiled.model, plain.model)


def test_fastais_recorder_keeps_its_figures(small):
    run = csd.train(small, replace(RECIPE, steps=12), device="cpu")
    weights = 0.98 ** np.arange(12)[::-1]
    assert float(run.learner.recorder.losses[-1]) == pytest.approx(np.average(run.history.train_loss, weights=weights))
    loss = -np.log(run.predict()[np.arange(len(small.valid)), small.valid.labels]).mean()
    assert list(run.learner.validate()) == pytest.approx([loss, run.accuracy], rel=1e-5)


@needs_gpu
def test_a_gpu_run_agrees_with_a_cpu_run(small):
    recipe = csd.Recipe("fcn-16", epochs=2, precision="float32")
    cpu, gpu = (csd.train(small, recipe, device=device) for device in ("cpu", "cuda"))
    np.testing.assert_allclose(gpu.predict(), cpu.predict(), atol=1e-3)
    assert (csd.scoring.prediction_depth(gpu).values == csd.scoring.prediction_depth(cpu).values).mean() > 0.98


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a real GPU")
def test_a_simulated_device_gives_the_cpus_results():
    ended = subprocess.run([sys.executable, Path(__file__).with_name("simulated_device.py")], capture_output=True)
    assert ended.returncode == 0, ended.stderr.decode()


def test_fastais_loss_scaling_is_refused_since_sam_would_lose_its_gradient(small):
    with pytest.raises(ValueError, match="precision='bfloat16'"):
        csd.train(small, RECIPE, cbs=MixedPrecision())


@pytest.mark.parametrize(
    ("present", "broken", "chosen"),
    [("cuda mps", "", "cuda"), ("mps", "", "mps"), ("mps", "mps", "cpu"), ("cuda", "cuda", "cpu"), ("", "", "cpu")],
)
@pytest.mark.filterwarnings("ignore::curriculum_sd.Notice")
def test_the_default_device_is_a_gpu_that_works(monkeypatch, present, broken, chosen):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: "cuda" in present)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: "mps" in present)
    monkeypatch.setattr(devices, "failure_on", lambda kind: "no kernel image" if kind == broken else "")
    assert devices.default_device() == chosen


def test_the_trial_step_passes_on_a_device_that_works_even_with_gradients_off():
    with torch.inference_mode():
        assert devices.failure_on("cpu") == ""
    assert devices.failure_on("xpu")
