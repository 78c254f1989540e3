"""The callbacks on Learners that we did not build, `Data.from_dls`, and the recorder for plain PyTorch."""

import pickle
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import same_weights, write_image
from scipy.special import softmax
from torch import nn
from torch.utils.data import DataLoader, Subset, TensorDataset

import curriculum_sd as csd
from curriculum_sd.integrations.fastai_callbacks import OwnHistory
from curriculum_sd.training.engine import Callback, DataLoaders, Learner

fastai = pytest.importorskip("fastai.vision.all")
COUNT = 40


def check_number(path):
    return int(Path(path).stem)


@pytest.fixture
def folder(tmp_path):
    """Each image is of one colour, whose red is five times its number: that survives flips, crops and rotations."""
    for row in range(COUNT):
        write_image(tmp_path / "d" / ("cat", "dog")[row % 2] / f"{row}.png", (5 * row, 200 * (row % 2), 9), (20, 24))
    return tmp_path / "d"


def image_loaders(folder, **options):
    block = fastai.DataBlock(
        (fastai.ImageBlock, fastai.CategoryBlock),
        get_items=lambda path: sorted(fastai.get_image_files(path)),
        get_y=fastai.parent_label,
        splitter=fastai.RandomSplitter(0.25, seed=1),
        item_tfms=fastai.RandomResizedCrop(16),
        batch_tfms=fastai.aug_transforms(max_lighting=0),
    )
    return block.dataloaders(folder, **{"bs": 4, "num_workers": 0} | options)


def small_learner(dls, *cbs):
    torch.manual_seed(0)
    model = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 2))
    return Learner(dls, model, cbs=list(cbs), path=".")


class Served(Callback):
    run_valid = False

    def __init__(self):
        self.batches = []

    def after_backward(self):
        self.batches.append((self.x[:, 0].mean((1, 2)) * 51).round().int().tolist())


def by_number(folder):
    data = csd.load(folder, valid_fraction=0)
    return csd.Scores.from_values([check_number(name) for name in data.train.ids], data)


def logits_of_files(learn, folder, ids):
    """The independent answer: fastai's own inference on the files."""
    loader = learn.dls.test_dl([folder / name for name in ids])
    with torch.no_grad():
        return torch.cat([learn.model.eval()(x).as_subclass(torch.Tensor) for (x,) in loader]).numpy()


def margins(logits, labels):
    return np.where(labels == 0, 1, -1) * (logits[:, 0] - logits[:, 1])


@pytest.mark.parametrize("workers", [0, 2])
def test_fine_tune_serves_the_curriculum_and_scores_the_right_files(folder, workers):
    dls = image_loaders(folder, num_workers=workers)
    plan, steps = csd.Curriculum(by_number(folder), csd.pacing.Linear(0.2, 0.8)), 3 * len(dls.train)
    recorder, spy = csd.RecordDynamics(), Served()
    paced = csd.CurriculumCallback(plan, total_steps=steps, seed=3)
    learn = fastai.vision_learner(dls, fastai.resnet18, pretrained=False, cbs=[paced, recorder, spy])
    learn.fine_tune(2)

    ids = [path.relative_to(folder).as_posix() for path in dls.train.items]
    sampler = csd.CurriculumSampler(plan, ids=ids, steps=steps, batch_size=4, seed=3)
    assert spy.batches == [[check_number(ids[at]) for at in batch] for batch in sampler]
    assert paced.pools == sampler.pool_sizes().tolist() and len(learn.recorder.values) == 2

    run = recorder.to_run()
    expected, labels = logits_of_files(learn, folder, ids), np.array([check_number(name) % 2 for name in ids])
    assert run.data.train.ids.tolist() == ids and len(run.dynamics) == 3 and run.recipe is None
    np.testing.assert_allclose(run.dynamics.margin[-1], margins(expected, labels), atol=1e-3)
    np.testing.assert_allclose(run.predict("train"), softmax(expected, 1), atol=1e-3)
    assert run.history.pool.tolist() == paced.pools and run.history.epoch.iloc[-1] == 3
    assert run.history.valid_loss.iloc[-1] == pytest.approx(learn.recorder.values[-1][1], rel=1e-4)
    assert np.array_equal(csd.scoring.aum(run).values, recorder.scores("aum").values)
    assert len(csd.scoring.aum(run).align(csd.load(folder, valid_fraction=0).subset(ids))) == 30


def test_the_users_item_and_batch_transforms_run_under_a_curriculum(folder):
    calls = []

    class Note(fastai.Transform):
        split_idx = 0

        def encodes(self, x: fastai.TensorImage):
            calls.append(x.ndim)
            return x

    dls = image_loaders(folder)
    dls.train.after_item.add(type("NoteItem", (Note,), {"order": 99})())
    dls.train.after_batch.add(Note())
    small_learner(dls, csd.CurriculumCallback(csd.Curriculum(by_number(folder), csd.pacing.Linear()))).fit(1)
    assert calls == [3, 3, 3, 3, 4] * 7


def test_online_records_cover_drop_last_and_change_nothing(folder, tmp_path):
    learners, recorder = [], csd.RecordDynamics()
    for cbs in ([], [recorder]):
        fastai.set_seed(0)
        learners.append(small_learner(image_loaders(folder), *cbs))
        learners[-1].fit(2, 0.1)
    assert same_weights(learners[0].model, learners[1].model)
    assert learners[0].recorder.values == learners[1].recorder.values

    learn = learners[1]
    learn.path = tmp_path  # lr_find makes a folder there
    learn.lr_find(num_it=12, show_plot=False, suggest_funcs=())
    learn.get_preds(0)
    learn.fit(1, 0, wd=0)
    run = recorder.to_run()
    assert run.dynamics.mode == "online" and len(run.dynamics) == 3 and len(run.history) == 21
    expected = margins(logits_of_files(learn, folder, run.data.train.ids), run.data.train.labels)
    np.testing.assert_allclose(run.dynamics.margin[-1], expected, atol=1e-4)
    assert len(csd.scoring.prediction_depth(run, k=3)) == len(csd.scoring.ce_loss(run)) == 30
    with pytest.raises(ValueError, match="no recipe"):
        run.predict(state="best")


def test_mixup_is_recorded_exactly_or_refused(folder):
    auto, online = csd.RecordDynamics(), csd.RecordDynamics(record="online")
    with pytest.raises(ValueError, match="Nothing is recorded"):
        auto.to_run()
    for recorder in (auto, online):
        small_learner(image_loaders(folder), recorder, fastai.MixUp()).fit(1)
    assert auto.scores().provenance["record"] == "exact"
    with pytest.raises(ValueError, match="record='exact'"):
        online.scores()


def test_a_learner_with_both_callbacks_exports_and_predicts(folder, tmp_path):
    dls = fastai.ImageDataLoaders.from_folder(folder, valid_pct=0.2, seed=0, bs=4, num_workers=0)
    plan = csd.Curriculum(by_number(folder), csd.pacing.Linear(0.2, 0.8))
    learn = small_learner(dls, csd.RecordDynamics(), paced := csd.CurriculumCallback(plan))
    learn.fit(1)
    with pytest.warns(csd.Notice, match="total_steps"):
        learn.fit(1)
    assert paced.pools[0] == 6 and paced.pools[8:] == [32] * 8
    learn.export(tmp_path / "learner.pkl")
    with pytest.warns(UserWarning, match="pickle"):
        assert fastai.load_learner(tmp_path / "learner.pkl").predict(folder / "cat/0.png")[0] in ("cat", "dog")


def test_from_dls_has_the_ids_labels_and_pixels_of_load(folder):
    table = pd.DataFrame({"name": [f"{('cat', 'dog')[row % 2]}/{row}.png" for row in range(COUNT)]})
    table["label"] = table.name.str[:3]
    from_table = fastai.ImageDataLoaders.from_df(table, folder, bs=4, seed=0, item_tfms=fastai.Resize(16))
    loaded = csd.load(folder, size=16, valid_fraction=0)
    for dls in (image_loaders(folder), from_table):
        data = csd.Data.from_dls(dls)
        same = loaded.subset(data.train.ids).train
        assert data.classes == loaded.classes and len(data.train) + len(data.valid) == COUNT
        assert np.array_equal(data.train.inputs(), same.inputs()) and np.array_equal(data.train.labels, same.labels)
        assert len(by_number(folder).align(data)) == len(data.train)
    assert csd.Data.from_dls(from_table, relative_to=folder.parent).train.ids[0].startswith("d/")
    assert csd.train(data, csd.Recipe(epochs=1)).data is data


def test_from_dls_draws_no_augmentation_and_tells_transforms_apart(folder, rng):
    for path in folder.glob("*/*.png"):
        fastai.Image.fromarray(rng.integers(256, size=(20, 30, 3), dtype=np.uint8)).save(path)
    dls = image_loaders(folder)
    assert csd.Data.from_dls(dls).fingerprint == csd.Data.from_dls(dls).fingerprint
    resized = [
        fastai.ImageDataLoaders.from_folder(folder, valid_pct=0.2, seed=0, bs=4, item_tfms=fastai.Resize(16, method))
        for method in ("crop", "squish")
    ]
    assert len({csd.Data.from_dls(dls).fingerprint for dls in resized}) == 2


def doubling(items):
    x, y = torch.utils.data.default_collate(items)
    return 2 * x, y


def test_pytorch_loaders_keep_their_collation_and_their_rows():
    x, y = torch.arange(24.0).reshape(12, 2), torch.arange(12) % 2
    rows = [9, 1, 4, 6, 3, 10, 2, 7]
    train, valid = Subset(TensorDataset(x, y), rows), Subset(TensorDataset(x, y), [0, 5])
    dls = DataLoaders(*(DataLoader(part, 2, shuffle=part is train, collate_fn=doubling) for part in (train, valid)))
    data = csd.Data.from_arrays(x, y, valid_fraction=0)
    plan, seen = csd.Curriculum(csd.Scores.from_values(np.arange(12), data), csd.pacing.Constant(0.5)), []
    spy, recorder = Callback(after_backward=lambda self: seen.extend(self.x[:, 0].tolist())), csd.RecordDynamics()
    learn = Learner(dls, nn.Linear(2, 2), nn.CrossEntropyLoss(), cbs=[csd.CurriculumCallback(plan), recorder, spy])
    learn.fit(2)
    assert set(seen) == {4 * row for row in (1, 2, 3, 4)}
    run, expected = recorder.to_run(), learn.model(2 * x[rows]).detach().numpy()
    assert run.data.train.ids.tolist() == rows
    np.testing.assert_allclose(run.logits("train"), expected, rtol=1e-5)
    np.testing.assert_allclose(run.dynamics.margin[-1], margins(expected, y[rows].numpy()), rtol=1e-4)


def test_scores_of_other_examples_are_refused(folder):
    scores = by_number(folder)
    relabelled = csd.load(folder, valid_fraction=0).with_label_noise(0.5, seed=0)
    for wrong, message in (
        (scores.select(scores.ids[:20]), "ids are missing"),
        (csd.Scores.from_values(scores.values, relabelled), "differ in label"),
    ):
        paced = csd.CurriculumCallback(csd.Curriculum(wrong, csd.pacing.Log()))
        with pytest.raises(ValueError, match=message):
            small_learner(image_loaders(folder), paced).fit(1)
    with pytest.raises(TypeError, match="learn.dls"):
        csd.Data.from_dls(small_learner(image_loaders(folder)))


def test_the_plain_recorder_equals_the_formulas(rng):
    logits, labels = rng.normal(size=(5, 30, 4)).astype(np.float32), rng.integers(4, size=30)
    recorder, buffer = csd.DynamicsRecorder(labels), torch.empty(6, 4)
    for epoch in logits:
        for batch in rng.permutation(30).reshape(-1, 6):
            recorder.update(torch.tensor(batch), buffer.copy_(torch.tensor(epoch[batch])))
        recorder.end_epoch()
    recorder.update([0], buffer[:1])
    recorder.end_epoch()
    own = np.take_along_axis(logits, labels[None, :, None], 2)[..., 0]
    baseline = np.where(np.arange(4) == labels[:, None], -np.inf, logits).max(2)
    np.testing.assert_allclose(recorder.scores("aum").values, (baseline - own).mean(0), atol=1e-6)
    np.testing.assert_allclose(recorder.scores("cum_acc").values, (baseline > own).mean(0))


def test_the_plain_recorder_names_its_faults():
    recorder = csd.DynamicsRecorder([0, 1] * 5)
    for positions, shape, message in (([10], (1, 2), "from 0 to 9"), ([-1], (1, 2), "from 0"), ([0], (2, 2), "a row")):
        with pytest.raises(ValueError, match=message):
            recorder.update(positions, torch.zeros(shape))
    with pytest.raises(ValueError, match="end_epoch"):
        recorder.scores()
    for positions in ([[0, 1]], np.arange(10).reshape(5, 2)):
        for batch in positions:
            recorder.update(batch, torch.zeros(2, 2))
        recorder.end_epoch()
    with pytest.raises(ValueError, match="Epoch 1 recorded 2 of 10.*evaluation pass"):
        recorder.scores()
    diverged = csd.DynamicsRecorder([0, 1])
    diverged.update([0, 1], torch.tensor([[0, torch.nan], [0, 1]]))
    diverged.end_epoch()
    with pytest.raises(FloatingPointError, match="diverged"):
        diverged.scores()


RANK = """
import sys, numpy as np, torch, torch.distributed as dist, curriculum_sd as csd
rank, port, out = int(sys.argv[1]), sys.argv[2], sys.argv[3]
dist.init_process_group("gloo", init_method=f"tcp://127.0.0.1:{port}", rank=rank, world_size=2)
rows = torch.arange(24)
items = torch.utils.data.TensorDataset(rows, torch.stack([rows, 0 * rows], 1).float(), rows % 2)
plan = csd.Curriculum(csd.Scores(values=rows, ids=rows, name="row"), csd.pacing.Linear(0.3, 0.7), balance="none")
sampler = csd.CurriculumSampler(plan, ids=range(24), steps=9, batch_size=3, rank=rank, world_size=2)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 2))
optimizer, served = torch.optim.SGD(model.parameters(), 0.01), []
for at, x, y in torch.utils.data.DataLoader(items, batch_sampler=sampler):
    torch.nn.functional.cross_entropy(model(x), y).backward()
    optimizer.step(), optimizer.zero_grad(), served.append(at.tolist())
recorder = csd.DynamicsRecorder(rows % 2)
at, x, _ = items[rank::2]
recorder.update(at, model.module(x))
recorder.end_epoch()
np.savez(out, served=served, aum=recorder.scores().values, logits=model.module(items.tensors[1]).detach())
assert "fastai" not in sys.modules
dist.destroy_process_group()
"""


def test_two_distributed_processes_share_the_batches_and_the_record(tmp_path, monkeypatch):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = str(free.getsockname()[1])
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", socket.if_indextoname(1))
    files = [tmp_path / f"{rank}.npz" for rank in (0, 1)]
    ranks = [subprocess.Popen([sys.executable, "-c", RANK, str(at), port, file]) for at, file in enumerate(files)]
    try:
        assert [rank.wait(300) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
    first, second = (np.load(file) for file in files)
    scores = csd.Scores(values=np.arange(24), ids=np.arange(24), name="row")
    plan = csd.Curriculum(scores, csd.pacing.Linear(0.3, 0.7), balance="none")
    together = np.hstack([first["served"], second["served"]])
    assert together.tolist() == list(csd.CurriculumSampler(plan, ids=range(24), steps=9, batch_size=6))
    assert all(len(set(step)) == 6 for step in together) and np.array_equal(first["logits"], second["logits"])
    for rank in (first, second):
        np.testing.assert_allclose(rank["aum"], -margins(first["logits"], np.arange(24) % 2), atol=1e-5)


def test_part_of_a_data_set_and_repeated_files_are_refused(folder):
    items = TensorDataset(torch.zeros(8, 2), torch.arange(8) % 2)
    halves = [
        DataLoader(items, 2, sampler=sampler) for sampler in (torch.utils.data.SubsetRandomSampler([0, 1]), [2, 3])
    ]
    with pytest.raises(ValueError, match="as a Subset"):
        csd.Data.from_dls(DataLoaders(*halves))
    files = sorted(folder.glob("*/*.png")) * 2
    twice = fastai.ImageDataLoaders.from_lists(folder, files, [file.parent.name for file in files], bs=4, seed=0)
    with pytest.raises(ValueError, match="weighted_dataloaders"):
        csd.Data.from_dls(twice)


def test_items_in_memory_have_their_rows_in_the_source():
    pairs = [(torch.tensor([float(row)]), "ab"[row % 2]) for row in range(12)]
    steps = [[fastai.ItemGetter(0)], [fastai.ItemGetter(1), fastai.Categorize()]]
    data = csd.Data.from_dls(
        fastai.Datasets(pairs, steps, splits=fastai.RandomSplitter(seed=0)(pairs)).dataloaders(bs=2)
    )
    assert all(split.ids.tolist() == split.inputs().ravel().tolist() for split in data.splits.values())


def test_another_model_other_loaders_and_other_files_are_refused(folder):
    plan = csd.Curriculum(by_number(folder), csd.pacing.Log())
    recorder, paced = csd.RecordDynamics(), csd.CurriculumCallback(plan)
    (learn := small_learner(image_loaders(folder))).fit(1, cbs=[recorder, paced])
    for callback in (recorder, paced):
        with pytest.raises(ValueError, match="another model"):
            small_learner(learn.dls, callback).fit(1)
    learn.dls = fastai.ImageDataLoaders.from_folder(folder, valid_pct=0.25, seed=7, bs=4)
    with pytest.raises(ValueError, match="not those recorded"):
        recorder.to_run()
    for path in folder.glob("*/*.png"):
        write_image(path)
    with pytest.raises(ValueError, match="differ in content"):
        small_learner(image_loaders(folder), csd.CurriculumCallback(plan)).fit(1)


def test_start_epoch_goes_on_with_the_curriculum(folder):
    plan, spies = csd.Curriculum(by_number(folder), csd.pacing.Linear(0.2, 1)), [Served(), Served()]
    for spy, start in zip(spies, (0, 2), strict=True):
        small_learner(image_loaders(folder), csd.CurriculumCallback(plan), spy).fit(3, start_epoch=start)
    assert spies[1].batches == spies[0].batches[14:]


def test_trackers_and_watchers_see_only_real_validations(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    logs, recorder = [], csd.RecordDynamics()
    watcher = Callback(after_validate=lambda self: logs.append(len(self.learn.recorder.log)))
    learn = small_learner(image_loaders(folder), recorder, watcher)
    learn.fit(5, 0.1, cbs=fastai.EarlyStoppingCallback(min_delta=9))
    expected = [row[1] for row in learn.recorder.values]
    learn.fit(2, 0.1, cbs=fastai.SaveModelCallback(min_delta=9))
    assert len(logs) == 4
    expected += [learn.recorder.values[0][1]] * 2  # the best epoch's weights are loaded at the end
    np.testing.assert_allclose(recorder.to_run().history.valid_loss.dropna(), expected, rtol=1e-4)


@pytest.mark.parametrize(("epochs", "early"), [(1, 1), (5, 2), (40, 4)])
def test_the_recorders_el2n_is_the_error_at_the_early_epoch(epochs, early, rng):
    logits = rng.normal(size=(epochs, 6, 3))
    labels = np.arange(6) % 3
    recorder = csd.DynamicsRecorder(labels)
    for epoch in logits:
        recorder.update(np.arange(6), torch.tensor(epoch))
        recorder.end_epoch()
    error = softmax(logits[early - 1], axis=1) - np.eye(3)[labels]
    scores = recorder.scores("el2n")
    np.testing.assert_allclose(scores.values, np.linalg.norm(error, axis=1), rtol=1e-5)
    assert scores.provenance["epochs"] == early


def test_a_history_that_was_pickled_with_plain_rows_goes_on():
    history = OwnHistory()
    history.rows = [[1, 0.1, 8, 0.5, 2.0, 0.75]]
    restored = pickle.loads(pickle.dumps(history))
    restored.end_epoch()
    assert restored.rows[0].valid_accuracy == 0.75
