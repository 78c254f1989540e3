"""The time and peak memory of `embed` at two numbers of photos, and the time of a second call.

Each number has a new process and an empty cache. The photos are made from random numbers, at 640×480 pixels. The peak
is that of the whole process, so it includes PyTorch, the weights and the small copies that `load` keeps.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from common import peak_gigabytes, record, timed
from loky import ProcessPoolExecutor
from PIL import Image

import curriculum_sd as csd


def write_photos(folder: Path, count: int) -> None:
    rng = np.random.default_rng(0)
    for name in ("a", "b"):
        (folder / name).mkdir(parents=True)
    for number in range(count):
        coarse = Image.fromarray(rng.integers(256, size=(24, 32, 3), dtype=np.uint8))
        coarse.resize((640, 480)).save(folder / "ab"[number % 2] / f"{number}.jpg")


def measure(photos: Path, root: Path, size: int | None) -> dict[str, float]:
    data = csd.load(photos, root=root, valid_fraction=0)
    embed = csd.embed  # its imports are no part of the time
    features, seconds = timed(lambda: embed(data, size=size))
    peak = peak_gigabytes()
    _, cached_seconds = timed(lambda: embed(data, size=size))
    return {
        "files": len(data.train),
        "seconds": seconds,
        "cached_seconds": cached_seconds,
        "peak_gigabytes": peak,
        "feature_gigabytes": features.train.nbytes / 1e9,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs=2, default=[250, 2500], help="the two numbers of photos")
    parser.add_argument("--size", type=int, help="as for embed")
    options = parser.parse_args()

    runs = []
    for count in options.files:
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as pool:
            photos = Path(folder, "photos")
            write_photos(photos, count)
            runs.append(pool.submit(measure, photos, Path(folder, "root"), options.size).result())
    record("embedding", runs=runs)


if __name__ == "__main__":
    main()
