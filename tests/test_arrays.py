import pickle

import numpy as np
import pandas as pd
import pytest
import torch
import torchvision
from helpers import image_folder, labelled
from torch.utils.data import Subset, TensorDataset

import curriculum_sd as csd
from curriculum_sd.data import other_libraries as datasets

X = np.random.default_rng(0).integers(256, size=(20, 6, 5, 3), dtype=np.uint8)
Y = np.arange(20) % 2


@pytest.mark.parametrize("x", [X, X.transpose(0, 3, 1, 2), X.astype(int), torch.tensor(X), X.tolist()])
def test_layouts_and_containers_give_the_same_data(x):
    data = csd.Data.from_arrays(x, Y, x, Y)
    assert np.array_equal(data.train.inputs(), X.transpose(0, 3, 1, 2))
    assert data.fingerprint == csd.Data.from_arrays(X, Y, X, Y).fingerprint


@pytest.mark.parametrize("x", [X[..., 0], X / 255, X.reshape(20, -1), X.reshape(20, -1) / 7, X[..., 0] > 100])
def test_every_kind_of_array_trains_and_shows(x):
    data = csd.Data.from_arrays(x, Y)
    expected = {2: x, 3: x[:, None], 4: np.moveaxis(x, -1, 1)}[x.ndim]
    np.testing.assert_allclose(data.train.inputs(), expected[data.train.ids], rtol=1e-6)
    assert csd.scoring.aum(csd.train(data, csd.Recipe(epochs=1))).gallery(data, n=2).html.count("<img") == 8


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (np.array(["b", "a"])[1 - Y], ("a", "b")),
        (Y * 8 + 2, ("2", "10")),
        (Y[:, None], ("0", "1")),
        (Y * 2.0 - 1, ("-1", "1")),
        (pd.Series(np.array(["NA", "None"])[Y], dtype="category"), ("NA", "None")),
        (np.array([b"a", b"b"])[Y], ("a", "b")),
    ],
)
def test_labels(y, classes):
    data = csd.Data.from_arrays(X, y, X, y)
    assert data.classes == classes and data.train.labels.tolist() == Y.tolist()


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((np.where(np.arange(20)[:, None] == 7, np.nan, 1.0), Y), {}, "NaN or infinite values in rows '7'"),
        ((np.full((20, 2), np.inf), Y), {}, "NaN or infinite"),
        ((X, Y[:19]), {}, "lengths differ"),
        ((X, Y), {"ids": ["a"] * 20}, "repeated"),
        ((X, np.eye(2)[Y]), {}, "multi-label"),
        ((X, [[0, 1], [1]] * 10), {}, "one label"),
        ((X, Y + 0.5), {}, "continuous"),
        ((X, [None, "a"] * 10), {}, "missing"),
        ((X, ["cat"] * 20), {}, "one class only, 'cat'"),
        ((X, Y, X, Y + 1), {}, "lacks: '2'"),
        ((X, Y, X[:, :4], Y), {}, "same shape"),
        ((X, Y, X / 255, Y), {}, "same shape and type"),
        ((X, Y, X), {}, "both"),
        ((X[:, :3, :3], Y), {}, "layout="),
    ],
)
def test_bad_arrays(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        csd.Data.from_arrays(*arguments, **options)


def test_hold_out_is_told_stratified_and_independent_of_row_order(rng):
    y, ids = np.array(["a"] * 14 + ["b"] * 5 + ["rare"]), np.arange(100, 120)
    with pytest.warns(csd.Notice, match="4 of 20 examples are held out.*'rare'"):
        data = csd.Data.from_arrays(X, y, ids=ids)
    assert np.bincount(data.valid.labels).tolist() == [3, 1]
    mix = rng.permutation(20)
    assert set(csd.Data.from_arrays(X[mix], y[mix], ids=ids[mix]).valid.ids) == set(data.valid.ids)
    assert set(csd.Data.from_arrays(X, y, ids=ids, seed=1).valid.ids) != set(data.valid.ids)


def test_data_is_not_changed_from_outside():
    x = X.copy()
    data = csd.Data.from_arrays(x, Y, x, Y)
    x[:] = 0
    assert data.train.inputs().any()
    with pytest.raises(ValueError, match="read-only"):
        data.train.labels[0] = 1


def test_subsets_and_noise():
    data = labelled(np.arange(1000) % 4)
    assert data.subset([7, 3]).train.inputs().ravel().tolist() == [7, 3]
    assert np.bincount(data.sample(100).train.labels).tolist() == [25] * 4
    shifts = (data.with_label_noise(0.6, seed=0).train.labels - data.train.labels) % 4
    assert (shifts > 0).sum() == 600 and np.bincount(shifts)[1:].min() > 160
    assert data.with_label_noise(0.6, seed=0).fingerprint != data.with_label_noise(0.6, seed=1).fingerprint
    for call, message in [
        (lambda: data.subset([1000]), "missing"),
        (lambda: data.subset(data.train.labels == 0), "mask"),
        (lambda: data.sample(1001), "larger"),
        (lambda: data.with_labels([4] * 1000), "0 to 3"),
        (lambda: data.with_label_noise(20, seed=0), "at most 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize(
    "keys", ["x y x_valid y_valid", "X_train y_train X_test y_test", "train_images train_labels val_images val_labels"]
)
def test_npz(tmp_path, keys):
    np.savez(tmp_path / "a.npz", **dict(zip(keys.split(), [X, Y, X[:4], Y[:4]], strict=True)))
    assert csd.load(tmp_path / "a.npz").fingerprint == csd.Data.from_arrays(X, Y, X[:4], Y[:4]).fingerprint


def test_bad_npz_and_bad_names(tmp_path):
    np.savez(tmp_path / "keys.npz", X, Y)
    np.savez(tmp_path / "objects.npz", x=X, y=Y.astype(object))
    (tmp_path / "cut.npz").write_bytes((tmp_path / "keys.npz").read_bytes()[:100])
    for name, message in [("keys", "needs x and y"), ("objects", "Python objects"), ("cut", "damaged")]:
        with pytest.raises(ValueError, match=message):
            csd.load(tmp_path / f"{name}.npz")
    with pytest.raises(ValueError, match="cifar10, cifar100"):
        csd.load("cifar-10")
    with pytest.raises(ValueError, match="no option 'size'"):
        csd.load("digits", size=32)


def test_torch_datasets(tmp_path, monkeypatch):
    tensors = TensorDataset(torch.tensor(X), torch.tensor(Y))
    expected = csd.Data.from_arrays(X, Y, X, Y).fingerprint
    assert csd.Data.from_datasets(tensors, tensors).fingerprint == expected
    monkeypatch.setattr(datasets, "MEMORY_BYTES", 10)
    mapped = csd.Data.from_datasets(tensors, tensors)
    assert isinstance(mapped.train.store, np.memmap) and mapped.fingerprint == expected
    assert np.array_equal(pickle.loads(pickle.dumps(mapped)).train.inputs(), mapped.train.inputs())

    folder = image_folder(tmp_path / "pets")
    data, direct = csd.Data.from_datasets(torchvision.datasets.ImageFolder(folder)), csd.load(folder)
    assert data.classes == ("cat", "dog") and data.train.ids.tolist() == direct.train.ids.tolist()
    assert np.array_equal(data.train.inputs(), direct.train.inputs())
    with pytest.warns(csd.Notice, match="random transform"):
        csd.Data.from_datasets(torchvision.datasets.ImageFolder(folder, torchvision.transforms.ColorJitter(0.9)))


def test_subsets_and_unnamed_datasets_share_the_class_names(tmp_path):
    folder = torchvision.datasets.ImageFolder(image_folder(tmp_path / "d", ("10", "2", "9")))
    for train in (Subset(folder, range(15)), list(folder)):
        data = csd.Data.from_datasets(train, folder)
        assert data.classes == ("10", "2", "9") and data.train.labels.tolist() == data.valid.labels.tolist()
    assert csd.Data.from_datasets(Subset(folder, [6, 0]), Subset(folder, [1])).train.ids.tolist() == [
        "2/1.png",
        "10/0.png",
    ]


def test_new_labels_that_could_be_names_or_positions_are_refused():
    data = labelled([1, 2, 3])
    with pytest.raises(ValueError, match="names or positions"):
        data.with_labels([1, 2, 2])
    assert data.with_labels(["1", "2", "2"]).fingerprint == data.with_labels([0, 1, 1]).fingerprint


def test_picking_classes(digits):
    part = digits.with_classes(["7", 3])
    assert part.classes == ("3", "7")
    for name, split in part.splits.items():
        whole = digits.splits[name]
        chosen = np.isin(whole.labels, [3, 7])
        assert np.array_equal(split.ids, whole.ids[chosen]) and np.array_equal(split.labels, whole.labels[chosen] == 7)
    for classes, message in ((["3"], "At least two"), (["3", "x"], "'x'")):
        with pytest.raises(ValueError, match=message):
            digits.with_classes(classes)
