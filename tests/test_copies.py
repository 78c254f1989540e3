"""What counts as a copy, in clusters of any size, and that no copy flatters a verdict."""

import numpy as np
import pandas as pd
import pytest
import soundfile
from PIL import Image
from scipy.ndimage import gaussian_filter
from sklearn.datasets import load_sample_image

import curriculum_sd as csd
from curriculum_sd.study.next_steps import next_steps

QUICK = csd.Recipe("fcn-16", epochs=30)
HERE = {"workers": 1, "verbose": False}


def words(rng, count):
    return " ".join("".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz"), 6)) for _ in range(count))


def scene(rng):
    return np.clip(128 + 400 * gaussian_filter(rng.normal(size=(96, 96)), 2.5), 0, 255).astype(np.uint8)


def text_data(folder, texts, labels=None, **columns):
    table = pd.DataFrame({"text": texts, "label": np.arange(len(texts)) % 2 if labels is None else labels, **columns})
    table.to_csv(folder / "t.csv", index=False)
    return csd.load(folder / "t.csv", text_column="text", valid_fraction=0)


def picture_data(pictures):
    return csd.Data.from_arrays(np.array(pictures), np.arange(len(pictures)) % 2, valid_fraction=0)


def findings(data, kind):
    """The flagged rows of an audit whose features say nothing."""
    splits = {"train": data.train} if data.self_validating else data.splits
    random = np.random.default_rng(0)
    features = csd.Features(data=data, **{name: random.normal(size=(len(splits[name]), 16)) for name in splits})
    table = csd.audit(data, features=features).table
    return table[table.flagged & (table.kind == kind)]


def clusters(data):
    return sorted(sorted(rows.id) for _, rows in findings(data, "copy").groupby("cluster"))


def test_large_clusters_are_whole_with_all_their_leaks_and_hide_no_other(tmp_path, rng):
    texts = [words(rng, 12) for _ in range(50)]
    for original, size in zip(texts[:3], (3, 60, 400), strict=True):
        texts += [f"{original} ref {1000 + number}" for number in range(size - 1)]
    is_test = (np.arange(len(texts)) >= 50) & (np.arange(len(texts)) % 2 == 0)
    data = text_data(tmp_path, texts, np.arange(len(texts)) // 2 % 2, split=np.where(is_test, "test", "train"))
    assert sorted(map(len, clusters(data))) == [3, 60, 400]
    leaks = findings(data, "leak")
    assert sorted(leaks.id) == np.flatnonzero(is_test).tolist() and set(leaks.related_split) == {"train"}
    assert all(texts[leak][:40] == texts[match][:40] for leak, match in zip(leaks.id, leaks.related_id, strict=True))


def test_a_large_cluster_of_vectors_is_found(rng):
    x = rng.normal(size=(500, 48)).astype(np.float32)
    x[200:] = x[0] + rng.normal(0, 0.02, (300, 48))
    table = csd.audit(csd.Data.from_arrays(x, np.arange(500) % 2, valid_fraction=0), features=x).table
    copies = table[table.flagged & (table.kind == "copy")]
    assert sorted(copies.id) == [0, *range(200, 500)] and copies.cluster.nunique() == 1


def test_all_eight_orientations_are_copies(rng):
    scenes = [scene(rng) for _ in range(20)]
    turned = [np.asarray(Image.fromarray(scenes[turn]).transpose(Image.Transpose(turn))) for turn in range(7)]
    assert clusters(picture_data(scenes + turned)) == [[turn, 20 + turn] for turn in range(7)]


def test_parts_of_one_design_are_no_copies_but_a_watermark_leaves_one(rng):
    design = scene(rng).repeat(2, 0).repeat(2, 1) // 4 + 100
    parts = [design + rng.normal(0, 2, design.shape) for _ in range(12)]
    for part in parts:
        for row, column in rng.integers(20, 170, (3, 2)):
            part[row : row + 5, column : column + 5] -= 70
    stamped = parts[0].copy()
    stamped[150:160, 130:170] = 180
    assert clusters(picture_data(np.array([*parts, stamped]).astype(np.uint8))) == [[0, 12]]


def test_other_examples_never_change_which_are_copies(rng):
    scenes = [scene(rng) for _ in range(12)]
    strengths = np.linspace(0, 1.2, 12)  # so that some pairs lie near the bar
    blends = [(one + strength * scene(rng)) / (1 + strength) for one, strength in zip(scenes, strengths, strict=True)]
    small = [picture[::3, ::3].astype(np.uint8) for picture in scenes + blends]
    found = clusters(picture_data(small))
    assert 3 < len(found) < 12
    for count in (1, 250):
        assert clusters(picture_data(small + [scene(rng)[::3, ::3] for _ in range(count)])) == found


@pytest.mark.parametrize("opening_words", [12, 200, 3000])
def test_texts_that_share_only_their_opening_are_no_copies(tmp_path, rng, opening_words):
    opening = words(rng, opening_words)
    texts = [f"{opening} {words(rng, 1 + opening_words // 25)}" for _ in range(8)]
    assert clusters(text_data(tmp_path, [*texts, texts[3].upper()])) == [[3, 8]]


def test_clips_that_share_only_their_opening_are_no_copies(tmp_path, rng):
    def tune(seconds):
        return np.concatenate([np.sin(pitch * np.arange(800)) for pitch in rng.uniform(0.1, 2.5, 10 * seconds)])

    jingle = tune(11)
    waves = [np.concatenate([jingle, tune(9)]) for _ in range(4)]
    for number, wave in enumerate([*waves, waves[0][700:] / 3]):
        (tmp_path / "ab"[number % 2]).mkdir(exist_ok=True)
        soundfile.write(tmp_path / "ab"[number % 2] / f"{number}.wav", 0.5 * wave, 8000)
    assert clusters(csd.load(tmp_path, valid_fraction=0)) == [["a/0.wav", "a/4.wav"]]


def test_short_beeps_of_different_pitch_are_no_copies(tmp_path):
    for number in range(10):
        (tmp_path / "ab"[number % 2]).mkdir(exist_ok=True)
        beep = np.sin(2 * np.pi * (300 + 40 * (number % 9)) * np.arange(800) / 8000) / (2 + number // 9)
        soundfile.write(tmp_path / "ab"[number % 2] / f"{number}.wav", beep, 8000)
    assert clusters(csd.load(tmp_path, valid_fraction=0)) == [["a/0.wav", "b/9.wav"]]


@pytest.mark.parametrize(("black", "words"), [([1], "blank in these classes: '1'"), ([0, 1], "blank in every class")])
def test_a_black_class_is_named(rng, black, words):
    pictures = [scene(rng) // (100 if number % 2 in black else 1) for number in range(20)]
    assert words in csd.audit(picture_data(pictures), features=rng.normal(size=(20, 8))).summary


def test_a_silent_class_is_named(tmp_path, rng):
    for number in range(12):
        (tmp_path / "ab"[number % 2]).mkdir(exist_ok=True)
        soundfile.write(tmp_path / "ab"[number % 2] / f"{number}.wav", number % 2 * rng.normal(0, 0.1, 4000), 8000)
    summary = csd.audit(csd.load(tmp_path, valid_fraction=0), features=rng.normal(size=(12, 8))).summary
    assert "silent in these classes: 'a'" in summary


@pytest.fixture
def triples(tmp_path, rng):
    """Texts with arbitrary labels, each three times with another ending. Only a leak can beat 50%."""
    rows = [(text + end, row % 2) for row in range(60) for text in [words(rng, 10)] for end in ("", ".", "!")]
    pd.DataFrame(rows, columns=["text", "label"]).to_csv(tmp_path / "t.csv", index=False)
    return tmp_path / "t.csv"


@pytest.mark.parametrize("label_issues", [True, False])
def test_a_study_holds_out_whole_clusters_and_its_advice_does_too(triples, tmp_path, label_issues):
    study = csd.Study(triples, QUICK, out=tmp_path / "s", seeds=2, scores=["aum"], label_issues=label_issues)
    found = study.run(**HERE)
    assert not set(found.data.valid.ids // 3) & set(found.data.train.ids // 3) and len(found.data.valid) == 36
    assert found.runs.accuracy.max() < 0.85 and found.comparison.leaks == 0
    assert any("parted near-copies" in notice for notice in found.notices)
    assert (study.plan().status == "done").all()
    names = {}
    exec(next_steps(found)[-1].code, names)
    assert names["data"].fingerprint == found.data.fingerprint


def test_a_few_copies_leave_the_training_examples_of_load_in_training(tmp_path, rng):
    texts = [words(rng, 10) for _ in range(100)]
    text_data(tmp_path, texts + [f"{text}!" for text in texts[:8]])
    found = csd.Study(tmp_path / "t.csv", QUICK, out=tmp_path / "s", seeds=2, scores=["aum"]).run(**HERE)
    loaded = csd.load(tmp_path / "t.csv")
    parted = set(loaded.valid.ids % 100) & set(loaded.train.ids % 100)
    assert parted and set(found.data.valid.ids) == {row for row in loaded.valid.ids if row % 100 not in parted}
    assert len(csd.Scores.load(tmp_path / "s/scores.csv", loaded, column="aum")) == len(loaded.train)


@pytest.mark.parametrize("label_issues", [True, False])
def test_a_verdict_leaves_out_the_leaks_of_given_splits(tmp_path, rng, label_issues):
    texts = [words(rng, 10) for _ in range(100)]
    texts += [f"{text}!" for text in texts[:30]]
    data = text_data(tmp_path, texts, split=["train"] * 80 + ["test"] * 50)
    study = csd.Study(data, QUICK, out=tmp_path / "s", seeds=2, scores=["aum"], label_issues=label_issues)
    found = study.run(**HERE)
    is_right = found.predictions("uniform", 0).argmax(axis=1) == data.valid.labels
    assert is_right[20:].all() and found.runs.accuracy[0] == is_right[:20].mean() < 0.9
    assert "leave out 30 of the validation examples" in found.verdict

    compared = csd.compare(data, QUICK, {"aum": csd.Curriculum(found.scores["aum"], csd.pacing.Log())}, seeds=2)
    assert compared.leaks == 30 and compared.accuracies.uniform[0] == pytest.approx(is_right[:20].mean())


def test_with_nothing_but_leaks_there_is_no_verdict(tmp_path, rng):
    texts = [words(rng, 10) for _ in range(40)]
    data = text_data(tmp_path, texts + texts[:10], split=["train"] * 40 + ["test"] * 10)
    found = csd.Study(data, QUICK, out=tmp_path / "s", seeds=2, scores=["aum"]).run(**HERE)
    assert found.comparison is None and "every validation example has a copy" in found.report.read_text("utf-8")
    with pytest.raises(ValueError, match="Every validation example has a copy"):
        csd.compare(data, QUICK, {"aum": csd.Curriculum(found.scores["aum"], csd.pacing.Log())})


def test_the_order_of_the_rows_changes_no_pair_s_score(rng):
    photo = load_sample_image("china.jpg")
    corners = rng.integers(0, 300, (10, 2)).repeat(2, axis=0) + rng.integers(0, 6, (20, 2))
    crops = np.stack([photo[top : top + 64, left : left + 64] for top, left in corners])
    data = csd.Data.from_arrays(crops, np.arange(20) // 10, valid_fraction=0)
    features = csd.Features.from_values(crops.reshape(20, -1)[:, ::16] / 255, data)

    def scores_of_copies(order):
        table = csd.audit(data.subset(order), features=features).table
        return table.query("kind == 'copy' and flagged").set_index("id").score.sort_index()

    forwards, backwards = scores_of_copies(range(20)), scores_of_copies(range(19, -1, -1))
    assert len(forwards) > 5
    pd.testing.assert_series_equal(forwards, backwards, atol=1e-5)
