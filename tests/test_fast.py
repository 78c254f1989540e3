"""`Recipe.fast`, and the places that choose it."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import Spy, same_weights

import curriculum_sd as csd
from curriculum_sd.base import devices
from curriculum_sd.base.storage import write_header, write_text
from curriculum_sd.cli import main
from curriculum_sd.models.small import BiasNorm
from curriculum_sd.study.store import DEFAULTS
from curriculum_sd.training.engine import Callback
from curriculum_sd.training.learner import step_precision

NARROW = csd.Recipe.fast(epochs=3, batch_size=50, precision="float32", model_options={"width": 4})


def test_it_learns_the_digits_and_a_saved_run_predicts_the_same(digits, tmp_path):
    run = csd.train(digits, csd.Recipe.fast(epochs=6))
    assert run.accuracy > 0.95
    loaded = csd.Run.load(run.save(tmp_path / "run.safetensors"), digits)
    assert loaded.recipe == run.recipe
    np.testing.assert_allclose(loaded.predict(), run.predict(), atol=1e-6)


@pytest.mark.parametrize("shape", [(3, 1, 1), (1, 2, 300), (1, 40, 71), (4, 5, 9), (3, 130, 70)])
def test_it_trains_on_any_size(rng, shape):
    x = rng.normal(size=(9, *shape)).astype(np.float32)
    data = csd.Data.from_arrays(x, np.arange(9) % 2, x, np.arange(9) % 2, layout="NCHW")
    assert np.isfinite(csd.train(data, replace(NARROW, augment="flip_shift")).predict()).all()


def test_blank_pictures_train_and_vectors_are_refused_with_advice():
    blank = np.zeros((8, 3, 6, 6), np.uint8)
    assert np.isfinite(csd.train(csd.Data.from_arrays(blank, [0, 1] * 4, valid_fraction=0), NARROW).predict()).all()
    with pytest.raises(ValueError, match="images"):
        csd.train(csd.Data.from_arrays(np.eye(4), [0, 1] * 2, valid_fraction=0), NARROW)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_grey_pictures_that_are_stored_in_colour_train_as_well_as_grey_ones(small, precision):
    x, x_valid = (split.inputs().repeat(3, axis=1) for split in (small.train, small.valid))
    coloured = csd.Data.from_arrays(x, small.train.labels, x_valid, small.valid.labels)
    run = csd.train(coloured, csd.Recipe.fast(steps=40, batch_size=32, precision=precision, validate_every=9))
    assert run.accuracy > 0.85 and max(parameter.abs().max() for parameter in run.model.parameters()) < 10


def test_the_whitening_is_fitted_and_never_trained(small):
    run = csd.train(small, NARROW)
    assert run.model[0].filters.equal(csd.train(small, replace(NARROW, epochs=1), seed=1).model[0].filters)


def test_a_norm_s_bias_learns_64_times_as_fast():
    x = torch.randn(5, 2, 3, 3, generator=torch.Generator().manual_seed(0))
    ours, plain = BiasNorm(2), torch.nn.BatchNorm2d(2)
    for layer, rate in ((ours, 0.001), (plain, 0.064)):
        layer(x).exp().mean().backward()
        torch.optim.SGD([layer.bias], rate).step()
    torch.testing.assert_close(ours(x), plain(x))


def test_each_image_is_mirrored_in_every_second_epoch(small):
    spy = Spy()
    run = csd.train(small, replace(NARROW, augment="flip"), cbs=spy)
    plain = run.prepare(torch.from_numpy(small.train.inputs()))
    mirrored = np.zeros((3, 300), bool)
    for step, (rows, x, *_) in enumerate(spy.seen):
        mirrored[step // 6, rows] = (x != plain[rows]).flatten(1).any(1)
        assert x[mirrored[step // 6, rows]].equal(plain[rows][mirrored[step // 6, rows]].flip(3))
    assert (mirrored[0] != mirrored[1]).all() and (mirrored[0] == mirrored[2]).all() and 100 < mirrored[0].sum() < 200


def test_lookahead_equals_a_naive_version(small):
    class ByHand(Callback):
        def before_fit(self):
            self.slow = {name: value.clone() for name, value in self.model.state_dict().items()}

        def after_step(self):
            step = self.train_iter + 1
            if step in (5, 10, 12):
                decay = 0.95**5 * (step / 12) ** 3
                for name, value in self.model.state_dict().items():
                    if value.is_floating_point():
                        self.slow[name] = decay * self.slow[name] + (1 - decay) * value
                        value.copy_(self.slow[name])

    recipe = replace(NARROW, epochs=1, batch_size=25, lr=0.05)
    run, plain = csd.train(small, recipe), csd.train(small, replace(recipe, lookahead=False))
    by_hand = csd.train(small, replace(recipe, lookahead=False), cbs=ByHand())
    torch.testing.assert_close(run.model.state_dict(), by_hand.model.state_dict(), atol=1e-3, rtol=0)
    assert not same_weights(run.model, plain.model)


@pytest.mark.parametrize("is_native", [False, True])
def test_only_native_precision_takes_a_cpu_s_bfloat16(monkeypatch, is_native):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: is_native)
    cpu = devices.pick_device("cpu")
    assert step_precision(csd.Recipe.fast(), cpu) == ("bfloat16" if is_native else "float32")
    assert step_precision(csd.Recipe(), cpu) == "float32"


def test_the_scores_and_dcl_that_look_inside_a_network_take_it(small):
    data = small.sample(60)
    run, early = csd.train(data, NARROW), csd.train(data, replace(NARROW, epochs=1))
    assert np.ptp(csd.scoring.prediction_depth(run).values) > 0
    assert csd.train(data, NARROW, curriculum=csd.DynamicCurriculum(keep=0.9, record_passes=[1])).alignment

    model = early.model.eval()
    towards = torch.cat([(a - b).flatten() for a, b in zip(run.model.parameters(), model.parameters(), strict=True)])
    x, y = early.prepare(torch.from_numpy(data.train.inputs())), torch.tensor(data.train.labels)
    expected = []
    for row in range(5):
        loss = torch.nn.functional.cross_entropy(model(x[[row]]), y[[row]])
        gradient = torch.cat([part.flatten() for part in torch.autograd.grad(loss, list(model.parameters()))])
        expected.append(-abs(gradient @ towards / towards.norm()).item())
    np.testing.assert_allclose(csd.scoring.gradient_alignment(model, run.model, data).values[:5], expected, atol=1e-4)


@pytest.fixture
def few(digits, tmp_path):
    data = digits.sample(40).train
    np.savez(tmp_path / "few.npz", x=data.inputs(), y=data.labels % 2)
    return str(tmp_path / "few.npz")


def test_difficulty_and_the_search_take_it_unless_a_recipe_is_named(few):
    data = csd.load(few, valid_fraction=0)
    provenance = csd.scoring.difficulty(data).provenance
    assert (provenance["recipe"]["model"], provenance["second_recipe"]["model"]) == ("whitenet", "quickres")
    assert provenance["cost"] <= 5
    assert csd.label_issues(data).attrs["model"] == "whitenet"
    assert csd.label_issues(data, csd.Recipe(epochs=2)).attrs["model"] == "quicknet"


@pytest.mark.parametrize(
    ("flags", "model", "lr"),
    [
        ([], "whitenet", csd.Recipe.fast().lr),
        (["--lr", "0.01"], "quickres", 0.01),
        (["--fast", "--lr", "0.01"], "whitenet", 0.01),
        (["--method", "aum"], "quicknet", None),
        (["--method", "aum", "--fast"], "whitenet", csd.Recipe.fast().lr),
    ],
)
def test_a_flag_that_changes_the_recipe_keeps_its_meaning(few, tmp_path, flags, model, lr):
    assert main(["score", few, "--epochs", "2", "--out", str(tmp_path / "scores.csv"), *flags]) == 0
    recipe = csd.Scores.load(tmp_path / "scores.csv").provenance["recipe"]
    assert (recipe["model"], recipe["lr"]) == (model, lr)


def small_study(few, folder, **options):
    return csd.Study(few, out=folder, seeds=1, scores=["aum"], curricula=[], label_issues=False, **options)


def test_a_new_study_takes_it_and_keeps_it_when_the_default_moves_on(few, tmp_path, monkeypatch):
    study = small_study(few, tmp_path / "study")
    assert study.run(workers=1, verbose=False).recipe == csd.Recipe.fast(epochs=40)
    (tmp_path / "study/study.json").unlink()
    assert (study.plan().status == "done").all()
    study.run(workers=1, verbose=False)
    monkeypatch.setitem(DEFAULTS, "recipe", DEFAULTS["recipe"] | {"lr": 0.1})
    assert (study.plan().status == "done").all()
    assert set(replace(study, out=tmp_path / "new").plan().key).isdisjoint(study.plan().key)


@pytest.mark.parametrize("loses_its_marker", [False, True])
def test_a_study_from_before_it_goes_on_with_the_plain_recipe(few, tmp_path, loses_its_marker):
    write_text(tmp_path / "study/study.json", write_header("study", 1))
    small_study(few, tmp_path / "study", recipe=csd.Recipe()).run(workers=1, verbose=False)
    if loses_its_marker:
        for marker in list(tmp_path.rglob("study.json")):
            marker.unlink()
    study = small_study(few, tmp_path / "study")
    assert (study.plan().status == "done").all()
    assert study.run(workers=1, verbose=False).recipe == csd.Recipe()
    assert (study.plan().status == "done").all()


def test_a_study_that_varies_the_optimiser_starts_from_the_plain_recipe(few, tmp_path):
    unnamed = small_study(few, tmp_path, optimizers=["adam"])
    assert unnamed.plan().key.tolist() == replace(unnamed, recipe=csd.Recipe()).plan().key.tolist()
