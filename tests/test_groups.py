"""No division that the library makes parts a group, or an example from its exact copy."""

import pickle
import re
import shutil
import warnings
from dataclasses import replace

import numpy as np
import pytest
from conftest import REAL_ROOT
from helpers import image_folder
from sklearn.model_selection import StratifiedGroupKFold

import curriculum_sd as csd
from curriculum_sd.analysis.search import tuning_data
from curriculum_sd.base.notices import Notice
from curriculum_sd.base.seeds import id_noise
from curriculum_sd.data.split import group_codes
from curriculum_sd.data.splitter import Splitter
from curriculum_sd.scoring.holdout import hold_out_plan


def grouped(labels, groups, **options):
    x = np.arange(len(labels), dtype=float)[:, None]
    return csd.Data.from_arrays(x, labels, groups=groups, **{"valid_fraction": 0} | options)


def every_mask(split, seed=0):
    splitter = Splitter(split, seed)
    folds = splitter.folds(3)
    masks = [splitter.validation(0.2), splitter.tuning(), *(folds == fold for fold in range(3))]
    return masks + [mask for sweep in hold_out_plan(split, [0.1, 0.5, 0.9], 20, seed) for mask in sweep]


def patients(rng, *, mixed):
    """Sixty groups of 1 to 12 examples, in classes of unequal size."""
    groups = np.repeat(np.arange(60), rng.integers(1, 13, 60))
    labels = rng.choice(3, len(groups), p=[0.6, 0.3, 0.1]) if mixed else np.repeat([0, 1, 2], [30, 20, 10])[groups]
    return labels, groups


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_groups_stay_whole_and_classes_keep_their_shares(seed, mixed):
    labels, groups = patients(np.random.default_rng(seed), mixed=mixed)
    split = grouped(labels, groups).train
    for mask in every_mask(split, seed):
        assert 0 < mask.sum() < len(mask)
        assert not set(groups[mask]) & set(groups[~mask])
    assert all(np.any(masks, axis=0).all() for masks in hold_out_plan(split, [0.1, 0.5, 0.9], None, seed))

    sizes = np.bincount(labels)
    held = Splitter(split, seed).validation(0.2)
    assert np.abs(np.bincount(labels[held]) / sizes - 0.2).max() < 0.06

    def imbalance(masks):
        return np.std([np.bincount(labels[mask], minlength=3) / sizes for mask in masks])

    folds = Splitter(split, seed).folds(5)
    by_sklearn = [test for _, test in StratifiedGroupKFold(5).split(labels, labels, groups)]
    assert imbalance(folds == fold for fold in range(5)) < imbalance(by_sklearn) + 0.01


def test_a_division_depends_on_the_seed_and_not_on_the_order_of_the_rows(rng):
    split = grouped(*patients(rng, mixed=True)).train
    order = rng.permutation(len(split))
    for mask, reordered in zip(every_mask(split), every_mask(split.take(order)), strict=True):
        assert np.array_equal(mask[order], reordered)
    assert not np.array_equal(Splitter(split, 0).validation(0.2), Splitter(split, 1).validation(0.2))


def test_groups_of_one_divide_as_no_groups_do():
    labels = np.arange(50) % 3
    plain = grouped(labels, None).train
    for groups in (np.arange(50), [None] * 50):
        assert np.array_equal(every_mask(plain), every_mask(grouped(labels, groups).train))
    noise = id_noise(range(50), 0, "validation")
    lowest = [position for label in range(3) for position in sorted(range(label, 50, 3), key=noise.item)[:3]]
    assert np.flatnonzero(Splitter(plain, 0).validation(0.2)).tolist() == sorted(lowest)


def test_groups_follow_their_examples_and_enter_the_fingerprint():
    labels = np.arange(40) % 2
    data = grouped(labels, np.arange(40) // 4, valid_fraction=0.2)
    assert "Each of the 10 groups" in data.notes[0]
    for derived in (data.sample(7), pickle.loads(pickle.dumps(data)), tuning_data(data, "held_out")):
        assert derived.train.groups.tolist() == [str(id_ // 4) for id_ in derived.train.ids]
        assert not set(derived.train.groups) & set(derived.valid.groups)
    assert len(data.sample(7).train) == 7
    assert replace(data, train=replace(data.train, groups=None)).fingerprint != data.fingerprint


def test_copies_join_groups():
    x = np.array([[0.0], [1], [1], [2], [2], [3], [4]])
    data = csd.Data.from_arrays(x, [0, 1] * 3 + [0], groups=["a", "a", "b", "b", "c", "", None], valid_fraction=0)
    assert group_codes(data.train).tolist() == [0, 0, 0, 0, 0, 1, 2]


def test_impossible_divisions_say_why():
    labels = np.arange(20) % 2
    with pytest.raises(ValueError, match="form 1 group,"):
        grouped(labels, ["ann"] * 20, valid_fraction=0.2)
    with pytest.raises(ValueError, match="form 2 groups, and holding any out would leave a class"):
        grouped(labels, labels, valid_fraction=0.2)
    with pytest.raises(ValueError, match="too few for 3 folds"):
        csd.scoring.cv_loss(grouped(labels, np.arange(20) // 10))
    with pytest.raises(ValueError, match="none can be held out"):
        csd.scoring.c_score(grouped(labels, ["ann"] * 20))
    with pytest.raises(ValueError, match="20 examples, with 3 groups"):
        grouped(labels, [1, 2, 3])
    with pytest.raises(ValueError, match="one name or number"):
        grouped(labels, "speaker")


def test_a_class_that_is_one_group_is_named():
    labels = ["cat"] * 20 + ["dog"] * 5
    groups = [*range(20), *["kennel"] * 5]
    assert "unvalidated: 'dog'" in grouped(labels, groups, valid_fraction=0.2).notes[0]
    with pytest.warns(Notice, match="in one fold.*'dog'"):
        csd.scoring.cv_loss(grouped(labels, groups), csd.Recipe("fcn-4", steps=1))


def test_a_table_of_a_few_distinct_rows_is_still_divided_with_a_notice():
    labels = np.arange(20) % 2
    data = csd.Data.from_arrays(labels[:, None].astype(float), labels)
    assert len(data.valid) == 4
    assert "4 of the 4 valid examples are exact copies" in data.notes[1]


def doubled_folder(folder):
    for file in list(image_folder(folder, count=15).glob("*/*.png")):
        shutil.copy(file, file.with_name(f"{file.stem} copy.png"))
    return folder


def test_copies_of_files_stay_on_one_side(tmp_path):
    data = csd.load(doubled_folder(tmp_path / "pets"))
    assert np.bincount(data.valid.labels).tolist() == [6, 6]
    assert not set(data.valid.digests) & set(data.train.digests)
    assert data.train.groups is None


def test_given_splits_that_overlap_are_kept_and_named_once(tmp_path):
    x = np.arange(8.0)[:, None]
    with pytest.warns(Notice, match="1 of the 2 valid examples are exact copies"):
        data = csd.Data.from_arrays(x[:6], [0, 1] * 3, x[5:7], [1, 0], groups=[*"aabbcc", *"cd"])
    assert len(data.valid) == 2
    assert data.notes[1].startswith("1 groups are in both the train and the valid split")

    image_folder(tmp_path / "pets/train")
    image_folder(tmp_path / "pets/valid", count=1)
    assert sum("flatters" in note for note in csd.load(tmp_path / "pets").notes) == 1
    with warnings.catch_warnings(action="error"):
        csd.Data.from_arrays(x[:6], [0, 1] * 3, x[6:], [0, 1], groups=[*"aabbcc", *"dd"])


def test_no_recording_of_esc10_lies_on_both_sides():
    files = sorted((REAL_ROOT / "esc10").glob("*/*.ogg"))
    if not files:
        pytest.skip("ESC-10 is not under the data root")
    ids = [f"{file.parent.name}/{file.name}" for file in files]
    labels = [file.parent.name for file in files]
    recordings = np.array([re.search(r"/\d-(\d+)-", id_)[1] for id_ in ids])
    assert len(set(recordings)) < len(ids) == 400
    for seed in range(3):
        data = grouped(labels, recordings, ids=ids, valid_fraction=0.2, seed=seed)
        assert not set(data.train.groups) & set(data.valid.groups)
        assert np.abs(np.bincount(data.valid.labels) - 8).max() <= 1
        for mask in every_mask(data.train, seed):
            assert not set(data.train.groups[mask]) & set(data.train.groups[~mask])
