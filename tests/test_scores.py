"""Scores, their files, ensembles and agreement."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import labelled
from scipy.stats import spearmanr

import curriculum_sd as csd

IDS, LABELS = ["007", "1e5", "a/b.png", "NA"], ["None", "cat", "None", "cat"]
DATA = labelled(LABELS, IDS)
CLEAN = "id,label,s\n007,None,0.5\n1e5,cat,1.5\na/b.png,None,-2\nNA,cat,3e-3\n"


def load(tmp_path, text, data=DATA, **options):
    (tmp_path / "s.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return csd.Scores.load(tmp_path / "s.csv", data, **options)


def test_scores_are_immutable_and_checked():
    scores = csd.Scores.from_values([1, 2, 3, 4], DATA, provenance={"a": {"b": 1}})
    with pytest.raises(ValueError, match="read-only"):
        scores.values[0] = 0
    with pytest.raises(AttributeError):
        scores.name = "other"
    with pytest.raises(TypeError):
        scores.provenance["a"]["b"] = 2
    assert pickle.loads(pickle.dumps(scores)).provenance == scores.provenance
    for values, message in (([1, 2, 3], "one score for each"), ([1, np.nan, 3, 4], "NaN or infinite: ids '1e5'")):
        with pytest.raises(ValueError, match=message):
            csd.Scores.from_values(values, DATA)
    by_id = pd.Series([4, 3, 2, 1], pd.Index(IDS[::-1], name="id"))
    assert csd.Scores.from_values(by_id, DATA).values.tolist() == [1, 2, 3, 4]


def test_ties_are_seeded_and_independent_of_row_order(rng):
    scores = csd.Scores.from_values(np.zeros(200), labelled(np.arange(200) // 100))
    shuffled = scores.select(rng.permutation(200))
    assert np.array_equal(scores.ids[scores.order()], shuffled.ids[shuffled.order()])
    assert 30 < scores.labels[scores.order()[:100]].sum() < 70
    assert not np.array_equal(scores.order(), scores.order(seed=1))
    assert scores.order(ties="index").tolist() == list(range(200))


@pytest.mark.parametrize("name", ["s.csv", "s.tsv"])
def test_awkward_text_survives_a_round_trip_and_is_never_a_formula(tmp_path, name, rng):
    ids = ["=1+1", "'=1+1", "+x", "-x", "@x", "<script>a", "a$b$", 'q",;\t', " pad ", "007", "7", "a\\b", "é\nx", "-1"]
    data = labelled(["=cmd()", "<script>"] * 7, ids)
    scores = -csd.Scores.from_values(rng.normal(size=14), data, name="a$b$")
    for again in (csd.Scores.load(scores.save(tmp_path / name)), csd.Scores.load(tmp_path / name, data)):
        assert again.to_frame().equals(scores.to_frame()) and again.provenance == scores.provenance
    cells = pd.read_csv(tmp_path / name, sep="\t" if name.endswith("tsv") else ",", dtype=str)
    assert not any(cell[0] in "=+-@" for cell in [*cells.columns, *cells.id[:-1], *cells.label])
    assert "<script" not in scores.gallery(data).html


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";"),
        "\ufeff" + CLEAN.replace(",", "\t").replace("\n", "\r\n\r\n"),
        CLEAN.replace("id,label,s", " ID , Label ,s").replace("a/b", "a\\b"),
        "\n".join(f"{row - 1 if row else ''},{line}" for row, line in enumerate(CLEAN.splitlines())),
        "\n".join([CLEAN.splitlines()[0], *CLEAN.splitlines()[:0:-1]]),
        CLEAN.replace("None", "0").replace("cat", "1"),
    ],
)
def test_spellings_of_a_score_file(tmp_path, text):
    assert load(tmp_path, text, higher_is="harder").values.tolist() == [0.5, 1.5, -2, 0.003]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace(",", ";").replace("0.5", "0,5"), "row 2: 0,5.*decimal comma"),
        (CLEAN.replace("0.5", "0,5"), "decimal comma"),
        ("Scores\n" + CLEAN, "title"),
        ("Scores,,\n" + CLEAN, "title"),
        (CLEAN.replace("cat", "é").encode("latin1"), "UTF-8"),
        (CLEAN.replace("007", "7"), r"1 missing ids \('007'\) and 1 extra ids \('7'\)"),
        (CLEAN + "x,cat,1\n", "1 extra"),
        (CLEAN + "007,None,1\n", "1 are repeated.*'007'"),
        (CLEAN.replace("1.5", ""), "empty in 1 rows: '3'"),
        (CLEAN.replace("1.5", "nan"), "not finite"),
        (CLEAN.replace("1e5,cat", "1e5,None"), "1 of 4 examples differ in label"),
        (CLEAN.replace("\n", ",1\n"), "column="),
        ("s\n1\n2\n3\n", "3 rows for 4 examples"),
    ],
)
def test_bad_score_files(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        load(tmp_path, text, higher_is="harder")


def test_direction_and_position_are_never_guessed_in_silence(tmp_path):
    with pytest.raises(ValueError, match="higher_is"):
        load(tmp_path, CLEAN)
    with pytest.raises(ValueError, match="Choose from: harder, easier"):
        load(tmp_path, CLEAN, higher_is="hard")
    with pytest.warns(csd.Notice, match="by position"):
        assert load(tmp_path, "s\n1\n2\n3\n4\n", higher_is="easier").values.tolist() == [-1, -2, -3, -4]
    with pytest.warns(csd.Notice, match="read as our own"):
        assert load(tmp_path, CLEAN.replace(",s", ",aum")).name == "aum"


def test_aucurriculum_and_published_files(tmp_path):
    rows = [f"{i},{IDS[i]},{i % 2},{i % 2},{LABELS[i]},{9 - i},{i / 3}" for i in range(4)]
    text = "\n".join(["index,path,label,encoded,decoded,mean,ranks", *rows[::-1]])
    for data in (DATA, labelled(LABELS), labelled(["a", "b", "a", "b"])):
        assert load(tmp_path, text, data).order().tolist() == [0, 1, 2, 3]
    np.savez(tmp_path / "c.npz", labels=[0, 1, 0, 1], scores=[1, 0.25, 0.5, 0])
    assert csd.Scores.load(tmp_path / "c.npz", labelled(LABELS).subset([3, 1])).values.tolist() == [1, 0.75]
    with pytest.raises(ValueError, match="differ in label"):
        csd.Scores.load(tmp_path / "c.npz", labelled(LABELS[::-1]))


def test_a_file_serves_subsets_and_refuses_other_data_and_later_formats(tmp_path):
    data, path = labelled(LABELS), tmp_path / "s.csv"
    csd.Scores.from_values([5, 6, 7, 8], data).save(path)
    assert csd.Scores.load(path, data.subset([2, 1])).values.tolist() == [7, 6]
    with pytest.raises(ValueError, match="4 of 4 examples differ in content"):
        csd.Scores.load(path, csd.Data.from_arrays(np.full((4, 1), 9.0), LABELS, np.ones((4, 1)), LABELS))
    header = json.loads((tmp_path / "s.csv.json").read_text())
    (tmp_path / "s.csv.json").write_text(json.dumps(header | {"format_version": header["format_version"] + 1}))
    with pytest.raises(ValueError, match="Upgrade"):
        csd.Scores.load(path)


def test_ensembles_and_agreement_join_by_id(rng):
    data, values = labelled(np.arange(50) % 2), rng.integers(5, size=(3, 50))
    scores = [csd.Scores.from_values(row, data) for row in values]
    scores[1] = scores[1].select(rng.permutation(50))
    assert np.allclose(csd.ensemble(scores).values, values.mean(axis=0))
    assert np.allclose(csd.agreement(scores), spearmanr(values.T)[0])
    with pytest.raises(ValueError, match="by='rank'"):
        csd.ensemble([csd.scoring.norm(data), csd.scoring.stddev(data)])
    with pytest.raises(ValueError, match="different examples"):
        csd.agreement([scores[0], scores[0].select(range(10))])


def test_positions_never_stand_in_for_ids_in_silence(tmp_path):
    data = labelled(LABELS)
    assert csd.Scores.from_values(pd.Series([8, 7, 6, 5], [3, 2, 1, 0]), data).values.tolist() == [5, 6, 7, 8]
    assert csd.Scores.from_values(pd.Series([8, 7, 6, 5], IDS[::-1]), DATA).values.tolist() == [5, 6, 7, 8]
    with pytest.raises(ValueError, match="could hold the examples' ids or the labels of a table's rows"):
        csd.Scores.from_values(pd.Series([5, 6]), data.subset([1, 0]))
    with pytest.raises(ValueError, match="no ids, and 5 rows for 4 examples"):
        load(tmp_path, "s\n1\n2\n3\n4\n5", None, higher_is="harder").align(data)
