"""The online curricula: each against a naive version, in every kind of loop, and resumed."""

import copy
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from fastai.optimizer import SGD
from helpers import Spy, Stop, same_weights
from scipy.special import lambertw
from torch.nn import functional as F
from torch.utils.data import DataLoader

import curriculum_sd as csd
from curriculum_sd.curriculum.online import InfoBatch, Resolution, SelfPaced, SuperLoss, lambert_w
from curriculum_sd.study.design import ArmRuns
from curriculum_sd.study.next_steps import as_code, curriculum_lines
from curriculum_sd.study.tasks import RunTask
from curriculum_sd.training.engine import DataLoaders, Learner
from curriculum_sd.training.recipe import setup_for

N, BATCH, STEPS, RATE = 96, 8, 48, 0.1
ALL = [SuperLoss(), InfoBatch(), SelfPaced(), Resolution()]
each_curriculum = pytest.mark.parametrize("curriculum", ALL, ids=lambda each: type(each).__name__)


def tiny_network():
    nn = torch.nn
    return nn.Sequential(
        nn.Conv2d(1, 6, 3, padding=1), nn.ReLU(), nn.AdaptiveMaxPool2d(2), nn.Flatten(), nn.Linear(24, 10)
    )


PLAIN = csd.Recipe(
    tiny_network, steps=STEPS, batch_size=BATCH, optimizer="sgd", momentum=0, lr=RATE, schedule="constant"
)


@pytest.fixture(scope="module")
def data(digits):
    return digits.sample(N).with_label_noise(0.3, seed=0)


def spied(data, curriculum):
    """The run, its inputs and labels, and the positions of each step."""
    spy = Spy()
    run = csd.train(data, PLAIN, curriculum=curriculum, cbs=spy)
    x = run.prepare(torch.from_numpy(data.train.inputs()))
    return run, x, torch.tensor(data.train.labels), [positions for positions, *_ in spy.seen]


def descend(model, loss):
    gradients = torch.autograd.grad(loss, list(model.parameters()))
    for parameter, gradient in zip(model.parameters(), gradients, strict=True):
        parameter.data -= RATE * gradient


def assert_same(first, second):
    torch.testing.assert_close(first.state_dict(), second.state_dict(), atol=2e-4, rtol=0)


def test_lambert_s_function_is_scipy_s():
    x = np.concatenate([np.linspace(-1 / math.e + 1e-3, 3, 500), np.geomspace(3, 1e6, 100)])
    np.testing.assert_allclose(lambert_w(torch.tensor(x, dtype=torch.float32)), lambertw(x).real, atol=2e-5)
    assert lambert_w(torch.tensor(-1 / math.e)).item() == pytest.approx(-1, abs=2e-3)


@pytest.mark.parametrize("threshold", [None, math.log(10)])
def test_superloss_equals_a_naive_version(data, threshold):
    run, x, y, batches = spied(data, SuperLoss(temperature=4, threshold=threshold))
    model, mean = run._initial_model(), None
    for rows in batches:
        losses = F.cross_entropy(model(x[rows]), y[rows], reduction="none")
        mean = losses.mean().item() if mean is None else 0.9 * mean + 0.1 * losses.mean().item()
        excess = [(loss - (threshold or mean)) / 4 for loss in losses.tolist()]
        weights = [math.exp(-lambertw(max(-2 / math.e + 1e-12, each) / 2).real) for each in excess]
        descend(model, (torch.tensor(weights) * losses).mean())
    assert_same(model, run.model)


def test_infobatch_equals_a_naive_version(data):
    run, x, y, batches = spied(data, InfoBatch())
    model, last, step, thinned = run._initial_model(), {}, 0, 0
    while step < STEPS:
        is_thinned = bool(last) and step < 42
        learnt = {row for row in last if last[row] < np.mean(list(last.values()))} if is_thinned else set()
        size = N - len(learnt) // 2
        whole_end = step + math.ceil(size / BATCH)
        end = min(whole_end, 42 if step < 42 else STEPS)
        served = set(np.concatenate(batches[step:end]))
        if end == whole_end:
            assert len(served) == size and set(range(N)) - served <= learnt
        assert set(run.history.pool.iloc[step:end]) == {size}
        for rows in batches[step:end]:
            losses = F.cross_entropy(model(x[rows]), y[rows], reduction="none")
            weights = [len(learnt) / math.ceil(len(learnt) / 2) if row in learnt else 1.0 for row in rows]
            descend(model, (torch.tensor(weights) * losses).mean())
            last |= dict(zip(rows, losses.tolist(), strict=True))
        step, thinned = end, thinned + is_thinned
    assert thinned >= 3
    assert_same(model, run.model)


def test_self_paced_learning_equals_a_naive_version(data):
    pacing = csd.pacing.Linear(0.3, 0.9)
    run, x, y, batches = spied(data, SelfPaced(pacing, balance="none"))
    model, last, step, checked = run._initial_model(), {}, 0, 0
    while step < STEPS:
        pool = sorted(last, key=last.get)[: pacing.size(step, STEPS, N)] if last else range(N)
        end = step + math.ceil(len(pool) / BATCH)
        served = set(np.concatenate(batches[step:end]))
        assert served == set(pool) if end <= STEPS else served <= set(pool)
        for rows in batches[step:end]:
            losses = F.cross_entropy(model(x[rows]), y[rows], reduction="none")
            descend(model, losses.mean())
            last |= dict(zip(rows, losses.tolist(), strict=True))
        step, checked = end, checked + (len(pool) < N)
    assert checked >= 3
    assert_same(model, run.model)


def test_resolution_equals_a_naive_version(data):
    run, x, y, batches = spied(data, Resolution())
    assert np.array_equal(batches, spied(data, None)[3])
    model = run._initial_model()
    for rows, side in zip(batches, [4] * 16 + [6] * 16 + [8] * 16, strict=True):
        smaller = F.interpolate(x[rows], side, mode="bilinear", antialias=True)
        descend(model, F.cross_entropy(model(smaller), y[rows]))
    assert_same(model, run.model)
    assert run.provenance["cost"] == pytest.approx((16 + 36 + 64) / 3 / 64)


def test_each_control_keeps_the_amounts_and_loses_the_knowledge(data):
    setup = csd.Setup(ids=np.arange(N), labels=data.train.labels, steps=STEPS, batch_size=BATCH, align=None)
    losses = torch.linspace(0, 4, BATCH)
    weights, shuffled = (each.start(setup).weigh(None, losses) for each in (SuperLoss(), SuperLoss().control()))
    assert weights.sort().values.equal(shuffled.sort().values) and not weights.equal(shuffled)

    sizes, mixed = (
        [each.start(setup).batch(step).scale for step in range(STEPS)] for each in (ALL[3], ALL[3].control())
    )
    assert sizes == sorted(mixed) != mixed

    for curriculum in (InfoBatch(), SelfPaced(csd.pacing.Constant(0.5), balance="none")):
        pools = []
        for policy in (curriculum.start(setup), curriculum.control().start(setup)):
            policy.observe(csd.Batch(np.arange(N)), torch.arange(N).float())
            policy.batch(12)
            pools.append(np.unique(policy.state["batches"]))
        assert len(pools[0]) == len(pools[1]) < N
        assert (pools[0] >= N // 2).sum() in (0, N // 2) and 5 < (pools[1] >= N // 2).sum() < N // 2 - 5


@each_curriculum
def test_a_user_s_learner_trains_as_train_does(data, curriculum):
    run, x, y, _ = spied(data, curriculum)
    items, model = list(zip(x, y, strict=True)), run._initial_model()
    callback = csd.CurriculumCallback(curriculum, total_steps=STEPS)
    loaders = DataLoaders(DataLoader(items, BATCH), DataLoader(items, N))
    learn = Learner(loaders, model, torch.nn.CrossEntropyLoss(), SGD, cbs=callback)
    with learn.no_logging(), learn.no_bar():
        learn.fit(1, lr=RATE)
        learn.fit(3, lr=RATE)
    assert_same(model, run.model)


def own_loop(loop, model, x, y, stop=None, workers=0):
    for inputs, labels in DataLoader(list(zip(x, y, strict=True)), batch_sampler=loop, num_workers=workers):
        descend(model, loop.loss(F.cross_entropy(model(loop.resize(inputs)), labels, reduction="none")))
        if loop.step == stop:
            break
    return model


def new_loop(curriculum, y, **changes):
    return csd.CurriculumLoop(
        curriculum, **{"ids": range(N), "steps": STEPS, "batch_size": BATCH, "labels": y} | changes
    )


@each_curriculum
def test_a_plain_loop_trains_as_train_does(data, curriculum):
    run, x, y, _ = spied(data, curriculum)
    assert_same(own_loop(new_loop(curriculum, y), run._initial_model(), x, y), run.model)


@each_curriculum
@pytest.mark.parametrize("workers", [0, 1])
def test_a_plain_loop_resumes_exactly(data, curriculum, workers, tmp_path):
    run, x, y, _ = spied(data, curriculum)
    whole = own_loop(new_loop(curriculum, y), run._initial_model(), x, y, workers=workers)
    first = new_loop(curriculum, y)
    model = own_loop(first, run._initial_model(), x, y, stop=23, workers=workers)
    torch.save(first.state_dict(), tmp_path / "state")
    second = new_loop(curriculum, y)
    second.load_state_dict(torch.load(tmp_path / "state"))
    assert len(second) == STEPS - 23
    assert same_weights(own_loop(second, copy.deepcopy(model), x, y, workers=workers), whole)
    with pytest.raises(ValueError, match="another curriculum, ids, steps"):
        new_loop(curriculum, y, seed=1).load_state_dict(first.state_dict())


def test_a_plain_loop_s_mistakes_are_named(data):
    y = data.train.labels
    loop = new_loop(SuperLoss(), y)
    with pytest.raises(ValueError, match="No batch is waiting"):
        loop.loss(torch.zeros(BATCH))
    next(iter(loop))
    with pytest.raises(ValueError, match="reduction='none'"):
        loop.loss(torch.tensor(1.0))
    with pytest.raises(ValueError, match="has seen no losses"):
        list(new_loop(InfoBatch(), y, steps=1000))
    with pytest.raises(TypeError, match="takes a curriculum"):
        new_loop(SuperLoss, y)


@pytest.mark.parametrize("curriculum", [None, *ALL, *(each.control() for each in ALL)], ids=str)
def test_a_fast_training_resumes_exactly(data, curriculum, tmp_path):
    recipe = csd.Recipe.fast(steps=30, batch_size=16, augment="flip_shift", model_options={"width": 4})
    options = {"curriculum": curriculum, "checkpoint": tmp_path / "checkpoint", "checkpoint_seconds": 0}
    with pytest.raises(KeyboardInterrupt):
        csd.train(data, recipe, cbs=Stop(KeyboardInterrupt, 15), **options)
    with pytest.warns(csd.Notice, match="step 12"):
        resumed = csd.train(data, recipe, **options)
    assert same_weights(resumed.model, csd.train(data, recipe, curriculum=curriculum).model)


def test_a_study_file_names_them_and_gives_what_compare_does(tmp_path):
    (tmp_path / "study.toml").write_text(
        """
        data = { source = "digits", subset = 96 }
        recipe = { fast = true, steps = 12, batch_size = 16, model_options = { width = 4 } }
        seeds = 2
        scores = ["stddev"]
        label_issues = false
        curricula = [
          { online = "SuperLoss" },
          { online = "InfoBatch", drop = 0.3 },
          { online = "Resolution", scales = [0.5, 1] },
          { online = "SelfPaced", pacing = { kind = "linear", start = 0.4, saturate = 0.8, end = 0.7 } },
        ]
        """
    )
    study = csd.Study.from_toml(tmp_path / "study.toml", out=tmp_path / "out")
    findings = study.run(workers=1, verbose=False)
    curricula = [
        SuperLoss(),
        InfoBatch(drop=0.3),
        Resolution([0.5, 1]),
        SelfPaced(csd.pacing.Linear(0.4, 0.8, end=0.7)),
    ]
    compared = csd.compare(findings.data, study.recipe, {each.name: each for each in curricula}, seeds=2)
    for each in curricula:
        assert findings.comparison.accuracies[each.name].tolist() == compared.accuracies[each.name].tolist()
    assert (study.plan().status == "done").all() and "SuperLoss" in findings.report.read_text()
    with pytest.raises(ValueError, match="An option of SuperLoss"):
        replace(study, curricula=[{"online": "SuperLoss", "drop": 0.3}]).plan()


def test_resolution_refuses_what_cannot_be_resized(data):
    with pytest.raises(ValueError, match="4×4, which this network cannot take"):
        csd.train(data, csd.Recipe("fcn-4", steps=3), curriculum=Resolution())
    with pytest.raises(ValueError, match="feature vectors"):
        csd.train(csd.Data.from_arrays(np.eye(4), [0, 1, 0, 1], valid_fraction=0), curriculum=Resolution())


def test_the_report_s_lines_rebuild_an_online_curriculum_and_the_fast_recipe():
    curriculum = SelfPaced(csd.pacing.Linear(0.4, 0.8, end=0.7), balance="none")
    recipe = csd.Recipe.fast(epochs=3, label_smoothing=0)
    arm = ArmRuns("mine", "", (RunTask("key", "label", recipe, 0, curriculum),), {}, "control")
    names = {"csd": csd}
    exec("\n".join([*curriculum_lines(arm, None), f"recipe = {as_code(recipe)}"]), names)
    assert (names["curriculum"], names["recipe"]) == (curriculum, recipe)
    assert as_code(recipe) == "csd.Recipe.fast(epochs=3, label_smoothing=0.0)"


@pytest.mark.parametrize(
    ("side", "model", "is_advised"), [(32, "quicknet", True), (8, "quicknet", False), (32, "fcn-8", False)]
)
def test_the_report_advises_resolution_only_where_it_can_run(rng, tmp_path, side, model, is_advised):
    labels = np.arange(40) % 2
    images = rng.normal(size=(40, 1, side, side)) + 3 * labels[:, None, None, None]
    data = csd.Data.from_arrays(images, labels, images, labels)
    recipe = csd.Recipe(model, steps=12, batch_size=8)
    study = csd.Study(data, recipe, out=tmp_path, seeds=1, scores=["stddev"], label_issues=False)
    page = study.run(workers=1, verbose=False).report.read_text()
    assert "Train in the ordinary way" in page
    assert ("csd.online.Resolution()" in page) == is_advised


def oracle(data, digits):
    is_wrong = data.train.labels != digits.sample(N).train.labels
    return is_wrong, csd.Scores.from_values(is_wrong, data, name="suspicion")


def test_skip_suspects_serves_every_trusted_example_and_no_other(data, digits):
    is_wrong, suspicion = oracle(data, digits)
    *_, batches = spied(data, csd.online.SkipSuspects(suspicion))
    assert set(np.concatenate(batches)) == set(np.flatnonzero(~is_wrong))
    *_, of_control = spied(data, csd.online.SkipSuspects(suspicion).control())
    served = np.unique(np.concatenate(of_control))
    assert len(served) == (~is_wrong).sum() and is_wrong[served].mean() > 0.15


def test_skip_suspects_gives_a_step_the_same_batch_however_it_is_reached(data, rng):
    curriculum = csd.online.SkipSuspects(csd.Scores.from_values(rng.random(N), data))
    setup = setup_for(data, PLAIN)
    policy = curriculum.start(setup)
    in_order = [policy.batch(step).positions.tolist() for step in range(STEPS)]
    for step in rng.permutation(STEPS):
        assert policy.batch(step).positions.tolist() == in_order[step]
    assert curriculum.start(setup).batch(40).positions.tolist() == in_order[40]
    all_wrong = csd.online.SkipSuspects(csd.Scores.from_values(np.ones(N), data))
    assert len(set(all_wrong.start(setup).batch(0).positions)) == BATCH


def test_skip_suspects_refuses_what_is_no_suspicion_of_these_labels(data, digits):
    issues = csd.label_issues(data, features=data.train.inputs().reshape(N, -1))
    assert csd.online.SkipSuspects(issues).issues.align(data).values == pytest.approx(issues.suspicion[data.train.ids])
    with pytest.raises(ValueError, match="label"):
        csd.train(digits.sample(N), PLAIN, curriculum=csd.online.SkipSuspects(issues))
    with pytest.raises(ValueError, match="between 0 and 1"):
        csd.online.SkipSuspects(csd.scoring.norm(data))
    with pytest.raises(ValueError, match=r"SkipSuspects\(csd.label_issues"):
        csd.compare(data, PLAIN, {"skip": csd.online.SkipSuspects()})


def test_a_study_gives_skip_suspects_its_own_issues(digits, tmp_path):
    noisy = digits.sample(600).with_label_noise(0.4, seed=0)
    options = {"seeds": 3, "scores": ["stddev"], "curricula": [{"online": "SkipSuspects"}]}
    features = csd.Features(data=noisy, **{name: s.inputs().reshape(len(s), -1) for name, s in noisy.splits.items()})
    study = csd.Study(noisy, csd.Recipe("fcn-64", epochs=60), out=tmp_path, features=features, **options)
    findings = study.run(workers=1, verbose=False)
    [arm] = findings.comparison.controls
    alone = csd.train(features.as_data(), study.recipe, curriculum=csd.online.SkipSuspects(findings.issues))
    assert findings.run(arm, seed=0).accuracy == alone.accuracy
    assert findings.verdict.startswith("Skipping the examples whose labels are probably wrong: better than uniform")
    assert "curriculum = csd.online.SkipSuspects(csd.label_issues(data))" in findings.report.read_text()
    assert set(study.plan().status) == {"done"}
    with pytest.raises(ValueError, match="needs label_issues=True"):
        replace(study, label_issues=False).plan()
