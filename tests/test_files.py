"""Folders and manifests of images and sound."""

import base64
import io
import pickle
import re
import shutil
import unicodedata
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from helpers import image_folder, sound_folder, write_image, write_tone
from PIL import Image
from scipy.signal import get_window

import curriculum_sd as csd
from curriculum_sd.data.modalities import audio, images


def example(data, name):
    split = data.train if name in data.train.ids else data.valid
    return split.inputs([split.ids.tolist().index(name)])[0]


@pytest.mark.parametrize("held", ["valid", "val", "test", "Validation"])
def test_split_folders_match_classes_by_name(tmp_path, held):
    image_folder(tmp_path / "d/train", ("ant", "cat", "dog"))
    image_folder(tmp_path / "d" / held, ("dog",), 2)
    data = csd.load(tmp_path / "d")
    assert data.valid.ids.tolist() == [f"{held}/dog/0.png", f"{held}/dog/1.png"]
    assert data.valid.labels.tolist() == [2, 2] and len(data.train) == 15 and data.test is None


def test_three_splits_and_a_class_called_train(tmp_path):
    for split in ("train", "val", "test"):
        image_folder(tmp_path / "d" / split)
    assert csd.load(tmp_path / "d").test.ids[0] == "test/cat/0.png"
    assert csd.load(image_folder(tmp_path / "vehicles", ("bus", "train"))).classes == ("bus", "train")


def test_litter_changes_nothing_and_other_files_are_told(tmp_path):
    folder = image_folder(tmp_path / "d")
    clean = csd.load(folder).fingerprint
    for name in [
        ".DS_Store",
        "cat/._0.jpg",
        "cat/Thumbs.db",
        ".ipynb_checkpoints/a.png",
        "__MACOSX/cat/a.png",
        "README.md",
    ]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("x")
    (folder / "empty").mkdir()
    (folder / "cat/loop").symlink_to(folder)
    assert csd.load(folder).fingerprint == clean
    (folder / "cat/photo.psd").write_text("x")
    with pytest.warns(csd.Notice, match="left out: 'cat/photo.psd'"):
        csd.load(folder)


def test_formats_modes_and_sizes(tmp_path):
    folder, red = image_folder(tmp_path / "d"), (200, 30, 30)
    coloured = {"a.JPG": "RGB", "b.jpeg": "CMYK", "c.PNG": "RGBA", "d.webp": "RGB", "e.bmp": "RGB", "f.tif": "CMYK"}
    for side, (name, mode) in enumerate(coloured.items()):
        write_image(folder / "cat" / name, red, (9 + side, 20), mode)
    Image.new("RGB", (8, 8), red).quantize(4).save(folder / "cat/palette.png")
    Image.new("L", (8, 8), 77).save(folder / "cat/grey.png")
    Image.new("RGBA", (8, 8), (0, 0, 0, 0)).save(folder / "cat/clear.png")
    for name in ("deep.png", "deep.tif"):
        Image.fromarray(np.full((8, 8), 257 * 77, np.uint16)).save(folder / "cat" / name)
    with pytest.warns(csd.Notice, match="resized to 8×8"):
        data = csd.load(folder)
    expected = dict.fromkeys([*coloured, "palette.png"], red) | dict.fromkeys(
        ["grey.png", "deep.png", "deep.tif"], [77] * 3
    )
    for name, colour in (expected | {"clear.png": [255] * 3}).items():
        assert np.abs(example(data, f"cat/{name}").mean(axis=(1, 2)) - colour).max() < 4, name
    assert csd.load(folder, size=(12, 6)).train.shape == (3, 12, 6)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_exif_rotation(tmp_path, suffix):
    upright = np.zeros((32, 16, 3), np.uint8)
    upright[:16] = 255
    exif = Image.Exif()
    exif[0x0112] = 6
    for name in ["a/0", "a/1", "b/0", "b/1"]:
        (tmp_path / "d" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.rot90(upright)).save(tmp_path / "d" / f"{name}.{suffix}", exif=exif)
    assert np.abs(csd.load(tmp_path / "d").train.inputs()[0, 0] - upright[..., 0].astype(int)).mean() < 8


def test_ids_are_the_same_however_accents_are_spelt(tmp_path):
    names = ("café au lait", "猫")
    composed = csd.load(image_folder(tmp_path / "linux", names))
    folder = image_folder(tmp_path / "mac", [unicodedata.normalize("NFD", name) for name in names])
    assert csd.load(folder).fingerprint == composed.fingerprint and composed.classes == names
    rows = [f"{name}/{index}.png,{name}" for name in names for index in range(5)]
    (folder / "m.csv").write_text("\n".join(["path,label", *rows]), encoding="utf-8")
    assert csd.load(folder / "m.csv").fingerprint == composed.fingerprint


def test_all_bad_images_are_listed_or_skipped(tmp_path, rng):
    folder = image_folder(tmp_path / "d")
    Image.fromarray(rng.integers(256, size=(64, 64, 3), dtype=np.uint8)).save(folder / "cat/cut.jpg")
    (folder / "cat/cut.jpg").write_bytes((folder / "cat/cut.jpg").read_bytes()[:1500])
    (folder / "dog/empty.png").touch()
    for _ in range(2):  # the second time from the cache
        with pytest.raises(ValueError, match=r"(?s)2 files.*cat/cut.jpg.*dog/empty.png.*skip_bad"):
            csd.load(folder)
    with pytest.warns(csd.Notice, match="cut.jpg"):
        data = csd.load(folder, skip_bad=True)
    assert len(data.train) + len(data.valid) == 10 and example(data, "dog/0.png")[:, 0, 0].tolist() == [190, 0, 60]


def test_limits_and_layout_faults(tmp_path, monkeypatch):
    image_folder(tmp_path / "d/train")
    image_folder(tmp_path / "d/valid", ("cat", "emu"))
    with pytest.raises(ValueError, match="lacks: 'emu'"):
        csd.load(tmp_path / "d")
    with pytest.raises(ValueError, match="one class only, 'cat'"):
        csd.load(image_folder(tmp_path / "one", ("cat",)))
    with pytest.raises(ValueError, match="class folders"):
        csd.load(tmp_path / "one/cat")
    mixed = sound_folder(image_folder(tmp_path / "mixed"), 3)
    with pytest.raises(ValueError, match="both image and sound"):
        csd.load(mixed)
    assert csd.load(mixed, kind="audio").classes == ("high", "low")
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=100))
    with pytest.raises(OSError, match="disk space"):
        csd.load(mixed, kind="image", size=9)
    monkeypatch.setattr(images, "MAX_PIXELS", 63)
    monkeypatch.setattr(audio, "MAX_SECONDS", 0.1)
    for kind, limit in (("image", "limit of 63"), ("audio", "limit of 0.1 s")):
        with pytest.raises(ValueError, match=limit):
            csd.load(mixed, kind=kind)


def test_the_cache_goes_by_content(tmp_path, monkeypatch):
    decoded, decode = [], csd.LogMel.decode
    monkeypatch.setattr(csd.LogMel, "decode", lambda self, file: decoded.append(file) or decode(self, file))
    first = csd.load(sound_folder(tmp_path / "a"))
    again = csd.load((tmp_path / "a").rename(tmp_path / "b"))
    assert len(decoded) == 20 and again.fingerprint == first.fingerprint and isinstance(again.train.store, np.memmap)
    assert len(pickle.dumps(again)) < again.train.store.nbytes / 10
    assert np.array_equal(pickle.loads(pickle.dumps(again)).valid.inputs(), again.valid.inputs())
    assert csd.load(tmp_path / "b", seconds=0.2).train.shape == (1, 40, 21)
    write_tone(tmp_path / "b/low/0.wav", 3000, seconds=0.3)
    assert example(csd.load(tmp_path / "b"), "low/0.wav")[0, :, 10].argmax() > 30


ROWS = [(f"{name}/{index}.png", label) for name, label in (("cat", "NA"), ("dog", "007")) for index in range(5)]


@pytest.mark.parametrize(
    "text",
    [
        "path;label\n" + "\n".join(map(";".join, ROWS)),
        "\ufeff File Name \tCLASS\r\n\r\n" + "\r\n\t\r\n".join(map("\t".join, ROWS)),
        ",path,label\n" + "\n".join(f"{row},{path}, {label}" for row, (path, label) in enumerate(ROWS)),
        "\npath,label\n" + "\n".join(map(",".join, ROWS)).replace("/", "\\"),
        "path,label\n" + "\n".join(f"./{path},{label}" for path, label in ROWS),
    ],
)
def test_manifest_spellings(tmp_path, text):
    folder = image_folder(tmp_path / "d")
    (folder / "clean.csv").write_text("path,label\n" + "\n".join(map(",".join, ROWS)))
    (folder / "other.csv").write_bytes(text.encode())
    data = csd.load(folder / "other.csv")
    assert data.fingerprint == csd.load(folder / "clean.csv").fingerprint and data.classes == ("007", "NA")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"My pets\npath,label\ncat/0.png,a", "title"),
        (b"My pets,\npath,label\ncat/0.png,a", "title"),
        ("path,label\ncat/0.png,é".encode("cp1252"), "UTF-8"),
        (b"path,label\ncat/0.png,a\ncat/9.png,b", "row 3: cat/9.png"),
        (b"path,label\ncat/0.png,a\ncat/0.png,b", "repeated"),
        (b"path,label\ncat/0.png,a\ncat/1.png,", "empty in 1 rows: '3'"),
        (b"path,label,split\ncat/0.png,a,tarin", "row 2: split='tarin'"),
        (b"path,species\ncat/0.png,a", "label_column="),
        (b"", "not a regular table"),
    ],
)
def test_bad_manifests(tmp_path, content, message):
    (image_folder(tmp_path / "d") / "m.csv").write_bytes(content)
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        csd.load(tmp_path / "d/m.csv")


def test_sound_formats_rates_and_lengths(tmp_path):
    folder = sound_folder(tmp_path / "d", 15)
    variants = {
        "16.wav": {},
        "24.WAV": {"subtype": "PCM_24"},
        "float.wav": {"subtype": "FLOAT", "channels": 2},
        "a.flac": {"rate": 44100},
        "a.ogg": {"rate": 16000},
        "a.mp3": {"rate": 22050, "channels": 2},
        "long.wav": {"seconds": 3},
    }
    for name, options in variants.items():
        write_tone(folder / "low" / name, 1000, **{"seconds": 0.3} | options)
    with pytest.warns(csd.Notice, match=r"1 of 37 clips \(2.7%\) were cropped"):
        data = csd.load(folder)
    peak = example(data, "low/16.wav")[0, :, 15]
    for name in variants:
        other = example(data, f"low/{name}")[0, :, 15]
        assert other.argmax() == peak.argmax() and abs(other.max() - peak.max()) < 1, name


@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg", "mp3"])
def test_truncated_sound(tmp_path, suffix, rng):
    folder = sound_folder(tmp_path / "d", 3)
    soundfile.write(cut := folder / f"low/cut.{suffix}", rng.uniform(-0.5, 0.5, 48000), 16000)
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size * 2 // 3])
    (folder / "high/empty.wav").touch()
    with pytest.raises(ValueError, match=rf"(?s)2 files.*high/empty.wav.*low/cut.{suffix}"):
        csd.load(folder)


def test_log_mel_equals_the_formula(rng):
    wave = rng.normal(0, 0.1, 320_000)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(wave, 512, "reflect"), 1024)[::320]
    power = np.abs(np.fft.rfft(frames * get_window("hann", 1024))) ** 2
    step = np.log(6.4) / 27  # Slaney's scale is linear up to 15 mels at 1 kHz, and logarithmic above
    mels = np.linspace(50 * 3 / 200, 15 + np.log(14) / step, 66)
    edges, hertz = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(step * (mels - 15))), np.arange(513) * 31.25
    filters = [np.interp(hertz, edges[m : m + 3], [0, 2 / (edges[m + 2] - edges[m]), 0]) for m in range(64)]
    features = csd.LogMel().features(wave)
    assert features.shape == (1, 64, 1001)
    np.testing.assert_allclose(features[0], 10 * np.log10(filters @ power.T), atol=0.01)


def test_a_gallery_plays_the_right_clip(tmp_path):
    data = csd.load(sound_folder(tmp_path / "d"))
    html = csd.scoring.stddev(data).gallery(data, n=2).html
    cells = re.findall(r'(?s)alt="(\w+)/(\d+).wav".*?audio/mpeg;base64,([^"]+)', html)
    assert len(cells) == 8
    for name, index, content in cells:
        wave, rate = soundfile.read(io.BytesIO(base64.b64decode(content)))
        hertz = np.abs(np.fft.rfft(wave)).argmax() * rate / len(wave)
        assert abs(hertz - ({"low": 300, "high": 2000}[name] + 15 * int(index))) < 5


def test_splits_with_other_names_and_pixels_of_unknown_scale_are_not_misread_in_silence(tmp_path):
    for split in ("train_images", "val_images"):
        image_folder(tmp_path / "d" / split)
    with pytest.warns(csd.Notice, match="If they are splits"):
        csd.load(tmp_path / "d")
    Image.fromarray(np.full((8, 8), 200, np.int32)).save(tmp_path / "d/val_images/cat/wide.tif")
    with pytest.raises(ValueError, match="wide.tif: its 32-bit pixels"):
        csd.load(tmp_path / "d/val_images")


def test_copies_spellings_and_a_wrapping_folder_are_pointed_out(tmp_path):
    folder = tmp_path / "unzipped/d"
    image_folder(folder / "train", ("Big cat", "big_cat", "dog"))
    write_image(folder / "valid/dog/own.png", (1, 2, 3))
    assert csd.load(folder).notes == (
        "2 classes differ only in case or spacing, and are kept apart: 'Big cat', 'big_cat'.",
    )
    shutil.copy(folder / "train/dog/0.png", folder / "valid/dog/leak.png")
    shutil.copy(folder / "train/dog/1.png", folder / "train/big_cat/twin.png")
    relabelled, leaked, _ = csd.load(folder).notes
    assert relabelled.endswith("another label: 'train/big_cat/twin.png', 'train/dog/1.png'.")
    assert leaked.endswith("accuracy: 'train/dog/0.png', 'valid/dog/leak.png'.")
    with pytest.raises(ValueError, match="load .*unzipped.d\\."):
        csd.load(folder.parent)
