import numpy as np
import pandas as pd
import pytest
from scipy.stats import t, ttest_rel

import curriculum_sd as csd
from curriculum_sd.analysis import compare as module
from curriculum_sd.analysis.intervals import correlation_interval, paired_interval


def comparison(values, arms=("a",), **options):
    controls = {arm: f"random({arm})" for arm in arms}
    return csd.Comparison(pd.DataFrame(values, columns=["uniform", *arms, *controls.values()]), controls, **options)


def test_intervals_equal_scipys_with_bonferroni(rng):
    result = comparison(rng.normal(0.8, 0.01, (5, 5)), ("a", "b"))
    for column, other in (("gain", "uniform"), ("order_gain", "random(b)")):
        expected = ttest_rel(result.accuracies.b, result.accuracies[other]).confidence_interval(0.975)
        assert result.table.loc["b", [f"{column}_low", f"{column}_high"]].tolist() == pytest.approx(list(expected))


@pytest.mark.parametrize("arms", [1, 7])
def test_a_paired_interval_is_the_textbook_one_of_the_seeds_that_have_a_result(rng, arms):
    differences = rng.normal(size=6)
    half_width = t.ppf(1 - 0.025 / arms, 5) * differences.std(ddof=1) / np.sqrt(6)
    interval = paired_interval(pd.Series([*differences, np.nan]), arms)
    assert interval == pytest.approx(differences.mean() + np.array([0, -half_width, half_width]))


@pytest.mark.parametrize("values", [[0.68, -0.37, 0.49], [0.99, -0.99], [1, 1, 0.5], [-1, 1], [-0.9, -0.99, -0.8]])
def test_an_interval_on_a_correlation_stays_within_its_range(values):
    interval = correlation_interval(pd.Series(values))
    assert -1 <= interval.low < interval.mean < interval.high <= 1


def test_an_interval_on_a_correlation_covers_the_true_one_19_times_in_20(rng):
    trials = 600
    covered = 0
    for _ in range(trials):
        samples = rng.multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], size=(3, 50))
        interval = correlation_interval(pd.Series([np.corrcoef(sample.T)[0, 1] for sample in samples]))
        covered += interval.low <= 0.9 <= interval.high
    assert covered / trials == pytest.approx(0.95, abs=3 * np.sqrt(0.05 * 0.95 / trials))


def test_correlations_with_no_spread_have_no_bounds_and_other_numbers_are_refused():
    assert correlation_interval(pd.Series([1.0, 1.0])).text(".2f") == "1.00"
    with pytest.raises(ValueError, match="between -1 and 1"):
        correlation_interval(pd.Series([0.5, 27]))


@pytest.mark.parametrize("arms", [("a",), ("a", "b", "c")])
def test_no_true_difference_is_declared_about_one_time_in_twenty_at_most(rng, arms):
    trials, declared = 600, 0
    for _ in range(trials):
        verdict = comparison(rng.normal(0.8, 0.02, (5, 1)) + rng.normal(0, 0.01, (5, 1 + 2 * len(arms))), arms).verdict
        declared += "better" in verdict or "worse" in verdict
    assert 0.02 < declared / trials < 0.05 + 2 * np.sqrt(0.05 * 0.95 / trials)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ([[0.5, 0.9, 0.5]], "no verdict, because one seed"),
        ([[0.5, 0.6, 0.5], [0.7, 0.8, 0.7], [0.1, 0.2, 0.3]], "no verdict, because the difference has no variance"),
        ([[0.5, 0.7, 0.5], [0.5, 0.71, 0.5], [0.5, 0.72, 0.5]], "It is better than a random order"),
        ([[0.5, 0.7, 0.71], [0.5, 0.71, 0.7], [0.5, 0.72, 0.72]], "order may play no part"),
        ([[0.9, 0.7, 0.71], [0.9, 0.71, 0.7], [0.9, 0.72, 0.72]], "worse than uniform"),
        ([[0.5, 0.52, 0.5], [0.5, 0.49, 0.5]], "one ranking and one validation set"),
    ],
)
def test_verdicts(values, words):
    assert words in comparison(values).verdict


def test_controls_are_shared_names_stay_text_and_a_diverged_arm_has_no_result(small, monkeypatch):
    calls, scores, pace = [], csd.scoring.stddev(small), csd.pacing.Linear(0.2, 0.8)

    def train(data, recipe, *, curriculum, seed, **options):
        calls.append(curriculum)
        if curriculum and curriculum.order == "hard_first" and seed == 1:
            raise csd.DivergedError("It diverged.")
        return csd.train(data, recipe, curriculum=curriculum, seed=seed)

    monkeypatch.setattr(module, "train", train)
    arms = {
        "<b>$x^$": csd.Curriculum(scores, pace),
        "hard": csd.Curriculum(scores, pace, order="hard_first"),
        "log": csd.Curriculum(scores, csd.pacing.Log()),
    }
    result = csd.compare(small, recipe := csd.Recipe("fcn-8", steps=9, batch_size=32), arms, seeds=3)
    assert len(calls) == 3 * (1 + 3 + 2) and len(result.table) == 7
    assert result.accuracies["random(hard)"].equals(result.accuracies["random(<b>$x^$)"])
    assert result.accuracies.uniform[2] == csd.train(small, recipe, seed=2).accuracy
    assert result.table.loc["hard"].isna().all() and "hard: no verdict, because a run of hard failed" in result.verdict
    assert "<b>" not in result._repr_html_()
    with pytest.raises(ValueError, match="name of a control"):
        csd.compare(small, recipe, {"uniform": arms["log"]})


def test_steps_to_uniform():
    values = {"uniform": [[0.5, 0.8], [0.6, 0.7]], "a": [[0.8, 0.9], [0.6, 0.7]], "random(a)": [[0.9, 0.9], [0.5, 0.6]]}
    rows = [
        (arm, seed, 10 * at + 10, value)
        for arm in values
        for seed in (0, 1)
        for at, value in enumerate(values[arm][seed])
    ]
    curves = pd.DataFrame(rows, columns=["arm", "seed", "step", "valid_accuracy"])
    table = comparison([[0.8, 0.9, 0.9], [0.7, 0.7, 0.6]], curves=curves).table
    np.testing.assert_array_equal(table.steps_to_uniform, [20, 15, np.nan])
