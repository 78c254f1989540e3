"""A user's own curriculum, through everything that takes one."""

import ast
import copy
import pickle
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from fastai.data.load import DataLoader as FastaiLoader
from fastai.optimizer import SGD
from helpers import Spy, Stop, same_weights
from torch.nn import functional as F
from torch.utils.data import DataLoader

import curriculum_sd as csd
from curriculum_sd.base.identity import content_key
from curriculum_sd.study import tasks
from curriculum_sd.training.engine import Callback, DataLoaders, Learner

RECIPE = csd.Recipe("fcn-8", epochs=3, batch_size=50)


@dataclass(frozen=True)
class Hardest(csd.BaseCurriculum):
    """Uses all of the protocol: losses, weights, the input's size, and each kind of state."""

    temperature: float = 1.0
    scale: float = 1.0
    informed: bool = True
    key = "1"

    def start(self, setup):
        policy = HardestPolicy(self, setup)
        policy.state = {"loss": np.full(setup.n, 9.0), "mean": torch.zeros(()), "seen": 0}
        return policy

    def control(self):
        return replace(self, informed=False, temperature=1.0)


class HardestPolicy(csd.Policy):
    def batch(self, step):
        order = self.setup.random(step).permutation(self.setup.n)
        if self.curriculum.informed:
            order = order[np.argsort(-self.state["loss"][order], kind="stable")]
        return csd.Batch(order[: self.setup.batch_size], scale=self.curriculum.scale if step < 2 else 1)

    def weigh(self, batch, losses):
        return torch.sigmoid((self.state["mean"] - losses) / self.curriculum.temperature)

    def observe(self, batch, losses):
        self.state["loss"][batch.positions] = losses.numpy()
        self.state["seen"] += 1
        self.state["mean"] = self.state["mean"] + (losses.mean() - self.state["mean"]) / self.state["seen"]


@dataclass(frozen=True)
class Serving(csd.BaseCurriculum):
    """Serves whatever its function gives. It has no key."""

    choose: object

    def start(self, setup):
        return type("Chooser", (csd.Policy,), {"batch": lambda policy, step: self.choose(setup, step)})(self, setup)

    def control(self):
        return self


def by_hand(model, x, y, steps, batch_size, lr, radius=None):
    """`Hardest` with plain SGD or SAM, written without the library's loop."""
    last, means = np.full(len(y), 9.0), []
    setup = csd.Setup(ids=np.arange(len(y)), steps=steps, batch_size=batch_size, align=None)
    for step in range(steps):
        at = sorted(setup.random(step).permutation(len(y)), key=lambda row: -last[row])[:batch_size]
        losses = F.cross_entropy(model(x[at]), y[at], reduction="none")
        weights = torch.sigmoid(float(np.mean(means or [0])) - losses.detach())
        gradients = torch.autograd.grad((weights * losses).mean(), list(model.parameters()))
        if radius:
            uphill, length = copy.deepcopy(model), torch.cat([g.flatten() for g in gradients]).norm()
            for parameter, gradient in zip(uphill.parameters(), gradients, strict=True):
                parameter.data += radius * gradient / length
            again = (weights * F.cross_entropy(uphill(x[at]), y[at], reduction="none")).mean()
            gradients = torch.autograd.grad(again, list(uphill.parameters()))
        for parameter, gradient in zip(model.parameters(), gradients, strict=True):
            parameter.data -= lr * gradient
        last[at] = losses.detach().numpy()
        means.append(float(losses.detach().mean()))
    return model


@pytest.fixture
def points(rng):
    x = rng.normal(size=(40, 3)).astype(np.float32)
    return torch.from_numpy(x), torch.from_numpy((x[:, 0] > 0).astype(np.int64))


@pytest.mark.parametrize("optimizer", ["sgd", "sam"])
def test_train_follows_a_policy_as_a_loop_by_hand_does(points, optimizer):
    x, y = points
    recipe = csd.Recipe("fcn-4", steps=12, batch_size=8, optimizer=optimizer, momentum=0, lr=0.5, schedule="constant")
    run = csd.train(csd.Data.from_arrays(x, y, x, y), recipe, curriculum=Hardest())
    expected = by_hand(run._initial_model(), run.prepare(x), y, 12, 8, 0.5, 0.05 if optimizer == "sam" else None)
    torch.testing.assert_close(run.model.state_dict(), expected.state_dict())
    assert run.provenance["curriculum"] == {"name": "Hardest", "temperature": 1.0, "scale": 1.0, "informed": True}


@pytest.mark.parametrize("kind", [DataLoader, FastaiLoader])
def test_a_users_learner_follows_it_too_across_fits_and_despite_workers(points, kind):
    x, y = points
    items, model = list(zip(x, y, strict=True)), torch.nn.Linear(3, 2)
    expected = by_hand(copy.deepcopy(model), x, y, 15, 8, 0.5)
    loaders = DataLoaders(kind(items, batch_size=8, num_workers=1), kind(items, batch_size=8))
    callbacks = [csd.CurriculumCallback(Hardest(), total_steps=15), csd.RecordDynamics()]
    learn = Learner(loaders, model, loss_func=torch.nn.CrossEntropyLoss(), opt_func=SGD, cbs=callbacks)
    with learn.no_logging(), learn.no_bar():
        learn.fit(1, lr=0.5)
        learn.fit(2, lr=0.5)
    torch.testing.assert_close(model.state_dict(), expected.state_dict())
    assert callbacks[1].to_run().provenance["curriculum"] == "Hardest(temperature=1.0, scale=1.0, informed=True)"


def test_dcl_with_a_reference_serves_a_users_learner_as_it_serves_train(small):
    recipe = replace(RECIPE, optimizer="sgd", momentum=0, lr=0.1, schedule="constant")
    dynamic = csd.DynamicCurriculum(keep=0.5, reference=csd.train(small, recipe))
    run = csd.train(small, recipe, curriculum=dynamic)
    x, y = run.prepare(torch.from_numpy(small.train.inputs())), torch.tensor(small.train.labels)
    items, model = list(zip(x, y, strict=True)), run._initial_model()
    loaders = DataLoaders(DataLoader(items, 50), DataLoader(items, 300))
    learn = Learner(loaders, model, torch.nn.CrossEntropyLoss(), SGD, cbs=csd.CurriculumCallback(dynamic))
    with learn.no_logging(), learn.no_bar():
        learn.fit(3, lr=0.1)
    torch.testing.assert_close(model.state_dict(), run.model.state_dict(), atol=1e-4, rtol=0)
    with pytest.raises(TypeError, match="no reference run needs train"):
        csd.CurriculumCallback(csd.DynamicCurriculum(keep=0.5))


def test_inputs_are_scaled_in_training_only(small):
    recipe, spy = csd.Recipe(steps=4, model_options={"width": 2}), Spy()
    run = csd.train(small, recipe, curriculum=Hardest(scale=0.5), cbs=spy)
    assert [x.shape[-1] for _, x, _, _ in spy.seen] == [4, 4, 8, 8]

    sides = []
    items = list(zip(torch.rand(8, 1, 8, 8), torch.arange(8), strict=True))
    watch = Callback(after_pred=lambda self: sides.append(self.x.shape[-1]))
    callbacks = [csd.CurriculumCallback(Hardest(scale=0.5)), watch]
    learn = Learner(DataLoaders(*[DataLoader(items, 4)] * 2), run.model, torch.nn.CrossEntropyLoss(), cbs=callbacks)
    with learn.no_logging(), learn.no_bar():
        learn.fit(1)
    assert sides == [4, 4, 8, 8]


def test_a_checkpoint_holds_the_policy_s_state(small, tmp_path):
    options = {"curriculum": Hardest(), "checkpoint": tmp_path / "checkpoint", "checkpoint_seconds": 0}
    with pytest.raises(KeyboardInterrupt):
        csd.train(small, RECIPE, cbs=Stop(KeyboardInterrupt, 15), **options)
    with pytest.raises(ValueError, match="another training"):
        csd.train(small, RECIPE, **options | {"curriculum": Hardest(temperature=2)})
    with pytest.warns(csd.Notice, match="step 12"):
        resumed = csd.train(small, RECIPE, **options)
    assert same_weights(resumed.model, csd.train(small, RECIPE, curriculum=Hardest()).model)


def study(data, folder, curricula, **options):
    return csd.Study(
        data, RECIPE, out=folder, seeds=2, scores="aum", curricula=curricula, label_issues=False, **options
    )


def test_a_killed_study_resumes_and_equals_compare(small, tmp_path, monkeypatch):
    paced = csd.Curriculum(csd.scoring.stddev(small), csd.pacing.Linear())
    arms = {"a": Hardest(), "b": Hardest(2.0), "paced": paced, "dcl": csd.DynamicCurriculum(keep=0.8)}
    mine = study(small, tmp_path, arms)
    assert (mine.plan().kind == "run").sum() == 2 * (1 + 4 + 3)  # a and b share their control

    def killed(*arguments, curriculum, **options):
        stop = [Stop(KeyboardInterrupt, 10)] if curriculum == arms["b"] else []
        return csd.train(*arguments, curriculum=curriculum, cbs=stop, **options)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(tasks, "train", killed)
        mine.run(workers=1, verbose=False, checkpoint_seconds=0)
    with pytest.warns(csd.Notice, match="Going on from the checkpoint at step 6"):
        findings = mine.run(workers=1, verbose=False)
    expected = csd.compare(small, RECIPE, arms, seeds=2)
    assert findings.comparison.accuracies.equals(expected.accuracies[findings.comparison.accuracies.columns])
    assert findings.verdict == expected.verdict
    assert same_weights(findings.run("b", 1).model, csd.train(small, RECIPE, curriculum=arms["b"], seed=1).model)


def test_a_study_keeps_only_what_it_can_recognise(small, tmp_path):
    def keys(curriculum):
        return set(study(small, tmp_path, [curriculum]).plan().key)

    class Rewritten(Hardest):
        key = "2"

    class Unkeyed(csd.Curriculum):
        pass

    scores, pace = csd.scoring.stddev(small), csd.pacing.Log()
    assert keys(Hardest()) == keys(Hardest()) != keys(Hardest(temperature=2))
    assert len(keys(Rewritten()) - keys(Hardest())) == 4
    assert len(keys(csd.Curriculum(scores, pace)) - keys(csd.Curriculum(-scores, pace))) == 2
    for unknown in (Unkeyed(scores, pace), Hardest(temperature=object())):
        with pytest.warns(csd.Notice, match="trained afresh"):
            assert keys(unknown) != keys(unknown)
    with pytest.raises(ValueError, match="of other data"):
        keys(csd.Curriculum(csd.scoring.stddev(small.with_label_noise(0.5, seed=0)), pace))
    with pytest.raises(TypeError, match="must be a curriculum"):
        keys({"mine": Hardest(), "seeds": 1})


def test_the_search_tunes_its_fields(small):
    found = csd.two_stage_search(small, RECIPE, Hardest(), pacing={"temperature": [0.01, 5.0]})
    assert found.curriculum == Hardest(found.table.temperature[found.table.accuracy.idxmax()])


def test_the_sampler_serves_positions_and_refuses_the_rest():
    options = {"ids": range(6), "steps": 3, "batch_size": 2}
    counting = Serving(lambda setup, step: csd.Batch([step, step + 1]))
    assert list(csd.CurriculumSampler(counting, **options, start_step=1)) == [[1, 2], [2, 3]]
    with pytest.raises(ValueError, match="needs the losses"):
        csd.CurriculumSampler(Hardest(), **options)
    with pytest.raises(ValueError, match="weights or resizes"):
        list(csd.CurriculumSampler(Serving(lambda setup, step: csd.Batch([0, 1], weights=[1, 2])), **options))
    scores = csd.Scores(values=np.arange(6), ids=np.arange(6), name="row")
    sampler = csd.CurriculumSampler(csd.Curriculum(scores, csd.pacing.Log(), balance="none"), **options)
    assert list(sampler) == list(pickle.loads(pickle.dumps(sampler)))


@pytest.mark.parametrize(
    ("choose", "message"),
    [
        (lambda setup, step: np.arange(50), "must return a Batch"),
        (lambda setup, step: csd.Batch(np.arange(49)), "gave 49 positions at step 0"),
        (lambda setup, step: csd.Batch(np.arange(50) - 1), "outside 0 to 299"),
        (lambda setup, step: csd.Batch(np.zeros(50)), "whole numbers"),
        (lambda setup, step: csd.Batch(np.arange(50), scale=0), "scale must be a number above 0"),
    ],
)
def test_a_policy_s_mistake_is_named(small, choose, message):
    with pytest.raises((TypeError, ValueError), match=message):
        csd.train(small, RECIPE, curriculum=Serving(choose))


def test_no_code_outside_the_layer_asks_what_kind_a_curriculum_is():
    package = Path(csd.__file__).parent
    kinds = {"Curriculum", "DynamicCurriculum", "Uniform", "PlannedPolicy", "DynamicPolicy"}
    asking = []
    for path in package.rglob("*.py"):
        if path.parent.name != "curriculum":
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                is_test = isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("isinstance", "issubclass")
                if is_test or isinstance(node, ast.Compare | ast.MatchClass):
                    names = {getattr(part, "id", getattr(part, "attr", None)) for part in ast.walk(node)}
                    asking += [f"{path.name}: {ast.unparse(node)}"] if names & kinds else []
    assert asking == []


def test_another_repr_changes_no_key(small, tmp_path, monkeypatch):
    mine = study(small, tmp_path, [{"orders": ["easy_first", "dcl+"]}], baseline="vanilla")
    before = mine.plan().key.tolist()
    for kind in (csd.pacing.Log, csd.pacing.Constant, csd.Recipe, csd.Curriculum, csd.DynamicCurriculum):
        monkeypatch.setattr(kind, "__repr__", lambda self: "changed")
    assert mine.plan().key.tolist() == before
    with pytest.raises(TypeError, match="spelt out"):
        content_key([csd.pacing.Log()])


def test_an_exported_learner_holds_none_of_its_data(tmp_path):
    items = list(zip(torch.rand(64, 4096), torch.arange(64) % 2, strict=True))
    loaders = DataLoaders(*[FastaiLoader(items, 16)] * 2)
    callback = csd.CurriculumCallback(Hardest())
    learn = Learner(loaders, torch.nn.Linear(4096, 2), torch.nn.CrossEntropyLoss(), cbs=callback)
    with learn.no_logging(), learn.no_bar():
        learn.fit(1)
    learn.remove_cb(callback)
    assert len(pickle.dumps(callback)) < 64 * 4096 and pickle.loads(pickle.dumps(callback))._learnt.state["seen"] == 4


@dataclass(frozen=True)
class Counting(csd.BaseCurriculum):
    """Its policy keeps its state under a second name, and one of its options is a function."""

    power: float = 1.0
    function: object = np.sqrt

    def start(self, setup):
        return CountingPolicy(self, setup)

    def control(self):
        return self


class CountingPolicy(csd.Policy):
    def __init__(self, curriculum, setup):
        super().__init__(curriculum, setup)
        self.seen = self.state["seen"] = np.zeros(setup.n)

    def batch(self, step):
        positions = np.argsort(self.seen + self.setup.random(step).random(self.setup.n) * 3)[: self.setup.batch_size]
        self.seen[positions] += self.curriculum.power
        return csd.Batch(positions)


def test_an_alias_of_the_state_resumes_and_an_unknown_option_hides_no_other(small, tmp_path):
    options = {"checkpoint": tmp_path / "checkpoint", "checkpoint_seconds": 0}
    with pytest.raises(KeyboardInterrupt):
        csd.train(small, RECIPE, curriculum=Counting(), cbs=Stop(KeyboardInterrupt, 9), **options)
    for other in (Counting(power=9), Counting(function=np.log)):
        with pytest.raises(ValueError, match="another training"):
            csd.train(small, RECIPE, curriculum=other, **options)
    resumed = csd.train(small, RECIPE, curriculum=Counting(), **options)
    assert same_weights(resumed.model, csd.train(small, RECIPE, curriculum=Counting()).model)


def test_keys_see_a_series_ids_and_a_subclass_s_arrays_but_no_stray_files(small, tmp_path, monkeypatch):
    @dataclass(frozen=True, eq=False)
    class Boosted(csd.Curriculum):
        boost: object = None
        key = "1"

    def keys(curricula):
        return study(small, tmp_path / "study", curricula).plan().key.tolist()

    scores, pace = csd.scoring.stddev(small), csd.pacing.Log()
    by_id = [{"mine": Boosted(scores, pace, pd.Series([1, 2], ids))} for ids in (["a", "b"], ["b", "a"])]
    assert keys(by_id[0]) == keys(by_id[0]) != keys(by_id[1])
    monkeypatch.chdir(tmp_path)
    before = keys([{}])
    (tmp_path / "passes").write_text("a file that happens to be called like an option's value")
    assert keys([{}]) == before
