"""Data sets, pictures and clips are read as they were meant, and a failure of the machine is not their fault."""

import errno
import io
import struct
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import torch
import torchaudio
import torchvision
from helpers import image_folder, sound_folder, write_tone
from PIL import Image, features
from torch.utils.data import ConcatDataset, Subset

import curriculum_sd as csd
from curriculum_sd.data import decoding as cache
from curriculum_sd.data.modalities import audio, images
from curriculum_sd.data.modalities.images import reduced_jpeg
from curriculum_sd.data.other_libraries import declared_classes


def names_of(data):
    return [data.classes[label] for label in data.train.labels]


def numbered_folder(path, numbering):
    """An `ImageFolder` of two pictures a class, with a numbering of its own."""

    class Renumbered(torchvision.datasets.ImageFolder):
        def find_classes(self, directory):
            return sorted(numbering), numbering

    for shade, name in enumerate(numbering):
        (path / name).mkdir()
        for copy in range(2):
            Image.new("L", (4, 4), 10 * shade + copy).save(path / name / f"{copy}.png")
    return Renumbered(path)


@pytest.mark.parametrize(
    ("numbering", "declared", "names"),
    [
        ({"small": 0, "medium": 1, "large": 2}, ("small", "medium", "large"), ["large", "medium", "small"]),
        ({"a": 1, "b": 2, "c": 10**9}, None, ["a", "b", "c"]),
        ({"cat": 0, "lion": 0, "dog": 1}, ("cat or lion", "dog"), ["cat or lion", "dog", "cat or lion"]),
    ],
)
def test_class_to_idx_names_the_labels(tmp_path, numbering, declared, names):
    folder = numbered_folder(tmp_path, numbering)
    assert declared_classes(folder) == declared
    assert declared_classes(Subset(ConcatDataset([folder, folder]), [0])) == declared
    assert names_of(csd.Data.from_datasets(Subset(folder, [0, 2, 4]), valid_fraction=0)) == names


def test_synonyms_in_class_to_idx_leave_the_classes_alone():
    """As in torchvision's ImageNet, where two classes are called crane."""
    dataset = SimpleNamespace(classes=[("crane",), ("crane", "hoist")], class_to_idx={"crane": 1, "hoist": 1})
    assert declared_classes(dataset) == ("('crane',)", "('crane', 'hoist')")


class HubDataset(list):
    """What we use of a Hugging Face data set: dict items, and `features` in which a `ClassLabel` has `names`."""

    def __init__(self, labels, **class_labels):
        pictures = [Image.new("RGB", (4, 4), (row, 0, 0)) for row in range(len(labels))]
        for picture, label in zip(pictures, labels, strict=True):
            self.append({"path": "x.png", "img": picture} | dict.fromkeys(class_labels, label))
        self.features = {"img": object()} | {key: SimpleNamespace(names=names) for key, names in class_labels.items()}


@pytest.mark.parametrize("key", ["label", "diagnosis"])
def test_dict_items_with_a_class_label(key):
    dataset = Subset(HubDataset([1, 0, 1], **{key: ["sick", "healthy"]}), [0, 1, 2])
    assert declared_classes(dataset) == ("sick", "healthy")
    data = csd.Data.from_datasets(dataset, valid_fraction=0)
    assert names_of(data) == ["healthy", "sick", "healthy"]
    assert data.train.inputs()[:, 0, 0, 0].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        (HubDataset([0, 1], fine_label=["a", "b"], coarse_label=["c", "d"]), "'fine_label'.*select_columns"),
        (HubDataset([0, -1], label=["a", "b"]), "not '-1'. Leave out"),
        ({"train": HubDataset([0, 1], label=["a", "b"])}, "Pass one data set"),
        ([{"text": "good", "label": 1}, {"text": "bad", "label": 0}], "load"),
        ([{"a": np.zeros(2), "b": 1}], "not clear which"),
    ],
)
def test_unclear_dict_items_are_refused(dataset, message):
    with pytest.raises(ValueError, match=message):
        csd.Data.from_datasets(dataset)


def stroke_folder(path, mode="RGBA", suffix="png", shade=255):
    """Four pictures of one opaque row on a clear ground, whose hidden colour is that of the stroke."""
    for row in range(4):
        pixels = np.full((8, 8, 4), [shade, shade, shade, 0], np.uint8)
        pixels[row, :, 3] = 255
        picture = Image.fromarray(pixels)
        file = path / "ab"[row // 2] / f"{row}.{suffix}"
        file.parent.mkdir(parents=True, exist_ok=True)
        (picture.quantize(2) if mode == "P" else picture.convert(mode)).save(file, lossless=True)
    return path


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("RGBA", "png"), ("LA", "png"), ("P", "png"), ("RGBA", "gif"), ("RGBA", "webp"), ("RGBA", "tif")],
)
def test_white_strokes_on_transparency_stay_visible(tmp_path, mode, suffix):
    with pytest.warns(csd.Notice, match="4 of 4 images are white on transparency"):
        data = csd.load(stroke_folder(tmp_path / "d", mode, suffix), valid_fraction=0)
    first_column = [255] + [128] * 7
    assert data.train.inputs()[0, 0, :, 0].tolist() == first_column
    assert np.asarray(data.modality.original(data.train, 0))[:, 0, 0].tolist() == first_column
    assert np.asarray(data.modality.render(data.train, 0, None).picture.convert("L"))[:, 0].tolist() == first_column
    items = [(Image.open(file), label) for file, label in zip(data.train.files, "aabb", strict=True)]
    assert csd.Data.from_datasets(items, valid_fraction=0).train.inputs()[0, 0, :, 0].tolist() == first_column


def test_dark_strokes_and_white_pages_stay_on_white(tmp_path):
    folder = stroke_folder(tmp_path / "d", shade=0)
    page = np.full((8, 8, 4), 255, np.uint8)
    page[4, :, :3] = 0
    page[0, 0, 3] = 0
    Image.fromarray(page).save(folder / "b/page.png")
    data = csd.load(folder, valid_fraction=0)
    assert np.unique(data.train.inputs()).tolist() == [0, 255]
    assert not data.notes and not data.decoding


def test_blank_pictures_in_an_old_cache_or_study_are_not_used(tmp_path, monkeypatch):
    folder = stroke_folder(tmp_path / "d")
    with monkeypatch.context() as patch:
        patch.setattr(images, "needs_grey_ground", lambda image: False)
        blank = csd.load(folder, size=4)
    data = csd.load(folder, size=4)
    assert blank.train.inputs().min() == 255 and data.train.inputs().min() == 128
    assert data.fingerprint != blank.fingerprint


def exif_data(*entries):
    """EXIF data of (tag, type, count, four bytes) entries."""
    directory = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
    return b"Exif\0\0II*\0\x08\0\0\0" + struct.pack("<H", len(entries)) + directory + bytes(4)


TURNED = (0x0112, 3, 1, b"\x06\0\0\0")


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize(
    ("exif", "size"),
    [
        (b"Exif\0\0not a TIFF header", (32, 16)),
        (b"Exif\0\0II*\0\x08", (32, 16)),
        (exif_data(TURNED, (0x011A, 2, 3, b"72\0\0")), (16, 32)),  # the resolution as text
        (exif_data(TURNED, (0x0128, 2, 2, b"x\0\0\0")), (16, 32)),
        (exif_data(TURNED, (0x010F, 11, 1, b"\0\0\x80?")), (16, 32)),  # the maker as a number
    ],
)
def test_a_sound_picture_with_damaged_exif_data_loads(tmp_path, suffix, exif, size):
    for name in ("a", "b"):
        (tmp_path / "d" / name).mkdir(parents=True)
        Image.new("RGB", (32, 16), "white").save(tmp_path / "d" / name / f"0.{suffix}", exif=exif)
    data = csd.load(tmp_path / "d", valid_fraction=0)
    assert data.train.shape == (3, size[1], size[0]) and data.train.inputs().min() > 250
    assert data.modality.original(data.train, 0).size == size
    if suffix == "jpg":
        assert reduced_jpeg(data.train.files[0], lambda width, height: 0.5).picture.size == (size[0] // 2, size[1] // 2)


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
def test_no_damage_to_exif_data_makes_the_header_and_the_picture_disagree(rng):
    sound = exif_data(TURNED, (0x011A, 5, 1, b"\x08\0\0\0"), (0x8769, 4, 1, b"\x08\0\0\0"), (0x0131, 2, 2, b"a\0\0\0"))
    for _ in range(300):
        exif = np.frombuffer(sound, np.uint8).copy()
        exif[rng.integers(6, len(exif), 2)] = rng.choice([0, 1, 2, 3, 4, 5, 7, 10, 11, 12, 255], 2)
        file = io.BytesIO()
        Image.new("RGB", (4, 2)).save(file, rng.choice(["JPEG", "PNG"]), exif=exif.tobytes())
        header = images.read_header(io.BytesIO(file.getvalue()))
        assert images.full_picture(io.BytesIO(file.getvalue())).size == (header.width, header.height)


def test_the_notice_on_higher_rates_gives_a_line_that_keeps_them(tmp_path):
    for index in range(3):
        write_tone(tmp_path / f"d/phone/{index}.wav", 400 + index, rate=8000)
    write_tone(tmp_path / "d/bird/0.wav", 6000, rate=44100)
    with pytest.warns(csd.Notice, match="1 of 4 clips .* 44,100 Hz.* above 4,000 Hz"):
        muted = csd.load(tmp_path / "d", valid_fraction=0)
    settings = eval(muted.notes[0].split("audio=")[1].rstrip("."), {"LogMel": csd.LogMel})
    kept = csd.load(tmp_path / "d", audio=settings, valid_fraction=0)
    assert kept.train.inputs()[0, 0, :, 10].max() > muted.train.inputs()[0, 0, :, 10].max() + 30
    assert not kept.notes


def test_an_odd_rate_goes_to_soxr_under_another_key_and_usual_rates_keep_their_values(tmp_path, monkeypatch):
    folder = sound_folder(tmp_path / "d", 2)
    usual = write_tone(folder / "low/usual.wav", 1000, rate=44100)
    data = csd.load(folder, valid_fraction=0)
    samples = torch.from_numpy(soundfile.read(usual, dtype="float32")[0])
    by_torchaudio = torchaudio.functional.resample(samples, 44100, data.audio.sample_rate).numpy()
    assert np.array_equal(data.audio.wave(usual), by_torchaudio[: data.audio.samples]) and not data.decoding

    odd = write_tone(tmp_path / "odd.wav", 1000, rate=44101)
    with monkeypatch.context() as patch:
        patch.delattr(torchaudio.functional, "resample")
        np.testing.assert_allclose(data.audio.wave(odd)[100:1000], by_torchaudio[100:1000], atol=0.01)
    odd.rename(folder / "low/odd.wav")
    assert csd.load(folder).decoding


@pytest.mark.parametrize(
    "error",
    [
        OSError(errno.EIO, "Input/output error"),
        OSError(errno.EMFILE, "Too many open files"),
        OSError(errno.ESTALE, "Stale file handle"),
        OSError("decoder jpeg not available"),
        OSError("out of memory when reading image file"),
        MemoryError(),
        ImportError("No module named 'PIL._imaging'"),
    ],
)
@pytest.mark.parametrize("step", ["read_header", "turn_upright"])
def test_a_failing_machine_is_not_skipped_or_cached(tmp_path, monkeypatch, error, step):
    def fail(_):
        raise error

    folder = image_folder(tmp_path / "d")
    with monkeypatch.context() as patch:
        patch.setattr(images, step, fail)
        with pytest.raises((OSError, MemoryError, ImportError)) as raised:
            csd.load(folder, size=4, skip_bad=True)
    assert "cannot be read" not in str(raised.value)
    assert not list(tmp_path.glob("root/decoded/*"))
    assert len(csd.load(folder, size=4, valid_fraction=0).train) == 10


@pytest.mark.parametrize("error", [OSError("Could not load libtorchaudio.so"), RuntimeError("can't allocate memory")])
def test_a_broken_torchaudio_blames_no_file(tmp_path, monkeypatch, error):
    def fail(_):
        raise error

    monkeypatch.setattr(audio, "mel_transform", fail)
    with pytest.raises(OSError, match="No file is to blame"):
        csd.load(sound_folder(tmp_path / "d", 2), skip_bad=True)
    monkeypatch.setitem(sys.modules, "torchaudio", None)
    with pytest.raises(OSError, match="torchaudio.*No file is to blame"):
        csd.load(tmp_path / "d", skip_bad=True)


def test_libsndfiles_system_error_is_the_files_fault_only_if_it_is_missing(tmp_path):
    def fail(_):
        raise soundfile.LibsndfileError(2)

    (reason,) = cache.each_file(soundfile.info, [tmp_path / "missing.wav"], "checking")
    assert "missing.wav" in reason
    with pytest.raises(OSError, match="was not skipped"):
        list(cache.each_file(fail, [write_tone(tmp_path / "sound.wav")], "checking"))


def test_a_missing_codec_names_the_package(tmp_path, monkeypatch):
    folder = image_folder(tmp_path / "d")
    Image.new("RGB", (8, 8)).save(folder / "cat/a.webp")
    monkeypatch.setattr("PIL.WebPImagePlugin.SUPPORTED", False)
    monkeypatch.setattr(features, "check", lambda codec: False)
    with pytest.raises(OSError, match="pillow cannot read .webp"), pytest.warns(UserWarning, match="WEBP support"):
        csd.load(folder, skip_bad=True)


def test_a_cached_failure_is_tried_again(tmp_path, monkeypatch):
    def fail_for_one(image):
        if image.filename.endswith("0.png"):
            raise OSError("a passing failure that looks like damage")

    folder = image_folder(tmp_path / "d")
    with monkeypatch.context() as patch:
        patch.setattr(images, "turn_upright", fail_for_one)
        assert len(csd.load(folder, size=4, skip_bad=True, valid_fraction=0).train) == 8
    data = csd.load(folder, size=4, valid_fraction=0)
    assert len(data.train) == 10 and data.train.inputs().max(axis=(1, 2, 3)).min() > 0
