"""Tables of labels as the field's tools write them, and the groups that they declare."""

import warnings

import numpy as np
import pandas as pd
import pytest
from helpers import write_image

import curriculum_sd as csd

PETS = ["cat", "dog", "owl"]
LABELS = PETS * 4
NAMES = [f"{row}.png" for row in range(12)]
PATIENTS = [f"p{row % 6}" for row in range(12)]
TEXTS = [f"text number {row}" for row in range(12)]


@pytest.fixture
def folder(tmp_path):
    """Twelve pictures, each with its row number as its red level."""
    for row, name in enumerate(NAMES):
        write_image(tmp_path / "d" / name, (row, 0, 0))
    return tmp_path / "d"


def csv(file, **columns):
    file.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(columns).to_csv(file, index=False)
    return file


def quietly(source, **options):
    with warnings.catch_warnings(action="error", category=csd.Notice):
        return csd.load(source, valid_fraction=0, **options)


def groups_by_id(data):
    return {name: group for split in data.splits.values() for name, group in zip(split.ids, split.groups, strict=True)}


@pytest.mark.parametrize("examples", [{"path": NAMES}, {"id": NAMES, "text": TEXTS}])
def test_a_column_of_groups_is_used_or_named(folder, examples):
    table = csv(folder / "t.csv", **examples, label=LABELS, fold=[1, 2] * 6, patient_id=PATIENTS)
    options = {"text_column": "text"} if "text" in examples else {}
    plain = csd.load(table, **options)
    assert plain.train.groups is None and "'patient_id', 'fold'" in plain.notes[-1]
    assert "group_column='patient_id'" in plain.notes[-1]
    for seed in range(3):
        data = csd.load(table, group_column="Patient ID", seed=seed, **options)
        assert groups_by_id(data) == dict(zip(NAMES, PATIENTS, strict=True))
        assert set(data.train.groups).isdisjoint(data.valid.groups) and len(data.notes) == 1


def test_groups_follow_their_files_past_a_skipped_one_and_may_be_empty(folder):
    (folder / "0.png").write_bytes(b"")
    table = csv(folder / "t.csv", path=NAMES, label=LABELS, who=[*PATIENTS[:-1], ""])
    data = csd.load(table, group_column="who", skip_bad=True)
    assert groups_by_id(data) == dict(zip(NAMES[1:], [*PATIENTS[1:-1], None], strict=True))


def test_a_column_called_group_needs_no_option_where_it_moves_no_example(folder):
    splits = ["train" if patient < "p3" else "valid" for patient in PATIENTS]
    data = quietly(csv(folder / "t.csv", path=NAMES, label=LABELS, split=splits, group=PATIENTS))
    assert groups_by_id(data) == dict(zip(NAMES, PATIENTS, strict=True))
    data = csd.load(csv(folder / "t.csv", path=NAMES, label=LABELS, group=PATIENTS))
    assert data.train.groups is None and "group_column='group'" in data.notes[-1]


def test_groups_in_an_npz(tmp_path):
    file = tmp_path / "a.npz"
    ids = [f"{patient}_{row}" for row, patient in enumerate(PATIENTS)]
    for arrays, options in [
        ({"groups": PATIENTS}, {}),
        ({"who": PATIENTS}, {"group_column": "who"}),
        ({}, {"group_pattern": "(.+)_"}),
    ]:
        np.savez(file, x=np.eye(12), y=LABELS, ids=ids, **arrays)
        data = csd.load(file, **options)
        assert groups_by_id(data) == dict(zip(ids, PATIENTS, strict=True))
        assert set(data.train.groups).isdisjoint(data.valid.groups)
    with pytest.raises(ValueError, match="no array called 'who'"):
        csd.load(file, group_column="who")
    np.savez(file, x=np.eye(12), y=LABELS, groups=PATIENTS[1:])
    with pytest.raises(ValueError, match="groups has 11 values for 12"):
        csd.load(file)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group_column": "who"}, "no column called 'who'.*'path', 'label'"),
        ({"group_pattern": "png"}, "needs parentheses"),
        ({"group_pattern": "(png"}, "not a regular expression"),
        ({"group_pattern": "(jpg)"}, "matches none of the ids.*'0.png'"),
        ({"group_pattern": "(.)", "group_column": "label"}, "not both"),
    ],
)
def test_bad_group_options(folder, options, message):
    with pytest.raises(ValueError, match=message):
        csd.load(csv(folder / "t.csv", path=NAMES, label=LABELS), **options)
