"""The recommended score, label errors, pruning and the two-stage search."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import image_folder, labelled
from scipy.stats import beta, spearmanr
from sklearn.metrics import roc_auc_score
from torch.utils.flop_counter import FlopCounterMode

import curriculum_sd as csd
from curriculum_sd.analysis import search
from curriculum_sd.base.seeds import derive
from curriculum_sd.cli import main
from curriculum_sd.scoring.inputs import standard_errors
from curriculum_sd.scoring.recommended import plan_members
from curriculum_sd.training import members

QUICK = csd.Recipe("fcn-64", epochs=8, batch_size=64)


def test_difficulty_is_its_formula_and_ignores_the_validation_split(small):
    recipe = replace(QUICK, epochs=3, augment="flip")
    scores, estimates = csd.scoring.difficulty(small, recipe, seed=2), []
    for member in range(4):
        run = csd.train(small, recipe, seed=derive(2, "difficulty", member))
        x = run.prepare(torch.from_numpy(small.train.inputs()))
        p = ((run.model(x) + run.model(x.flip(3))) / 2).double().softmax(1)[range(300), small.train.labels.tolist()]
        estimates.append(-0.75 * run.dynamics.log_odds.mean(0) - 0.25 * p.logit().detach().numpy())
    np.testing.assert_allclose(scores.values, np.mean(estimates, 0), atol=1e-5)
    assert scores.reliability == pytest.approx(spearmanr(sum(estimates[::2]), sum(estimates[1::2]))[0], abs=1e-4)
    blind = replace(small, valid=small.valid.take(np.arange(5)))
    assert np.array_equal(csd.scoring.difficulty(blind, recipe, seed=2).values, scores.values)


@pytest.mark.parametrize(("budget", "model"), [(1, "quicknet"), (3, "quicknet"), (5, "quickres"), (8, "quickres")])
def test_the_budget_bounds_the_arithmetic_really_done(digits, budget, model):
    data = replace(digits.sample(128), valid=digits.valid.take([0, 1]))
    recipe = csd.Recipe(epochs=6, validate_every=9)
    with FlopCounterMode(display=False) as one:
        csd.train(data, recipe)
    with FlopCounterMode(display=False) as spent:
        scores = csd.scoring.difficulty(data, recipe, budget=budget)
    assert spent.get_total_flops() / one.get_total_flops() == pytest.approx(scores.provenance["cost"], rel=0.03)
    assert budget / 2 < scores.provenance["cost"] <= budget and scores.provenance["recipe"]["model"] == model
    with pytest.raises(ValueError, match="too small"):
        plan_members(data, recipe, 0.2)


def test_uncertainty_is_the_spread_of_the_mean_and_follows_its_example(small, rng, tmp_path):
    truth = np.linspace(0, 50, 4000)
    estimates = truth + rng.normal(size=(2, 4000)) * (0.1 + truth / 100)
    errors = (estimates.mean(0) - truth) / standard_errors(estimates)
    assert 0.95 < errors.std() < 1.15

    scores = csd.scoring.difficulty(small, replace(QUICK, epochs=2))
    part = small.subset(small.train.ids[::-7])
    loaded = csd.Scores.load(scores.save(tmp_path / "s.csv"), part)
    assert np.array_equal(loaded.uncertainty, scores.uncertainty[::-7]) and loaded.reliability == scores.reliability
    assert list(pd.read_csv(tmp_path / "s.csv")) == ["id", "label", "difficulty"]
    np.testing.assert_allclose(csd.ensemble([scores, scores]).uncertainty, scores.uncertainty / 2**0.5)
    assert csd.ensemble([scores, scores], by="rank").uncertainty is None


def test_features_of_another_length_are_refused(rng, small):
    with pytest.raises(ValueError, match="lengths differ"):
        csd.scoring.difficulty(small, QUICK, features=rng.normal(size=(30, 5)))


def planted(digits, kind, rng):
    if kind == "rare":
        digits = digits.subset(digits.train.ids[(digits.train.labels < 7) | (rng.random(len(digits.train)) < 0.1)])
    truth, luck = digits.train.labels, rng.random(len(digits.train))
    if kind == "similar":
        return digits, np.where(luck < 0.3, np.array([0, 7, 2, 8, 9, 6, 6, 1, 8, 9])[truth], truth)
    if kind == "ambiguous":
        doubts = csd.train(digits, csd.Recipe("fcn-8", epochs=3), seed=9).predict("train")
        doubts[np.arange(len(truth)), truth] = 0
        return digits, np.where(luck < 0.2 * doubts.sum(1) / doubts.sum(1).mean(), doubts.argmax(1), truth)
    return digits, np.where(luck < 0.2, rng.permutation(truth), truth)


@pytest.mark.parametrize(("kind", "least"), [("uniform", 0.8), ("similar", 0.7), ("ambiguous", 0.6), ("rare", 0.8)])
def test_planted_errors_are_found(digits, rng, kind, least):
    clean, labels = planted(digits, kind, rng)
    issues = csd.label_issues(clean.with_labels(labels), QUICK)
    assert issues.suspicion.is_monotonic_decreasing and issues.index.name == "id"
    issues, wrong = issues.loc[clean.train.ids], labels != clean.train.labels
    assert roc_auc_score(wrong, issues.suspicion) > 0.92
    assert issues.flagged[wrong].mean() > least and wrong[issues.flagged].mean() > least
    assert (issues.suggested != issues.given)[issues.flagged].all()
    assert issues.flagged[~wrong & (labels >= 7)].mean() < 0.25


def test_clean_labels_are_left_alone_and_judged_by_models_that_never_saw_them(digits, monkeypatch):
    judged, real = [], members.steady_logits

    def spy(run, split):
        assert not set(run.data.train.ids) & set(split.ids)
        judged.extend(split.ids)
        return real(run, split)

    monkeypatch.setattr(members, "steady_logits", spy)
    issues = csd.label_issues(digits, QUICK)
    assert issues.flagged.mean() < 0.01 and set(judged) == set(digits.train.ids)
    with pytest.raises(ValueError, match="other data"):
        csd.issue_gallery(issues, digits.with_label_noise(0.1, seed=0))
    with pytest.raises(ValueError, match="at least 8"):
        csd.label_issues(digits.sample(5))


def test_the_issues_command_checks_every_file_and_keeps_text_as_text(tmp_path, capsys):
    folder = image_folder(tmp_path / "d", ("<script>a", "=1+1"), count=20)
    (folder / "=1+1/7.png").rename(folder / "<script>a/moved.png")
    table, page = tmp_path / "issues.csv", tmp_path / "review.html"
    assert main(["issues", str(folder), "--out", str(table), "--gallery", str(page), "--epochs", "20"]) == 0
    issues = pd.read_csv(table)
    assert list(issues) == ["id", "suspicion", "given", "suggested", "flagged", "judged"] and len(issues) == 40
    assert issues.iloc[0][["id", "suggested", "flagged"]].tolist() == ["<script>a/moved.png", "'=1+1", True]
    assert "<script" not in page.read_text() and "Flagged 1 of 40" in capsys.readouterr().out
    assert main(["issues", str(folder), "--out", str(table), "--gallery", str(table)]) == 2
    with pytest.raises(ValueError, match="held nothing out"):
        csd.Study({"source": folder, "valid_fraction": 0}, out=tmp_path / "study").run()


@pytest.mark.parametrize("case", range(40))
def test_pruning_properties(case):
    rng = np.random.default_rng(case)
    labels = np.concatenate([[0, 1], rng.choice(4, rng.integers(5, 200), p=[0.6, 0.3, 0.08, 0.02])])
    data, keep = labelled(labels), rng.uniform(0.02, 1)
    scores = csd.Scores.from_values(rng.exponential(size=len(labels)).round(rng.integers(3)), data)
    count, sizes = max(1, round(keep * len(labels))), np.bincount(data.train.labels)
    for strategy in ("window", "coverage", "hardest", "easiest", "random"):
        for balance in ("none", "proportional", "equal"):
            options = {"keep": keep, "strategy": strategy, "balance": balance, "seed": case}
            kept = csd.prune(scores, **options)
            assert len(set(kept)) == len(kept) == count
            assert set(csd.prune(scores.select(rng.permutation(scores.ids)), **options)) == set(kept)
            mask, got = np.isin(scores.ids, kept), np.bincount(scores.labels[kept], minlength=len(sizes))
            if balance == "proportional":
                assert (abs(got - count * sizes / len(labels)) < len(sizes)).all()
                assert got.all() or count < len(sizes)
            if balance == "equal":
                assert ((got >= got.max() - 1) | (got == sizes)).all()
            if strategy in ("easiest", "hardest"):
                values = scores.values * (1 if strategy == "easiest" else -1)
                for group in [mask | True] if balance == "none" else [scores.labels == code for code in range(4)]:
                    assert values[group & mask].max(initial=-np.inf) <= values[group & ~mask].min(initial=np.inf)


def test_coverage_spreads_over_the_range_and_drops_the_hardest(rng):
    scores = csd.Scores(values=rng.exponential(size=20_000), ids=np.arange(20_000), name="s")
    kept = scores.values[csd.prune(scores, keep=0.05, strategy="coverage", balance="none")]
    edge = np.quantile(scores.values, 1 - 0.35 * 0.95**2)
    assert kept.max() <= edge and np.ptp(np.histogram(kept, 10, (0, edge))[0]) <= 4
    for options, message in (
        ({"strategy": "hard"}, "Choose from: coverage"),
        ({"keep": 50}, "at most 1"),
        ({}, "no labels"),
    ):
        with pytest.raises(ValueError, match=message):
            csd.prune(scores, **{"keep": 0.5} | options)


@pytest.mark.parametrize(("keep", "first", "end"), [(0.1, 100, 717), (0.4, 100, 874), (0.95, 50, 1000), (1, 0, 1000)])
def test_the_default_pruning_spreads_over_a_window_of_ranks_whatever_the_scale(keep, first, end):
    scores = csd.Scores(values=np.arange(1000.0), ids=np.arange(1000), name="s")
    kept = csd.prune(scores, keep=keep, balance="none")
    assert first <= kept.min() and kept.max() < end
    assert np.ptp(np.histogram(kept, 5, (first, end))[0]) <= 2
    assert np.array_equal(kept, csd.prune(replace(scores, values=scores.values**5), keep=keep, balance="none"))


def test_dual_equals_its_definition(small):
    run = csd.train(small, replace(QUICK, epochs=5))
    p = pd.DataFrame(run.dynamics.probability)
    expected = ((1 - p.rolling(3).mean()) * p.rolling(3).std()).mean()
    np.testing.assert_allclose(csd.scoring.dual(run, window=3).values, expected, atol=1e-6)
    kept = csd.prune(csd.scoring.dual(run), keep=0.2, strategy="dual", confidence=csd.scoring.confidence(run))
    assert len(set(kept)) == 60
    with pytest.raises(ValueError, match="confidence=scoring.confidence"):
        csd.prune(csd.scoring.dual(run), keep=0.2, strategy="dual")
    with pytest.raises(ValueError, match="from 0 to 1"):
        csd.prune(csd.scoring.dual(run), keep=0.2, strategy="dual", confidence=-csd.scoring.confidence(run))
    with pytest.raises(ValueError, match="two epochs or more"):
        csd.scoring.dual(csd.train(small, replace(QUICK, epochs=1)))


def test_dual_draws_in_proportion_to_its_score_times_a_beta_density():
    values, p = np.array([0.1, 0.2, 0.3, 0.05]), np.array([0.6, 0.7, 0.5, 0.8])
    scores = csd.Scores(values=values, ids=np.arange(4), name="dual")
    options = {"keep": 0.25, "strategy": "dual", "balance": "none", "confidence": replace(scores, values=1 - p)}
    drawn = np.bincount([csd.prune(scores, seed=seed, **options)[0] for seed in range(2000)]) / 2000
    b = 15 * (1 - p.mean()) * (1 - 0.75**4)
    weights = values * beta.pdf(p, 16 - b, b)
    np.testing.assert_allclose(drawn, weights / weights.sum(), atol=0.03)


def test_the_pruning_curve_is_that_of_plain_runs_at_equal_steps(small):
    scores, recipe = csd.scoring.stddev(small), replace(QUICK, epochs=2)
    table = csd.pruning_curve(small, recipe, scores, keep=[0.4], strategies=["hardest"], seeds=2)
    assert table[["strategy", "keep"]].values.tolist() == [["random", 0.4], ["hardest", 0.4], ["random", 1]]
    part = small.subset(csd.prune(scores, keep=0.4, strategy="hardest"))
    expected = np.mean([csd.train(part, replace(recipe, epochs=None, steps=10), seed=seed).accuracy for seed in (0, 1)])
    assert table.accuracy[1] == pytest.approx(expected) and table.gain[1] == pytest.approx(expected - table.accuracy[0])


def test_the_search_has_two_stages_and_never_sees_the_validation_split(small, monkeypatch):
    calls = []

    def spy(data, recipe, *, curriculum, **options):
        assert not (set(data.train.ids) | set(small.valid.ids)) & set(data.valid.ids) and recipe.steps == 40
        calls.append((recipe.lr, recipe.schedule.every, curriculum.pacing.keep))
        return csd.train(data, recipe, curriculum=curriculum, **options)

    monkeypatch.setattr(search, "train", spy)
    recipe = replace(QUICK, schedule=csd.StepDecay(2, 5))
    plan = csd.Curriculum(csd.scoring.stddev(small), csd.pacing.Constant(0.5))
    grids = {"optimizer": {"lr": [0.01, 0], "every": [1, 50]}, "pacing": {"keep": [0.1, 1]}}
    found = csd.two_stage_search(small, recipe, plan, **grids)
    assert calls == [(0.01, 1, 0.5), (0.01, 50, 0.5), (0, 1, 0.5), (0, 50, 0.5), (0.01, 50, 0.1), (0.01, 50, 1)]
    assert found.recipe == replace(recipe, lr=0.01, schedule=csd.StepDecay(2, 50))
    assert found.curriculum.pacing.keep == found.table.keep[found.table.accuracy[4:].idxmax()]
    with pytest.raises(ValueError, match="Choose from: keep"):
        csd.two_stage_search(small, recipe, plan, pacing={"inc": [2]})


def test_models_that_learn_nothing_say_so_and_a_gallery_takes_some_rows(rng):
    data = csd.Data.from_arrays(rng.normal(size=(200, 8)), np.arange(200) % 10, valid_fraction=0)
    with pytest.warns(csd.Notice, match="do not trust the flags"):
        issues = csd.label_issues(data, replace(QUICK, epochs=2))
    assert [csd.issue_gallery(issues.head(count), data).html.count("<img") for count in (0, 5)] == [0, 5]


def test_a_small_quota_still_covers_the_range():
    scores = csd.Scores(values=np.linspace(0, 1, 400) ** 4, ids=np.arange(400), name="s")
    kept = scores.values[csd.prune(scores, keep=0.0125, balance="none", cutoff=0, bins=50)]
    assert np.histogram(kept, 5, (0, 1))[0].tolist() == [1] * 5


def test_a_class_smaller_than_the_fold_count_is_named_and_still_judged(small):
    rare = small.train.ids[small.train.labels == 7]
    data = small.subset(np.setdiff1d(small.train.ids, rare[2:]))
    with pytest.warns(csd.Notice, match="fewer examples than the 3 folds.*'7'"):
        assert csd.label_issues(data, csd.Recipe("fcn-8", epochs=3)).suspicion[rare[:2]].between(0, 1).all()
