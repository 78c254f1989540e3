"""What a user waits for, against release e6f912e, which is taken from this repository's history.

python benchmarks/waiting.py

Each figure is from one new process. An embedding has an empty cache, and
includes loading the model but no import. A command is timed from outside. The data root must hold trashnet, banking77
and CIFAR-10.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import uuid
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import record, timed

import curriculum_sd as csd
from curriculum_sd.base.storage import data_root

RELEASE = "e6f912e"
PROJECT = Path(__file__).parent.parent
PHOTOS = 550
COMMAND = "import sys; from curriculum_sd.cli import main; sys.exit(main())"
EMBED = """
import dataclasses, sys, time, curriculum_sd as csd
data = csd.load(sys.argv[1], root=sys.argv[2], valid_fraction=0, **eval(sys.argv[3]))
two = data.train.take(slice(2))
csd.embed(dataclasses.replace(data, train=two, valid=two))
started = time.perf_counter()
csd.embed(data)
print(time.perf_counter() - started)
"""
AUDIT = """
import time, numpy as np, curriculum_sd as csd
for count in (300, 2000, 20_000):  # the first pays for the imports
    arrays = {name: values[:count] for name, values in np.load("cifar.npz").items()}
    data = csd.Data.from_arrays(arrays["x"], arrays["y"], valid_fraction=0)
    started = time.perf_counter()
    csd.audit(data, features=arrays["features"])
    print(time.perf_counter() - started)
"""


def prepare(work: Path) -> None:
    """The release's package, a folder of photos, and CIFAR-10 images with their features."""
    archive = subprocess.run(["git", "archive", RELEASE, "curriculum_sd"], cwd=PROJECT, check=True, capture_output=True)
    (work / "release.tar").write_bytes(archive.stdout)
    shutil.unpack_archive(work / "release.tar", work / "release")
    csd.load(data_root() / "trashnet", valid_fraction=0).sample(PHOTOS).to_folder(work / "photos")
    images = csd.load("cifar10").subset(np.arange(20_000))
    features = csd.embed(replace(images, valid=images.train, test=None), precision="float32").train
    np.savez(work / "cifar.npz", x=images.train.inputs(), y=images.train.labels, features=features)


def measure(work: Path, package: Path) -> dict[str, float]:
    root = work / uuid.uuid4().hex

    def run(*arguments: object) -> list[str]:
        environment = os.environ | {"PYTHONPATH": str(package), "CURRICULUM_SD_DATA": str(root)}
        command = [sys.executable, "-c", *map(str, arguments)]
        return subprocess.run(command, cwd=work, env=environment, check=True, capture_output=True).stdout.split()

    texts = data_root() / "banking77/test.csv"
    seconds = {
        f"embedding {PHOTOS} photos": float(run(EMBED, "photos", root, {})[-1]),
        "embedding 3,080 texts": float(run(EMBED, texts, root, {"label_column": "category"})[-1]),
    }
    audit = [COMMAND, "audit", "photos", "--out", root / "audit"]
    run(*audit)
    seconds["a second audit"] = timed(lambda: run(*audit))[1]
    seconds["a study with cached features"] = timed(lambda: run(COMMAND, "study", "photos", "--out", root / "study"))[1]
    seconds["an audit of 2,000"], seconds["an audit of 20,000"] = map(float, run(AUDIT)[-2:])
    print(package.name, seconds, flush=True)
    return seconds


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        prepare(work)
        packages = {"release": work / "release", "now": PROJECT}
        seconds = {name: measure(work, package) for name, package in packages.items()}
    record("waiting", release=RELEASE, seconds=seconds)
