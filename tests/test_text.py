"""Tables of text and folders of text files, from loading to the report."""

import html
import pickle
import re
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from helpers import image_folder, write_image
from sklearn.utils import murmurhash3_32

import curriculum_sd as csd
from curriculum_sd.base.storage import write_text
from curriculum_sd.cli import main
from curriculum_sd.data.modalities import text

TOPICS = {
    "food": "bread soup cheese apple dinner salt oven butter".split(),
    "sport": "goal match team coach score league ball referee".split(),
}
TEXTS = ["Fresh bread, warm soup", 'He said "goal"\nand ran', "NA", "Ünï 猫 🙂"]
LABELS = ["food", "sport", "food", "sport"]


def table(path, /, **columns):
    columns = {name: cells for name, cells in ({"text": TEXTS, "label": LABELS} | columns).items() if cells is not None}
    return write_text(path, pd.DataFrame(columns).to_csv(index=False, sep="\t" if path.suffix == ".tsv" else ","))


def text_folder(folder):
    for row, (content, label) in enumerate(zip(TEXTS, LABELS, strict=True)):
        write_text(folder / label / f"{row}.txt", content)
    return folder


def quietly(source, **options):
    with warnings.catch_warnings(action="error", category=csd.Notice):
        return csd.load(source, valid_fraction=0, **options)


def examples(data, split="train"):
    part = data.splits[split]
    return [(data.modality.original(part, at), data.classes[part.labels[at]]) for at in range(len(part))]


@pytest.fixture
def topics(tmp_path, rng):
    """120 sentences on two topics. The first has the wrong label."""
    labels = ["food", "sport"] * 60
    texts = [" ".join(rng.choice(TOPICS[label], 6)) for label in labels]
    return table(tmp_path / "topics.csv", text=texts, label=["sport", *labels[1:]])


@pytest.mark.parametrize(("name", "column"), [("t.csv", "text"), ("t.tsv", "Sentence"), ("t.csv", "Review Text")])
def test_a_table_of_texts_loads_by_itself(tmp_path, name, column):
    data = quietly(table(tmp_path / name, **{"text": None} | {column: TEXTS}))
    assert examples(data) == list(zip(TEXTS, LABELS, strict=True)) and data.train.ids.tolist() == [0, 1, 2, 3]
    assert (data.modality.name, data.modality.pretrained) == ("text", "sentence-transformers/all-MiniLM-L6-v2")


def test_other_columns_are_named_by_options(tmp_path):
    path = table(tmp_path / "t.csv", text=None, label=None, said=TEXTS, topic=LABELS)
    with pytest.raises(ValueError, match="'said', 'topic'.*text_column="):
        csd.load(path)
    with pytest.raises(ValueError, match="no column called 'sayd'.*'said'"):
        csd.load(path, text_column="sayd")
    with pytest.raises(ValueError, match="label_column="):
        csd.load(path, text_column="said")
    with pytest.raises(ValueError, match="takes no option 'size'"):
        csd.load(path, text_column="said", size=8)
    assert quietly(path, text_column="said", label_column="topic").train.texts.tolist() == TEXTS
    with pytest.warns(csd.Notice, match="read from 'text', not 'question'"):
        csd.load(table(path, question=TEXTS[::-1]))


def test_ids_and_splits_come_from_their_columns(tmp_path):
    data = quietly(table(tmp_path / "t.csv", ID=["007", "1e5", "x", "8"], split=["train", "train", "dev", "test"]))
    assert [split.ids.tolist() for split in data.splits.values()] == [["007", "1e5"], ["x"], ["8"]]
    assert examples(data, "test") == [(TEXTS[3], "sport")]
    with pytest.raises(ValueError, match="'id' is empty or repeated in 2 rows: '2', '4'"):
        csd.load(table(tmp_path / "t.csv", id=["a", "b", "a", "c"]))


def test_a_table_that_names_pictures_stays_a_manifest(tmp_path):
    for row in range(4):
        write_image(tmp_path / f"img/{row}a.png", (60 * row, 0, 0))
    for columns in ({"id": [f"{row}a" for row in range(4)]}, {"path": [f"img/{row}a.png" for row in range(4)]}):
        path = table(tmp_path / "t.csv", **columns)
        assert csd.load(path).modality.name == "image"
        assert quietly(path, text_column="text").train.texts.tolist() == TEXTS
    assert quietly(table(tmp_path / "t.csv", filename=["a.pdf"] * 4)).modality.name == "text"


def test_a_folder_of_tables_gives_the_splits(tmp_path):
    train = table(tmp_path / "d/train.csv")
    test = table(tmp_path / "d/test.csv", text=["More soup"], label=["food"])
    data = quietly(tmp_path / "d")
    assert data.train.texts.tolist() == TEXTS and examples(data, "valid") == [("More soup", "food")]
    with pytest.warns(csd.Notice, match=r"Only train.csv is read.*'test.csv'.*load the folder .*d\."):
        assert len(csd.load(train).train) == 2
    table(test, label=None)
    with pytest.warns(csd.Notice, match="test.csv has no labels"):
        assert len(csd.load(tmp_path / "d").valid) == 2
    table(tmp_path / "d/dev.csv", text=[TEXTS[0]], label=["food"])
    assert "accuracy: 'train.csv, row 2', 'dev.csv, row 2'" in csd.load(tmp_path / "d").notes[0]
    table(tmp_path / "d/val.tsv")
    with pytest.raises(ValueError, match="two tables for one split"):
        csd.load(tmp_path / "d")


def test_empty_texts_and_other_encodings_in_a_table(tmp_path):
    path = table(tmp_path / "t.csv", text=["a", " ", "c", "d"])
    with pytest.raises(ValueError, match="1 rows have no text: 't.csv, row 3'.*skip_bad"):
        csd.load(path)
    data = csd.load(path, skip_bad=True, valid_fraction=0)
    assert data.train.ids.tolist() == [0, 2, 3] and "row 3" in data.notes[0]
    path.write_bytes("text,label\ncafé,a\ntea,b".encode("cp1252"))
    with pytest.raises(ValueError, match="t.csv is not UTF-8"):
        csd.load(path)


def test_files_and_cells_with_the_same_text_are_the_same_example(tmp_path):
    folder = text_folder(tmp_path / "d")
    (folder / "sport/1.txt").write_bytes(("\ufeff" + TEXTS[1] + "\n").replace("\n", "\r\n").encode())
    for note in ("README.txt", "food/README.txt", "sport/LICENSE.txt", "food/index.json"):
        write_text(folder / note, "About this data")
    ids = [f"{label}/{row}.txt" for row, label in enumerate(LABELS)]
    files = quietly(folder).subset(ids)
    cells = quietly(table(tmp_path / "t.csv"))
    assert len(files.valid) == 4 and examples(files) == examples(cells)
    assert np.array_equal(files.train.digests, cells.train.digests)
    assert np.array_equal(files.train.inputs(), cells.train.inputs())
    assert examples(quietly(table(folder / "m.csv", text=None, path=ids))) == examples(cells)


def test_bad_text_files_are_all_listed_or_skipped(tmp_path, monkeypatch):
    folder = text_folder(tmp_path / "d")
    monkeypatch.setattr(text, "MAX_BYTES", 100)
    bad = {"blank": b" \n", "huge": b"a" * 101, "latin": "é".encode("cp1252"), "wide": "tea".encode("utf-16-le")}
    for name, content in bad.items():
        (folder / f"food/{name}.txt").write_bytes(content)
    with pytest.raises(
        ValueError, match="(?s)4 files.*blank.*no text.*huge.*limit.*latin.*UTF-8.*wide.*UTF-8.*skip_bad"
    ):
        csd.load(folder)
    assert sorted(csd.load(folder, skip_bad=True, valid_fraction=0).train.texts) == sorted(TEXTS)


def test_notes_beside_other_files_are_not_examples(tmp_path):
    folder = image_folder(tmp_path / "d", count=1)
    before = quietly(folder).fingerprint
    assert quietly(text_folder(folder)).fingerprint == before
    assert csd.load(folder, kind="text").classes == ("food", "sport")
    listed = write_text(folder / "m.csv", "path,label\ncat/0.png,a\ndog/0.png,b\nfood/0.txt,a")
    assert len(csd.load(listed, skip_bad=True, valid_fraction=0).train) == 2
    for name in ("a/1.psd", "a/1.txt", "b/1.psd", "b/1.txt"):
        write_text(tmp_path / "phone" / name, name)
    with pytest.raises(ValueError, match="'.psd' are not read"):
        csd.load(tmp_path / "phone")
    write_image(text_folder(tmp_path / "e") / "food/logo.png")
    with pytest.warns(csd.Notice, match="left out: 'food/logo.png'"):
        assert csd.load(tmp_path / "e").modality.name == "text"


def test_the_bag_equals_the_formula():
    parts = ["hi", "!", "hi", " hi", "hi!", "i! ", " hi!", "hi! ", " hi", "hi ", " hi "]
    counts = np.zeros(1024)
    for hashed in map(murmurhash3_32, parts):
        counts[abs(hashed) % 1024] += np.sign(hashed)
    damped = np.sign(counts) * np.log(1 + np.abs(counts))
    np.testing.assert_allclose(text.HashedBag().vectors(["Hi! hi"])[0], damped / np.linalg.norm(damped), atol=1e-3)


@pytest.mark.parametrize("cached", [False, True])
def test_texts_travel_with_their_split(topics, monkeypatch, cached):
    monkeypatch.setattr(text, "CHEAP_CHARACTERS", 0 if cached else 10**6)
    written = pd.read_csv(topics).text
    data = pickle.loads(pickle.dumps(csd.load(topics).sample(30).with_label_noise(0.1, seed=0)))
    assert isinstance(data.train.store, np.memmap) == cached and data.modality.name == "text"
    for split in (data.train, data.valid, data.train.take([5, 2])):
        assert split.texts.tolist() == written[split.ids].tolist()
        assert np.array_equal(split.inputs(), text.HashedBag().vectors(written[split.ids]))


def test_a_text_with_the_same_bag_is_still_another_text(tmp_path):
    first, second = (quietly(table(tmp_path / "t.csv", text=[words, *TEXTS[1:]])) for words in ("a b", "b a"))
    assert np.array_equal(first.train.inputs(), second.train.inputs()) and first.fingerprint != second.fingerprint


def test_loading_text_imports_no_torch(topics):
    program = "import sys, curriculum_sd as csd; csd.load(sys.argv[1]); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", program, topics], check=True)


def test_scores_find_the_wrong_label_and_a_curriculum_trains(topics, tmp_path):
    data = csd.load(topics, valid_fraction=0)
    scores = csd.scoring.aum(csd.train(data, csd.Recipe(epochs=8, batch_size=16)))
    assert scores.ids[scores.order()[-1]] == 0
    scores = csd.Scores.load(scores.save(tmp_path / "s.csv"), data)
    plan = csd.Curriculum(scores, csd.pacing.Log(start=0.2, saturate=0.5))
    assert csd.train(csd.load(topics), csd.Recipe(steps=30), curriculum=plan).accuracy > 0.9


def test_a_gallery_shows_text_as_text(tmp_path):
    texts = ["<script>alert(1)</script>", "=1+1", "{{ 2 * 3 }} &amp;", "long " * 4000]
    with pytest.warns(csd.Notice, match="1 of 4 texts.*first 10,000 characters"):
        data = csd.load(table(tmp_path / "t.csv", text=texts), valid_fraction=0)
    page = csd.Scores.from_values(np.arange(4), data).gallery(data, n=1).html
    shown = map(html.unescape, re.findall(r'(?s)<div dir="auto"[^>]*>(.*?)</div>', page))
    assert set(shown) == {*texts[:3], "long " * 120 + "…"}
    assert "<script" not in page and "<img" not in page
    assert data.modality.original(data.train, 3) == texts[3].strip()


def test_a_study_of_text_writes_its_report(topics, tmp_path):
    flags = ["--model", "quicknet", "--steps", "12", "--seeds", "2", "--workers", "1", "--out", str(tmp_path / "out")]
    assert main(["study", str(topics), *flags]) == 0
    scores = pd.read_csv(tmp_path / "out/scores.csv")
    hardest = scores.id[scores.iloc[:, 2].idxmax()]
    assert len(scores) == 96 and pd.read_csv(topics).text[hardest] in (tmp_path / "out/report.html").read_text("utf-8")


@pytest.mark.parametrize("separator", [",", "\t"])
def test_rows_swallowed_by_an_open_quotation_are_pointed_out(tmp_path, separator):
    content = 'text,label\n"A fine start,good\nslow middle,bad\nthe end at 12",good\ndull,bad'
    with pytest.warns(csd.Notice, match="hold other rows of the table: 't.csv, row 2'"):
        csd.load(write_text(tmp_path / "t.csv", content.replace(",", separator)), valid_fraction=0)
