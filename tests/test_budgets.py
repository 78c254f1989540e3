"""Verdicts at equal arithmetic and time, on a user's own runs, and what they say of the scoring."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_1samp

import curriculum_sd as csd
from curriculum_sd.analysis.comparison import Outcome
from curriculum_sd.analysis.intervals import seeds_to_show

DENSE = csd.Recipe("fcn-8", steps=12, batch_size=50)
PACING = csd.pacing.Linear(0.3, 0.5)


def test_at_equal_compute_uniform_sampling_gets_the_scoring_s_steps(small):
    scores = csd.scoring.aum(csd.train(small, replace(DENSE, steps=30)))
    result = csd.compare(small, DENSE, {"aum": csd.Curriculum(scores, PACING)}, seeds=2, budget="compute")
    longer = [csd.train(small, replace(DENSE, steps=42), seed=seed).accuracy for seed in range(2)]
    assert result.accuracies["uniform(aum)"].tolist() == longer
    assert result.table.gain["aum"] == pytest.approx(result.accuracies.aum.mean() - np.mean(longer))
    assert result.table.scoring_cost["aum"] == 2.5
    assert "cost as much as 2.5 trainings" in result.verdict and "42 steps" in result.verdict


def test_a_cheaper_arm_meets_a_shorter_rival_and_dcl_pays_for_its_reference(small):
    recipe = csd.Recipe(steps=16, batch_size=50, model_options={"width": 2})
    arms = {"sizes": csd.online.Resolution([0.5, 1]), "dcl": csd.DynamicCurriculum(keep=0.9)}
    result = csd.compare(small, recipe, arms, seeds=1, budget="compute")
    assert result.table.cost["uniform(sizes)"] == (0.25 + 1) / 2
    assert result.table.cost["uniform(dcl)"] == pytest.approx(result.table.cost["dcl"], abs=1 / 16)
    assert result.table.cost["dcl"] > 2


def simulated_attempts(monkeypatch, accuracy, seconds_a_step):
    """Replaces training, with a clock that counts steps."""
    from curriculum_sd.analysis import compare as module

    class Run:
        def __init__(self, data, recipe, curriculum, seed, **options):
            self.data = data
            self.accuracy = self.metric_value = accuracy(recipe.steps, curriculum, seed)
            steps = pd.Index([recipe.steps], name="step")
            self.history = pd.DataFrame({"valid_accuracy": self.accuracy, "pool": 1}, index=steps)
            seconds = recipe.steps * seconds_a_step(curriculum)
            self.provenance = {
                "seconds": seconds,
                "operations": recipe.steps,
                "validated": {str(recipe.steps): seconds},
            }

    monkeypatch.setattr(module, "train", Run)


def test_at_equal_time_the_baseline_gets_the_arm_s_seconds_and_the_scoring_s(small, monkeypatch):
    simulated_attempts(monkeypatch, lambda steps, plan, seed: 0.5 + steps / 100, lambda plan: 0.5 if plan else 1)
    scores = replace(csd.scoring.stddev(small), effort=[(9, 0)])
    result = csd.compare(small, DENSE, {"mine": csd.Curriculum(scores, PACING)}, seeds=2, budget="time")
    assert result.times.loc["mine"].tolist() == [6, 9, 15] and result.times.training["uniform(mine)"] == 15
    assert result.table.gain["mine"] == pytest.approx(-0.03)
    assert "The scoring took 9.0 s." in result.verdict and "Seconds" in repr(result)


def test_the_time_to_uniform_s_accuracy_is_that_of_the_first_validation_to_reach_it():
    history = pd.DataFrame({"valid_accuracy": [0.5, math.nan, 0.8, 0.7]}, index=[1, 2, 3, 4])
    outcome = Outcome(0.7, history, validated={"1": 10, "3": 30, "4": 40})
    assert outcome.seconds_to(0.7) == 30 and outcome.after(5).seconds_to(0.5) == 15
    assert math.isnan(outcome.seconds_to(0.9))


def test_a_scoring_s_cost_survives_a_file_and_a_shared_run_counts_once(small, tmp_path):
    run = csd.train(small, DENSE)
    both = csd.ensemble([csd.scoring.aum(run), csd.scoring.confidence(run)], by="rank")
    arms = {
        "file": csd.Scores.load(both.save(tmp_path / "scores.csv"), small),
        "folds": csd.scoring.cv_loss(small, DENSE, folds=3),
        "pixels": csd.scoring.stddev(small),
        "own": csd.Scores.from_values(np.arange(300), small),
    }
    result = csd.compare(small, DENSE, {name: csd.Curriculum(each, PACING) for name, each in arms.items()}, seeds=2)
    np.testing.assert_array_equal(result.table.scoring_cost[list(arms)], [1, 3, 0, np.nan])
    assert (
        "for pixels trained no network" in result.verdict and "for own had a cost that is not known" in result.verdict
    )


def test_the_recommended_curriculum_and_a_study_know_their_scoring_s_cost(small, tmp_path):
    plan = csd.recommended_curriculum(csd.label_issues(small, DENSE), small)
    assert csd.compare(small, DENSE, {"plan": plan}, seeds=1).table.scoring_cost["plan"] == 4
    study = csd.Study(small, replace(DENSE, steps=60), out=tmp_path, seeds=2, scores=["aum"], label_issues=False)
    assert "The scoring cost as much as 2.0 trainings." in study.run(workers=1, verbose=False).verdict


def test_an_unknown_budget_and_a_rival_s_name_are_refused(small):
    arm = csd.online.SuperLoss()
    with pytest.raises(ValueError, match="steps, compute, time"):
        csd.compare(small, DENSE, {"a": arm}, budget="epochs")
    with pytest.raises(ValueError, match="name of a control"):
        csd.compare(small, DENSE, {"a": arm, "uniform(a)": arm}, budget="time")


def test_own_runs_give_what_compare_gives(small):
    arms = {"paced": csd.Curriculum(csd.scoring.stddev(small), PACING), "weighted": csd.online.SuperLoss()}
    own = csd.compare_runs(
        lambda plan, seed: csd.train(small, DENSE, curriculum=plan, seed=seed).accuracy, arms, seeds=3
    )
    ours = csd.compare(small, DENSE, arms, seeds=3)
    pd.testing.assert_frame_equal(own.table.iloc[:, :7], ours.table.iloc[:, :7])
    assert "equal budget is up to it" in own.verdict and "<img" not in own._repr_html_()


def test_a_late_failure_of_an_own_run_voids_only_its_arm():
    def train(plan, seed):
        if plan == csd.online.InfoBatch() and seed == 2:
            raise MemoryError("too large")
        return 0.5 + seed**2 / 100 * (plan is not None)

    arms = {"a": csd.online.InfoBatch(), "b": csd.online.SuperLoss()}
    with pytest.warns(csd.Notice, match="MemoryError on seed 2"):
        result = csd.compare_runs(train, arms, seeds=3)
    assert math.isnan(result.table.gain["a"]) and result.table.gain["b"] == pytest.approx(0.05 / 3)


@pytest.mark.parametrize(
    ("returned", "message"), [(87.5, "not in percent"), (None, "one accuracy"), ([1, 2], "one accuracy")]
)
def test_an_own_run_must_return_a_share(returned, message):
    with pytest.raises((TypeError, ValueError), match=message):
        csd.compare_runs(lambda plan, seed: returned, {"a": csd.online.SuperLoss()})


@pytest.mark.parametrize(("difference", "arms"), [(1.0, 1), (0.5, 1), (1.0, 4)])
def test_the_advised_seeds_show_the_difference_four_times_in_five(rng, difference, arms):
    seeds = seeds_to_show(difference, 1, arms)
    shown = [
        np.mean(ttest_1samp(rng.normal(difference, 1, (4000, count)), 0, axis=1).pvalue < 0.05 / arms)
        for count in (seeds, math.floor(0.8 * seeds))
    ]
    assert shown[1] < 0.78 < shown[0] < 0.88


def test_an_unclear_verdict_says_how_many_seeds_would_settle_it():
    accuracies = pd.DataFrame({"uniform": 0.8, "a": [0.80, 0.81, 0.82], "random(a)": 0.8})
    assert (
        "About 10 new seeds would show a difference of 1.0 points"
        in csd.Comparison(accuracies, {"a": "random(a)"}).verdict
    )
