"""Gradient alignment against explicit gradients, and the dynamic curriculum's batches."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import Spy, Stop, same_weights
from torch import nn
from torch.nn import functional as F

import curriculum_sd as csd
from curriculum_sd.curriculum.dcl import alignment
from curriculum_sd.models.zoo import build_model

RECIPE = csd.Recipe("fcn-8", steps=25, batch_size=32, model_options={"dropout": 0.2})


def explicit(model, target, x, y):
    model = copy.deepcopy(model).eval()
    weights = {name: value for name, value in model.named_parameters() if value.requires_grad}
    a, rho = torch.cat([(target[name] - value.detach()).flatten() for name, value in weights.items()]), []
    for example, label in zip(x, y, strict=True):
        gradients = torch.autograd.grad(F.cross_entropy(model(example[None]), label[None]), list(weights.values()))
        rho.append(float(-a @ torch.cat([gradient.flatten() for gradient in gradients]) / a.norm()))
    return np.array(rho)


def case(model, count=6):
    torch.manual_seed(0)
    x, y = torch.randn(count, 1, 16, 16).double(), torch.arange(count) % 3
    model.double().train()(x)  # so that the norms' statistics are not their defaults
    return x, y, {name: value.detach() + 0.1 * torch.randn_like(value) for name, value in model.named_parameters()}


@pytest.mark.parametrize("name", ["fcn-8", "quicknet", "cnn8", "resnet20", "efficientnet_b0", "cnn10", "resnet18"])
def test_rho_equals_explicit_gradients_for_any_chunks_and_changes_nothing(name, recwarn):
    model = build_model(name, (1, 16, 16), 3)
    next(model.parameters()).requires_grad_(False)
    x, y, target = case(model, 3)
    before, expected = copy.deepcopy(model), explicit(model, target, x, y)
    for chunk in (2, 3):
        rho = alignment(model, target, zip(x.split(chunk), y.split(chunk), strict=True))
        np.testing.assert_allclose(rho, expected, rtol=1e-7, atol=1e-12)
    assert same_weights(model, before) and model.training and all(value.grad is None for value in model.parameters())
    assert not recwarn.list


class BackwardOnly(nn.Module):
    class Cube(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(x)
            return x**3

        @staticmethod
        def backward(context, gradient):
            return 3 * context.saved_tensors[0] ** 2 * gradient

    def forward(self, x):
        return self.Cube.apply(x)


def test_a_layer_with_no_forward_rule_takes_the_exact_slow_route():
    model = nn.Sequential(nn.Flatten(), nn.Linear(256, 4), BackwardOnly(), nn.Linear(4, 3))
    x, y, target = case(model)
    with pytest.warns(csd.Notice, match="no forward-mode rule"):
        np.testing.assert_allclose(alignment(model, target, [(x, y)]), explicit(model, target, x, y), rtol=1e-7)
    with pytest.raises(ValueError, match="another network"):
        alignment(model, {}, [(x, y)])


def served(data, recipe=RECIPE, **options):
    run = csd.train(data, recipe, curriculum=csd.DynamicCurriculum(**options), cbs=[spy := Spy()])
    return run, [seen[0].tolist() for seen in spy.seen]


@pytest.mark.parametrize(
    ("rule", "key"), [("magnitude", lambda r: -abs(r)), ("aligned", lambda r: -r), ("printed", lambda r: r)]
)
def test_each_pass_follows_its_rule_and_the_reverse_is_exact(small, rule, key):
    run, plus = served(small, keep=0.6, rule=rule, record_passes=[1, 3])
    assert served(small, keep=0.6, rule=rule, reverse=True)[1][:6] == plus[:6][::-1]
    assert list(run.alignment) == [1, 3] and not np.allclose(run.alignment[1], run.alignment[3])
    for number, rho in run.alignment.items():
        assert sum(plus[6 * number - 6 : 6 * number], [])[:180] == np.argsort(key(rho))[:180].tolist()

    initial, final = csd.train(small, replace(RECIPE, lr=0)), csd.train(small, RECIPE)
    x, y = final.prepare(torch.from_numpy(small.train.inputs())), torch.tensor(small.train.labels)
    np.testing.assert_allclose(run.alignment[1], explicit(initial.model, final.model.state_dict(), x, y), atol=1e-5)
    assert np.array_equal(
        csd.scoring.gradient_alignment(initial.model, final.model, small, rule=rule).values, key(run.alignment[1])
    )


def test_pacing_equal_weights_and_a_foreign_reference(small):
    run, _ = served(small, keep=csd.pacing.Step(0.2, 0.2))
    assert run.history.pool.tolist() == [60] * 6 + [300] * 19
    _, batches = served(small, replace(RECIPE, lr=0), keep=0.5)  # the weights are the reference's throughout
    assert set(sum(batches[:5], [])) != set(sum(batches[5:10], []))
    with pytest.warns(csd.Notice, match="other initial weights"):
        served(small, keep=0.5, reference=csd.train(small, RECIPE, seed=1))
    for options in ({"keep": 60}, {"keep": 0.5, "rule": "abs"}):
        with pytest.raises(ValueError, match="keep must be|Choose from"):
            csd.DynamicCurriculum(**options)


def test_shuffle_serves_the_same_pool_in_another_order(small):
    run, batches = served(small, keep=0.64, shuffle=True, record_passes=[1, 3])
    for number, rho in run.alignment.items():
        examples = sum(batches[6 * number - 6 : 6 * number], [])
        ranked = np.argsort(-abs(rho))[:192].tolist()
        assert sorted(examples) == sorted(ranked)
        assert abs(np.corrcoef(np.argsort(examples), np.argsort(ranked))[0, 1]) < 0.3


@pytest.mark.parametrize("balance", ["proportional", "equal"])
def test_balance_keeps_the_best_of_each_class(small, balance):
    labels = np.repeat([0, 1, 2], [150, 80, 70])
    run, batches = served(small.with_labels(labels), keep=0.64, balance=balance, record_passes=[1])
    pool = np.array(sum(batches[:6], []))
    counts = np.bincount(labels[pool])
    assert np.abs(counts - (0.64 * np.bincount(labels) if balance == "proportional" else 64)).max() < 1
    for label, count in enumerate(counts):
        members = np.flatnonzero(labels == label)
        best = members[np.argsort(-abs(run.alignment[1][members]))][:count]
        assert pool[labels[pool] == label].tolist() == best.tolist()


@pytest.mark.parametrize(
    ("model", "options", "is_noticed"),
    [
        ("quicknet", {}, True),
        ("quicknet", {"shuffle": True}, False),
        ("quicknet", {"rule": "random"}, False),
        ("fcn-8", {}, False),
    ],
)
def test_sorted_batches_on_a_cnn_give_one_notice(small, recwarn, model, options, is_noticed):
    served(small, csd.Recipe(model, steps=8, batch_size=32), keep=0.3, **options)
    assert sum("sorted batches" in str(notice.message) for notice in recwarn) == is_noticed


def test_shuffle_and_balance_in_a_study_have_their_own_results_and_control(small, tmp_path):
    paper = {"orders": ["dcl+"], "pacings": [{"kind": "constant", "keep": 0.6}]}
    options = {"shuffle": True, "balance": "proportional"}
    curricula = [paper, paper | {"dynamic": options}]
    study = csd.Study(small, RECIPE, out=tmp_path, seeds=1, scores=["stddev"], curricula=curricula, label_issues=False)
    findings = study.run(workers=1, verbose=False)
    arm = "dcl+, magnitude, Constant(0.6), shuffle=True, balance=proportional"
    assert len(findings.comparison.table) == 5
    assert findings.comparison.controls[arm] == "random(Constant(0.6) each pass, balance=proportional)"
    assert same_weights(findings.run(arm).model, served(small, keep=0.6, **options)[0].model)
    with pytest.raises(ValueError, match="An option of dynamic"):
        replace(study, curricula=[paper | {"dynamic": {"mix": True}}]).plan()


@pytest.mark.parametrize("further", [{}, {"shuffle": True, "balance": "equal"}])
def test_resuming_inside_a_pass_and_saving(small, tmp_path, further):
    plan = csd.DynamicCurriculum(keep=0.6, record_passes=[1, 4], **further)
    options = {"curriculum": plan, "checkpoint": tmp_path / "c", "checkpoint_seconds": 0}
    with pytest.raises(KeyboardInterrupt):
        csd.train(small, RECIPE, cbs=[Stop(KeyboardInterrupt(), 15)], **options)
    resumed = csd.Run.load(csd.train(small, RECIPE, **options).save(tmp_path / "run"), small)
    whole = csd.train(small, RECIPE, curriculum=plan)
    assert same_weights(resumed.model, whole.model)
    np.testing.assert_equal(resumed.alignment, whole.alignment)


def test_an_arm_of_compare_and_of_a_study(small, tmp_path):
    plan = csd.DynamicCurriculum(keep=0.6, reverse=True)
    direct = csd.compare(small, RECIPE, {"dcl": plan}, seeds=2)
    assert direct.accuracies.dcl[1] == csd.train(small, RECIPE, curriculum=plan, seed=1).accuracy
    assert direct.table.cost.tolist() == [1, 2 + 5 * 300 / (25 * 32), 1]
    grid = {"orders": ["dcl-"], "pacings": [{"kind": "constant", "keep": 0.6}]}
    findings = csd.Study(small, RECIPE, out=tmp_path, seeds=2, scores=["aum"], curricula=[grid]).run(
        workers=1, verbose=False
    )
    np.testing.assert_array_equal(findings.comparison.table, direct.table)
    assert "cost, in trainings" in findings.report.read_text()
