"""The stated limits, at their real values, in a process whose memory is capped."""

import os
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from helpers import image_folder, sound_folder
from PIL import Image

import curriculum_sd as csd

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2 * 2**30,) * 2)
import curriculum_sd as csd
try:
    print(csd.load(sys.argv[1], valid_fraction=0))
except ValueError as error:
    print(error)
"""
linux = pytest.mark.skipif(sys.platform != "linux", reason="the cap covers mapped memory only on Linux")


def load_in_2_gigabytes(folder):
    few_threads = {**os.environ, "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "LOKY_MAX_CPU_COUNT": "4"}
    plain_allocator = {"ARROW_DEFAULT_MEMORY_POOL": "system"}  # Arrow's own reserves 1 GiB, which the cap would count
    return subprocess.check_output([sys.executable, "-c", CAPPED, folder], text=True, env=few_threads | plain_allocator)


@linux
def test_images_at_the_limit_load_and_those_past_it_are_refused(tmp_path):
    folder = image_folder(tmp_path / "d", count=16)  # so that the two large files go to different threads
    Image.new("RGBA", (10_000, 8_000), (9, 9, 9, 200)).save(folder / "cat/large.png", compress_level=1)
    (folder / "dog/large.png").write_bytes((folder / "cat/large.png").read_bytes())
    assert "34 train" in load_in_2_gigabytes(folder)
    Image.new("1", (10_000, 8_001)).save(folder / "cat/past.png")
    Image.new("1", (20_000, 20_000)).save(folder / "cat/bomb.png")
    for path in folder.glob("*/large.png"):
        path.unlink()
    refusal = load_in_2_gigabytes(folder)
    assert "past.png: 10000×8001 pixels is past the limit of 80,000,000" in refusal and "cat/bomb.png" in refusal


@linux
def test_a_clip_at_the_limit_loads_and_one_past_it_is_refused(tmp_path):
    folder = sound_folder(tmp_path / "d", 3)
    soundfile.write(folder / "low/long.flac", np.zeros((600 * 8000, 2), np.int16), 8000)
    assert "7 train" in load_in_2_gigabytes(folder)
    soundfile.write(folder / "low/long.flac", np.zeros(601 * 8000, np.int16), 8000)
    assert "long.flac: 601 s is past the limit of 600 s" in load_in_2_gigabytes(folder)


def test_quadratic_methods_refuse_before_any_work():
    x, y = np.zeros((200_001, 1), np.float32), np.arange(200_001) % 201
    data = csd.Data.from_arrays(x, y, x[:2], y[:2])
    with pytest.raises(ValueError, match="at most 200,000 examples.*data.sample"):
        csd.scoring.prediction_depth(csd.train(data, csd.Recipe("fcn-2", steps=1)))
    with pytest.raises(ValueError, match="2 to 200 classes"):
        csd.scoring.transfer_teacher(data, "a network that is never built")
