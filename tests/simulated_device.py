"""Runs the library on a second device that is simulated on the CPU. It changes PyTorch for good, so it is a script.

Like a GPU, the device refuses to mix its tensors with the host's, and to become a NumPy array. It cannot stand in for
CUDA's own branches, kernels, generators or autocast.
"""

import gc
import tempfile
import weakref
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import torch
from helpers import Stop
from torch.utils import backend_registration
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

import curriculum_sd as csd


class Backend(backend_registration._DummyBackendModule):
    def get_rng_state(self, device=None):
        return torch.get_rng_state()

    def set_rng_state(self, state, device=None):
        pass

    def manual_seed(self, seed):
        pass


backend_registration._setup_privateuseone_for_python_backend("sim", backend_module=Backend())
MAY_MIX = (torch.ops.aten.copy_, torch.ops.aten.index, torch.ops.aten.index_put_, torch.ops.aten._index_put_impl_)


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, host):
        layout = {"strides": host.stride(), "storage_offset": host.storage_offset(), "dtype": host.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, host.shape, device=torch.device("sim", 0), **layout)
        tensor.host = host
        return tensor

    def tolist(self):
        return self.cpu().tolist()

    def __deepcopy__(self, memo):
        copy = self.detach().clone()
        return torch.nn.Parameter(copy, self.requires_grad) if isinstance(self, torch.nn.Parameter) else copy

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return on_host(operation, args, kwargs or {})


def unwrapped(tensor):
    tensor = tensor.host if isinstance(tensor, OnDevice) else tensor
    return torch.zeros(tensor.shape, dtype=tensor.dtype) if tensor._is_zerotensor() else tensor


def on_host(operation, args, kwargs):
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if torch.is_tensor(leaf)]
    placed = any(isinstance(tensor, OnDevice) for tensor in tensors)
    strangers = [tensor for tensor in tensors if not isinstance(tensor, OnDevice) and tensor.ndim and tensor.numel()]
    if placed and strangers and operation.overloadpacket not in MAY_MIX:
        raise RuntimeError(f"{operation} got tensors on two devices")
    if kwargs.get("device") is not None:
        placed, kwargs = torch.device(kwargs["device"]).type == "sim", kwargs | {"device": torch.device("cpu")}
    changed = {id(getattr(tensor, "host", tensor)): tensor for tensor in tensors if operation._schema.is_mutable}
    args, kwargs = tree_map_only(torch.Tensor, unwrapped, (args, kwargs))
    wrapped = OnDevice if placed else lambda tensor: tensor
    return tree_map_only(torch.Tensor, lambda out: changed.get(id(out), wrapped(out)), operation(*args, **kwargs))


class Factories(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if torch.device(kwargs.get("device") or "cpu").type == "sim":
            return on_host(operation, args, kwargs)
        return operation(*args, **kwargs)


DATA = csd.load("digits").sample(200)
RECIPE = csd.Recipe(steps=8, batch_size=50, augment="flip_shift", model_options={"width": 4})


def results(device, folder):
    def train(recipe=RECIPE, **options):
        return csd.train(DATA, recipe, device=device, **options)

    run, file = train(replace(RECIPE, record="exact", select="best", validate_steps=3)), folder / f"{device}.checkpoint"
    with suppress(KeyboardInterrupt):
        train(cbs=Stop(KeyboardInterrupt, 6), checkpoint=file, checkpoint_seconds=0)
    plan = csd.Curriculum(csd.scoring.aum(run), csd.pacing.Log())
    return {
        "sam": train(replace(RECIPE, optimizer="sam")).predict(),
        "resumed": train(checkpoint=file).predict(),
        "loaded": csd.Run.load(run.save(folder / "run"), DATA, device=device).predict(state="final"),
        "curriculum": train(curriculum=plan).predict(),
        "dcl": train(curriculum=csd.DynamicCurriculum(keep=0.5)).predict(),
        "depth": csd.scoring.prediction_depth(run).values,
        "difficulty": csd.scoring.difficulty(DATA, RECIPE, device=device).values,
        "label_issues": csd.label_issues(DATA, RECIPE, device=device).suspicion.sort_index(),
        "features": csd.scoring.teacher_features(DATA, run.model, device=device),
        "from_logits": csd.Dynamics.from_logits(torch.eye(3, device=device)[None], [0, 2, 2]).margin,
    }


with tempfile.TemporaryDirectory() as name:
    expected, tensor, generator = results("cpu", Path(name)), torch.tensor, torch.Generator
    torch.autograd.set_multithreading_enabled(False)
    with (
        Factories(),
        patch("torch.tensor", lambda values, device=None, **options: tensor(values, **options).to(device)),
        patch("torch.Generator", lambda device: generator()),
    ):
        with pytest.raises(RuntimeError, match="two devices"):
            torch.ones(2, device="sim") + torch.ones(2)
        for job, found in results("sim", Path(name)).items():
            np.testing.assert_allclose(found, expected[job], atol=1e-3, err_msg=job)

        gc.disable()
        finished = weakref.ref(csd.train(DATA, RECIPE, device="sim").learner)
        csd.train(DATA, RECIPE, device="sim")
        assert finished() is None, "a finished run still holds the device's memory"
