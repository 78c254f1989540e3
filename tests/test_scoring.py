"""Each score against a naive version."""

import shutil
import warnings
from dataclasses import replace
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import sound_folder
from scipy import stats
from scipy.special import logit, softmax
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from torch import nn

import curriculum_sd as csd
from curriculum_sd.models import model_files
from curriculum_sd.models.neighbours import knn_votes
from curriculum_sd.scoring import network as depth
from curriculum_sd.scoring import recommended
from curriculum_sd.scoring import teacher as svm
from curriculum_sd.scoring.registry import BUILT_IN, Method
from curriculum_sd.training.engine import Callback


@pytest.mark.parametrize("floats", [False, True])
def test_statistical_scores(rng, floats):
    raw, y = rng.integers(256, size=(1500, 32, 32, 3), dtype=np.uint8), rng.integers(3, size=1500)  # two chunks
    raw = rng.normal(5, 3, raw.shape).astype(np.float32) if floats else raw
    data, x = csd.Data.from_arrays(raw, y, raw[:3], y[:3]), raw.reshape(1500, -1).astype(float) / (1 if floats else 255)
    centred, means, limits = x - x.mean(0), [x[y == c].mean(0) for c in range(3)], (x.min(), x.max())
    histograms = (
        [np.histogram(row, 256, limits)[0] for row in x] if floats else [np.bincount(row.ravel()) for row in raw]
    )
    naive = {
        "stddev": [np.sqrt(np.mean((row - row.mean()) ** 2)) for row in centred],
        "norm": [np.sqrt(row @ row) for row in centred],
        "class_norm": [np.sqrt(np.sum((row - means[c]) ** 2)) for row, c in zip(x, y, strict=True)],
        "entropy": [stats.entropy(counts, base=2) for counts in histograms],
    }
    for name, values in naive.items():
        np.testing.assert_allclose(getattr(csd.scoring, name)(data).values, values, rtol=1e-9, err_msg=name)
    first, second = (csd.scoring.random(data, seed=seed).values for seed in (0, 1))
    assert stats.kstest(first, "uniform").pvalue > 0.01 and abs(np.corrcoef(first, second)[0, 1]) < 0.1


def naive_dynamics(logits, y):
    """The eight scores of one example, from its logits in each epoch."""
    right, p = [z.argmax() == y for z in logits], softmax(logits, axis=1)
    learnt = next(epoch for epoch in range(len(right) + 1) if all(right[epoch:]))
    return {
        "ce_loss": -np.log(p[-1, y]),
        "cum_acc": 1 - sum(right) / len(right),
        "first_iteration": learnt / len(right),
        "forgetting": sum(a and not b for a, b in pairwise(right)) if any(right) else len(right),
        "aum": -np.mean([z[y] - np.delete(z, y).max() for z in logits]),
        "el2n": np.linalg.norm(p[1] - np.eye(10)[y]),
        "confidence": 1 - p[:, y].mean(),
        "variability": p[:, y].std(),
    }


def test_scores_of_a_run(small):
    data, logits = small.with_label_noise(0.3, seed=0), []

    class Replay(Callback):
        def after_epoch(self):
            x = self.dls.train.prepare(torch.from_numpy(data.train.inputs()))
            logits.append(self.model.eval()(x).detach().double().numpy())

    run = csd.train(data, csd.Recipe(epochs=6, batch_size=32, record="exact"), cbs=[Replay()])
    naive = [naive_dynamics(z, y) for z, y in zip(np.stack(logits, 1), data.train.labels, strict=True)]
    assert {0, 1, 6} <= {row["forgetting"] for row in naive}
    for name in naive[0]:
        np.testing.assert_allclose(
            getattr(csd.scoring, name)(run).values, [row[name] for row in naive], atol=1e-5, err_msg=name
        )
    run.model.train()  # as a user might leave it; a score must not depend on that, or on its batch
    np.testing.assert_allclose(run.logits(data.train.take(np.array([5]))), logits[-1][[5]], atol=1e-5)


@pytest.mark.parametrize(("epochs", "early"), [(1, 1), (5, 2), (30, 3)])
def test_el2n_takes_the_same_early_epoch_by_every_route(digits, epochs, early):
    data = digits.sample(40)
    recorder = csd.DynamicsRecorder(data)
    errors = []

    class Replay(Callback):
        def after_epoch(self):
            x = self.dls.train.prepare(torch.from_numpy(data.train.inputs()))
            logits = self.model.eval()(x).detach()
            recorder.update(np.arange(40), logits)
            recorder.end_epoch()
            errors.append(np.linalg.norm(softmax(logits.numpy(), axis=1) - np.eye(10)[data.train.labels], axis=1))

    run = csd.train(data, csd.Recipe("fcn-8", epochs=epochs, batch_size=20, record="exact"), cbs=[Replay()])
    for scores in (csd.scoring.el2n(run), recorder.scores("el2n")):
        np.testing.assert_allclose(scores.values, errors[early - 1], atol=1e-5)
        assert scores.provenance["epochs"] == early
    np.testing.assert_allclose(csd.scoring.score_dynamics(run.dynamics, "el2n"), errors[early - 1], atol=1e-5)
    np.testing.assert_allclose(csd.scoring.score_dynamics(run.dynamics, "el2n", epoch=epochs), errors[-1], atol=1e-5)
    with pytest.raises(ValueError, match=f"past the run's {epochs} recorded"):
        csd.scoring.score_dynamics(run.dynamics, "el2n", epoch=epochs + 1)
    with pytest.raises(ValueError, match="Only el2n takes epoch="):
        csd.scoring.score_dynamics(run.dynamics, "aum", epoch=1)


@pytest.mark.parametrize(
    ("name", "options", "models"),
    [("cv_loss", {}, 3), ("c_score", {}, 32), ("c_score", {"ratios": [0.3, 0.75], "budget": 11}, 11)],
)
def test_no_example_is_scored_by_a_model_that_trained_on_it(digits, monkeypatch, name, options, models):
    data, calls = digits.sample(60), []

    def train(subset, *args, **more):
        run = csd.train(subset, *args, **more)

        def logits(split):
            calls.append((set(subset.train.ids), split, run.logits(split)))
            return calls[-1][2]

        return SimpleNamespace(logits=logits)

    monkeypatch.setattr("curriculum_sd.training.members.train", train)
    scores = getattr(csd.scoring, name)(data, csd.Recipe("fcn-8", steps=3), **options)
    assert len(calls) == models
    results = {at: {} for at in data.train.ids}  # by example, then by the size of the training subset
    for trained, split, logits in calls:
        assert not trained & set(split.ids) and len(trained) + len(split) == 60
        for at, y, z in zip(split.ids, split.labels, logits, strict=True):
            results[at].setdefault(len(trained), []).append(
                -np.log(softmax(z)[y]) if name == "cv_loss" else z.argmax() != y
            )
    if name == "c_score":
        assert {len(by_size) for by_size in results.values()} == {len(options.get("ratios", range(9)))}
    expected = [np.mean([np.mean(values) for values in by_size.values()]) for by_size in results.values()]
    np.testing.assert_allclose(scores.values, expected, atol=1e-5)


@pytest.mark.parametrize(("name", "options"), [("cv_loss", {}), ("c_score", {"ratios": [0.3, 0.5, 0.7]})])
def test_planted_wrong_labels_rank_hardest(digits, name, options):
    noisy = digits.with_label_noise(0.1, seed=0)
    scores = getattr(csd.scoring, name)(noisy, csd.Recipe("fcn-64", steps=80), **options)
    assert roc_auc_score(noisy.train.labels != digits.train.labels, scores.values) > 0.98


def test_hold_out_limits_are_named(digits):
    data = digits.sample(25)
    with pytest.warns(csd.Notice, match="fewer examples than the 3 folds.*'9'"):
        csd.scoring.cv_loss(data, csd.Recipe("fcn-8", steps=1))
    with pytest.raises(ValueError, match="takes 32 models"):
        csd.scoring.c_score(digits, budget=31)


@pytest.mark.parametrize("classes", [2, 5])
def test_the_teacher_agrees_with_scikit_learn(rng, classes):
    y = rng.integers(classes, size=900)
    x = 40 + rng.normal(size=(900, 12)) + 2 * np.eye(12)[y]
    data = csd.Data.from_arrays(x, y, x, y)
    with warnings.catch_warnings(action="ignore"):
        machine = SVC(probability=True, random_state=0).fit(x, y)
        expected = 1 - machine.predict_proba(x)[np.arange(900), y]
    values = csd.scoring.transfer_teacher(data, features=x).values
    assert stats.spearmanr(values, expected)[0] > 0.995 and np.abs(values - expected).mean() < 0.02
    if classes == 2:
        margins = csd.scoring.transfer_teacher(data, features=torch.tensor(x), output="margin").values
        np.testing.assert_allclose(margins, (1 - 2 * y) * machine.decision_function(x), atol=0.01)


def test_the_teachers_limits_and_a_class_of_one(rng, monkeypatch):
    y = np.r_[np.arange(400) % 2, 2]
    x = rng.normal(size=(401, 3)) + 2 * np.eye(3)[y]
    whole = svm.svc_difficulty(x, y)
    with pytest.warns(csd.Notice, match="poorly calibrated: '2'"):
        csd.scoring.transfer_teacher(csd.Data.from_arrays(x, y, x, y), features=x)
    monkeypatch.setattr(svm, "MAX_PAIR", 250)
    with pytest.warns(csd.Notice, match="at most 250"):
        assert np.abs(svm.svc_difficulty(x, y) - whole).mean() < 0.05
    with pytest.raises(ValueError, match="2 to 200 classes"):
        svm.svc_difficulty(x, np.arange(401))
    with pytest.raises(ValueError, match="lengths differ"):
        csd.scoring.transfer_teacher(csd.Data.from_arrays(x, y), features=x[1:])


def sklearn_votes(x, y, k, include_self):
    return KNeighborsClassifier(k, algorithm="brute").fit(x, y).predict(x if include_self else None)


@pytest.mark.parametrize(
    ("block", "width", "include_self"), [(7, 3, False), (64, 200, False), (64, 3, True), (4096, 200, True)]
)
def test_blocked_votes_equal_scikit_learns(rng, block, width, include_self):
    x, y, some = 100 + rng.normal(size=(200, width)), rng.integers(4, size=200), rng.permutation(200)[:70]
    expected, options = sklearn_votes(x, y, 10, include_self), {"k": 10, "block": block, "include_self": include_self}
    assert np.array_equal(knn_votes(x, y, **options), expected)
    assert np.array_equal(knn_votes(x, y, queries=some, **options), expected[some])


@pytest.fixture(scope="module")
def jittered_run(small):
    x = small.train.inputs() + np.random.default_rng(0).normal(0, 20, (300, 1, 8, 8))  # no two distances are equal
    return csd.train(csd.Data.from_arrays(x, small.train.labels, x, small.train.labels), csd.Recipe(epochs=3))


@pytest.mark.parametrize("include_self", [False, True])
def test_prediction_depth_equals_a_naive_version(jittered_run, include_self):
    run, y = jittered_run, jittered_run.data.train.labels
    probes = [x := run.prepare(torch.from_numpy(run.data.train.inputs()))]
    for layer in run.model.eval():
        x = layer(x).detach()
        probes += [x.clone()] * isinstance(layer, nn.BatchNorm2d)
    votes = [sklearn_votes(probe.flatten(1).double().numpy(), y, 30, include_self) for probe in [*probes, x.softmax(1)]]
    agree = np.transpose(votes) == x.argmax(1).numpy()[:, None]
    expected = [next(first for first in range(7) if row[first:].all()) for row in agree]
    assert {0, 6} < set(expected)
    assert csd.scoring.prediction_depth(run, include_self=include_self).values.tolist() == expected


def test_prediction_depth_spills_and_makes_few_passes(jittered_run, tmp_path, monkeypatch):
    expected, seen = csd.scoring.prediction_depth(jittered_run).values, []
    with jittered_run.model.register_forward_hook(lambda _, x, out: seen.append(len(out))):
        assert np.array_equal(
            csd.scoring.prediction_depth(jittered_run, memory_gb=0, spill_to=tmp_path).values, expected
        )
        assert sum(seen) // 300 == 1 and not list(tmp_path.iterdir())
        monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=2 * 4 * 300 * 800))
        assert np.array_equal(csd.scoring.prediction_depth(jittered_run, memory_gb=0).values, expected)
        assert sum(seen) // 300 == 3
    monkeypatch.setattr(depth, "MAX_EXAMPLES", 299)
    with pytest.raises(ValueError, match="at most 299"):
        csd.scoring.prediction_depth(jittered_run)


@pytest.mark.parametrize("name", sorted(set(BUILT_IN) - {"published_c_score"}))
def test_every_score_works_on_audio(tmp_path, name):
    clean = csd.load(sound_folder(tmp_path / "d"))
    data = clean.with_labels(np.r_[1 - clean.train.labels[0], clean.train.labels[1:]])
    recipe = csd.Recipe(epochs=3, batch_size=8)
    options = {"prediction_depth": {"k": 3}, "c_score": {"ratios": [0.7]}, "transfer_teacher": {"model": nn.Flatten()}}
    options["feature_difficulty"] = {"features": data.train.inputs().reshape(len(data.train), -1)}
    method = Method.of(name, options.get(name, {}))
    scores = method(data, csd.train(data, recipe) if method.takes == "run" else replace(recipe, epochs=10))
    assert scores.name == name and scores.ids.tolist() == data.train.ids.tolist()
    if name in ("aum", "confidence", "cv_loss", "transfer_teacher"):
        assert scores.order()[-1] == 0


BRIEF = csd.Recipe("fcn-8", epochs=1)


@pytest.fixture(scope="module")
def pictures():
    """Thirty training pictures, in another order than the forty of their source."""
    pixels = np.random.default_rng(0).integers(256, size=(40, 32, 32, 3), dtype=np.uint8)
    ids = [f"picture {number}" for number in range(40)]
    with warnings.catch_warnings(action="ignore", category=csd.Notice):
        data = csd.Data.from_arrays(pixels, ["cat", "dog"] * 20, ids=ids, valid_fraction=0.25)
    return data.subset(data.train.ids[::-1])


@pytest.mark.parametrize(("name", "options"), [("transfer_teacher", {}), ("difficulty", {"recipe": BRIEF})])
def test_features_are_joined_by_id(pictures, rng, name, options):
    def score(features):
        return getattr(csd.scoring, name)(pictures, features=features, **options).values

    table = pd.DataFrame(rng.normal(size=(40, 4)), index=pictures.source_ids)
    of_training = table.loc[pictures.train.ids]
    expected = score(np.ascontiguousarray(of_training))  # the layout in memory decides the last digits
    assert not np.allclose(score(of_training.to_numpy()[::-1]), expected)

    reordered = pictures.subset(pictures.train.ids[::-1])
    for features in (
        of_training.iloc[::-1],
        table.rename_axis("id").reset_index(),
        table.to_numpy().reshape(40, 2, 2),
        csd.Features.from_values(table, reordered),
    ):
        np.testing.assert_array_equal(score(features), expected)
    with pytest.raises(ValueError, match="to go by position, pass an array"):
        score(of_training.set_axis([f"other {row}" for row in range(len(of_training))]))
    with pytest.warns(csd.Notice, match="matched to the training examples by position"):
        np.testing.assert_allclose(score(of_training.reset_index(drop=True)), expected, atol=1e-5)


def test_difficulty_blends_in_probabilities(pictures, rng):
    of_cat = rng.uniform(0.05, 0.95, size=30)
    array = np.column_stack([of_cat, 1 - of_cat])
    estimate = stats.zscore(-logit(array[np.arange(30), pictures.train.labels]))
    table = pd.DataFrame(array, index=pictures.train.ids, columns=["cat", "dog"]).iloc[::-1]
    for features in (None, rng.normal(size=(30, 4))):
        without = csd.scoring.difficulty(pictures, BRIEF, features=features)
        expected = 0.9 * without.values + 0.1 * (without.values.mean() + without.values.std() * estimate)
        for probabilities in (array, table):
            scores = csd.scoring.difficulty(pictures, BRIEF, features=features, probabilities=probabilities)
            np.testing.assert_allclose(scores.values, expected)
            np.testing.assert_allclose(scores.uncertainty, 0.9 * without.uncertainty)
            assert scores.provenance["probabilities"] == type(probabilities).__name__

    array[:2] = [[1, 0], [0, 1]]
    assert np.isfinite(csd.scoring.difficulty(pictures, BRIEF, probabilities=array).values).all()


def test_difficulty_refuses_other_estimates_before_it_trains(pictures, monkeypatch):
    monkeypatch.setattr(recommended, "one_estimate", lambda *args: pytest.fail("It trained."))
    with pytest.raises(ValueError, match="pass their softmax"):
        csd.scoring.difficulty(pictures, BRIEF, probabilities=np.full((30, 2), 3.0))
    with pytest.raises(ValueError, match="'atuo' is not valid"):
        csd.scoring.difficulty(pictures, BRIEF, features="atuo")


def test_difficulty_embeds_for_auto_a_hub_name_or_a_folder(pictures, tmp_path, monkeypatch):
    from transformers import BitImageProcessor, Dinov2Config, Dinov2Model

    folder = tmp_path / "tiny"
    Dinov2Model(Dinov2Config(hidden_size=8, num_hidden_layers=1, num_attention_heads=1)).save_pretrained(folder)
    BitImageProcessor().save_pretrained(folder)
    monkeypatch.setattr(model_files, "downloaded", lambda name, commit: folder)
    data = replace(pictures, root=tmp_path)
    for model, name in [("auto", "facebook/dinov2-small"), ("someone/tiny", "someone/tiny"), (folder, "tiny")]:
        scores = csd.scoring.difficulty(data, BRIEF, features=model)
        expected = csd.scoring.difficulty(data, BRIEF, features=csd.embed(data, model).train)
        np.testing.assert_allclose(scores.values, expected.values)
        assert scores.provenance["features"] == name


def test_auto_does_without_features_that_do_not_suit_or_cannot_be_had(pictures, small, monkeypatch):
    def offline(name, commit):
        raise csd.WeightsUnavailableError(f"{name} could not be downloaded.")

    monkeypatch.setattr(model_files, "downloaded", lambda name, commit: None)
    monkeypatch.setattr(model_files, "download", offline)
    with pytest.warns(csd.Notice, match="dinov2-small could not be downloaded.*without pretrained features"):
        unavailable = csd.scoring.difficulty(pictures, BRIEF, features="auto")
    with warnings.catch_warnings(action="error", category=csd.Notice):
        unsuited = csd.scoring.difficulty(small, BRIEF, features="auto")
    for scores, data in [(unavailable, pictures), (unsuited, small)]:
        assert np.array_equal(scores.values, csd.scoring.difficulty(data, BRIEF).values)
        assert "features" not in scores.provenance
    with pytest.raises(csd.WeightsUnavailableError):
        csd.scoring.difficulty(pictures, BRIEF, features="someone/tiny")


@pytest.mark.parametrize("model", ["resnet18.a1_in1k", "torchvision:resnet18", "cnn10", nn.Flatten()])
def test_a_networks_name_or_a_module_goes_through_teacher_features(pictures, rng, monkeypatch, model):
    rows = rng.normal(size=(30, 4))
    monkeypatch.setattr(recommended, "teacher_features", lambda data, asked, device: {model: rows}[asked])
    scores = csd.scoring.difficulty(pictures, BRIEF, features=model)
    assert np.array_equal(scores.values, csd.scoring.difficulty(pictures, BRIEF, features=rows).values)
    assert scores.provenance["features"] == (model if isinstance(model, str) else "Flatten")
