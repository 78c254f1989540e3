"""Decisions change exactly the examples that they name, and a manifest gives the corrected data back."""

import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import image_folder, sound_folder

import curriculum_sd as csd

PETS = ["cat", "dog", "fox"]


def decisions(*rows):
    return pd.DataFrame(rows, columns=["split", "id", "action", "label", "check"][: len(rows[0])])


def contents(data):
    """Each example's split, class and group, by its content."""
    return {
        int(digest): (name, data.classes[split.labels[place]], None if split.groups is None else split.groups[place])
        for name, split in data.splits.items()
        if name == "train" or not data.self_validating
        for place, digest in enumerate(split.digests)
    }


def labels_by_id(*splits, classes):
    return {str(id_): classes[label] for split in splits for id_, label in zip(split.ids, split.labels, strict=True)}


def check_of(data, id_):
    return f"c{data.train.digests[data.train.ids.tolist().index(id_)]:016x}"[:9]


def named(ids, labels=None, **options):
    labels = [PETS[place % 2] for place in range(len(ids))] if labels is None else labels
    return csd.Data.from_arrays(np.eye(len(ids)), labels, ids=ids, **{"valid_fraction": 0} | options)


@pytest.fixture
def photos(tmp_path):
    return image_folder(tmp_path / "photos", PETS)


def test_decisions_from_an_audit_apply_whatever_is_held_out(photos):
    before = {file: file.read_bytes() for file in photos.rglob("*.png")}
    review = decisions(
        *[("train", f"cat/{number}.png", "relabel", "dog") for number in range(3)],
        *[("train", f"fox/{number}.png", "drop", None) for number in range(2)],
        ("train", "dog/0.png", "keep", None),
    )
    expected = {f"{name}/{number}.png": name for name in PETS for number in range(5)}
    expected |= {f"cat/{number}.png": "dog" for number in range(3)}
    del expected["fox/0.png"], expected["fox/1.png"]
    for fraction in (0, 0.4):
        data = csd.load(photos, valid_fraction=fraction)
        corrected = data.apply(review)
        assert labels_by_id(corrected.train, corrected.valid, classes=corrected.classes) == expected
        assert corrected.train.store is data.train.store and contents(corrected).keys() < contents(data).keys()
        assert (corrected.valid is corrected.train) == corrected.self_validating == (fraction == 0)
        assert "2 dropped and 3 relabelled" in corrected.notes[-1]
    assert set(review.id) & set(data.valid.ids)
    assert before == {file: file.read_bytes() for file in photos.rglob("*.png")}


def test_splits_that_number_their_own_rows_are_told_apart():
    x = np.arange(12.0)[:, None]
    data = csd.Data.from_arrays(x[:8], PETS[:2] * 4, x[8:], PETS[:2] * 2)
    corrected = data.apply(decisions(("train", 1, "drop", None), ("Validation", 1, "relabel", "cat")))
    assert corrected.train.ids.tolist() == [0, 2, 3, 4, 5, 6, 7] and corrected.valid.labels.tolist() == [0, 0, 0, 1]
    with pytest.raises(ValueError, match="none of the decided examples is in the data: '1'"):
        corrected.apply(decisions(("train", 1, "drop")))
    with pytest.raises(ValueError, match="could be any of 'train: 1', 'valid: 1'"):
        data.apply(pd.DataFrame({"id": [1], "action": ["drop"]}))


def test_every_row_at_fault_is_named(tmp_path):
    data = named(list("abcdefgh"))
    rows = ["train,z,drop,,", "train,a,relabel,hen,", "train,c,delete,,", "train,d,drop,,oops", "fold1,e,drop,,"]
    rows += ["train,f,relabel,,", "train,g,keep,dog,", "train,h,,cat,"]
    (tmp_path / "d.csv").write_text("\n".join(["split,id,action,label,check", *rows]))
    with pytest.raises(ValueError, match="Nothing was applied, because of 7 of the rows") as caught:
        data.apply(tmp_path / "d.csv")
    causes = ["3: 'hen' is no class", "4: the action", "5: the check", "6: the split", "7: relabel needs a label"]
    causes += ["8: its label", "9: its label"]
    for cause in causes:
        assert f"row {cause}" in str(caught.value)
    with pytest.raises(ValueError, match="must have the columns"):
        data.apply(pd.DataFrame({"id": ["a"], "label": ["dog"]}))
    with pytest.raises(TypeError, match="DataFrame or the path"):
        data.apply({"a": "drop"})


def test_no_decisions_change_nothing(tmp_path):
    data = named(list("abcd"))
    (tmp_path / "d.csv").write_text("split,id,action,label\n")
    undecided = decisions(("train", "a", None, "cat"), ("train", "a", "", None), ("train", "a", "keep", None))
    for nothing in (tmp_path / "d.csv", pd.DataFrame(columns=["id", "action"]), undecided):
        assert data.apply(nothing).fingerprint == data.fingerprint


def test_a_trip_through_a_spreadsheet_changes_nothing(tmp_path):
    ids = ["007", "+a", "1e5", "true", "12345678901234567", "1-2", "=b", "plain"]
    data = named(ids, ["01", "true", "-ve", "01"] * 2)
    lines = [
        "\ufeffNotes;Split;ID;Action;Label;Check",
        f"sure;train;1,23457E+16;DROP;;{check_of(data, ids[4])}",
        ";train;1.00E+05;relabel;1;",
        ";;;;;",
        ";train;7;Relabel ;TRUE;",
        ";train;+a;relabel;-ve;",
        f";train;02-Jan;drop;;{check_of(data, '1-2')}",
        f";train;#NAME?;drop;;{check_of(data, '=b').upper()}",
        ";train;TRUE;relabel;'-ve;",
    ]
    (tmp_path / "d.csv").write_bytes("\r\n".join(lines).encode())
    corrected = data.apply(str(tmp_path / "d.csv"))
    expected = {"007": "true", "+a": "-ve", "1e5": "01", "true": "-ve", "plain": "01"}
    assert labels_by_id(corrected.train, classes=corrected.classes) == expected


def test_only_the_check_tells_apart_ids_that_come_back_alike():
    data = named(["007", "7", "a", "b"])
    with pytest.raises(ValueError, match="could be any of 'train: 007', 'train: 7'"):
        data.apply(decisions(("train", 7, "drop")))
    for cell in (7, "7"):
        assert data.apply(decisions(("train", cell, "drop", "", check_of(data, "007")))).train.ids[0] == "7"


def test_dropping_a_copy_twice_does_not_drop_the_original(photos):
    shutil.copy(photos / "cat/0.png", photos / "cat/copy.png")
    data = csd.load(photos, valid_fraction=0)
    review = decisions(("train", "cat/copy.png", "drop", "", check_of(data, "cat/copy.png")))
    with pytest.warns(csd.Notice, match="Skipped 1 of the examples.*'cat/copy.png'"):
        assert "cat/0.png" in data.apply(review).apply(review).train.ids


def test_a_class_that_runs_out(photos, tmp_path):
    data = csd.load(photos)
    with pytest.warns(csd.Notice, match="no example left, and are removed: 'dog'"):
        merged = data.apply(decisions(*[("train", f"dog/{number}.png", "relabel", "fox") for number in range(5)]))
    assert merged.classes == ("cat", "fox") and np.bincount(merged.train.labels).tolist() == [4, 8]

    without_dogs = decisions(*[("train", id_, "drop") for id_ in data.train.ids if id_.startswith("dog")])
    with pytest.warns(csd.Notice, match="move to training"):
        moved = data.apply(without_dogs)
    assert np.bincount(moved.train.labels).tolist() == [4, 1, 4] and len(moved.valid) == 2

    with pytest.warns(csd.Notice, match="No model can get"):
        given = csd.load(data.to_manifest(photos / "all.csv")).apply(without_dogs)
    with pytest.raises(ValueError, match="no training example, which load would refuse: 'dog'"):
        given.to_manifest(tmp_path / "m.csv")
    with pytest.raises(ValueError, match="fewer than two classes"):
        merged.apply(decisions(*[("train", f"cat/{number}.png", "drop") for number in range(5)]))
    with pytest.raises(ValueError, match="nothing to validate on"):
        data.apply(decisions(*[("valid", id_, "drop") for id_ in data.valid.ids]))


def test_features_and_scores_serve_the_corrected_data(photos):
    data = csd.load(photos, valid_fraction=0)
    corrected = data.apply(decisions(("train", "cat/0.png", "drop", None), ("train", "cat/1.png", "relabel", "dog")))
    features = csd.Features.from_values(np.arange(15.0)[:, None], data).for_data(corrected)
    assert features.train.ravel().tolist() == list(range(1, 15))


def test_with_labels_takes_a_few_corrections():
    data = named(list("abcd"))
    for few in ({"c": "dog"}, pd.Series({"c": 1}), pd.Series({"c": "dog", "b": "dog"})):
        assert data.with_labels(few).train.labels.tolist() == [0, 1, 1, 1]
    assert data.with_labels({}).fingerprint == data.fingerprint
    with pytest.warns(csd.Notice, match="read as the ids of 1 examples"):
        assert named(range(4)).with_labels(pd.Series({2: "dog"})).train.labels.tolist() == [0, 1, 1, 1]
    with pytest.raises(ValueError, match="missing from the training split.*'z'"):
        data.with_labels({"z": "dog"})
    with pytest.raises(ValueError, match="lacks: 'hen'"):
        data.with_labels({"a": "hen"})


@pytest.mark.parametrize("place", ["photos/m.csv", "m.tsv", "out/deep/m.csv", "link/m.csv"])
def test_a_manifest_of_files_loads_from_wherever_it_is_written(photos, tmp_path, monkeypatch, place):
    (tmp_path / "far/away").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "far/away")
    monkeypatch.chdir(tmp_path)
    corrected = csd.load("photos").apply(decisions(("train", "cat/1.png", "relabel", "dog")))
    again = csd.load(corrected.to_manifest(place))
    assert contents(again) == contents(corrected)
    assert contents(csd.load(again.to_manifest("second/m.csv"))) == contents(corrected)
    assert again.fingerprint == corrected.fingerprint


def test_data_that_holds_nothing_out_is_written_once(tmp_path):
    data = csd.load(sound_folder(tmp_path / "sounds", count=5), valid_fraction=0)
    manifest = data.to_manifest(tmp_path / "sounds/m.csv")
    assert csd.load(manifest, valid_fraction=0).fingerprint == data.fingerprint
    assert csd.load(manifest).fingerprint == csd.load(tmp_path / "sounds").fingerprint


def test_a_manifest_of_texts_keeps_three_splits(tmp_path):
    for split in ("train", "valid", "test"):
        rows = [f'"{split}, text\n{number}",{PETS[number % 2]}' for number in range(4)]
        (tmp_path / f"{split}.csv").write_text("\n".join(["text,label", *rows]))
    data = csd.load(tmp_path)
    corrected = data.apply(decisions(("test", 0, "drop", None), ("valid", 0, "relabel", "dog")))
    assert [split.labels.tolist() for split in corrected.splits.values()] == [[0, 1, 0, 1], [1, 1, 0, 1], [1, 0, 1]]
    for name in ("m.csv", "m.jsonl", "m.parquet"):
        again = csd.load(corrected.to_manifest(tmp_path / "out" / name))
        assert contents(again) == contents(corrected) and again.fingerprint == corrected.fingerprint


def test_arrays_are_written_as_npz(tmp_path, rng):
    data = csd.Data.from_arrays(rng.integers(256, size=(20, 6, 5, 3), dtype=np.uint8), PETS[:2] * 10)
    with pytest.raises(ValueError, match="are arrays.*m.npz"):
        data.to_manifest(tmp_path / "m.csv")
    data.to_manifest(tmp_path / "m.npz")
    assert csd.load(data.to_manifest(tmp_path / "m.npz")).fingerprint == data.fingerprint


def test_groups_come_back_from_a_manifest(photos, tmp_path):
    rows = [f"text {row},{PETS[row % 2]},{['007', '=a', 'None', ' b', ''][row // 4]}" for row in range(20)]
    (tmp_path / "texts.csv").write_text("\n".join(["text,label,author", *rows]))
    grouped = {
        "of_files.csv": csd.load(photos, group_pattern=r"/([0-3])"),
        "of_texts.csv": csd.load(tmp_path / "texts.csv", group_column="author"),
        "of_arrays.npz": named(range(20), groups=[*np.arange(19) // 4, None], valid_fraction=0.2),
    }
    for name, data in grouped.items():
        assert contents(csd.load(data.to_manifest(tmp_path / name))) == contents(data)
    undivided = csd.load(photos, group_pattern=r"/([0-3])", valid_fraction=0)
    manifest = undivided.to_manifest(tmp_path / "undivided.csv")
    assert contents(csd.load(manifest, group_column="group", valid_fraction=0)) == contents(undivided)


def test_no_file_is_replaced(photos):
    source = csd.load(photos).to_manifest(photos / "labels.csv")
    before = source.read_bytes()
    data = csd.load(source)
    with pytest.raises(FileExistsError, match="never replaced"):
        data.apply(decisions(("train", "cat/0.png", "drop"))).to_manifest(source)
    with pytest.raises(ValueError, match="wrong name"):
        data.to_manifest(photos / "cat/0.png")
    assert data.to_manifest(source).read_bytes() == before
    assert sorted(file.name for file in photos.iterdir()) == [*PETS, "labels.csv"]


class Declaring(list):
    classes = ["zebra", "ant", "bee"]


def test_a_data_set_keeps_the_numbering_that_it_declares():
    train = Declaring((np.array([float(row)]), row % 2) for row in range(6))
    data = csd.Data.from_datasets(train, valid_fraction=0)
    assert data.classes == ("zebra", "ant", "bee") and data.train.labels.tolist() == [0, 1] * 3
    with pytest.raises(ValueError, match="training data lacks: 'bee'"):
        csd.Data.from_datasets(train, Declaring([(np.array([9.0]), 2)]))
