"""Copies of real photos, clips and texts, of the kinds that turn up in data sets."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr
from PIL import Image, ImageEnhance, ImageOps

Random = np.random.Generator


def crop(photo: Image.Image, random: Random, least: float) -> Image.Image:
    """A part of the photo, anywhere in it, with at least that share of each side."""
    sides = random.uniform(least, 0.95, 2) * photo.size
    corner = random.uniform(0, 1, 2) * (photo.size - sides)
    return photo.crop((*corner, *(corner + sides)))


def relight(photo: Image.Image, random: Random) -> Image.Image:
    for enhancer in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
        photo = enhancer(photo).enhance(random.uniform(0.8, 1.2))
    return photo


def shoot_again(photo: Image.Image, random: Random) -> Image.Image:
    """Stands in for the next frame of a burst: a little turned and moved, in other light, with its own grain."""
    moved = crop(photo.rotate(random.uniform(-4, 4), Image.Resampling.BICUBIC), random, 0.88).resize(photo.size)
    pixels = np.asarray(relight(moved, random))
    return Image.fromarray(np.clip(pixels + random.normal(0, 4, pixels.shape), 0, 255).astype(np.uint8))


def augment(photo: Image.Image, random: Random) -> Image.Image:
    """As an export for training does it: mirrored or not, turned by up to 15 degrees, cropped, and relit."""
    facing = ImageOps.mirror(photo) if random.random() < 0.5 else photo
    turned = facing.rotate(random.uniform(-15, 15), Image.Resampling.BICUBIC)
    return relight(crop(turned, random, 0.8).resize(photo.size), random)


def rescale(photo: Image.Image, random: Random) -> Image.Image:
    return ImageOps.scale(photo, random.choice([0.3, 0.5, 0.75, 1.5]))


PHOTO_EDITS: dict[str, Callable[[Image.Image, Random], Image.Image]] = {
    "resized": rescale,
    "recompressed": lambda photo, random: photo,
    "cropped": lambda photo, random: crop(photo, random, 0.7),
    "mirrored": lambda photo, random: ImageOps.mirror(photo),
    "turned": lambda photo, random: photo.transpose(Image.Transpose(random.integers(1, 7))),
    "same shot": shoot_again,
}


def copy_photo(source: Path, target: Path, kind: str, random: Random) -> None:
    edit = augment if kind == "augmented" else PHOTO_EDITS[kind]
    quality = int(random.integers(15, 60)) if kind == "recompressed" else 90
    edit(Image.open(source).convert("RGB"), random).save(target.with_suffix(".jpg"), quality=quality)


CLIP_KINDS = ["resampled", "recompressed", "trimmed", "quieter", "with noise"]


def copy_clip(source: Path, target: Path, kind: str, random: Random) -> None:
    wave, rate = soundfile.read(source)
    if kind == "recompressed":
        soundfile.write(target.with_suffix(".mp3"), wave, rate, compression_level=random.uniform(0.5, 0.9))
        return
    if kind == "resampled":
        new_rate = int(random.choice([11_025, 22_050, 44_100]))
        wave = soxr.resample(wave, rate, new_rate)
        rate = new_rate
    elif kind == "trimmed":  # up to a tenth of the sound's energy, and of its length, goes at each end
        energy = np.cumsum(wave**2) / np.sum(wave**2)
        cut_start, cut_end = random.uniform(0.02, 0.1, 2)
        start = min(energy.searchsorted(cut_start), int(cut_start * len(wave)))
        wave = wave[start : max(energy.searchsorted(1 - cut_end), int((1 - cut_end) * len(wave)))]
    elif kind == "quieter":
        wave = wave * random.uniform(0.2, 0.7)
    else:  # 30 dB under the clip's own level
        wave = wave + random.normal(0, wave.std() * 10 ** (-30 / 20), len(wave))
    soundfile.write(target.with_suffix(".wav"), np.clip(wave, -1, 1), rate)


def mistype(text: str, random: Random) -> str:
    """Two neighbouring letters change places."""
    places = [at for at in range(len(text) - 1) if text[at : at + 2].isalpha() and text[at] != text[at + 1]]
    at = random.choice(places)
    return text[:at] + text[at + 1] + text[at] + text[at + 2 :]


def truncate(text: str, random: Random) -> str:
    """The last tenth to fifth of the characters is lost."""
    return text[: round(len(text) * random.uniform(0.8, 0.9))]


TEXT_EDITS: dict[str, Callable[[str, Random], str]] = {
    "exact": lambda text, random: text,
    "reformatted": lambda text, random: "  ".join(text.upper().replace("?", "").replace(".", "").split()),
    "mistyped": mistype,
    "truncated": truncate,
    "with a greeting": lambda text, random: str(random.choice(["Hi, {}", "{} Thanks.", "Re: {}"])).format(text),
}


def link_folder(source: Path, target: Path, files: Any) -> None:
    """Make `target` a folder of classes that holds these files of `source`."""
    for file in files:
        (target / file).parent.mkdir(parents=True, exist_ok=True)
        os.symlink(source / file, target / file)
