"""Named sets: miniatures in the published layouts, downloads from a local server, and the real data if it is here."""

import gzip
import hashlib
import http.server
import pickle
import shutil
import struct
import threading
from functools import partial

import numpy as np
import pytest
import torchvision
from helpers import write_image, write_tone

import curriculum_sd as csd
from curriculum_sd.loading import named


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The address of a web server on this machine, and the folder that it serves."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (folder := tmp_path / "served").mkdir()
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{httpd.server_port}", folder
        httpd.shutdown()


def md5_of(file):
    return hashlib.md5(file.read_bytes()).hexdigest()


def test_mnist_is_fetched_checked_and_unpacked(tmp_path, server, monkeypatch):
    address, served = server
    images = struct.pack(">4i", 2051, 2, 28, 28) + bytes([7] * 784 + [9] * 784)
    labels = struct.pack(">2i", 2049, 2) + bytes([3, 5])
    names = [name for name, _ in torchvision.datasets.MNIST.resources]
    for name in names:
        (served / name).write_bytes(gzip.compress(images if "images" in name else labels))
    monkeypatch.setitem(named.MNIST_URLS, "MNIST", address)
    with pytest.raises(FileNotFoundError, match="published checksum"):
        csd.load("mnist")

    monkeypatch.setattr(torchvision.datasets.MNIST, "resources", [(name, md5_of(served / name)) for name in names])
    data = csd.load("mnist")
    assert data.classes == ("3", "5") and data.valid.inputs()[:, 0, 0, 0].tolist() == [7, 9]

    (tmp_path / "root/MNIST/raw/t10k-images-idx3-ubyte").write_bytes(images[:500])
    with pytest.raises(ValueError, match="damaged.*Delete"):
        csd.load("mnist")


@pytest.mark.parametrize(
    ("name", "archive"), [("cifar10", "cifar-10-python.tar.gz"), ("fsdd", "free-spoken-digit-dataset-1.0.10.zip")]
)
def test_a_cut_archive_that_is_already_there_is_named_and_kept(tmp_path, name, archive):
    (tmp_path / archive).write_bytes(b"PK\3\4 and no more")
    with pytest.raises(ValueError, match=f"{archive} .*incomplete.*Delete it"):
        csd.load(name, root=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == [archive]


def test_cifar100_and_small_mammals(tmp_path, rng):
    names = ["apple", "hamster", "mouse", "rabbit", "shrew", "squirrel"]
    pixels = rng.integers(256, size=(12, 3072), dtype=np.uint8)
    batch = {"data": pixels, "fine_labels": list(range(6)) * 2, "coarse_labels": [0] * 12}
    (folder := tmp_path / "cifar-100-python").mkdir()
    for name, content in {"train": batch, "test": batch, "meta": {"fine_label_names": names}}.items():
        (folder / name).write_bytes(pickle.dumps(content, protocol=2))
    data, mammals = (csd.load(name, root=tmp_path) for name in ("cifar100", "small_mammals"))
    assert data.classes == tuple(names) and data.augment == "flip"
    assert np.array_equal(data.train.inputs()[3, 1].ravel(), pixels[3, 1024:2048])
    assert mammals.classes == tuple(names[1:]) and mammals.train.ids.tolist() == [1, 2, 3, 4, 5, 7, 8, 9, 10, 11]
    (folder / "meta").write_bytes(pickle.dumps(print))
    with pytest.raises(ValueError, match="damaged"):
        csd.load("cifar100", root=tmp_path)


def test_imagenet_cats(tmp_path):
    with pytest.raises(FileNotFoundError, match="image-net.org.*imagenet"):
        csd.load("imagenet_cats", root=tmp_path)
    for synset in [*named.CATS, "n01440764"]:
        for split in ("train", "val"):
            write_image(tmp_path / "imagenet" / split / synset / "1.JPEG", size=(90, 70))
    data = csd.load("imagenet_cats", root=tmp_path)
    assert len(data.classes) == len(data.train) == len(data.valid) == 7 and data.train.shape == (3, 56, 56)


def test_dcase_is_fetched_once_and_read(tmp_path, server, monkeypatch):
    address, served = server
    monkeypatch.setattr(named, "DCASE_URL", address)
    with pytest.raises(FileNotFoundError, match=f"{address}/TAU.*meta.zip and put it in {tmp_path / 'root'}"):
        csd.load("dcase2020")
    clips = ["airport-lisbon-1000-40000-a", "bus-lyon-1001-40001-a", "bus-lyon-1002-40002-s1"]
    lines = [f"audio/{clip}.wav\t{clip.split('-')[0]}" for clip in clips]
    (setup := tmp_path / "meta" / named.DCASE / "evaluation_setup").mkdir(parents=True)
    for name, rows in (("fold1_train.csv", lines[:2]), ("fold1_evaluate.csv", lines[2:])):
        (setup / name).write_text("\n".join(["filename\tscene_label", *rows]))
    for part, clip in zip((1, 2, 2), clips, strict=True):
        write_tone(
            tmp_path / f"audio.{part}" / named.DCASE / f"audio/{clip}.wav", 400 * part, 10, 44100, subtype="PCM_24"
        )
    for part in ("meta", "audio.1", "audio.2"):
        shutil.make_archive(served / f"{named.DCASE}.{part}", "zip", tmp_path / part)
    with pytest.raises(FileNotFoundError, match="published checksum"):
        csd.load("dcase2020")
    for part in ("meta", "audio.1", "audio.2"):
        monkeypatch.setitem(named.DCASE_MD5, part, md5_of(served / f"{named.DCASE}.{part}.zip"))
    data = csd.load("dcase2020")
    assert data.train.shape == (1, 64, 1001) and data.classes == ("airport", "bus")
    assert data.valid.ids.tolist() == [f"audio/{clips[2]}.wav"] and data.valid.labels.tolist() == [1]
    shutil.rmtree(served)
    assert csd.load("dcase2020").fingerprint == data.fingerprint


def test_fsdd_is_fetched_and_split_by_take(tmp_path, server, monkeypatch):
    for name in ("0_theo_4", "0_theo_5", "1_theo_10"):
        write_tone(tmp_path / "zip/free-spoken-digit-dataset-1.0.10/recordings" / f"{name}.wav")
    shutil.make_archive(server[1] / "fsdd", "zip", tmp_path / "zip")
    monkeypatch.setattr(named, "FSDD_URL", f"{server[0]}/fsdd.zip")
    assert csd.load("fsdd").valid.ids.tolist() == ["recordings/0_theo_4.wav"]


def test_unavailable_sets_and_weights_name_the_address_and_the_folder(tmp_path, server, monkeypatch):
    from curriculum_sd.models import libraries as panns
    from curriculum_sd.models import zoo

    monkeypatch.setattr(torchvision.datasets.CIFAR10, "url", f"{server[0]}/c.tar.gz")
    monkeypatch.setitem(named.MNIST_URLS, "MNIST", server[0])
    monkeypatch.setitem(panns.CHECKPOINTS, "cnn10", f"{server[0]}/Cnn10.pth")
    for call in (
        partial(csd.load, "cifar10"),
        partial(csd.load, "mnist"),
        partial(zoo.build_model, "cnn10", (1, 64, 9), 2, pretrained=True),
    ):
        with pytest.raises(FileNotFoundError, match=f"{server[0]}.* put it in {tmp_path / 'root'}"):
            call()


@pytest.mark.parametrize(
    ("name", "sizes", "plus", "minus"),
    [
        ("mnist", (60_000, 10_000), 0.013, 0.003),
        ("fashion_mnist", (60_000, 10_000), 0.060, 0.011),
        ("small_mammals", (2_500, 500), 0.028, 0.084),
        ("cifar10", (50_000, 10_000), 0.025, 0.062),
    ],
)
def test_real_stddev_direction(real, name, sizes, plus, minus):
    data = real(name)
    assert (len(data.train), len(data.valid)) == sizes
    assert csd.scoring.stddev_direction(data)[:2] == pytest.approx((plus, minus), abs=0.005)


def test_real_cifar_and_its_published_scores(real):
    data = real("cifar10").sample(500)
    reference = torchvision.datasets.CIFAR10(data.root)
    assert np.array_equal(data.train.inputs().transpose(0, 2, 3, 1), reference.data[data.train.ids])
    if not (file := data.root / "cifar10-cscores-orig-order.npz").exists():
        pytest.skip("the published C-scores are not under the data root")
    assert np.allclose(csd.scoring.published_c_score(data).values, 1 - np.load(file)["scores"][data.train.ids])
    with pytest.raises(ValueError, match="50 of 500 examples differ in label"):
        csd.scoring.published_c_score(data.with_label_noise(0.1, seed=0))


def test_real_spoken_digits_train(real):
    data = real("fsdd")
    assert (len(data.train), len(data.valid)) == (2700, 300) and csd.train(data, csd.Recipe(epochs=4)).accuracy > 0.97
