"""Tables of labels as the field's tools write them, and the groups that they declare."""

import json
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import write_image, write_tone

import curriculum_sd as csd
from curriculum_sd.base.storage import write_text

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


def pairs(data, split="train"):
    """Each picture's red level, which is its row, with its class."""
    part = data.splits[split]
    return [(red, data.classes[code]) for red, code in zip(part.inputs()[:, 0, 0, 0], part.labels, strict=True)]


EXPECTED = list(enumerate(LABELS))
WRITERS = {
    "t.jsonl": lambda table, file: table.to_json(file, orient="records", lines=True),
    "lines.json": lambda table, file: table.to_json(file, orient="records", lines=True),
    "list.json": lambda table, file: table.to_json(file, orient="records", indent=2),
    "t.parquet": lambda table, file: table.astype({"label": "category"}).to_parquet(file),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("examples", [{"file_name": NAMES}, {"text": ["NA", "two\nlines\u2028é", *TEXTS[2:]]}])
def test_every_format_gives_what_csv_gives(folder, name, examples):
    columns = examples | {"label": ["007", "None", "1e5"] * 4, "split": ["train"] * 9 + ["val"] * 3}
    WRITERS[name](pd.DataFrame(columns), folder / name)
    data = quietly(folder / name)
    assert data.fingerprint == quietly(csv(folder / "t.csv", **columns)).fingerprint
    assert data.classes == ("007", "1e5", "None")


@pytest.mark.parametrize("separator", [" ", "   ", "\t", ",", ";"])
def test_lines_of_a_path_and_a_label(folder, separator):
    rows = [f"{name}{separator}{label}" for name, label in zip(NAMES, LABELS, strict=True)]
    assert pairs(quietly(write_text(folder / "list.txt", "\ufeff" + "\r\n".join(rows) + "\r\n\r\n"))) == EXPECTED


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.jsonl", '{"path": "0.png", "label": "a"}\n{"path": "1.png", "lab', "not valid JSON.*line 2"),
        ("t.jsonl", '{"path": "0.png", "label": "a"}\n{"path": "1.png"}', "'label' is empty in 1 rows: '2'"),
        ("t.jsonl", '{"path": "0.png", "label": ["a"]}\n{"path": "1.png", "label": ["b", "c"]}', "Multi-label"),
        ("t.jsonl", "", "JSON object for each example"),
        ("t.json", '{"images": [], "annotations": []}', "JSON object for each example"),
        ("t.parquet", "version https://git-lfs.github.com/spec/v1", "not a Parquet file"),
        ("t.txt", "0.png\n1.png", "no labels.*valid_list="),
        ("t.txt", "0.png a\nand so on", "do not start with the path.*'2'"),
        ("t.txt", "0.png 1 4\n1.png 2", "Multi-label"),
        ("t.txt", "0.png\ta\t3\n1.png\tb\t4", "label_column='2'"),
        ("t.csv", "path,label\n0.png,a\n0.png,b\n1.png,b", "repeated.*several labels"),
        ("t.csv", "path,a,b\n0.png,1,1\n1.png,0,1", "marked in the rows '2'. Multi-label"),
        ("t.csv", "path,a,b\n0.png,0,0\n1.png,0,1\n2.png,1,0", "no one-hot column is marked in 1 rows: '2'"),
        ("t.csv", "path,dx,male,female\n0.png,a,0,1\n1.png,b,1,0", "label_column="),
        ("t.csv", "a,b,c,d,e,f,g,h,label\n1,2,3,4,v,v,v,v,x\n5,6,7,8,w,w,w,w,y", "kind='vector'"),
        ("t.csv", ("5" + ",0" * 64 + "\n") * 2, "no header.*from_arrays"),
    ],
)
def test_bad_label_files(folder, name, content, message):
    with pytest.raises(ValueError, match=message):
        csd.load(write_text(folder / name, content))


@pytest.mark.parametrize(
    "cells",
    [
        ["('cat',)", "('dog',)", "('cat', 'dog')"],
        ["['cat' 'emu']", "['dog' 'owl']", "['ant' 'bee']"],
        ["{cat}", "{dog}", "{emu,owl}"],
        ["cat", "dog", 'c("emu", "owl")'],
        ["cat", "dog", '{"choices": ["emu", "owl"]}'],
        ["[1]", "[2]", "[3, 4]"],
        ["[1 0 0]", "[0 1 0]", "[1 0 1]"],
        ["cat", "dog", "cat|owl"],
        ["cat", "dog", "owl;cat"],
        ["cat", "dog", "cat, dog"],
        ["Cat", "Dog", "Cat, Dog", "Dog, Cat"],
        ["ant,bee", "bee,cat,dog", "emu,owl"],
        ["0", "16 0", "7 1 2"],
        ["a", "b", "c", "a b", "b c", "a c"],
    ],
)
def test_multi_label_cells_are_refused(folder, cells):
    with pytest.raises(ValueError, match="Multi-label"):
        csd.load(csv(folder / "t.csv", path=NAMES, label=cells * (12 // len(cells))))


@pytest.mark.parametrize(
    ("cells", "is_told"),
    [
        (["Paris, Texas", "Austin, Texas", "Paris, France"], False),
        (["Paris", "Texas", "Paris, Texas"], True),
        (["maillot", "maillot, tank suit", "tench"], True),
        (["cat", "dog", "cat+dog"], True),
        (["animal|cat", "animal|dog", "plant|tree|oak"], False),
        (["(0, 10]", "(10, 20]", "(20, inf]"], False),
        (["<1,000", "1,000-2,000", "2,000+"], False),
        (["[1, 0, 0]", "[0, 1, 0]", "[0, 0, 1]"], False),
        (["bear", "polar bear", "T-shirt/top"], False),
    ],
)
def test_one_class_may_have_separators_in_its_name(folder, cells, is_told):
    data = csd.load(csv(folder / "t.csv", path=NAMES, label=cells * 4), valid_fraction=0)
    assert pairs(data) == list(enumerate(cells * 4)) and bool(data.notes) == is_told


@pytest.mark.parametrize("spell", [int, float, bool])
def test_one_hot_columns(folder, spell):
    marks = {pet: [spell(label == pet) for label in LABELS] for pet in PETS[::-1]}
    assert pairs(quietly(csv(folder / "t.csv", image=NAMES, **marks))) == EXPECTED
    table = csv(folder / "t.csv", image=NAMES, age=range(12), **marks)
    with pytest.raises(ValueError, match=r"label_column=\['owl', 'dog', 'cat'\]"):
        csd.load(table)
    assert pairs(quietly(table, label_column=PETS)) == pairs(quietly(table, label_column="cat,dog,owl")) == EXPECTED
    with pytest.raises(ValueError, match="only 0 and 1, and 'age'"):
        csd.load(table, label_column=["cat", "age"])


def test_a_one_hot_column_called_target_is_a_class(folder):
    classes = ["background", "decoy", "target"]
    marks = {name: np.arange(12) % 3 == code for code, name in enumerate(classes)}
    table = csv(folder / "t.csv", image=NAMES, **marks, blurred=[0, 1] * 6)
    assert pairs(csd.load(table, valid_fraction=0)) == list(enumerate(classes * 4))
    assert quietly(table, label_column="target").classes == ("False", "True")
    assert quietly(csv(table, image=NAMES, target=[0, 0, 1] * 4, blurred=[0, 1] * 6)).classes == ("0", "1")


@pytest.mark.parametrize(
    "spelling",
    [
        "/home/ann/d/{}",
        "D:\\data\\{}",
        "../input/pets/{}",
        "s3://bucket/{}",
        "https://example.org/{}?signature=1",
        "/data/local-files/?d=pets%20set/{}",
    ],
)
def test_paths_from_another_machine(tmp_path, spelling):
    names = [f"{label}/{row // 3}.png" for row, label in EXPECTED]
    for row, name in enumerate(names):
        write_image(tmp_path / "here" / name, (row, 0, 0))
    table = csv(tmp_path / "tables/t.csv", path=map(spelling.format, names), label=LABELS)
    data = csd.load(table, folder=tmp_path / "here", valid_fraction=0)
    assert pairs(data) == EXPECTED and data.train.ids.tolist() == names
    for name in ("cat/0.png", "dog/0.png"):
        (tmp_path / "here" / name).unlink()
    with pytest.raises(FileNotFoundError, match="2 files that are missing"):
        csd.load(table, folder=tmp_path / "here")


def label_studio(folder, form, answers):
    """An export in which task `row` has an annotation for each of `answers[row]`."""
    tasks = []
    flat = []
    for row, given in enumerate(answers):
        data = {"image": f"/data/upload/3/9f8a7b6c-{row}.png"}
        results = [[{"from_name": "pet", "type": "choices", "value": {"choices": [label]}}] for label in given]
        annotations = [{"id": row, "result": result, "was_cancelled": False} for result in results]
        wrong = [{"from_name": "pet", "type": "choices", "value": {"choices": ["emu"]}}]
        cancelled = {"result": wrong, "was_cancelled": True}
        tasks.append(
            {"id": row, "data": data, "annotations": [*annotations, cancelled], "predictions": [{"result": wrong}]}
        )
        flat += [
            data | {"id": row, "pet": label, "annotator": 1, "annotation_id": row, "lead_time": 1.5}
            for label in given or [""]
        ]
    if form == "csv":
        return csv(folder / "export.csv", **pd.DataFrame(flat))
    return write_text(folder / "export.json", json.dumps(tasks if form == "json" else flat))


@pytest.mark.parametrize("form", ["json", "json-min", "csv"])
def test_label_studio(folder, form):
    answers = [["cat", "cat"], *([label] for label in LABELS[1:-1]), []]
    data = csd.load(label_studio(folder, form, answers), valid_fraction=0)
    assert pairs(data) == EXPECTED[:-1] and "have no label, and are left out: '11'" in data.notes[0]
    disputed = csd.load(label_studio(folder, form, [["dog", "cat", "cat"], *answers[1:]]), valid_fraction=0)
    assert pairs(disputed) == EXPECTED[:-1]
    [finding] = csd.audit(disputed, features=None).table.query("kind == 'label' and flagged").itertuples()
    assert finding.id == disputed.train.ids[0] and "The annotators disagree: cat (2), dog (1)." in finding.reason


def hub_shard(file, column, kind, contents, numbers):
    features = {column: {"_type": kind}, "label": {"names": ["owl", "cat", "dog"], "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    file.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({column: contents, "label": numbers}, metadata=metadata), file)
    return file


def test_hugging_face_shards_with_embedded_pictures(folder, tmp_path):
    pictures = [{"bytes": (folder / name).read_bytes(), "path": None} for name in NAMES]
    numbers = [1, 2, 0] * 4
    shards = {
        "train-00000-of-00002": slice(0, 4),
        "train-00001-of-00002": slice(4, 9),
        "validation-00000-of-00001": slice(9, 12),
    }
    for name, rows in shards.items():
        hub_shard(tmp_path / f"hub/data/{name}.parquet", "img", "Image", pictures[rows], numbers[rows])
    hub_shard(tmp_path / "hub/data/test-00000-of-00001.parquet", "img", "Image", pictures[:2], [-1, -1])
    data = csd.load(tmp_path / "hub")
    assert data.classes == ("owl", "cat", "dog") and data.train.labels.tolist() == numbers[:9]
    assert pairs(data) + pairs(data, "valid") == EXPECTED and data.test is None
    assert data.train.ids[4] == "train-00001-of-00002/0" and data.train.files[4].is_relative_to(tmp_path / "root")
    data.train.files[0].write_bytes(b"cut")
    assert csd.load(tmp_path / "hub").fingerprint == data.fingerprint
    assert "Only train-00000" in csd.load(tmp_path / "hub/data/train-00000-of-00002.parquet").notes[-1]


def test_hugging_face_clips_and_texts(tmp_path):
    files = [write_tone(tmp_path / f"{row}.flac", 300 + 100 * row, seconds=0.05) for row in range(3)]
    clips = [{"bytes": file.read_bytes(), "path": f"../../{file.name}"} for file in files]
    data = quietly(hub_shard(tmp_path / "a.parquet", "audio", "Audio", clips, [1, 2, 0]))
    plain = quietly(csv(tmp_path / "t.csv", path=[file.name for file in files], label=PETS))
    assert np.array_equal(data.train.inputs(), plain.train.inputs()) and data.train.ids[1] == "a/1/1.flac"
    for shard in (0, 1):
        hub_shard(tmp_path / f"hub/train/000{shard}.parquet", "text", "Value", TEXTS[shard::2], [2, 0] * 3)
    data = quietly(tmp_path / "hub")
    assert data.train.ids.tolist() == list(range(12)) and data.train.texts.tolist() == TEXTS[::2] + TEXTS[1::2]
    assert data.train.labels.tolist() == [2, 0] * 6 and data.classes == ("owl", "cat", "dog")


def test_pixels_in_a_table(tmp_path, rng):
    pictures = rng.integers(256, size=(12, 1, 4, 4), dtype=np.uint8)
    columns = pd.DataFrame(pictures.reshape(12, 16)).add_prefix("pixel").sort_index(axis=1)
    csv(tmp_path / "digits/train.csv", label=LABELS, **columns)
    csv(tmp_path / "digits/test.csv", **columns)
    data = csd.load(tmp_path / "digits", valid_fraction=0)
    assert np.array_equal(data.train.inputs(), pictures) and data.train.labels.tolist() == [0, 1, 2] * 4

    packed = [" ".join(map(str, picture.ravel())) for picture in pictures]
    usage = ["Training"] * 6 + ["PublicTest"] * 3 + ["PrivateTest"] * 3
    data = quietly(
        csv(tmp_path / "fer.csv", emotion=LABELS, pixels=packed, Usage=usage),
        label_column="emotion",
        split_column="Usage",
    )
    assert np.array_equal(data.test.inputs(), pictures[9:]) and data.test.ids.tolist() == [9, 10, 11]

    coloured = rng.integers(256, size=(12, 4, 4, 3), dtype=np.uint8)
    table = csv(tmp_path / "skin.csv", **pd.DataFrame(coloured.reshape(12, 48)).add_prefix("pixel"), label=LABELS)
    with pytest.raises(ValueError, match="layout='NHWC'"):
        csd.load(table)
    assert np.array_equal(quietly(table, layout="NHWC").train.inputs(), coloured.transpose(0, 3, 1, 2))
    columns["pixel3"] = [*"12345", "", *"123456"]
    with pytest.raises(ValueError, match="no number, in the rows '7'"):
        csd.load(csv(table, label=LABELS, **columns))


def test_splits_in_the_paths_are_named_and_can_be_used(tmp_path):
    names = [f"{'train' if row < 9 else 'test'}/{row}.png" for row in range(12)]
    for row, name in enumerate(names):
        write_image(tmp_path / name, (row, 0, 0))
    table = csv(tmp_path / "t.csv", path=names, label=LABELS)
    assert "split_column='path'" in csd.load(table).notes[-1]
    assert pairs(quietly(table, split_column="path"), "valid") == EXPECTED[9:]


def test_a_file_of_another_split_is_no_stand_in(tmp_path):
    for name in NAMES:
        write_image(tmp_path / "test" / name)
    with pytest.raises(FileNotFoundError, match="12 files that are missing"):
        csd.load(csv(tmp_path / "t.csv", path=[f"/kaggle/train/{name}" for name in NAMES], label=LABELS))


def test_columns_that_only_look_like_examples_or_labels(folder):
    stems = [name.removesuffix(".png") for name in NAMES]
    assert pairs(csd.load(csv(folder / "t.csv", id=stems, label=LABELS, pixels=64), valid_fraction=0)) == EXPECTED
    pd.DataFrame({"path": NAMES, "label": LABELS, "md5": [b"\xff"] * 12}).to_parquet(folder / "t.parquet")
    assert pairs(quietly(folder / "t.parquet")) == EXPECTED
    data = csd.load(csv(folder / "t.csv", path=NAMES, label=LABELS, label_2=LABELS[::-1]))
    assert "read from 'label', not 'label_2'" in data.notes[-1]


def test_our_own_manifest_keeps_its_groups(folder):
    data = quietly(csv(folder / "t.csv", path=NAMES, label=LABELS, who=PATIENTS), group_column="who")
    again = csd.load(data.to_manifest(folder / "again.csv"))
    assert groups_by_id(again) == groups_by_id(data) and set(again.train.groups).isdisjoint(again.valid.groups)
