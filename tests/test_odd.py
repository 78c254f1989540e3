"""`find_odd`: junk is flagged with the right reason, and what is merely unusual is not."""

import numpy as np
import pandas as pd
import pytest
import soundfile
from PIL import Image, ImageFilter
from sklearn.datasets import load_sample_image

import curriculum_sd as csd
from curriculum_sd.auditing import odd
from curriculum_sd.auditing.odd import find_odd
from curriculum_sd.models.heads import unit_rows

pytestmark = pytest.mark.filterwarnings("ignore::curriculum_sd.Notice", "error::RuntimeWarning")
RATE = 8000


def faults(data):
    """The reasons of the flagged training examples by id, with features that tell nothing."""
    odd = find_odd(data, {"train": data.train}, np.ones((len(data.train), 1), np.float32))
    assert np.isfinite(odd.scores).all() and (odd.flagged == (odd.scores > 1)).all()
    assert all("probably fine" in reason or "Nothing" in reason for reason in odd.reasons[~odd.flagged])
    return dict(zip(data.train.ids[odd.flagged].tolist(), odd.reasons[odd.flagged], strict=True))


def assert_faults(data, expected):
    found = faults(data)
    assert set(found) == set(expected)
    assert all(words in found[name] for name, words in expected.items()), found


def crops(count, rng):
    photo = load_sample_image("china.jpg")
    corners = zip(rng.integers(100, 200, count), rng.integers(0, 200, count), strict=True)
    return np.array([photo[top : top + 96, left : left + 128] for top, left in corners])


def broken_pictures(picture, rng):
    return {
        "blank": np.zeros_like(picture),
        "darker": picture // 8,
        "washed out": 220 + picture // 8,
        "blurred": np.asarray(Image.fromarray(picture).filter(ImageFilter.GaussianBlur(len(picture) / 32))),
        "noise": rng.integers(256, size=picture.shape, dtype=np.uint8),
    }


@pytest.mark.parametrize(("suffix", "scale"), [("png", 1), ("jpg", 4)])
def test_broken_picture_files(tmp_path, rng, suffix, scale):
    pictures = [np.asarray(Image.fromarray(crop).resize((128 * scale, 96 * scale))) for crop in crops(30, rng)]
    broken = broken_pictures(pictures[0], rng)
    for number, (name, pixels) in enumerate([*broken.items(), *enumerate(pictures)]):
        path = tmp_path / "photos" / "ab"[number % 2] / f"{name}.{suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path)
    expected = {f"{'ab'[number % 2]}/{name}.{suffix}": name for number, name in enumerate(broken)}
    assert_faults(csd.load(tmp_path / "photos", valid_fraction=0), expected)


@pytest.mark.parametrize("convert", [lambda x: x, lambda x: x / 255, lambda x: x * 1.0, lambda x: (x - 120.0) / 60])
def test_broken_pictures_in_arrays_of_any_scale(rng, convert):
    pictures = crops(30, rng)
    broken = broken_pictures(pictures[0], rng)
    inputs = convert(np.array([*broken.values(), *pictures]))
    assert_faults(csd.Data.from_arrays(inputs, np.arange(35) % 2, valid_fraction=0), dict(enumerate(broken)))


def test_a_dark_class_is_not_junk_but_one_dark_picture_in_a_bright_class_is(rng):
    pictures = crops(30, rng)
    pictures[14:] //= 10
    assert_faults(csd.Data.from_arrays(pictures, np.arange(30) // 15, valid_fraction=0), {14: "darker"})


def test_digits_on_a_black_ground_are_not_junk(digits):
    assert faults(digits) == {}
    odd = find_odd(digits, {"train": digits.train}, unit_rows(digits.train.inputs().reshape(len(digits.train), -1)))
    assert odd.flagged.mean() < 0.02


def knock(rng, seconds=2):
    """A fading sound of a fifth of a second, and then silence."""
    wave = np.zeros(seconds * RATE)
    wave[:1600] = rng.normal(size=1600) * np.linspace(1, 0, 1600) * rng.uniform(0.03, 0.2)
    return wave


def test_broken_clips_among_mostly_silent_ones_and_a_class_of_silence(tmp_path, rng):
    broken = {
        "silent": np.zeros(2 * RATE),
        "quieter": knock(rng) / 300 + 0.2,
        "clipped": np.clip(30 * knock(rng), -0.4, 0.4),
        "noise": rng.normal(scale=0.1, size=2 * RATE),
        "shorter": np.array([0.3, -0.3, 0.1]),
    }
    clips = {f"knock/{name}.wav": wave for name, wave in broken.items()}
    clips |= {f"knock/{number}.wav": knock(rng) for number in range(20)}
    clips |= {f"silence/{number}.wav": rng.normal(scale=1e-4, size=2 * RATE) for number in range(8)}
    clips["knock/opposed.wav"] = np.outer(knock(rng), [1, -1])
    for name, wave in clips.items():
        (tmp_path / "clips" / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(tmp_path / "clips" / name, wave, RATE)
    data = csd.load(tmp_path / "clips", valid_fraction=0)
    assert_faults(data, {f"knock/{name}.wav": name for name in broken})

    (tmp_path / "clips/knock/3.wav").unlink()
    with pytest.raises(ValueError, match=r"3\.wav can no longer be read"):
        faults(data)


def test_broken_texts_among_texts_in_other_scripts(tmp_path, rng):
    words = "where is my new card the money has not arrived please help with this payment bank refund just quickly"
    texts = [" ".join(rng.choice(words.split(), 7, replace=False)) for _ in range(400)]
    texts += [
        "我的卡在哪里？",
        "Где моя новая карта?",
        "मेरा कार्ड कहाँ है",
        "أين بطاقتي",
        "บัตรของฉันอยู่ที่ไหน",
        "ok",
        "pay £20",
    ]
    broken = {"?!...": "no words", "\u200b": "no words", "aaaaaaaa": "repeats", "ятьятьятьятьять": "repeats"}
    broken["hsdt rmlc wntp ytdh"] = "gibberish"
    table = pd.DataFrame({"text": [*broken, *texts]})
    table.assign(label=table.index % 2).to_csv(tmp_path / "texts.csv", index=False)
    data = csd.load(tmp_path / "texts.csv", text_column="text", valid_fraction=0)
    assert_faults(data, dict(enumerate(broken.values())))


def clusters(rng, sizes, noise=0.5):
    """Vectors around a random centre for each size, and the number of each one's centre."""
    labels = np.repeat(np.arange(len(sizes)), sizes)
    return rng.normal(size=(len(sizes), 64))[labels] + noise * rng.normal(size=(len(labels), 64)), labels


def flagged_vectors(vectors, labels):
    data = csd.Data.from_arrays(vectors, labels, valid_fraction=0)
    return np.flatnonzero(find_odd(data, {"train": data.train}, unit_rows(data.train.inputs())).flagged).tolist()


@pytest.mark.parametrize(("strays", "exact"), [(1, False), (8, False), (40, True)])
@pytest.mark.parametrize("most_references", [10_000, 200])
def test_strays_do_not_vouch_for_each_other(rng, monkeypatch, strays, exact, most_references):
    monkeypatch.setattr(odd, "MOST_REFERENCES", most_references)
    vectors, labels = clusters(rng, [100, 100, 100, strays])
    labels[300:] = np.arange(strays) % 3
    if exact:
        vectors[300:] = vectors[300]
    assert flagged_vectors(vectors, labels) == list(range(300, 300 + strays))


def test_a_rare_class_and_a_wrong_label_are_not_out_of_place(rng):
    vectors, labels = clusters(rng, [100, 100, 100, 6])
    labels[:10] = 1
    assert flagged_vectors(vectors, labels) == []


@pytest.mark.parametrize("copies", [4, 15])
def test_near_copies_of_most_examples_do_not_make_the_rest_odd(rng, copies):
    vectors, labels = clusters(rng, [100, 100])
    rows = np.concatenate([np.repeat(np.arange(0, 200, 2), copies), np.arange(1, 200, 2)])
    assert len(flagged_vectors(vectors[rows] + 0.01 * rng.normal(size=(len(rows), 64)), labels[rows])) <= len(rows) / 20


def test_splits_are_judged_together_and_keep_their_order(rng):
    vectors, labels = clusters(rng, [60, 60, 1])
    data = csd.Data.from_arrays(vectors[:115], labels[:115], vectors[115:], [1] * 6)
    splits = {"valid": data.valid, "train": data.train}
    points = unit_rows(np.concatenate([split.inputs() for split in splits.values()]))
    assert np.flatnonzero(find_odd(data, splits, points).flagged).tolist() == [5]
    with pytest.raises(ValueError, match="120 rows of features for 121 examples"):
        find_odd(data, splits, points[1:])


@pytest.mark.parametrize("shape", [(1,), (1, 1, 1), (3, 2, 40), (5, 16, 16)])
@pytest.mark.parametrize("count", [2, 25])
def test_tiny_and_constant_data_has_nothing_odd(shape, count):
    data = csd.Data.from_arrays(np.zeros((count, *shape)), np.arange(count) % 2, valid_fraction=0, layout="NCHW")
    assert faults(data) == {}
