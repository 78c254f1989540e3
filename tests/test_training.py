import copy
import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from fastai.callback.mixup import MixUp
from fastai.callback.tracker import SaveModelCallback
from helpers import Spy, Stop, same_weights
from torch import nn
from torch.nn import functional as F

import curriculum_sd as csd
from curriculum_sd.training.engine import Callback, CancelFitException

NOISY = csd.Recipe("fcn-16", epochs=3, batch_size=32, augment="flip_shift", model_options={"dropout": 0.3})


def paced(data):
    return csd.Curriculum(csd.scoring.stddev(data), csd.pacing.Linear(0.2, 0.8))


def global_state():
    return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()


@pytest.mark.parametrize("recipe", [NOISY, csd.Recipe(epochs=2, optimizer="sam")])
def test_same_seed_same_run_and_global_generators_untouched(small, recipe):
    before = global_state()
    first = csd.train(small, recipe, seed=0)
    assert global_state() == before
    torch.rand(1)
    second = csd.train(small, recipe, seed=0)
    assert same_weights(first.model, second.model) and first.history.equals(second.history)
    assert np.array_equal(first.dynamics.margin, second.dynamics.margin)
    assert not same_weights(first.model, csd.train(small, recipe, seed=1).model)


def test_arms_share_weights_and_schedule_and_serve_the_samplers_batches(small, digits):
    recipe, spies = csd.Recipe(steps=25, batch_size=32), (Spy(), Spy())
    plan = paced(digits)  # scores of the whole set
    uniform, run = (
        csd.train(small, recipe, curriculum=c, seed=3, cbs=spy) for c, spy in zip((None, plan), spies, strict=True)
    )
    assert all(map(torch.equal, spies[0].initial, spies[1].initial))
    assert uniform.history.lr.equals(run.history.lr) and run.history.dropna().index.tolist() == [10, 20, 25]
    sampler = csd.CurriculumSampler(plan, ids=small.train.ids, steps=25, batch_size=32, seed=3)
    assert [seen[0].tolist() for seen in spies[1].seen] == list(sampler)
    assert run.history.pool.tolist() == sampler.pool_sizes().tolist()
    for positions, x, y, _ in spies[1].seen:
        assert torch.equal(x, run.prepare(torch.from_numpy(small.train.inputs(positions))))
        assert y.tolist() == small.train.labels[positions].tolist()


def test_no_batch_of_one_and_every_example_has_a_record(digits):
    spy, data = Spy(), digits.sample(65)
    run = csd.train(data, csd.Recipe(epochs=2, batch_size=32), cbs=[spy])
    assert [len(seen[0]) for seen in spy.seen] == [32] * 6
    for epoch in range(2):
        last = {
            at: z
            for positions, _, _, logits in spy.seen[3 * epoch : 3 * epoch + 3]
            for at, z in zip(positions, logits, strict=True)
        }
        probabilities = [last[at].softmax(0)[label] for at, label in enumerate(data.train.labels)]
        np.testing.assert_allclose(run.dynamics.probability[epoch], probabilities, rtol=1e-5)
    assert len(csd.train(digits.sample(20)).history) == 40  # fewer examples than one batch


def test_exact_records_change_nothing_and_have_no_augmentation_or_dropout(small):
    online, exact = (csd.train(small, replace(NOISY, record=record)) for record in ("online", "exact"))
    assert same_weights(online.model, exact.model)
    expected = exact.predict("train")[np.arange(300), small.train.labels]
    np.testing.assert_allclose(exact.dynamics.probability[-1], expected, rtol=1e-5)
    assert [csd.scoring.aum(run).provenance["record"] for run in (online, exact)] == ["online", "exact"]


def test_online_scores_refuse_where_the_record_is_no_good(small):
    for options in ({"curriculum": paced(small)}, {"cbs": [MixUp()]}):
        with pytest.raises(ValueError, match="record='exact'"):
            csd.scoring.aum(csd.train(small, NOISY, **options))
        assert len(csd.scoring.aum(csd.train(small, replace(NOISY, record="exact"), **options))) == 300
    with pytest.raises(ValueError, match="shorter than one epoch"):
        csd.scoring.cum_acc(csd.train(small, csd.Recipe(steps=2)))


def tiny():
    return nn.Sequential(nn.Flatten(), nn.Linear(64, 6, bias=False), nn.BatchNorm1d(6), nn.Tanh(), nn.Linear(6, 10))


def starting_from(spy):
    model = tiny()
    for parameter, value in zip(model.parameters(), spy.initial, strict=True):
        parameter.data = value.clone()
    return model


def test_sam_equals_the_two_pass_formula(small):
    spy = Spy()
    run = csd.train(small, csd.Recipe(tiny, steps=3, optimizer="sam", lr=0.1, schedule="constant"), cbs=[spy])
    model, velocity = starting_from(spy), [0] * 5
    assert len(spy.seen) == 3
    for _, x, y, logits in spy.seen:
        torch.testing.assert_close(output := model(x), logits)  # the recorder saw the first pass
        first = torch.autograd.grad(F.cross_entropy(output, y), model.parameters())
        length, nearby = torch.cat([g.flatten() for g in first]).norm(), copy.deepcopy(model)
        for parameter, gradient in zip(nearby.parameters(), first, strict=True):
            parameter.data += 0.05 * gradient / length
        second = torch.autograd.grad(F.cross_entropy(nearby(x), y), nearby.parameters())
        velocity = [0.9 * v + g for v, g in zip(velocity, second, strict=True)]
        for parameter, v in zip(model.parameters(), velocity, strict=True):
            parameter.data -= 0.1 * v
    torch.testing.assert_close(run.model.state_dict(), model.state_dict())  # the norm's statistics too


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("sgd", lambda p: torch.optim.SGD(p, 0.01, momentum=0.9)),
        ("adam", lambda p: torch.optim.Adam(p, 0.01)),
        ("adamw", lambda p: torch.optim.AdamW(p, 0.01, betas=(0.9, 0.99), weight_decay=0)),
    ],
)
def test_optimisers_and_step_decay_equal_a_plain_loop(rng, name, make):
    small = csd.Data.from_arrays(rng.normal(size=(200, 8, 8)), np.arange(200) % 10)
    spy, recipe = (
        Spy(),
        csd.Recipe(tiny, steps=7, optimizer=name, lr=0.01, weight_decay=0, schedule=csd.StepDecay(2, 2)),
    )
    run, model = csd.train(small, recipe, cbs=[spy]), starting_from(spy)
    schedule = torch.optim.lr_scheduler.StepLR(optimizer := make(model.parameters()), 2, 0.5)
    for _, x, y, _ in spy.seen:
        optimizer.zero_grad()
        F.cross_entropy(model(x), y).backward()
        optimizer.step()
        schedule.step()
    torch.testing.assert_close(run.model.state_dict(), model.state_dict(), atol=1e-5, rtol=1e-4)


class Spoil(Callback):
    """Makes the second epoch the best, by turning the head round after it."""

    def before_train(self):
        if self.epoch == 2:
            self.model.head.weight.data.neg_()


def test_best_and_final_states_survive_saving(small, tmp_path):
    final, best = (
        csd.train(small, replace(NOISY, select=select, augment="none"), cbs=[Spoil()]) for select in ("final", "best")
    )
    best = csd.Run.load(best.save(tmp_path / "run"), small)
    assert best.best_epoch == 2 and best.accuracy > final.accuracy and "optimistic" in repr(best)
    assert best.accuracy == (best.predict().argmax(1) == small.valid.labels).mean()
    assert same_weights(best.model, final.model_at("best")) and same_weights(best.model_at("final"), final.model)
    assert np.array_equal(csd.scoring.ce_loss(best).values, csd.scoring.ce_loss(final, state="best").values)
    assert np.allclose(csd.scoring.aum(best, until="best").values, -final.dynamics.margin[:2].mean(0), atol=1e-6)


def test_loading_checks_the_data_the_function_and_the_bytes(small, digits, tmp_path):
    run = csd.train(small, csd.Recipe(tiny, epochs=1), curriculum=paced(small))
    path = run.save(tmp_path / "run")
    with pytest.raises(ValueError, match="model="):
        csd.Run.load(path, small)
    with pytest.raises(ValueError, match="other data"):
        csd.Run.load(path, digits.sample(200), model=tiny)
    assert csd.Run.load(path, digits, model=tiny).data.fingerprint == small.fingerprint
    again = csd.Run.load(path, small, model=tiny)
    assert again.recipe == run.recipe and again.learner.validate()[1] == pytest.approx(run.accuracy)
    content = path.read_bytes()
    for damaged in (content[:-9], content[:-1] + bytes([content[-1] ^ 1])):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="damaged"):
            csd.Run.load(path, small, model=tiny)


@pytest.mark.parametrize(
    "changes",
    [{}, {"optimizer": "sam", "record": "exact", "select": "best"}, {"model": "quicknet", "model_options": {}}],
)
def test_resuming_gives_the_same_run(small, tmp_path, changes):
    recipe = replace(NOISY, **changes)
    options = {"checkpoint": tmp_path / "c", "checkpoint_seconds": 0, "curriculum": paced(small) if changes else None}
    with pytest.raises(KeyboardInterrupt):
        csd.train(small, recipe, cbs=[Stop(KeyboardInterrupt(), 15)], **options)
    with pytest.raises(ValueError, match="another training"):
        csd.train(small, recipe, seed=1, **options)
    with pytest.warns(csd.Notice, match="step 10"):
        resumed = csd.train(small, recipe, **options)
    whole = csd.train(small, recipe, curriculum=options["curriculum"])
    assert same_weights(resumed.model, whole.model) and resumed.history.equals(whole.history)
    assert np.array_equal(resumed.dynamics.margin, whole.dynamics.margin) and not (tmp_path / "c").exists()


def test_the_learner_is_a_working_fastai_learner(small):
    run = csd.train(small, NOISY, cbs=[Stop(CancelFitException(), 15)])
    assert len(run.history) == 15 and run.history.train_loss.notna().all() and len(run.dynamics) == 1
    assert run.accuracy == pytest.approx((run.predict().argmax(1) == small.valid.labels).mean())
    for index, split in enumerate(["train", "valid"]):
        np.testing.assert_allclose(run.learner.get_preds(index)[0], run.predict(split), atol=1e-6)
    before = copy.deepcopy(run.model)
    run.learner.fit(1)
    assert run.learner.train_iter == 10 and not same_weights(before, run.model)


def test_flips_are_never_a_blind_default(small):
    for data, flipped in ((small, False), (replace(small, augment="flip"), True)):
        run = csd.train(data, csd.Recipe(steps=1), cbs=[spy := Spy()])
        plain = run.prepare(torch.from_numpy(data.train.inputs(spy.seen[0][0])))
        same, mirrored = ((spy.seen[0][1] == x).flatten(1).all(1) for x in (plain, plain.flip(3)))
        assert (same | mirrored).all() and (30 < mirrored.sum() < 100) == flipped


@pytest.mark.parametrize(
    "options",
    [
        {"optimizer": "adma"},
        {"schedule": "cosine"},
        {"augment": "flips"},
        {"record": "all"},
        {"select": "last"},
        {"model": "resnet_5O"},
    ],
)
def test_mistyped_recipe_options(options):
    with pytest.raises(ValueError, match="Choose from"):
        csd.Recipe(**options)


def test_faults_are_named_before_or_instead_of_a_run(small):
    with pytest.raises(csd.DivergedError, match="step"):
        csd.train(small, csd.Recipe("fcn-8", optimizer="sgd", lr=1e30))
    with pytest.raises(ValueError, match="10 logits"):
        csd.train(small, csd.Recipe(lambda: nn.Sequential(nn.Flatten(), nn.Linear(64, 3))))
    with pytest.raises(ValueError, match="cannot take inputs"):
        csd.train(small, csd.Recipe(lambda: nn.Linear(5, 10)))
    with pytest.raises(ValueError, match="other data"):
        csd.train(small.with_label_noise(0.1, seed=0), curriculum=paced(small))
    with pytest.raises(TypeError, match="builds a new network"):
        csd.Recipe(tiny())


class Slow(Callback):
    def before_train(self):
        if self.epoch == 2:
            self.opt.set_hyper("lr", 0.001)


def test_callbacks_that_load_weights_or_set_the_rate_are_respected(small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cbs = [SaveModelCallback("accuracy", min_delta=1), Slow()]
    run = csd.train(small, replace(NOISY, schedule="constant", lr=0.01), cbs=cbs)
    assert run.accuracy == (run.predict().argmax(1) == small.valid.labels).mean() == run.history.valid_accuracy[10]
    assert run.history.lr[[20, 21]].tolist() == [0.01, 0.001]


def test_validation_by_steps_changes_nothing_and_sees_each_state(small):
    recipe = csd.Recipe("fcn-8", steps=12, batch_size=50, schedule="constant", model_options={"dropout": 0.3})
    fine = csd.train(small, replace(recipe, validate_steps=4))
    assert fine.history.dropna().index.tolist() == [4, 6, 8, 12]
    assert same_weights(fine.model, csd.train(small, recipe).model)
    columns = ["valid_loss", "valid_accuracy"]
    shorter = csd.train(small, replace(recipe, steps=8)).history.loc[8, columns]
    np.testing.assert_allclose(fine.history.loc[8, columns], shorter, rtol=1e-6)


def test_a_tracker_gets_every_epochs_validation(digits):
    from fastai.callback.tracker import EarlyStoppingCallback

    run = csd.train(digits.sample(40), csd.Recipe("fcn-8", epochs=9), cbs=EarlyStoppingCallback(min_delta=9))
    assert run.history.dropna().epoch.tolist() == [1, 2]
