"""One object for each modality, and what it takes to add another."""

import ast
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import image_folder, labelled, sound_folder, write_tone
from PIL import Image

import curriculum_sd as csd
from curriculum_sd.base.identity import call_text
from curriculum_sd.base.storage import write_text
from curriculum_sd.data.decoding import cache_path
from curriculum_sd.data.modalities.catalogue import MODALITIES
from curriculum_sd.data.modalities.images import Pixels
from curriculum_sd.data.modalities.modality import Modality, View
from curriculum_sd.loading.load import LoadOptions, options_by_form


@dataclass(frozen=True)
class Readings:
    length: int
    gain: float
    dtype = np.float32

    @property
    def shape(self):
        return (self.length,)

    @property
    def key_text(self):
        return call_text("Readings", {"length": self.length, "gain": self.gain})

    def decode(self, file):
        return self.gain * np.load(file)[: self.length]


class Series(Modality):
    name = noun = "series"
    suffixes = (".npy",)
    options = ("gain",)

    def probe(self, file):
        return (len(np.load(file)),)

    def decoder(self, probes, gain=1.0):
        return Readings(probes.min(), gain)

    def render(self, split, position, audio):
        return View(text=f"starts at {split.inputs([position])[0, 0]:g}")


@pytest.fixture
def series(tmp_path, monkeypatch):
    """Rising and falling series in class folders, and the one line that makes them a modality."""
    monkeypatch.setitem(MODALITIES, "series", Series())
    for name, slope in (("down", -1), ("up", 1)):
        (tmp_path / "d" / name).mkdir(parents=True)
        for start in range(10):
            np.save(tmp_path / "d" / name / f"{start}.npy", start + slope * 5.0 * np.arange(6 + start))
    return tmp_path / "d"


def test_a_further_modality_loads_trains_and_shows(series):
    data = csd.load(series)
    assert data.modality.name == "series" and data.train.shape == (6,)
    run = csd.train(data, csd.Recipe(steps=30))
    assert run.accuracy == 1
    html = csd.scoring.aum(run).gallery(data, n=2).html
    shown = re.findall(r'(?s)title="\w+/(\d).npy".*?starts at (\d)', html)
    assert len(shown) == 8 and all(name == start for name, start in shown)


def test_a_further_modality_has_its_options_its_manifests_and_its_kind(series, tmp_path):
    plain = csd.load(series, valid_fraction=0)
    doubled = csd.load(series, valid_fraction=0, gain=2.0)
    assert np.array_equal(doubled.train.inputs(), 2 * plain.train.inputs()) and doubled.fingerprint != plain.fingerprint
    table = write_text(series / "m.csv", "id,label\nup/3,a\ndown/4,b")
    assert csd.load(table, valid_fraction=0).train.inputs()[:, 1].tolist() == [8, -1]
    image_folder(series)
    with pytest.raises(ValueError, match="both image and series files.*kind='image' or 'series'"):
        csd.load(series)
    with pytest.raises(ValueError, match="gain= is for series files"):
        csd.load(series, kind="image", gain=2)
    assert csd.load(series, kind="series", valid_fraction=0).fingerprint == plain.fingerprint


def test_no_code_outside_the_modalities_asks_which_one_it_has():
    package = Path(csd.__file__).parent
    asking = []
    for module in package.rglob("*.py"):
        if "modalities" not in module.parts:
            comparisons = [node for node in ast.walk(ast.parse(module.read_bytes())) if isinstance(node, ast.Compare)]
            asking += [
                text for text in map(ast.unparse, comparisons) if re.search(r"'(image|audio|text|vector)'", text)
            ]
    assert asking == []


def test_all_data_has_a_modality(tmp_path, digits):
    sound = csd.load(sound_folder(tmp_path / "s", 3))
    by_hand = replace(digits, audio=csd.LogMel())
    modalities = [data.modality for data in (digits, sound, by_hand, labelled([0, 1]))]
    assert [(modality.name, modality.pretrained, modality.per_row) for modality in modalities] == [
        ("image", "facebook/dinov2-small", 5),
        ("audio", "openai/whisper-base", 3),
        ("audio", "openai/whisper-base", 3),
        ("vector", None, 5),
    ]
    with pytest.raises(ValueError, match="only spectrograms"):
        by_hand.modality.original(by_hand.train, 0)


def test_an_original_picture_is_upright_in_colour_and_at_full_size(tmp_path, rng):
    folder = image_folder(tmp_path / "d")
    upright = rng.integers(256, size=(120, 70, 3), dtype=np.uint8)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(upright)).save(folder / "cat/turned.png", exif=exif)
    Image.fromarray(np.full((9, 9), 4095, np.uint16)).save(folder / "cat/deep.png")
    data = csd.load(folder, valid_fraction=0).subset(["cat/turned.png", "cat/deep.png"])
    assert np.array_equal(data.modality.original(data.train, 0), upright)
    assert np.array_equal(data.modality.original(data.train, 1), np.full((9, 9, 3), 255))


@pytest.mark.parametrize("scale", [None, 255])
def test_a_stored_picture_is_its_own_original(rng, scale):
    grey = rng.integers(50, 200, size=(2, 5, 6), dtype=np.uint8)
    data = csd.Data.from_arrays(grey / scale if scale else grey, [0, 1], valid_fraction=0)
    assert np.array_equal(data.modality.original(data.train, 1), np.dstack([grey[1]] * 3))


def test_an_original_clip_is_whole_mono_and_at_its_own_rate(tmp_path):
    folder = sound_folder(tmp_path / "d", 3)
    file = write_tone(folder / "low/long.wav", seconds=2, rate=22050, channels=2)
    data = csd.load(folder, seconds=0.3, valid_fraction=0).subset(["low/long.wav"])
    wave, rate = data.modality.original(data.train, 0)
    assert rate == 22050 and wave.dtype == np.float32 and np.array_equal(wave, soundfile.read(file)[0][:, 0])


@pytest.mark.parametrize("name", ["mels", "window", "hop"])
def test_settings_may_be_numpys_integers(tmp_path, name):
    settings = {"sample_rate": 8000, "window": 128, "hop": 64, "mels": 4, "f_max": 4000, "seconds": 0.3}
    folder = sound_folder(tmp_path / "d", 3)
    data = csd.load(folder, audio=csd.LogMel(**settings | {name: np.int64(settings[name])}))
    assert data.train.shape == (1, 4, 38)
    assert data.fingerprint == csd.load(folder, audio=csd.LogMel(**settings)).fingerprint


@pytest.mark.parametrize(
    ("decoder", "key"), [(Pixels(3, 8, 9), "d3f3fd3009b0342386b67486"), (csd.LogMel(), "2a93e0fd4e57b36fe41d5a13")]
)
def test_the_cache_keeps_the_first_releases_names(decoder, key):
    assert cache_path(decoder, np.array([1, 2**63], np.uint64), Path()).stem == key


def test_every_option_of_load_is_explained_and_typed():
    options = {name for names in options_by_form().values() for name in names}
    assert set(re.findall(r"- `(\w+)`: ", csd.load.__doc__)) == options == set(LoadOptions.__annotations__)
