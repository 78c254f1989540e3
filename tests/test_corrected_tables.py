"""`apply` gives back the user's own table or folders, which other libraries read."""

import io
import json
import shlex
import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import image_folder
from PIL import Image
from torchvision.datasets import ImageFolder

import curriculum_sd as csd
from curriculum_sd.cli import main

READERS = {
    ".csv": lambda path: pd.read_csv(path, dtype=str, keep_default_na=False),
    ".tsv": lambda path: pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False),
    ".jsonl": lambda path: pd.read_json(path, lines=True, dtype=False, convert_dates=False),
    ".parquet": pd.read_parquet,
}
TEXTS = ["@bank hello", "- first", "  indented", 'say "hi"', "two\nlines", "007", "NA", "é;é", "=1+1"]


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


@pytest.fixture
def datasets(tmp_path, monkeypatch):
    library = pytest.importorskip("datasets")
    monkeypatch.setattr(library.config, "HF_DATASETS_CACHE", tmp_path / "hf")
    monkeypatch.setattr(library.config, "HF_HUB_OFFLINE", True)
    return library


def apply(source, out, *rows, flags=""):
    Path("d.csv").write_text("\n".join(["split,id,action,label", *rows]))
    assert main(["apply", str(source), "d.csv", "--out", str(out), *shlex.split(flags)]) == 0
    return Path(out)


def tweets():
    table = pd.DataFrame({"Note": "x", "text": TEXTS + [f"text {row}" for row in range(9)], "gold": ["+1", "-1"] * 9})
    return table.assign(split=["train", "Test", "train"] * 6, likes=2**55 + np.arange(18), share=np.arange(18) / 8)


def write(table, path):
    writers = {
        ".csv": lambda: table.to_csv(path, index=False),
        ".tsv": lambda: table.to_csv(path, index=False, sep="\t"),
        ".jsonl": lambda: table.to_json(path, orient="records", lines=True),
        ".parquet": lambda: table.to_parquet(path),
    }
    writers[Path(path).suffix]()
    return path


def classes_by_id(data):
    return {
        (name, str(id_)): data.classes[label]
        for name, split in data.splits.items()
        for id_, label in zip(split.ids, split.labels, strict=True)
    }


@pytest.mark.parametrize("suffix", READERS)
def test_only_the_decided_cells_change(suffix, datasets):
    source, read, flags = write(tweets(), f"t{suffix}"), READERS[suffix], "--label-column gold"
    pd.testing.assert_frame_equal(read(apply(source, f"same{suffix}", flags=flags)), read(source))

    out = apply(source, f"c{suffix}", "train,0,relabel,-1", "test,4,drop,", flags=flags)
    expected = read(source).drop(index=4)
    expected.loc[0, "gold"] = "-1"
    pd.testing.assert_frame_equal(read(out).drop(columns="curriculum_sd_id"), expected.reset_index(drop=True))
    corrected = csd.load(source, label_column="gold").apply("d.csv")
    assert classes_by_id(csd.load(out, label_column="gold")) == classes_by_id(corrected)

    builder = {".jsonl": "json", ".parquet": "parquet"}.get(suffix, "csv")
    loaded = datasets.load_dataset(builder, data_files=str(out), **({"sep": "\t"} if suffix == ".tsv" else {}))["train"]
    assert int(loaded[0]["gold"]) == -1 and loaded[0]["text"] == "@bank hello" and len(loaded) == 17
    assert sorted(file.name for file in Path().iterdir()) == [out.name, "d.csv", f"same{suffix}", source]


def test_a_spreadsheets_file_comes_back_byte_for_byte():
    lines = ['\ufeff;"text";label;;', '1;"a\r\nb";x;;', "", '2;say "hi";y', ";;;;", "3; c ;x;;", "4;d;y;;"]
    Path("t.csv").write_bytes("\r\n".join(lines).encode())
    assert apply("t.csv", "same.csv").read_bytes() == Path("t.csv").read_bytes()
    lines[5] = "3; c ;y;;"
    assert apply("t.csv", "c.csv", "train,2,relabel,y").read_bytes() == "\r\n".join(lines).encode()


def test_json_keeps_its_types_and_its_missing_keys():
    records = [{"text": f"t{row}", "label": [row % 2], "meta": {"a": [1, None]}} for row in range(4)]
    records[1] |= {"extra": 1.0, "meta": None}
    Path("t.json").write_text(json.dumps(records))
    records[0]["label"] = [1]
    assert json.loads(apply("t.json", "c.json", "train,0,relabel,1").read_text()) == records


def test_a_csv_that_we_compose_is_guarded_and_says_so(capsys):
    warnings.simplefilter("always", csd.Notice)
    out = apply(write(tweets(), "t.parquet"), "c.csv", flags="--label-column gold")
    assert pd.read_csv(out).text[0] == "'@bank hello" and "cells got a ' in front" in capsys.readouterr().err
    back = apply(out, "back.parquet", flags="--label-column gold")
    assert pd.read_parquet(back)[["text", "gold", "likes"]].equals(tweets()[["text", "gold", "likes"]])


def test_one_hot_columns_and_a_second_spelling_of_the_class(capsys):
    warnings.simplefilter("always", csd.Notice)
    table = pd.DataFrame({"text": list("abcdef"), "cat": [1, 0] * 3, "dog": [0, 1] * 3, "name": ["c", "d"] * 3})
    out = apply(write(table, "t.csv"), "c.csv", "train,0,relabel,dog", flags="--label-column cat,dog")
    assert pd.read_csv(out).iloc[0].tolist() == ["a", 0, 1, "c"]
    assert "'name' had one value for each class" in capsys.readouterr().err


def test_tables_of_splits_become_one_with_the_same_ids():
    Path("set").mkdir()
    for name in ("train", "validation"):
        write(pd.DataFrame({"text": [f"{name} {row}" for row in range(4)], "label": [0, 1] * 2}), f"set/{name}.jsonl")
    out = apply("set", "c.jsonl", "valid,0,relabel,1", "train,1,drop,")
    assert READERS[".jsonl"](out).split.tolist() == ["train"] * 3 + ["validation"] * 4
    assert classes_by_id(csd.load(out)) == classes_by_id(csd.load("set").apply("d.csv"))


def test_rows_can_be_added_to_a_corrected_table():
    out = apply(
        write(pd.DataFrame({"text": list("abcdef"), "label": ["x", "y"] * 3}), "t.csv"), "c.csv", "train,1,drop,"
    )
    out.write_text(out.read_text() + "g,y\n")
    assert csd.load(out, valid_fraction=0).train.ids.tolist() == [0, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("rows", [["train,train/0/0.png,relabel,dog"], ["train,train/1/1.png,drop,"]])
def test_parquet_keeps_its_pictures_and_declared_classes(datasets, rows):
    def picture(shade):
        content = io.BytesIO()
        Image.new("RGB", (8, 8), (shade, 0, 0)).save(content, "PNG")
        return {"bytes": content.getvalue(), "path": f"{shade}.png"}

    features = datasets.Features({"image": datasets.Image(), "kind": datasets.ClassLabel(names=["dog", "cat"])})
    table = pa.table({"image": list(map(picture, range(6))), "kind": [1, 0] * 3}, features.arrow_schema)
    pq.write_table(table, "train.parquet")
    assert pq.read_table(apply("train.parquet", "same.parquet")).equals(table)

    out = apply("train.parquet", "c.parquet", *rows)
    loaded = datasets.load_dataset("parquet", data_files=str(out))["train"]
    assert list(loaded["kind"]) == ([0, 0, 1, 0, 1, 0] if "relabel" in rows[0] else [1, 1, 0, 1, 0])
    assert loaded.features["kind"].names == ["dog", "cat"] and loaded[0]["image"].size == (8, 8)
    corrected = csd.load("train.parquet", valid_fraction=0).apply("d.csv")
    assert classes_by_id(csd.load(out, valid_fraction=0)) == classes_by_id(corrected)


@pytest.mark.parametrize("column", ["file", "image_id"])
@pytest.mark.parametrize("out", ["photos/c.csv", "audit/c.csv", "audit/c.parquet"])
def test_a_manifest_keeps_its_ids_and_groups_wherever_it_goes(column, out, capsys):
    files = sorted(image_folder(Path("photos"), ["cat", "dog"], 6).rglob("*.png"))
    names = [file.relative_to("photos").as_posix() for file in files]
    table = pd.DataFrame({column: names, "label": [name[:3] for name in names], "patient": np.arange(12) % 6})
    source = csd.load(write(table, "photos/t.csv"), group_column="patient")
    apply("photos/t.csv", out, flags="--group-column patient")
    assert capsys.readouterr().out.endswith("--group-column=patient\n")
    assert csd.load(out, group_column="patient").fingerprint == source.fingerprint
    written = READERS[Path(out).suffix](out)
    assert all((Path(out).parent / cell).is_file() for cell in written.get("path", written[column]))
    assert (written[column].tolist() == names) == (column == "image_id" or out.startswith("photos"))


def test_scores_and_features_of_a_folder_serve_its_corrected_table():
    data = csd.load(image_folder(Path("photos"), ["cat", "dog"], 6), valid_fraction=0)
    scores = csd.scoring.stddev(data)
    scores.save("s.csv")
    csd.Features.from_values(scores.values[:, None], data).save("f.npz")
    corrected = csd.load(apply("photos", "audit/c.csv", "train,cat/0.png,drop,"), valid_fraction=0)
    assert np.array_equal(csd.Scores.load("s.csv", corrected).values, scores.values[1:])
    assert np.allclose(csd.Features.load("f.npz", corrected).train[:, 0], scores.values[1:])


def test_a_table_that_the_second_release_corrected_keeps_the_ids_that_it_had():
    data = csd.load(image_folder(Path("photos"), ["cat", "dog"], 3), valid_fraction=0)
    Path("audit").mkdir()
    rows = [f"{id_},../photos/{id_},{id_[:3]},train" for id_ in data.train.ids]
    Path("audit/c.csv").write_text("\n".join(["id,path,label,split", *rows]))
    scores = [f"../photos/{id_},{id_[:3]},{number}" for number, id_ in enumerate(data.train.ids)]
    Path("s.csv").write_text("\n".join(["id,label,stddev", *scores]))
    assert csd.Scores.load("s.csv", csd.load("audit/c.csv", valid_fraction=0)).values.tolist() == list(range(6))


def test_class_folders_load_in_torchvision_and_datasets(datasets):
    for split, count in (("train", 4), ("test", 2)):
        image_folder(Path("photos", split), ["cat", "dog"], count)
    moved = Path("photos/train/cat/0.png").read_bytes()
    apply("photos", "new/", "train,train/cat/0.png,relabel,dog", "test,test/dog/1.png,drop,")
    assert ImageFolder("new/train").targets == [0] * 3 + [1] * 5 and ImageFolder("new/test").targets == [0, 0, 1]
    assert Path("new/train/dog/0-2.png").read_bytes() == moved
    assert Path("new/train/dog/0.png").read_bytes() == Path("photos/train/dog/0.png").read_bytes()
    assert all(file.suffix == ".png" for file in Path("new").rglob("*") if file.is_file())
    loaded = datasets.load_dataset("imagefolder", data_dir="new")
    assert {name: sorted(part["label"]) for name, part in loaded.items()} == {
        "train": [0] * 3 + [1] * 5,
        "test": [0, 0, 1],
    }
    assert set(pd.read_csv(apply("photos", "c.csv")).split) == {"train", "test"}

    for out in ("new/", "photos/new/"):
        assert main(["apply", "photos", "d.csv", "--out", out]) == 2


def test_a_class_that_no_folder_can_be_named_after_is_refused():
    image_folder(Path("photos"), ["a", "b"], 2)
    write(pd.DataFrame({"path": ["a/0.png", "b/0.png"], "label": ["../up", "b"]}), "photos/t.csv")
    with pytest.raises(ValueError, match="cannot be the names of folders: '../up'"):
        csd.load("photos/t.csv", valid_fraction=0).to_folder("new")
    assert [file.name for file in Path().iterdir()] == ["photos"]


def test_the_record_of_an_earlier_release_leaves_the_users_folder(tmp_path):
    image_folder(Path("photos"), ["cat", "dog"], 3)
    shutil.rmtree(tmp_path / "root", ignore_errors=True)
    apply("photos", "photos/c.csv", flags=f"--root {tmp_path / 'root'}")
    [record] = (tmp_path / "root/outputs").iterdir()
    record.rename("photos/.c.csv.curriculum_sd-apply")
    assert (
        len(pd.read_csv(apply("photos", "photos/c.csv", "train,cat/0.png,drop,", flags=f"--root {tmp_path}/root"))) == 5
    )
    assert ImageFolder("photos").classes == ["cat", "dog"]


def test_a_cell_that_was_not_decided_keeps_its_characters():
    Path("t.tsv").write_text('text\tlabel\n"Great" movie\ta\nhe said "hi"\tb\n"two\tparts"\ta\nfour\tb\nfive\ta')
    written = apply("t.tsv", "c.tsv", ",0,relabel,b", ",3,drop,").read_text()
    assert written == (
        'text\tlabel\tcurriculum_sd_id\n"Great" movie\tb\t0\nhe said "hi"\tb\t1\n"two\tparts"\ta\t2\nfive\ta\t4'
    )


@pytest.mark.parametrize("name", ["id", None])
def test_a_range_index_survives_a_drop(name):
    table = pd.DataFrame({"text": list("uvwxyz"), "label": list("ab") * 3}, pd.RangeIndex(100, 106, name=name))
    table.to_parquet("t.parquet")
    corrected = pd.read_parquet(apply("t.parquet", "c.parquet", ",2,drop,"))
    assert corrected.index.tolist() == [100, 101, 103, 104, 105] and corrected.index.name == name
    assert csd.load("c.parquet", valid_fraction=0).train.ids.tolist() == [0, 1, 3, 4, 5]


@pytest.mark.parametrize("out", ["c.parquet", "c.csv", "c.jsonl"])
def test_declared_classes_keep_their_names_even_with_no_row(out):
    features = {"label": {"names": ["pos", "neg", "neutral"], "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pa.table({"text": list("uvwx"), "label": [0, 1, 0, 1]}, metadata=metadata), "t.parquet")
    data = csd.load(apply("t.parquet", out, ",0,relabel,neutral"), valid_fraction=0)
    assert [data.classes[label] for label in data.train.labels] == ["neutral", "neg", "pos", "neg"]


def test_the_paths_of_unlabelled_rows_lead_to_their_files_too(rng):
    Path("source").mkdir()
    for number in range(6):
        Image.fromarray(rng.integers(256, size=(8, 8, 3), dtype=np.uint8)).save(f"source/{number}.png")
    rows = {"path": [f"{number}.png" for number in range(6)], "label": [*"abab", "", ""]}
    pd.DataFrame(rows).assign(split=["train"] * 4 + ["test"] * 2).to_csv("source/t.csv", index=False)
    assert all(Path("out", path).is_file() for path in pd.read_csv(apply("source/t.csv", "out/c.csv")).path)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_tables_whose_columns_differ_give_one_table_that_loads(suffix):
    Path("source").mkdir()
    write = {".csv": pd.DataFrame.to_csv, ".parquet": pd.DataFrame.to_parquet}[suffix]
    write(
        pd.DataFrame({"id": range(10, 14), "text": list("stuv"), "label": list("abab")}),
        f"source/train{suffix}",
        index=False,
    )
    write(pd.DataFrame({"Text": list("wx"), "label": list("ab")}), f"source/test{suffix}", index=False)
    data = csd.load(apply("source", f"c{suffix}"))
    assert data.valid.texts.tolist() == ["w", "x"] and data.train.ids.astype(int).tolist() == [10, 11, 12, 13]


def test_the_printed_command_of_a_second_round_runs(capsys):
    pd.DataFrame({"text": [f"text {row}" for row in range(30)], "label": list("ab") * 15}).to_csv("t.csv", index=False)
    apply("t.csv", "audit/corrected.csv", ",0,drop,")
    Path("audit/decisions.csv").write_text("id,action\n1,drop")
    assert main(["audit", "audit/corrected.csv", "--out", "audit", "--features", "none"]) == 0
    assert main(shlex.split(capsys.readouterr().out.splitlines()[-1])[1:]) == 0
    assert len(pd.read_csv("audit/corrected-2.csv")) == 28
