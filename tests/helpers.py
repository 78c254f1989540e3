"""Small files, data and callbacks that several test modules need."""

import importlib
import pkgutil

import numpy as np
import soundfile
from PIL import Image

import curriculum_sd as csd
from curriculum_sd.training.engine import Callback


def write_image(path, colour=(200, 30, 30), size=(8, 8), mode="RGB", **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour).convert(mode).save(path, **options)
    return path


def image_folder(folder, classes=("cat", "dog"), count=5):
    for label, name in enumerate(classes):
        for index in range(count):
            write_image(folder / name / f"{index}.png", (250 - 60 * label, 10 * index, 60 * label))
    return folder


def write_tone(path, hertz=440, seconds=0.5, rate=8000, channels=1, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    wave = 0.5 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)
    soundfile.write(path, np.tile(wave[:, None], channels), rate, **options)
    return path


def sound_folder(folder, count=10):
    for name, hertz in (("low", 300), ("high", 2000)):
        for index in range(count):
            write_tone(folder / name / f"{index}.wav", hertz + 15 * index, seconds=0.3)
    return folder


def labelled(labels, ids=None):
    """Data whose one feature is the row number, with every row in the training split."""
    x = np.arange(len(labels), dtype=float)[:, None]
    return csd.Data.from_arrays(x, labels, x, labels, ids=ids)


def same_weights(first, second):
    a, b = first.state_dict(), second.state_dict()
    return a.keys() == b.keys() and all(a[key].equal(b[key]) for key in a)


class Spy(Callback):
    """Keeps what each training step really saw, and the initial weights."""

    run_valid = False

    def __init__(self):
        self.seen, self.initial = [], []

    def before_fit(self):
        self.initial.extend(parameter.detach().clone() for parameter in self.model.parameters())

    def after_pred(self):
        self.seen.append((self.dl.positions.copy(), self.x.clone(), self.y.clone(), self.pred.detach().clone()))


class Stop(Callback):
    """Raises `error` after so many steps."""

    def __init__(self, error, step):
        self.error, self.at = error, step

    def after_step(self):
        if self.train_iter + 1 == self.at:
            raise self.error


def exported():
    """Each name that a module or a package lists in `__all__`, by its path."""
    spaces = {"csd": csd} | {f"csd.{name}": getattr(csd, name) for name in ("pacing", "online", "scoring", "analysis")}
    for found in pkgutil.walk_packages(csd.__path__, "curriculum_sd."):
        if not found.ispkg and "._" not in found.name:
            spaces[found.name] = importlib.import_module(found.name)
    return {f"{prefix}.{name}": getattr(space, name) for prefix, space in spaces.items() for name in space.__all__}
