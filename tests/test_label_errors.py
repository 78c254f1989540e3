"""The routes of `label_issues`, its flag rule, and a user's own probabilities."""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import image_folder
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

import curriculum_sd as csd
from curriculum_sd.auditing import judges
from curriculum_sd.auditing.flags import weigh_labels
from curriculum_sd.models.model_files import WeightsUnavailableError

pytestmark = pytest.mark.filterwarnings("ignore:No validation split", "ignore:.*resized")
NAMES = np.array(["cat", "dog", "fox", "hen"])


def clusters(rng, count=400, classes=4, distance=5, width=16):
    """Points around one centre for each class, and their true classes."""
    truth = np.arange(count) % classes
    return (distance * np.eye(classes, width)[truth] + rng.normal(size=(count, width))).astype(np.float32), truth


def swapped(truth, rng, share=0.05):
    classes = truth.max() + 1
    return np.where(rng.random(len(truth)) < share, (truth + rng.integers(1, classes, len(truth))) % classes, truth)


def search(x, labels, **options):
    """The table of the features route, in the rows' order."""
    return csd.label_issues(csd.Data.from_arrays(x, labels, valid_fraction=0), features=x, **options).sort_index()


@pytest.fixture
def pets(rng):
    """Names of which some are wrong, a mask of those, and a model's out-of-sample probabilities."""
    x, truth = clusters(rng)
    labels = swapped(truth, rng)
    return NAMES[labels], labels != truth, cross_val_predict(LogisticRegression(), x, labels, method="predict_proba")


@pytest.mark.parametrize("share", [0.03, 0.4])
def test_features_find_slips_and_suggest_the_true_class(digits, share):
    noisy = digits.with_label_noise(share, seed=3)
    issues = csd.label_issues(noisy, features=noisy.train.inputs().reshape(len(noisy.train), -1))
    assert issues.suspicion.is_monotonic_decreasing and issues.attrs["route"] == "features"
    assert issues.attrs["agreement"] == pytest.approx(1 - share, abs=0.03)
    assert all("Most labels of these classes" in notice and share > 0.3 for notice in issues.attrs["notices"])
    rows = issues.loc[noisy.train.ids]
    wrong = noisy.train.labels != digits.train.labels
    assert f1_score(wrong, rows.flagged) > 0.9 and roc_auc_score(wrong, rows.suspicion) > 0.995
    assert (rows.suggested.astype(int) == digits.train.labels)[wrong].mean() > 0.9


def test_the_rare_mistakes_of_a_strong_judge_are_not_flagged(digits):
    issues = csd.label_issues(digits, features=digits.train.inputs().reshape(len(digits.train), -1))
    assert 0.98 < issues.attrs["agreement"] < 0.995 and issues.flagged.sum() <= 4


def test_errors_that_follow_the_example_are_flagged_too(rng):
    x, truth = clusters(rng, 2000, classes=8, distance=4)
    impressions = 0.4 * x[:, :8] + 2 * np.eye(8)[truth]  # a careless reader, who sees more than the features hold
    labels = (impressions + rng.gumbel(size=(2000, 8))).argmax(axis=1)
    issues = search(x, labels)
    wrong = labels != truth
    assert 0.1 < wrong.mean() < 0.3 and f1_score(wrong, issues.flagged) > 0.85


@pytest.mark.parametrize("distance", [2, 5])
def test_right_labels_are_left_alone_by_a_weak_judge_and_a_strong_one(rng, distance):
    x, truth = clusters(rng, 1500, classes=6, distance=distance)
    assert search(x, truth).flagged.mean() < 0.02


@pytest.mark.parametrize("features", ["given", None])
def test_a_class_that_was_not_learnt_is_reported_and_not_flagged(rng, features):
    x, truth = clusters(rng, 600, classes=3)
    labels = np.where(np.arange(600) % 60 == 0, "hen", NAMES[truth])
    data = csd.Data.from_arrays(x, labels, valid_fraction=0)
    with pytest.warns(csd.Notice, match="10 labels cannot be judged.*'hen'"):
        issues = csd.label_issues(data, features=x if features else None)
    hens = issues[issues.given == "hen"]
    assert not hens.flagged.any() and not hens.judged.any() and issues.judged.sum() == 590
    assert issues.attrs["unjudged_classes"] == ["hen"] and "cannot be judged" in issues.attrs["notices"][0]
    assert "cannot tell" in csd.issue_gallery(hens, data).html


def test_a_small_class_that_stands_apart_is_judged(rng):
    x, truth = clusters(rng, 900, classes=3, distance=7)
    kept = (truth < 2) | (np.arange(900) < 36)
    labels = truth[kept].copy()
    labels[[0, 2]] = [2, 0]
    issues = search(x[kept], labels)
    assert issues.judged.all() and set(issues.suspicion.nlargest(2).index) == {0, 2}
    assert not issues.flagged.drop([0, 2]).any()


def test_a_lone_error_is_flagged(rng):
    x, labels = clusters(rng, 600, classes=3, distance=7)
    labels[0] = 1
    assert np.flatnonzero(search(x, labels).flagged).tolist() == [0]


def test_copies_do_not_vouch_for_a_wrong_label(rng):
    x, truth = clusters(rng, 200, width=64)
    labels = swapped(truth, rng, 0.1)
    issues = search(np.tile(x, (4, 1)), np.tile(labels, 4))
    assert f1_score(np.tile(labels != truth, 4), issues.flagged) > 0.9


@pytest.mark.parametrize("x", [np.zeros((40, 3)), np.arange(4.0)[:, None], 1e30 * np.eye(40), np.eye(40, 3000)])
def test_features_that_say_nothing_flag_nothing(x):
    with pytest.warns(csd.Notice), np.errstate(divide="raise", invalid="raise"):
        issues = search(x.astype(np.float32), np.arange(len(x)) % 2)
    assert not issues.flagged.any() and issues.suspicion.between(0, 1).all()


def test_the_judges_memory_is_not_quadratic(rng, monkeypatch):
    monkeypatch.setattr(judges, "MAX_LANDMARKS", 50)
    monkeypatch.setattr(judges, "MAX_NEIGHBOURS", 6000)
    x, truth = clusters(rng, 12_000, width=4)
    labels = swapped(truth, rng)
    tracemalloc.start()
    issues = search(x, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12_000 * 6000 * 4 / 2 and f1_score(labels != truth, issues.flagged) > 0.95


def test_suspicion_is_a_probability_under_slips(rng):
    logits = 5 * rng.normal(size=(40_000, 4))
    truth = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    labels = swapped(truth, rng, 0.1)
    suspicion = 1 / (1 + np.exp(-weigh_labels(logits / 3, labels).odds))
    bands = pd.DataFrame({"claimed": suspicion, "real": labels != truth}).groupby(np.floor(suspicion * 5)).mean()
    np.testing.assert_allclose(bands.claimed, bands.real, atol=0.1)


@pytest.mark.parametrize("seed", range(4))
def test_a_weak_judges_own_mistakes_are_not_taken_for_peoples_errors(seed):
    """Every label is right. The judge predicts 57% of them, and is far too sure of three examples in ten."""
    rng = np.random.default_rng(seed)
    logits = 3 * rng.normal(size=(5000, 10))
    deserved = np.where(rng.random((5000, 1)) < 0.3, 0.4, 1) * logits
    truth = (deserved + rng.gumbel(size=logits.shape)).argmax(axis=1)
    assert (weigh_labels(logits, truth).odds > 0).mean() < 0.03


@pytest.mark.parametrize("route", ["features", "scratch", "probabilities"])
def test_every_split_is_judged_although_ids_repeat(rng, route, tmp_path):
    x, labels = clusters(rng, 300, distance=7)
    soft = softmax(x[:, :4], axis=1)
    labels[[5, 205]] = [0, 3]
    data = csd.Data.from_arrays(x[:200], labels[:200], x[200:], labels[200:])
    options = {
        "features": {"features": csd.Features(data=data, train=x[:200], valid=x[200:])},
        "scratch": {"recipe": csd.Recipe("fcn-16", epochs=20, batch_size=32)},
        "probabilities": {"probabilities": {"train": soft[:200], "valid": soft[200:]}},
    }[route]
    issues = csd.label_issues(data, split="all", **options)
    assert issues["split"].value_counts().to_dict() == {"train": 200, "valid": 100}
    flagged = issues[issues.flagged]
    assert flagged.index.tolist() == [5, 5] and set(flagged["split"]) == {"train", "valid"}

    issues.to_csv(tmp_path / "issues.csv")
    read = pd.read_csv(tmp_path / "issues.csv")
    shown = repr(csd.issue_gallery(read, data, n=2))
    assert "labelled 0, probably 1: train: 5" in shown and "labelled 3, probably 1: valid: 5" in shown
    assert csd.recommended_curriculum(read, data).scores.values.argmax() == 5

    held_out = csd.label_issues(data, split="valid", **options)
    assert len(held_out) == 100 and held_out.index[held_out.flagged].tolist() == [5]
    assert "probably 1: 5" in repr(csd.issue_gallery(held_out, data, n=1))
    with pytest.raises(ValueError, match="missing from the table"):
        csd.recommended_curriculum(held_out, data)


def test_examples_that_were_held_out_are_judged_from_rows_of_the_source(pets, rng):
    labels, wrong, probabilities = pets
    data = csd.Data.from_arrays(rng.normal(size=(400, 2)), labels)
    for given in (probabilities, pd.DataFrame(probabilities, columns=NAMES)):
        issues = csd.label_issues(data, probabilities=given, split="all").sort_index()
        assert issues.index.tolist() == list(range(400)) and f1_score(wrong, issues.flagged) > 0.9
    with pytest.raises(ValueError, match="no features for the valid split"):
        csd.label_issues(data, features=data.train.inputs(), split="all")


@pytest.fixture
def photos(tmp_path):
    folder = image_folder(tmp_path / "photos", ("a", "b"), count=20)
    (folder / "b/7.png").rename(folder / "a/moved.png")
    return csd.load(folder, valid_fraction=0)


def test_a_module_gives_the_features(photos):
    issues = csd.label_issues(photos, features=torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(2), torch.nn.Flatten()))
    assert issues.index[issues.flagged].tolist() == ["a/moved.png"] and issues.attrs["model"] == "Sequential"


def test_the_default_route_is_features_where_a_model_suits(photos, small, monkeypatch):
    embedded = []

    def embed(data, model, device, precision="auto"):
        embedded.append((model, {len(split) for split in data.splits.values()}))
        return csd.Features.from_values(data.train.inputs().reshape(len(data.train), -1), data)

    monkeypatch.setattr("curriculum_sd.models.embedding.embed", embed)
    assert csd.label_issues(small).attrs["route"] == "scratch"
    monkeypatch.setattr("curriculum_sd.models.embedding.suits_pretrained", lambda data: True)
    assert csd.label_issues(small, csd.Recipe("fcn-64", epochs=20)).attrs["route"] == "scratch" and not embedded
    assert csd.label_issues(small).attrs["route"] == "features"
    assert embedded == [("auto", {300})]  # the validation split is not embedded for nothing


def test_without_weights_it_trains_from_scratch_and_says_so(small, monkeypatch):
    data = small

    def embed(data, model, device, precision="auto"):
        raise WeightsUnavailableError("The model is not on this machine.")

    monkeypatch.setattr("curriculum_sd.models.embedding.embed", embed)
    monkeypatch.setattr("curriculum_sd.models.embedding.suits_pretrained", lambda data: True)
    with pytest.warns(csd.Notice, match="not on this machine.*from scratch"):
        issues = csd.label_issues(data)
    assert issues.attrs["route"] == "scratch" and "from scratch" in issues.attrs["notices"][0]
    with pytest.raises(WeightsUnavailableError):
        csd.label_issues(data, features="facebook/dinov2-small")


@pytest.mark.parametrize("seed", range(3))
def test_a_confusion_that_the_judge_has_learnt_is_still_found(digits, seed):
    truth = digits.train.labels
    slips = np.random.default_rng(seed).random(len(truth)) < 0.3
    labels = np.select([slips & (truth == 8), slips & (truth == 7)], [3, 1], truth)
    pixels = digits.train.inputs().reshape(len(truth), -1)
    probabilities = cross_val_predict(KNeighborsClassifier(15), pixels, labels, method="predict_proba")
    assert f1_score(labels != truth, csd.label_issues(labels, probabilities=probabilities).sort_index().flagged) > 0.7


def test_vectors_are_their_own_features_whatever_the_units_of_their_columns(rng):
    x, truth = clusters(rng)
    labels = swapped(truth, rng)
    in_other_units = x * 10.0 ** rng.integers(-4, 5, x.shape[1])
    issues = csd.label_issues(csd.Data.from_arrays(in_other_units, labels, valid_fraction=0)).sort_index()
    assert issues.attrs["route"] == "features" and f1_score(labels != truth, issues.flagged) > 0.9


def test_probabilities_need_only_the_labels_and_are_joined_by_name(pets):
    labels, wrong, probabilities = pets
    with warnings.catch_warnings(action="error"):
        plain = csd.label_issues(labels, probabilities=torch.tensor(probabilities)).sort_index()
    assert f1_score(wrong, plain.flagged) > 0.9 and plain.given.tolist() == labels.tolist()
    assert plain.attrs["route"] == "probabilities" and plain.attrs["chance"] == pytest.approx(0.25, abs=0.01)

    ids = [f"{number:03}.jpg" for number in range(400)]
    table = pd.DataFrame(probabilities, ids, NAMES).iloc[::-1, ::-1]
    named = csd.label_issues(pd.Series(labels, ids), probabilities=table).sort_index()
    assert named.index.tolist() == ids
    np.testing.assert_allclose(named.suspicion, plain.suspicion, atol=1e-3)
    with pytest.warns(csd.Notice, match="matched by name"):
        data = csd.Data.from_arrays(probabilities, labels, ids=ids, valid_fraction=0)
        assert csd.label_issues(data, probabilities=table).sort_index().flagged.equals(named.flagged)


def test_rounded_probabilities_with_zeros_still_serve(pets):
    labels, wrong, probabilities = pets
    sharp = softmax(2 * np.log(probabilities), axis=1).round(2)
    assert (sharp == 0).mean() > 0.3
    assert f1_score(wrong, csd.label_issues(labels, probabilities=sharp).sort_index().flagged) > 0.9


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (np.log, "logarithms"),
        (lambda p: 100 * p, "percentages"),
        (lambda p: np.log(p) + 3, "softmax"),
        (lambda p: np.where(p > 0.9, np.nan, p), "NaN"),
        (lambda p: p[:-1], "399 rows of probabilities for 400"),
        (lambda p: p[:, :3], "each of the 4 classes"),
        (lambda p: pd.DataFrame(p, columns=["cat", "dog", "fox", "cow"]), "Missing: 'hen'. Not classes: 'cow'"),
    ],
)
def test_what_cannot_be_probabilities_is_refused(pets, change, message):
    labels, _, probabilities = pets
    with pytest.raises(ValueError, match=message):
        csd.label_issues(labels, probabilities=change(probabilities))


def test_doubtful_probabilities_get_a_notice_that_stays_with_the_table(pets):
    labels, _, probabilities = pets
    echo = 0.05 + 0.8 * (labels[:, None] == NAMES)
    for given, message in ((probabilities[:, [1, 0, 2, 3]], "cat looks like dog"), (echo, "too good")):
        with pytest.warns(csd.Notice) as said:
            issues = csd.label_issues(labels, probabilities=given)
        assert message in issues.attrs["notices"][0] and issues.attrs["notices"] == [str(w.message) for w in said]


def test_bad_arguments_are_refused(small):
    with pytest.raises(ValueError, match="Choose from: train, valid, all"):
        csd.label_issues(small, split="test")
    with pytest.raises(ValueError, match="features and probabilities"):
        csd.label_issues(small, features=np.ones((300, 2)), probabilities=np.full((300, 10), 0.1))
    with pytest.raises(TypeError, match="only with probabilities"):
        csd.label_issues(small.train.labels)


def overlapping(seed, classes=4, distance=1.3, width=32, count=1000):
    rng = np.random.default_rng(seed)
    truth = rng.integers(classes, size=count)
    return (rng.normal(size=(count, width)) + distance * np.eye(width)[truth]).astype(np.float32), truth


@pytest.mark.parametrize("shape", [{}, {"classes": 3, "distance": 1}, {"classes": 2, "distance": 0.7, "width": 2}])
@pytest.mark.parametrize("route", ["features", "probabilities"])
def test_overlapping_classes_are_not_taken_for_wrong_labels(shape, route):
    for seed in range(3):
        x, truth = overlapping(seed, **shape)
        plain = cross_val_predict(LogisticRegression(), x, truth, method="predict_proba")
        issues = search(x, truth, seed=seed) if route == "features" else csd.label_issues(truth, probabilities=plain)
        assert issues.flagged.mean() <= 0.015
        assert issues.attrs["agreement"] > (plain.argmax(axis=1) == truth).mean() - 0.03
        assert issues.attrs["judge_error"] == pytest.approx(1 - issues.attrs["agreement"], abs=0.06)


def test_a_rare_class_that_overlaps_a_common_one_is_left_alone(rng):
    truth = (rng.random(2000) < 0.1).astype(int)
    x = rng.normal(size=(2000, 16)) + 1.8 * np.eye(16)[0] * truth[:, None]
    assert search(x.astype(np.float32), truth).flagged.mean() < 0.005


def test_a_class_that_is_often_given_one_other_label_is_found(rng):
    x, truth = clusters(rng, 1200)
    labels = np.where((truth == 0) & (rng.random(1200) < 0.3), 1, truth)
    assert f1_score(labels != truth, search(x, labels).flagged) > 0.9


def test_an_audit_says_that_classes_overlap_and_still_ranks_the_labels(rng):
    x, truth = overlapping(0)
    labels = swapped(truth, rng)
    audit = csd.audit(csd.Data.from_arrays(x, labels, valid_fraction=0), features=x)
    worst = audit.table[audit.table.kind == "label"].head(50)
    assert "The classes overlap" in audit.summary and (labels != truth)[worst.id].mean() > 0.2


def test_an_audit_that_could_judge_nothing_says_so_first(rng, tmp_path):
    x = rng.normal(size=(200, 32)).astype(np.float32)
    audit = csd.audit(csd.Data.from_arrays(x, np.arange(200) % 4 == 0, valid_fraction=0), features=x)
    assert audit.summary.startswith("None of the 200 labels could be judged") and "No label was" not in audit.summary
    assert "None of the 200 labels could be judged" in audit.save_review(tmp_path / "r.html").read_text("utf-8")
