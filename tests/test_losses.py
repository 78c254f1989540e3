"""Scores and curricula from losses alone, in a plain loop and in fastai."""

import random

import numpy as np
import pandas as pd
import pytest
import torch
from fastai.data.core import DataLoaders
from fastai.losses import BCEWithLogitsLossFlat, MSELossFlat
from sklearn.datasets import load_diabetes
from sklearn.metrics import roc_auc_score

import curriculum_sd as csd
from curriculum_sd.training.engine import Learner


def corrupted_task(task):
    """A linear task in which every tenth example has the opposite targets."""
    torch.manual_seed(0)
    x = torch.randn(300, 6)
    y = x @ torch.randn(6, 4)
    is_bad = np.arange(300) % 10 == 0
    y[is_bad] *= -1
    return x, (y > 0).float() if task == "multi-label" else (3 * y).round(), is_bad


def learner_for(task, callback):
    random.seed(0)  # fastai shuffles with it
    x, y, _ = corrupted_task(task)
    pairs = list(zip(x, y, strict=True))
    loss = BCEWithLogitsLossFlat() if task == "multi-label" else MSELossFlat()
    return Learner(DataLoaders.from_dsets(pairs, pairs, bs=16), torch.nn.Linear(6, 4), loss_func=loss, cbs=callback)


@pytest.mark.parametrize("task", ["regression", "multi-label"])
def test_fastai_records_any_task_and_follows_its_scores(task):
    recorder = csd.RecordDynamics()
    learner_for(task, recorder).fit(8, lr=0.3)
    scores = recorder.scores()
    assert scores.name == "mean_loss" and roc_auc_score(corrupted_task(task)[2], scores.values) > 0.9
    with pytest.raises(ValueError, match="only losses were recorded"):
        recorder.to_run()
    for curriculum in (
        csd.Curriculum(scores, csd.pacing.Linear(0.5, 1)),
        csd.online.SelfPaced(),
        csd.online.InfoBatch(),
    ):
        callback = csd.CurriculumCallback(curriculum)
        learner_for(task, callback).fit(3, lr=0.1)
        assert min(callback.pools) < 280


def test_an_early_example_is_not_called_hard(rng):
    difficulty = rng.lognormal(0, 0.3, 1000)
    recorder = csd.DynamicsRecorder(ids=[f"e{number}" for number in range(1000)])
    for step, positions in enumerate(np.arange(1000).reshape(-1, 10)):
        recorder.update(positions, losses=torch.tensor(difficulty[positions] * (1 + 4 * np.exp(-step / 25))))
    values = recorder.scores().values
    assert np.corrcoef(values, difficulty)[0, 1] > 0.95 and abs(np.corrcoef(values, np.arange(1000))[0, 1]) < 0.05


def test_examples_that_never_came_have_no_score_and_bad_calls_are_named():
    recorder = csd.DynamicsRecorder(ids=list("abc"))
    with pytest.raises(ValueError, match="reduction='none'"):
        recorder.update([0, 1], losses=torch.tensor(1.0))
    with pytest.raises(ValueError, match="takes losses"):
        recorder.update([0, 1], torch.zeros(2, 3))
    recorder.update([2, 0], losses=torch.tensor([-1.0, 3.0]))
    with pytest.warns(csd.Notice, match="1 of 3 examples gave no loss"):
        assert recorder.scores().to_frame().to_numpy().tolist() == [["a", 3.0], ["c", -1.0]]


def test_scores_of_ids_alone_are_saved_and_order_a_curriculum(tmp_path):
    scores = csd.Scores.load(csd.Scores.from_values([3.2, 1.1, 7.4, 0.5], ids=range(4)).save(tmp_path / "s.csv"))
    sampler = csd.CurriculumSampler(
        csd.Curriculum(scores, csd.pacing.Constant(0.5)), ids=range(4), steps=2, batch_size=2
    )
    assert [sorted(batch) for batch in sampler] == [[1, 3], [1, 3]]
    with pytest.warns(csd.Notice, match="starts its whole curriculum again"):
        list(sampler)
    with pytest.raises(TypeError, match="ids="):
        csd.Scores.from_values([1, 2])


def test_a_regression_target_is_pointed_to_the_losses():
    x, y = load_diabetes(return_X_y=True)
    with pytest.warns(csd.Notice, match="looks like a regression target.*DynamicsRecorder"):
        csd.Data.from_arrays(x, y)
    with pytest.raises(ValueError, match="continuous.*CurriculumTrainer"):
        csd.Data.from_arrays(x, y + 0.5)


@pytest.mark.parametrize("is_regression", [True, False])
def test_a_tabular_learners_ids_are_the_frames_index(is_regression, rng):
    from fastai.tabular.all import TabularDataLoaders, tabular_learner

    frame = pd.DataFrame({"x": rng.choice([-1.0, 1.0], 100) + rng.normal(0, 0.1, 100)}, index=range(500, 600))
    frame["y"] = frame.x.where(~frame.index.isin([507, 550]), -frame.x)
    frame["y"] = frame.y if is_regression else np.where(frame.y > 0, "high", "low")
    recorder = csd.RecordDynamics()
    loaders = TabularDataLoaders.from_df(
        frame, y_names="y", cont_names=["x"], valid_idx=range(10, 30), bs=20, num_workers=0
    )
    tabular_learner(loaders, layers=[8], cbs=recorder).fit(15, lr=0.03)
    scores = recorder.scores()
    assert sorted(scores.ids[scores.order()[-2:]]) == [507, 550]
