"""Folders, manifests, arrays and score files as people really have them."""

import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import soundfile
import torch
from helpers import image_folder, labelled, sound_folder, write_image, write_tone
from PIL import Image

import curriculum_sd as csd
from curriculum_sd.base.storage import write_text
from curriculum_sd.cli import main

FILES = [f"{name}/{index}.png" for name in ("cat", "dog") for index in range(4)]
X, Y = np.arange(24.0).reshape(8, 3), ["cat"] * 4 + ["dog"] * 4


@pytest.fixture
def folder(tmp_path):
    return image_folder(tmp_path / "d", count=4)


@pytest.fixture
def data(folder):
    return csd.load(folder, valid_fraction=0)


def manifest(folder, **columns):
    pd.DataFrame({"path": FILES, "label": Y} | columns).to_csv(folder / "m.csv", index=False)
    return folder / "m.csv"


def names(data, split="train"):
    return [data.classes[code] for code in data.splits[split].labels]


def quietly(source, **options):
    with warnings.catch_warnings(action="error"):
        return csd.load(source, valid_fraction=0, **options)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([str(row / 3) for row in range(8)], "continuous"),
        ([f"0,{row}" for row in range(8)], "continuous"),
        (["cat", "dog", "cat,dog", "cat"], "Multi-label"),
        (["cat", "dog", "dog|cat", "cat"], "Multi-label"),
        (["['cat']", "['dog']", "['cat', 'dog']", "['cat']"], "Multi-label"),
    ],
)
def test_a_manifest_refuses_continuous_and_multi_label_targets(folder, labels, message):
    with pytest.raises(ValueError, match=message):
        csd.load(manifest(folder, label=labels * (8 // len(labels))))


def test_manifest_labels_that_only_look_odd(folder):
    assert names(quietly(manifest(folder, label=["0", "1", "0.0", "1.0"] * 2))) == ["0", "1"] * 4
    assert quietly(manifest(folder, label=["tench, Tinca tinca", "v1.0"] * 4)).classes == ("tench, Tinca tinca", "v1.0")
    with pytest.warns(csd.Notice, match="read as 3 unordered classes"):
        assert names(csd.load(manifest(folder, label=[0, 0.5, 1, 1] * 2), valid_fraction=0))[:3] == ["0", "0.5", "1"]
    with pytest.warns(csd.Notice, match="made of other labels.*'rust scab'"):
        assert len(csd.load(manifest(folder, label=["rust", "scab", "rust scab", "rust"] * 2)).classes) == 3


@pytest.mark.parametrize(
    ("column", "train", "valid"),
    [("split", "Train", "dev"), ("is_valid", False, True), ("is_valid", 0, 1), ("data set", "train", "test")],
)
def test_a_manifests_split_is_used(folder, column, train, valid):
    table = manifest(folder, **{column: [train, train, train, valid] * 2})
    if column != "split":
        with pytest.warns(csd.Notice, match=f"split_column='{column}'"):
            assert len(csd.load(table, valid_fraction=0).train) == 8
    data = quietly(table, split_column=None if column == "split" else column)
    assert data.valid.ids.tolist() == ["cat/3.png", "dog/3.png"] and len(data.train) == 6


def test_manifest_rows_in_another_order_keep_their_files_and_labels(folder, data):
    turned = quietly(manifest(folder, path=FILES[::-1], label=Y[::-1]))
    assert names(turned.subset(FILES)) == Y
    assert np.array_equal(turned.train.inputs()[::-1], data.train.inputs())


def test_kaggle_and_esc50_manifests_find_their_files(tmp_path):
    for row in range(4):
        write_image(tmp_path / f"k/train/{row}a.jpg", (60 * row, 0, 0))
    table = write_text(tmp_path / "k/train.csv", "image_id,label\n0a,x\n1a,x\n2a,y\n3a,y")
    with pytest.warns(csd.Notice, match="found by name, in 'train'"):
        assert csd.load(table, valid_fraction=0).train.ids.tolist() == [f"train/{row}a.jpg" for row in range(4)]
    assert csd.load(tmp_path / "k").fingerprint == csd.load(table).fingerprint
    write_image(tmp_path / "k/test/1a.jpg")
    with pytest.raises(ValueError, match="'1a' could be any of 'test/1a.jpg', 'train/1a.jpg'.*folder="):
        csd.load(table)
    assert csd.load(table, valid_fraction=0, folder=tmp_path / "k/train").train.ids[1] == "1a.jpg"

    sound_folder(tmp_path / "esc/audio", 2)
    table = write_text(tmp_path / "esc/meta/all.csv", "filename,category\nlow/0.wav,hum\nhigh/0.wav,beep")
    arguments = ["score", table, "--folder", tmp_path / "esc/audio", "--valid-fraction", 0, "--method", "stddev"]
    assert main([*map(str, arguments), "--out", str(tmp_path / "s.csv")]) == 0
    assert pd.read_csv(tmp_path / "s.csv").label.tolist() == ["hum", "beep"]


def test_a_missing_file_is_not_replaced_by_its_namesake(folder):
    (folder / "backup/cat").mkdir(parents=True)
    (folder / "cat/0.png").rename(folder / "backup/cat/0.png")
    with pytest.raises(FileNotFoundError, match="row 2: cat/0.png"):
        csd.load(manifest(folder))


def test_an_unlabelled_test_set_is_left_out(tmp_path, folder):
    with pytest.warns(csd.Notice, match="2 test rows"):
        table = manifest(
            folder, label=["cat"] * 3 + ["", "dog", "dog", "dog", ""], split=(["train"] * 3 + ["test"]) * 2
        )
        assert len(csd.load(table, valid_fraction=0).train) == 6
    image_folder(tmp_path / "e/train/train")
    write_image(tmp_path / "e/test/unknown/1.png")
    with pytest.warns(csd.Notice, match="only 'unknown'"):
        assert csd.load(tmp_path / "e", valid_fraction=0).classes == ("cat", "dog")
    np.savez(tmp_path / "a.npz", x=X, y=Y, x_val=X[:3], y_val=Y[3:6], x_test=X, weights=X)
    with pytest.warns(csd.Notice, match="not used: 'x_test', 'weights'"):
        assert names(csd.load(tmp_path / "a.npz"), "valid") == Y[3:6]


@pytest.mark.parametrize(
    "classes", [("cat", "dog", "test"), ("fold1", "fold2"), ("seg_train", "seg_test"), ("training_set", "test_set")]
)
def test_folders_that_are_probably_not_classes_are_pointed_out(tmp_path, classes):
    with pytest.warns(csd.Notice, match=f"named like a part of a data set.*'{classes[-1]}'"):
        csd.load(image_folder(tmp_path / "d", classes))


def test_ordinary_classes_and_litter_bring_no_notice(tmp_path):
    folder = image_folder(tmp_path / "d", ("train", "valley", "test_tube", "predator"))
    for name in ["$RECYCLE.BIN/a.png", "lost+found/b.png", ".DS_Store", "train/Thumbs.db", "README.md", "__MACOSX/a/b"]:
        write_text(folder / name, "x")
    assert quietly(folder).classes == ("predator", "test_tube", "train", "valley")


def test_files_of_a_type_that_is_not_read_are_named(tmp_path):
    for name in ("a/1.wma", "b/1.wma"):
        write_text(tmp_path / "d" / name, name)
    for source in (tmp_path / "d", write_text(tmp_path / "d/m.csv", "path,label\na/1.wma,a\nb/1.wma,b")):
        with pytest.raises(ValueError, match="'.wma' are not read: convert"):
            csd.load(source)


def test_a_name_that_is_not_utf8_is_named(folder):
    try:
        write_image(Path(os.fsdecode(bytes(folder) + b"/cat/caf\xe9.png")))
    except (OSError, UnicodeError):
        pytest.skip("this file system takes only Unicode names")
    with pytest.raises(ValueError, match="not UTF-8: 'cat/caf.*Rename"):
        csd.load(folder)


@pytest.mark.parametrize(("top", "white"), [(99, 255), (900, 1023), (4000, 4095), (30000, 65535)])
def test_deep_pixels_that_use_part_of_their_range_keep_their_contrast(tmp_path, top, white):
    for name, value in (("a", top), ("b", top // 3)):
        (tmp_path / "d" / name).mkdir(parents=True)
        Image.fromarray(np.full((8, 8), value, np.uint16)).save(tmp_path / "d" / name / "0.png")
    Image.new("L", (8, 8), 7).save(tmp_path / "d/b/1.png")
    data = csd.load(tmp_path / "d", valid_fraction=0)
    assert data.train.inputs()[:, 0, 0, 0].tolist() == [round(255 * top / white), round(255 * (top // 3) / white), 7]
    assert len(data.notes) == (white < 65535)


def test_both_channels_of_a_clip_are_heard_and_bad_clips_can_be_skipped(tmp_path, capsys):
    folder = sound_folder(tmp_path / "d", 3)
    wave = soundfile.read(write_tone(folder / "low/mono.au", 1000, 0.3))[0]
    soundfile.write(folder / "low/right.wav", np.column_stack([0 * wave, 2 * wave]), 8000, "FLOAT")
    mono, right = quietly(folder).subset(["low/mono.au", "low/right.wav"]).train.inputs()
    np.testing.assert_allclose(mono, right, atol=0.01)
    (folder / "low/empty.wav").touch()
    arguments = ["score", str(folder), "--method", "stddev", "--valid-fraction", "0", "--out", str(tmp_path / "s.csv")]
    assert main(arguments) == 2 and "low/empty.wav" in capsys.readouterr().err
    assert main([*arguments, "--skip-bad"]) == 0 and len(pd.read_csv(tmp_path / "s.csv")) == 8


def test_a_clips_score_does_not_depend_on_its_batch(tmp_path):
    folder = sound_folder(tmp_path / "d", 4)
    write_tone(folder / "low/short.wav", seconds=0.1)
    run = csd.train(data := quietly(folder), csd.Recipe(steps=3))
    alone = [run.logits(data.train.take([at]))[0] for at in range(9)]
    np.testing.assert_allclose(alone, run.logits("train"), atol=1e-5)


@pytest.mark.parametrize(
    "x",
    [
        torch.tensor(X).bfloat16(),
        scipy.sparse.csr_array(X),
        np.ma.masked_invalid(X),
        pd.DataFrame(X).astype({0: "Float64", 1: "Int64", 2: "category"}),
    ],
)
def test_other_kinds_of_array_keep_their_values(x):
    assert np.array_equal(csd.Data.from_arrays(x, Y, valid_fraction=0).train.inputs(), X)


def test_a_validation_tables_columns_are_matched_by_name():
    table = pd.DataFrame(X, columns=list("abc")).assign(c=lambda rows: rows.c > 9)
    data = csd.Data.from_arrays(table, Y, table[["c", "a", "b"]], Y)
    assert np.array_equal(data.valid.inputs(), data.train.inputs()) and data.train.inputs()[-1].tolist() == [21, 22, 1]
    with pytest.raises(ValueError, match="only one has 'b', 'd'"):
        csd.Data.from_arrays(table, Y, table.rename(columns={"b": "d"}), Y)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x": np.ma.masked_equal(X, 4)}, "x has masked values"),
        ({"x": pd.DataFrame(X).assign(name=Y)}, "do not: 'name'"),
        ({"y": np.ma.masked_equal([0, 1, 0, -9] * 2, -9)}, "y has masked values"),
        ({"y": [*Y[:-1], np.nan]}, "missing in rows '7'"),
        ({"y": [*Y[:-1], ""]}, "missing in rows '7'"),
        ({"ids": [*FILES[:-1], None]}, "ids has missing values"),
    ],
)
def test_missing_values_are_never_data(changes, message):
    with pytest.raises(ValueError, match=message):
        csd.Data.from_arrays(**{"x": X, "y": Y} | changes)


def test_odd_ids_and_labels():
    assert labelled([0, 1], np.array([b"a", b"b"])).train.ids.tolist() == ["a", "b"]
    assert labelled([0, 1], np.array([1, 2**63], np.uint64)).train.ids.tolist() == ["1", str(2**63)]
    with pytest.warns(csd.Notice, match="-1 is read as a class"):
        labelled([-1, 0, 1])
    with pytest.raises(TypeError, match="Data.from_arrays"):
        csd.load(X)


def test_values_by_id_are_never_taken_by_position(data):
    turned = pd.Series(np.arange(8.0), FILES)[::-1]
    for values in (turned, turned.to_dict(), np.arange(8.0)[:, None]):
        assert csd.Scores.from_values(values, data).values.tolist() == list(range(8))
    assert names(data.with_labels(pd.Series(Y, FILES)[::-1])) == Y
    with pytest.warns(csd.Notice, match="index of labels is read as the examples' ids"):
        assert labelled([0, 1, 1]).with_labels(pd.Series([0, 0, 1], [2, 1, 0])).train.labels.tolist() == [1, 0, 0]
    with pytest.raises(ValueError, match="8 of 8 ids are missing from the index of values"):
        csd.Scores.from_values(turned.rename(lambda name: f"d/{name}"), data)


@pytest.mark.parametrize("column", [None, "img", "example_id", "FileId"])
def test_a_score_files_ids_are_found_whatever_their_column_is_called(tmp_path, data, column):
    for known in (data, labelled(Y))[: 1 if column == "img" else 2]:
        pd.Series(np.arange(8.0), pd.Index(known.train.ids, name=column), name="loss")[::-1].to_csv(tmp_path / "s.csv")
        with pytest.warns(csd.Notice, match="is read as the ids"):
            assert csd.Scores.load(tmp_path / "s.csv", known, higher_is="harder").values.tolist() == list(range(8))


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("index,id,loss 0,c,3 1,b,2 2,a,1", "3 missing ids"),
        ("neighbour_idx,example_id,loss 1,0,1 2,1,2 0,2,3", "any of 'neighbour_idx', 'example_id'"),
        ("run_id,loss 0,1 0,2 0,3", [1, 2, 3]),
        ("sample_id,image_id,loss 0,2,1 1,1,2 2,0,3", [1, 2, 3]),
        (",loss 0,1 5,2 7,3", [1, 2, 3]),
        (",loss 0,1 1,2 0,3", [1, 2, 3]),
    ],
)
def test_no_other_column_passes_for_the_ids(tmp_path, text, outcome):
    def read():
        file = write_text(tmp_path / "s.csv", text.replace(" ", "\n"))
        return csd.Scores.load(file, labelled([0, 1, 0]), column="loss", higher_is="harder").values.tolist()

    if isinstance(outcome, str):
        with pytest.raises(ValueError, match=outcome):
            read()
    else:
        assert read() == outcome


@pytest.mark.parametrize("name", ["0.5", "index", "path", "my_id"])
def test_our_own_files_come_back_whatever_the_score_is_called(tmp_path, data, name):
    file = csd.Scores.from_values(np.arange(8), data, name=name).save(tmp_path / "lr0.1")
    for scores in (csd.Scores.load(file), csd.Scores.load(file, data)):
        assert (scores.name, scores.ids.tolist(), scores.values.tolist()) == (name, FILES, list(range(8)))


def test_score_files_spelt_by_other_tools(tmp_path, data):
    def read(known, **columns):
        pd.DataFrame(columns | {"loss": np.arange(8.0)})[::-1].to_csv(tmp_path / "s.csv", index=False)
        return csd.Scores.load(tmp_path / "s.csv", known, higher_is="harder").values.tolist()

    assert read(data, id=range(8), path=[f"./{name}" for name in FILES], label="") == list(range(8))
    assert read(labelled([0, 1] * 4), id=np.arange(8.0), label=[0.0, 1.0] * 4) == list(range(8))
    with pytest.raises(ValueError, match="the first has 'Cat' for 'cat'"):
        read(data, id=FILES, label=[name.title() for name in Y])
    np.savetxt(tmp_path / "bare.txt", np.arange(8.0))
    with pytest.raises(ValueError, match="has no header"):
        csd.Scores.load(tmp_path / "bare.txt", higher_is="harder")


def test_higher_is_speaks_of_the_numbers_in_an_npz(tmp_path):
    np.savez(file := tmp_path / "s.npz", labels=[0, 1, 0], scores=[5.0, 7.0, 6.0])
    assert csd.Scores.load(file, higher_is="harder").order().tolist() == [0, 2, 1]
    assert csd.Scores.load(file, higher_is="easier").order().tolist() == [1, 2, 0]
    with pytest.raises(ValueError, match="higher_is="):
        csd.Scores.load(file)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--out d/cat/0.png", "ends in .csv"),
        ("--out s.csv.gz", "ends in .csv"),
        ("--out results/", "is a folder"),
        ("--out d/cat/0.png/s.csv", "is a file"),
        ("--out s.csv --gallery d/cat/0.png", "ends in .html"),
        ("--out locked/s.csv", "read-only"),
    ],
)
def test_an_output_that_would_fail_or_destroy_is_refused_before_the_work(folder, monkeypatch, capsys, flags, message):
    monkeypatch.chdir(folder.parent)
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path).name != "locked")  # root may write anywhere
    Path("locked").mkdir()
    before = {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}
    assert main(["issues", "d", *flags.split()]) == 2
    printed = capsys.readouterr()
    assert message in printed.err and not printed.out
    assert before == {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def test_a_linked_output_is_written_through(tmp_path, data):
    (tmp_path / "latest.csv").symlink_to(target := write_text(tmp_path / "kept.csv", "old"))
    csd.scoring.stddev(data).save(tmp_path / "latest.csv")
    assert (tmp_path / "latest.csv").is_symlink() and pd.read_csv(target).id.tolist() == FILES


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0,cat,1\n1,dog,2\nTotal,,3", "'label' is empty in 1 rows: '4'"),
        ('0,cat,"1,000.5"', "no decimal comma or other"),
    ],
)
def test_a_spreadsheets_total_and_thousands_are_named(tmp_path, rows, message):
    with pytest.raises(ValueError, match=message):
        csd.Scores.load(write_text(tmp_path / "s.csv", f"id,label,loss\n{rows}"), higher_is="harder")
