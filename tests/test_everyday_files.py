"""Files from phones, offices and other tools, and machines that are not like ours."""

import errno
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile
import torch
from helpers import image_folder
from PIL import Image
from torchvision.datasets import ImageFolder

import curriculum_sd as csd
from curriculum_sd.base import devices
from curriculum_sd.cli import main
from curriculum_sd.models import neighbours

TABLE = pd.DataFrame(
    {"id": [f"{row:03}" for row in range(12)], "text": [f"Le café, n° {row}" for row in range(12)], "label": [1, 2] * 6}
)
RATE = 44_100


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def loaded(source, **options):
    return csd.load(source, valid_fraction=0, **options)


def apply(source, out, decisions, *flags):
    Path("d.csv").write_text(f"id,action,label\n{decisions}")
    assert main(["apply", source, "d.csv", "--out", out, *flags]) == 0


def test_a_workbook_is_its_csv_file_and_can_be_corrected():
    TABLE.to_csv("t.csv", index=False)
    TABLE.to_excel("t.xlsx", index=False, startrow=1, startcol=1)
    assert loaded("t.xlsx").fingerprint == loaded("t.csv").fingerprint
    with pd.ExcelWriter("two.xlsx") as book:
        TABLE[:2].to_excel(book, sheet_name="notes")
        TABLE.to_excel(book, sheet_name="data", index=False)
    with pytest.raises(ValueError, match="'notes', 'data'. Choose one with load's sheet="):
        loaded("two.xlsx")
    apply("two.xlsx", "c.csv", "000,drop,\n001,relabel,1", "--sheet", "data")
    assert pd.read_csv("c.csv", dtype={"id": str}).equals(
        TABLE[1:].assign(label=[1, *[1, 2] * 5]).reset_index(drop=True)
    )
    Path("broken.xlsx").write_text("no workbook")
    with pytest.raises(ValueError, match="is no workbook"):
        loaded("broken.xlsx")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_legacy_encoding_is_named_and_then_read(encoding):
    TABLE.to_csv("t.csv", index=False, sep=";", encoding=encoding)
    with pytest.raises(ValueError, match="encoding= .--encoding"):
        loaded("t.csv")
    assert loaded("t.csv", encoding=encoding).train.texts.tolist() == TABLE.text.tolist()
    apply("t.csv", "c.csv", "000,drop,", "--encoding", encoding)
    assert loaded("c.csv").train.texts.tolist() == TABLE.text[1:].tolist()


def test_empty_columns_at_the_right_and_a_cell_that_spilt_into_one():
    lines = [f"{'ab'[row % 2]},message {row},,," for row in range(12)]
    Path("t.csv").write_text("\n".join(["label,text,,,", *lines, "b,one more, and its tail,,"]))
    with pytest.warns(csd.Notice, match="joined again with commas: '14'"):
        assert loaded("t.csv").train.texts[12] == "one more, and its tail"
    Path("t.csv").write_text("\n".join(["text,label,,", *(f"text {row},a,," for row in range(12)), "one, two,b,"]))
    with pytest.raises(ValueError, match="no name, which is filled in the rows '14'"):
        loaded("t.csv")


def test_partitioned_parquet_and_views(rng):
    TABLE.assign(label=["007", "08"] * 6).to_parquet("hive.parquet", partition_cols=["label"])
    data = loaded("hive.parquet")
    assert data.classes == ("007", "08") and sorted(data.train.texts) == sorted(TABLE.text)

    files = sorted(image_folder(Path("photos")).rglob("*.png"))
    columns = {"image": pa.array([file.read_bytes() for file in files], pa.binary_view())}
    pq.write_table(
        pa.table(columns | {"label": pa.array([file.parent.name for file in files], pa.string_view())}), "v.parquet"
    )
    assert np.array_equal(loaded("v.parquet").train.inputs(), loaded("photos").train.inputs())
    apply("v.parquet", "c.parquet", "v/0,drop,\nv/1,relabel,dog")
    assert loaded("c.parquet").train.labels.tolist() == [1, 0, 0, 0, 1, 1, 1, 1, 1]


def test_both_texts_of_a_pair_count(rng):
    words = ["".join(rng.choice(list("abcdefgh"), 5)) for _ in range(1500)]
    premises = [" ".join(rng.choice(words, 90)) for _ in range(10)]
    table = pd.DataFrame(
        {"premise": np.repeat(premises, 3), "hypothesis": ["It is so.", "It is not so.", "Maybe."] * 10}
    )
    table["label"] = ["yes", "no", "maybe"] * 10
    table.loc[30] = [premises[0].upper(), "It is so!", "yes"]
    data = loaded(table)
    assert csd.audit(data, features=None).table.query("kind == 'copy' and flagged").id.sort_values().tolist() == [0, 30]
    renamed = table.set_axis(["a", "b", "label"], axis=1)
    assert loaded(renamed, text_column=["a", "b"]).fingerprint == data.fingerprint
    run = csd.train(data, csd.Recipe(steps=2))
    for items in (table, list(zip(table.premise, table.hypothesis, strict=True))):
        assert run.predict(items) == pytest.approx(run.predict("train"), abs=1e-6)
    with pytest.raises(ValueError, match="takes the texts 'premise', 'hypothesis'"):
        run.predict(["only one"])


def test_files_of_other_tools_are_named():
    Path("fast.txt").write_text("__label__good a fine film\n__label__bad a poor one\n")
    Path("labels.json").write_text(json.dumps({"classes": ["cat"], "labels": {"001": 0}}))
    shutil.make_archive("photos", "zip", image_folder(Path("photos"), ["cat", "dog", "no_label"]))
    for file, message in {"fast.txt": "fastText", "labels.json": "FiftyOne", "photos.zip": "is an archive"}.items():
        with pytest.raises(ValueError, match=message):
            loaded(file)
    with pytest.warns(csd.Notice, match="exclude=..no_label"):
        loaded("photos")


def test_joined_image_folders_are_joined_by_name():
    first = ImageFolder(image_folder(Path("a"), ["cat", "dog", "owl"], 2))
    second = ImageFolder(image_folder(Path("b"), ["dog", "owl"], 2))
    data = csd.Data.from_datasets(torch.utils.data.Subset(first + second, [9, 0, 6, 2]), valid_fraction=0)
    assert [data.classes[label] for label in data.train.labels] == ["owl", "cat", "dog", "dog"]
    with pytest.raises(ValueError, match="does not name its own"):
        csd.Data.from_datasets(torch.utils.data.ConcatDataset([first, second, [first[0]]]))


def test_heic_photos_are_upright_and_stay_in_the_corrected_data():
    pillow_heif = pytest.importorskip("pillow_heif")
    picture = Image.new("RGB", (64, 64), "black")
    picture.paste("red", (0, 0, 64, 32))
    exif = Image.Exif()
    exif[0x0112] = 3  # upside down
    for name in "ab":
        Path("photos", name).mkdir(parents=True)
        pillow_heif.from_pillow(picture).save(f"photos/{name}/IMG_1.HEIC", exif=exif.tobytes())
    reds = loaded("photos").train.inputs()[:, 0]
    assert reds[:, :24].max() < 20 and reds[:, 40:].min() > 235
    apply("photos", "out/", "a/IMG_1.HEIC,keep,")
    assert len(list(Path("out").rglob("*.HEIC"))) == 2


class Pipe(io.RawIOBase):
    """A file in which a recorder cannot go back to write the length."""

    content = b""

    def writable(self):
        return True

    def write(self, part):
        self.content += bytes(part)
        return len(part)


def recorded(wave, container, codec):
    frame = av.AudioFrame.from_ndarray(wave[None].astype(np.float32), format="fltp", layout="mono")
    frame.sample_rate = RATE
    target = io.BytesIO() if container == "ipod" else Pipe()
    with av.open(target, "w", format=container) as file:
        stream = file.add_stream(codec, RATE, layout="mono")
        file.mux(stream.encode(frame) + stream.encode(None))
    return target.getvalue() if container == "ipod" else target.content


def variable_mp3(wave):
    file = io.BytesIO()
    soundfile.write(file, wave, RATE, format="MP3", bitrate_mode="VARIABLE", compression_level=0.4)
    return file.getvalue()


def without_first_frame(mp3):
    kilobits = [0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320][mp3[2] >> 4]
    return mp3[144_000 * kilobits // RATE + (mp3[2] >> 1 & 1) :]


CLIPS = {
    "memo.m4a": lambda wave: recorded(wave, "ipod", "aac"),
    "lossless.m4a": lambda wave: recorded(wave, "ipod", "alac"),
    "radio.aac": lambda wave: recorded(wave, "adts", "aac"),
    "streamed.flac": lambda wave: recorded(wave, "flac", "flac"),
    "streamed.wav": lambda wave: recorded(wave, "wav", "pcm_s16le"),
    "size 0.wav": lambda wave: recorded(wave, "wav", "pcm_s16le").replace(b"data\xff\xff\xff\xff", b"data\0\0\0\0"),
    "headerless.mp3": lambda wave: without_first_frame(variable_mp3(wave)),
}


def clip_folder(name, content):
    for label in "ab":
        Path("clips", label).mkdir(parents=True)
        Path("clips", label, name).write_bytes(content)
    return "clips"


@pytest.mark.parametrize("name", CLIPS)
@pytest.mark.parametrize("loud_second", [0, 3])
def test_a_clip_is_read_whole(name, loud_second, rng):
    wave = np.zeros((4, RATE))
    wave[loud_second] = rng.normal(0, 0.2, RATE)
    data = loaded(clip_folder(name, CLIPS[name](wave.ravel())))
    read, rate = data.modality.original(data.train, 0)
    assert len(read) / rate == pytest.approx(4, abs=0.1) and data.audio.seconds >= 4
    assert np.argmax([part.std() for part in np.array_split(read, 4)]) == loud_second


@pytest.mark.parametrize("name", ["memo.m4a", "with header.mp3", "playlist.m4a"])
def test_a_clip_that_is_cut_or_is_none_is_still_refused(name, rng):
    whole = CLIPS.get(name, variable_mp3)(rng.normal(0, 0.2, 2 * RATE))
    content = b"ffconcat version 1.0\nfile other.wav\n" if name == "playlist.m4a" else whole[: len(whole) // 2]
    with pytest.raises(ValueError, match="truncated"):
        loaded(clip_folder(name, content))


def test_a_read_only_cache_stops_nothing(monkeypatch, tmp_path):
    make = Path.mkdir

    def refuse(folder, *arguments, **options):  # the superuser ignores permissions
        if folder.is_relative_to(tmp_path / "root"):
            raise OSError(errno.EROFS, "Read-only file system")
        make(folder, *arguments, **options)

    (tmp_path / "root").mkdir()
    monkeypatch.setattr(Path, "mkdir", refuse)
    monkeypatch.setattr(os, "access", lambda path, mode: not Path(path).is_relative_to(tmp_path / "root"))
    with pytest.warns(csd.Notice, match="cannot be written.*CURRICULUM_SD_DATA"):
        assert loaded(image_folder(Path("photos")), size=4).train.inputs()[0, 0, 0, 0] == 250
    assert len(loaded(TABLE).train) == 12
    apply("photos", "c.csv", "cat/0.png,drop,")


def test_what_a_killed_decode_left_is_removed(tmp_path):
    left = tmp_path / "root" / "decoded" / ".partial-killed.npy"
    left.parent.mkdir(parents=True)
    left.touch()
    os.utime(left, (0, 0))
    loaded(image_folder(Path("photos")), size=4)
    assert not left.exists()


def test_redirected_output_in_a_narrow_code_page():
    TABLE.assign(label=["кошка", "собака"] * 6).to_csv("t.csv", index=False)
    Path("d.csv").write_text("id,action,label\n000,relabel,собака", encoding="utf-8")
    program = "import sys; from curriculum_sd.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", program, "apply", "t.csv", "d.csv", "--out", "c.csv"]
    assert b"1 relabelled" in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})


def test_macos_never_imports_faiss(monkeypatch):
    monkeypatch.setattr(neighbours, "EXACT_PAIRS", 0)
    monkeypatch.setattr(neighbours.sys, "platform", "darwin")
    monkeypatch.setitem(sys.modules, "faiss", None)
    assert neighbours.nearest(np.eye(3), np.eye(3), 1).positions.ravel().tolist() == [0, 1, 2]


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine on which CUDA fails")
def test_a_gpu_that_cannot_compute_gives_way_to_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with pytest.warns(csd.Notice, match="cannot use the GPU"):
        assert devices.pick_device().type == "cpu"


def test_deep_pictures_are_embedded_on_one_scale():
    for name, level in {"dark": 800, "light": 2900}.items():
        Path("deep", name).mkdir(parents=True)
        Image.fromarray(np.full((8, 8), level, np.uint16)).save(f"deep/{name}/0.png")
    dark, light = csd.embed(loaded("deep"), torch.nn.AdaptiveAvgPool2d(1), size=8).train[:, 0] * 0.229 + 0.485
    assert [dark, light] == pytest.approx([800 / 4095, 2900 / 4095], abs=0.01)


@pytest.mark.filterwarnings("always::curriculum_sd.Notice")
def test_a_workbooks_numbers_stay_numbers_and_its_guards_are_told(capsys):
    TABLE.assign(text="@" + TABLE.text, rate=-1.5e-05).to_excel("t.xlsx", index=False)
    apply("t.xlsx", "c.csv", "000,keep,")
    assert (pd.read_csv("c.csv").rate == -1.5e-05).all() and "12 cells got a ' in front" in capsys.readouterr().err
