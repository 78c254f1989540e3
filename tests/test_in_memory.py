"""`load` on DataFrames, Hugging Face data sets and tables of numbers."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import image_folder
from sklearn.datasets import load_breast_cancer, load_wine

import curriculum_sd as csd
from curriculum_sd.auditing.copies import leaked_examples
from curriculum_sd.cli import main

TEXTS = pd.DataFrame({"text": [f"text {row}" for row in range(20)], "label": ["b", "a"] * 10, "size": range(20)})


def test_a_frame_is_its_file_and_its_columns_join_by_its_own_index(tmp_path):
    frame = TEXTS.sample(frac=1, random_state=0)
    frame.to_csv(tmp_path / "t.csv", index=False)
    data = csd.load(frame)
    assert data.fingerprint == csd.load(tmp_path / "t.csv").fingerprint
    assert [f"text {size:.0f}" for size in csd.Scores.from_values(frame["size"], data).values] == list(data.train.texts)


def test_the_paths_of_a_frame_start_at_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = sorted(image_folder(Path("photos")).rglob("*.png"))
    data = csd.load(pd.DataFrame({"path": files, "label": [file.parent.name for file in files]}), valid_fraction=0)
    assert data.train.ids.tolist() == [file.as_posix() for file in files] and data.classes == ("cat", "dog")


def test_hugging_face_data_sets_keep_their_splits_and_classes(tmp_path):
    datasets = pytest.importorskip("datasets")
    whole = datasets.Dataset.from_pandas(TEXTS).cast_column("label", datasets.ClassLabel(names=["b", "a"]))
    splits = datasets.DatasetDict(train=whole.select(range(15, 3, -1)), validation=whole.take(4), unsupervised=whole)
    splits.save_to_disk(tmp_path / "saved")
    for source in (splits, tmp_path / "saved"):
        with pytest.warns(csd.Notice, match="unsupervised"):
            data = csd.load(source)
        assert data.classes == ("b", "a") and data.train.labels.tolist() == splits["train"]["label"][:]
        assert data.valid.texts.tolist() == splits["validation"]["text"][:]
    assert csd.load(whole, valid_fraction=0).train.texts.tolist() == TEXTS.text.tolist()
    with pytest.raises(TypeError, match="streaming"):
        csd.load(whole.to_iterable_dataset())

    folder = image_folder(tmp_path / "photos")
    files = sorted(map(str, folder.rglob("*.png")))
    photos = datasets.Dataset.from_dict({"image": files, "label": [0] * 5 + [1] * 5}).cast_column(
        "image", datasets.Image()
    )
    assert np.array_equal(*(csd.load(each, valid_fraction=0).train.inputs() for each in (photos, folder)))


def test_a_table_of_numbers_leaves_out_what_gives_the_label_away(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    wine = load_wine(as_frame=True)
    table = wine.frame.assign(id=range(500, 678), code=wine.target + 1, taster="Ann")
    table.to_csv("wine.csv", index=False)
    with pytest.warns(csd.Notice, match="13 columns of numbers.*Left out.*'code', 'taster'"):
        data = csd.load("wine.csv", valid_fraction=0)
    assert np.allclose(data.train.inputs(), wine.data) and data.columns == tuple(wine.data.columns)

    table.to_parquet("wine.parquet")
    Path("d.csv").write_text("id,action,label\n500,relabel,2\n501,drop,")
    assert main(["apply", "wine.parquet", "d.csv", "--out", "c.parquet"]) == 0
    assert pd.read_parquet("c.parquet").target[:2].tolist() == [2, 0]
    assert "--exclude=code" in capsys.readouterr().out and csd.load("c.parquet", exclude="code").columns == data.columns

    table.to_csv("commas.csv", sep=";", decimal=",", index=False)
    with pytest.raises(ValueError, match="'alcohol' has no number.*decimal point"):
        csd.load("commas.csv")
    table.loc[3, "ash"] = np.nan
    with pytest.raises(ValueError, match="'ash' has no number in the rows '4'"):
        csd.load(table)


def test_rows_are_no_copies_because_one_column_is_large():
    assert not leaked_examples(csd.load(load_breast_cancer(as_frame=True).frame)).any()


def test_numbers_beside_the_ids_of_files_are_no_inputs(tmp_path):
    image_folder(tmp_path / "a" / "b" / "c", classes=["all"], count=10)
    pd.DataFrame({"id": range(10), "width": 8, "height": range(10), "label": list("xy") * 5}).to_csv(tmp_path / "t.csv")
    assert csd.load(tmp_path / "t.csv").modality.name == "image"
    assert csd.load(tmp_path / "t.csv", kind="vector").columns == ("width", "height")


def test_an_index_is_no_input_and_the_same_frame_can_be_predicted():
    frame = load_wine(as_frame=True).frame.rename(columns={"ash": " ash"})
    frame = frame.assign(**{"Unnamed: 0": frame.index}).set_axis(pd.Index(frame.index * 7, name="customer_id"))
    data = csd.load(frame, valid_fraction=0)
    run = csd.train(data, csd.Recipe(steps=2))
    assert len(data.columns) == 13 and run.predict(frame) == pytest.approx(run.predict("train"), abs=1e-6)


def test_a_frames_ids_name_no_pictures_nearby_and_its_texts_can_be_predicted(tmp_path, monkeypatch):
    monkeypatch.chdir(image_folder(tmp_path / "other", ["pictures"], 20))
    data = csd.load(TEXTS.assign(id=range(20)), valid_fraction=0)
    run = csd.train(data, csd.Recipe(steps=2))
    for items in (TEXTS, {"text": TEXTS.text.tolist()}):
        assert run.predict(items) == pytest.approx(run.predict("train"), abs=1e-6)
    with pytest.raises(ValueError, match="Give files as Path objects"):
        run.predict(["new/1.txt"])


def test_a_declared_label_comes_first_and_relative_pictures_are_found(tmp_path, monkeypatch):
    datasets = pytest.importorskip("datasets")
    monkeypatch.chdir(image_folder(tmp_path / "photos"))
    columns = {
        "image": sorted(map(str, Path().rglob("*.png"))),
        "labels": [0] * 5 + [1] * 5,
        "category": list("xy") * 5,
    }
    features = {
        "image": datasets.Image(),
        "labels": datasets.ClassLabel(names=["cat", "dog"]),
        "category": datasets.Value("string"),
    }
    assert csd.load(datasets.Dataset.from_dict(columns, datasets.Features(features))).classes == ("cat", "dog")
    with pytest.warns(csd.Notice, match="read from 'category', not 'target'"):
        csd.load(TEXTS.rename(columns={"label": "target"}).assign(category=list("xy") * 10))


def test_parts_with_different_columns_lose_none(tmp_path):
    TEXTS[:10].assign(note=None).to_parquet(tmp_path / "part-0.parquet")
    TEXTS[10:].assign(note="late", more=1).to_parquet(tmp_path / "part-1.parquet")
    (tmp_path / "d.csv").write_text("id,action\n0,keep")
    assert main(["apply", str(tmp_path), str(tmp_path / "d.csv"), "--out", str(tmp_path / "c.parquet")]) == 0
    assert pd.read_parquet(tmp_path / "c.parquet")[["note", "more"]].count().tolist() == [10, 10]
