"""Verdicts, best states, searches and studies under any metric."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.datasets import make_classification

import curriculum_sd as csd
from curriculum_sd.training.metrics import METRICS

RECIPE = csd.Recipe("fcn-16", epochs=4)
REFERENCES = {
    "accuracy": lambda y, p: metrics.accuracy_score(y, p.argmax(1)),
    "balanced_accuracy": lambda y, p: metrics.balanced_accuracy_score(y, p.argmax(1)),
    "macro_f1": lambda y, p: metrics.f1_score(y, p.argmax(1), average="macro"),
    "loss": lambda y, p: metrics.log_loss(y, p, labels=range(p.shape[1])),
}


@pytest.fixture(scope="module")
def skewed():
    x, y = make_classification(2000, 12, n_informative=8, n_classes=3, weights=[0.9, 0.07, 0.03], random_state=0)
    return csd.Data.from_arrays(x, y)


def plan_for(data):
    return csd.Curriculum(csd.scoring.stddev(data), csd.pacing.Linear(0.1, 0.9), balance="equal")


@pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")
@pytest.mark.parametrize("name", REFERENCES)
@pytest.mark.parametrize("classes_with_examples", [3, 4])
def test_each_metric_is_that_of_scikit_learn(name, classes_with_examples, rng):
    labels, probabilities = rng.integers(classes_with_examples, size=60), rng.dirichlet(np.ones(4), 60)
    assert METRICS[name](labels, probabilities) == pytest.approx(REFERENCES[name](labels, probabilities))


@pytest.mark.parametrize("name", ["loss", "macro_f1"])
def test_the_best_state_goes_by_the_metric_and_is_saved(name, skewed, tmp_path):
    recipe = csd.Recipe("fcn-64", epochs=12, lr=0.1, schedule="constant", select="best", validate_every=1)
    run = csd.train(skewed.sample(200), recipe, metric=name)
    values = run.history.valid_metric.dropna()
    assert run.metric_value == (values.min() if name == "loss" else values.max())
    assert run.metric_value == pytest.approx(REFERENCES[name](skewed.valid.labels, run.predict()), rel=1e-4)
    again = csd.Run.load(run.save(tmp_path / "run.safetensors"), run.data)
    assert (again.metric_value, again.best_epoch) == (run.metric_value, run.best_epoch)


def test_skewed_classes_get_both_verdicts(skewed):
    comparison = csd.compare(skewed, RECIPE, {"equal": plan_for(skewed)}, seeds=3)
    runs = [csd.train(skewed, RECIPE, curriculum=plan_for(skewed), seed=seed) for seed in range(3)]
    expected = np.mean([REFERENCES["balanced_accuracy"](skewed.valid.labels, run.predict()) for run in runs])
    assert comparison.table.balanced_accuracy["equal"] == pytest.approx(expected)
    assert "The two disagree" in comparison.verdict
    chosen = csd.compare(skewed, RECIPE, {"equal": plan_for(skewed)}, seeds=3, metric="balanced_accuracy")
    assert chosen.table.gain_low["equal"] > 0 and "disagree" not in chosen.verdict
    assert chosen.plot() is not None


def test_a_higher_error_is_worse(skewed, rng):
    luck = rng.normal(0, 1, (5, 3))

    def rmse(curriculum, seed):
        kind = 0 if curriculum is None else 1 + (curriculum.order == "random")
        return 55 + 8 * (kind == 1) + luck[seed, kind]

    comparison = csd.compare_runs(rmse, {"plan": plan_for(skewed)}, metric="rmse", higher_is="worse")
    expected = stats.ttest_rel(luck[:, 0], luck[:, 1] + 8).confidence_interval()
    assert comparison.table.loc["plan", ["gain_low", "gain_high"]].tolist() == pytest.approx(expected)
    assert "worse than uniform" in comparison.verdict and "points" not in comparison.verdict
    with pytest.raises(ValueError, match="Say which way rmse runs"):
        csd.compare_runs(rmse, {"plan": plan_for(skewed)}, metric="rmse")
    with pytest.raises(ValueError, match="give its name as metric="):
        csd.compare_runs(rmse, {"plan": plan_for(skewed)})


def test_the_search_takes_the_lowest_loss(skewed):
    grids = {"optimizer": {"lr": [1e-5, 0.02]}, "pacing": {"start": [0.1, 0.9]}}
    found = csd.two_stage_search(skewed, RECIPE, plan_for(skewed), **grids, metric="loss")
    assert found.recipe.lr == 0.02 and found.table.loss[0] > found.table.loss[1]


def test_a_study_by_a_column_of_the_table_and_a_metric_of_ones_own(skewed, tmp_path, rng):
    table = pd.DataFrame(skewed.train.inputs()[:300]).add_prefix("x").assign(label=skewed.train.labels[:300])
    table["snr"] = rng.random(300)

    def findings(power):
        metric = csd.Metric("miss", lambda y, p: np.mean((1 - p[np.arange(len(y)), y]) ** power), higher_is="worse")
        scores = [{"column": "snr", "higher_is": "easier"}, "x0"]
        study = csd.Study(table, RECIPE, out=tmp_path, seeds=2, scores=scores, metric=metric, label_issues=False)
        result = study.run(workers=1, verbose=False)
        run = result.run("uniform", seed=0)
        assert result.comparison.accuracies.uniform[0] == pytest.approx(metric(run.data.valid.labels, run.predict()))
        return result

    first, second = findings(1), findings(2)
    assert second.comparison.table.miss["uniform"] < first.comparison.table.miss["uniform"]
    assert first.scores["snr"].values == pytest.approx(-table.snr[first.scores["snr"].ids])
    assert first.scores["x0"].values == pytest.approx(table.x0[first.scores["x0"].ids])
    assert "validation miss" in first.report.read_text()
