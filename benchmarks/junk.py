"""`find_odd` on junk that is planted among real photos, clips and texts, and on data that is left as it is.

planted  TrashNet, ESC-10 and Banking77, with 2 to 3% of the examples replaced by junk of several kinds and strengths
clean    the same three, 10,000 CIFAR-10 images, the pixels of 5,000 MNIST digits and 600 spoken digits

The data root must hold trashnet/<class>/, esc10/<class>/ and banking77/train.csv. The limits were chosen on seed 0
and on the clean sets. The planted figures are of other seeds.
"""

import pydoc_data.topics
import re
import shutil
import string
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import soundfile
import soxr
from common import record
from PIL import Image, ImageFilter
from scipy.ndimage import uniform_filter1d

import curriculum_sd as csd
from curriculum_sd.auditing.odd import find_odd
from curriculum_sd.base.storage import data_root
from curriculum_sd.models.embedding import suits_pretrained
from curriculum_sd.models.heads import unit_rows

ROOT = data_root()
WORK = Path(__file__).parent / ".work" / "junk"
SEEDS = (4, 5, 6)
RATE = 16_000
Rng = np.random.Generator


@cache
def load(name: str) -> csd.Data:
    if name == "Banking77":
        return csd.load(ROOT / "banking77/train.csv", text_column="text", label_column="category", valid_fraction=0)
    if name in ("TrashNet", "ESC-10"):
        return csd.load(ROOT / name.lower().replace("-", ""), valid_fraction=0)
    return csd.load(name)


def between(mild: float, severe: float, strength: float) -> float:
    """The value that lies a share `strength` of the way from `mild` to `severe`, on a logarithmic scale."""
    return float(mild * (severe / mild) ** strength)


def any_example(name: str, rng: Rng) -> Any:
    data = load(name)
    return data.modality.original(data.train, int(rng.integers(len(data.train))))


def junk_photo(kind: str, photo: Image.Image, strength: float, rng: Rng) -> Image.Image:
    pixels = np.asarray(photo, dtype=float)
    grain = rng.normal(size=pixels.shape)
    if kind == "blank":
        pixels = rng.uniform(0, 255, 3) + 3 * (1 - strength) * grain
    elif kind == "dark":
        pixels = between(0.25, 0.02, strength) * pixels + grain
    elif kind == "washed out":
        kept = between(0.25, 0.05, strength)
        pixels = kept * pixels + (1 - kept) * rng.uniform(180, 255)
    elif kind == "blurred":
        return photo.filter(ImageFilter.GaussianBlur(between(3, 12, strength)))
    elif kind == "shaken":
        pixels = uniform_filter1d(pixels, round(between(15, 50, strength)), axis=rng.integers(2))
    elif kind == "noise":
        pixels = 128 + between(20, 100, strength) * grain
    else:
        source = {"CIFAR-10 picture": "cifar10", "MNIST digit": "mnist"}[kind]
        return any_example(source, rng)
    return Image.fromarray(pixels.clip(0, 255).round().astype(np.uint8))


def junk_clip(kind: str, wave: np.ndarray, strength: float, rng: Rng) -> np.ndarray:
    hiss = rng.normal(size=len(wave))
    if kind == "silent":
        return hiss * between(1e-3, 1e-6, strength)
    if kind == "faint":
        return wave / np.abs(wave).max() * between(1e-2, 1e-3, strength)
    if kind == "clipped":
        overdriven = wave / np.abs(wave).max() * between(8, 100, strength)
        return overdriven.clip(-1, 1) * rng.uniform(0.5, 0.95)
    if kind == "noise":  # from white to brown
        frequencies = np.fft.rfftfreq(len(wave), 1 / RATE).clip(20)
        coloured = np.fft.irfft(np.fft.rfft(hiss) / frequencies ** (1 - strength))
        return coloured / coloured.std() * rng.uniform(0.02, 0.2)
    count = {"one spoken digit": 1, "5 s of spoken digits": 20}[kind]
    spoken = [soxr.resample(*any_example("fsdd", rng), RATE) for _ in range(count)]
    return np.concatenate(spoken)[: len(wave)]


# Written by a language model. Seed 0 draws from the even lines, and the other seeds from the odd ones.
QUESTIONS = """\
How long should I boil an egg?
What time does the sun set in Oslo in June?
My dog keeps scratching his ears, what should I do?
Can you recommend a good novel for a long flight?
Who won the football match last night?
Why are the leaves of my tomato plant turning yellow?
I need a recipe for vegetarian lasagne.
How do I get red wine out of a carpet?
Is it going to rain tomorrow?
What is the tallest mountain in Africa?
My knee hurts when I run downhill.
The washing machine makes a loud noise when it spins.
How do I tune a guitar by ear?
When did the Roman empire fall?
Please play some jazz in the kitchen.
Set an alarm for half past six.
What is the square root of 144?
How many players are on a volleyball team?
My bicycle chain keeps coming off.
Which paint is best for a bathroom ceiling?
Where can I see the northern lights?
My baby will not sleep through the night.
How do you say good morning in Japanese?
What do hedgehogs eat?
I would like to book a table for four on Friday.
Can I freeze cooked rice?
Why is the sky blue?
The car will not start when it is cold.
Tell me a joke about penguins.
Who painted the ceiling of the Sistine Chapel?
How often should I water a cactus?
What are the symptoms of hay fever?
The printer says that it has a paper jam.
How do I knit a scarf?
What is a good name for a kitten?
How far away is the moon?
I want to learn to swim this summer.
My sourdough did not rise, what went wrong?
Which chess opening is best for beginners?
Are there any good films on this weekend?
""".splitlines()


@cache
def manual_sentences() -> list[str]:
    """The plain sentences of Python's reference manual."""
    manual = " ".join(" ".join(pydoc_data.topics.topics.values()).split())
    return sorted(set(re.findall(r"(?<=\. )[A-Z][a-z ,]{30,120}\.", manual)))


def junk_text(kind: str, text: str, strength: float, rng: Rng) -> str:
    length = round(between(6, 80, strength))

    def drawn_from(characters: str) -> str:
        return "".join(rng.choice(list(characters), length))

    if kind == "no words":
        return drawn_from(rng.choice(["?!.-", "0123456789", "0123456789 -/.", string.punctuation, "\u200b"]))
    if kind == "one character":
        return rng.choice(list(string.ascii_letters)) * length
    if kind == "one word":
        return " ".join([rng.choice(text.split())] * (4 + length // 8))
    if kind == "random letters":
        return "x" + drawn_from(string.ascii_lowercase + "    ")
    if kind == "keyboard mash":
        return "a" + drawn_from(rng.choice(["asdfghjkl ", "qwerasdf ", "jklasdfnm;"]))
    if kind == "shuffled letters":
        return "".join(rng.permutation(list(text)))
    return str(rng.choice(manual_sentences()))


PHOTO_KINDS = ["blank", "dark", "washed out", "blurred", "shaken", "noise", "CIFAR-10 picture", "MNIST digit"]
CLIP_KINDS = ["silent", "faint", "clipped", "noise", "one spoken digit", "5 s of spoken digits"]
TEXT_KINDS = ["no words", "one character", "one word", "random letters", "keyboard mash", "shuffled letters"]


def plan(data: csd.Data, kinds: list[str], each: int, rng: Rng) -> pd.DataFrame:
    """Which examples become junk, by position: `each` of every kind, with strengths spread from 0 to 1."""
    positions = rng.choice(len(data.train), len(kinds) * each, replace=False)
    strengths = (np.tile(np.arange(each), len(kinds)) + rng.random(len(positions))) / each
    return pd.DataFrame({"kind": np.repeat(kinds, each), "strength": strengths}, index=positions)


def planted_files(name: str, junk: pd.DataFrame, folder: Path, write: Callable[..., None]) -> csd.Data:
    """A folder like the data set's own, in which `write` has made the junk. It is kept, and so are its features."""
    clean = load(name)
    if not (folder / ".complete").exists():
        shutil.rmtree(folder, ignore_errors=True)
        for position, (file, relative) in enumerate(zip(clean.train.files, clean.train.ids, strict=True)):
            path = folder / relative
            path.parent.mkdir(parents=True, exist_ok=True)
            if position in junk.index:
                write(path, clean.modality.original(clean.train, position), *junk.loc[position])
            else:
                shutil.copyfile(file, path)
        (folder / ".complete").touch()
    return csd.load(folder, valid_fraction=0)


def planted_photos(seed: int, draw: int) -> tuple[csd.Data, pd.DataFrame]:
    rng = np.random.default_rng([seed, draw])
    junk = plan(load("TrashNet"), PHOTO_KINDS, 9, rng)

    def write(path: Path, photo: Image.Image, kind: str, strength: float) -> None:
        junk_photo(kind, photo, strength, rng).save(path, quality=90)

    return planted_files("TrashNet", junk, WORK / f"photos-{seed}-{draw}", write), junk


def planted_clips(seed: int, draw: int) -> tuple[csd.Data, pd.DataFrame]:
    rng = np.random.default_rng([seed, draw])
    junk = plan(load("ESC-10"), CLIP_KINDS, 2, rng)

    def write(path: Path, clip: tuple[np.ndarray, int], kind: str, strength: float) -> None:
        soundfile.write(path, junk_clip(kind, clip[0], strength, rng), RATE)  # lossy, as the others are

    return planted_files("ESC-10", junk, WORK / f"clips-{seed}-{draw}", write), junk


def planted_texts(seed: int, draw: int) -> tuple[csd.Data, pd.DataFrame]:
    rng = np.random.default_rng([seed, draw])
    clean = load("Banking77")
    junk = plan(clean, [*TEXT_KINDS, "Python's manual", "Python's manual", "everyday question"], 25, rng)
    questions = list(rng.permutation(QUESTIONS[min(seed, 1) :: 2]))
    junk = junk.iloc[: len(junk) - 25 + len(questions)]
    texts = clean.train.texts.copy()
    for position, kind, strength in junk.itertuples():
        is_question = kind == "everyday question"
        texts[position] = questions.pop() if is_question else junk_text(kind, texts[position], strength, rng)
    path = WORK / f"texts-{seed}-{draw}.csv"
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame({"text": texts, "label": np.array(clean.classes)[clean.train.labels]}).to_csv(path, index=False)
    return csd.load(path, text_column="text", label_column="label", valid_fraction=0), junk


PLANTERS = {"TrashNet": planted_photos, "ESC-10": planted_clips, "Banking77": planted_texts}
DRAWS = {"TrashNet": 1, "ESC-10": 4, "Banking77": 1}  # for each seed. ESC-10 has room for only twelve junk clips


def judged(data: csd.Data, points: np.ndarray) -> tuple[pd.DataFrame, float]:
    """The verdict on each training example, and the seconds of processor time that it took."""
    started = time.process_time()
    odd = find_odd(data, {"train": data.train}, points)
    return pd.DataFrame(odd._asdict()), time.process_time() - started


def features_of(data: csd.Data) -> np.ndarray:
    if not suits_pretrained(data):
        return unit_rows(data.train.inputs().reshape(len(data.train), -1))
    return unit_rows(csd.embed(replace(data, valid=data.train, test=None)).train)


def planted() -> None:
    rows = []
    for name, plant in PLANTERS.items():
        for seed, draw in product(SEEDS, range(DRAWS[name])):
            data, junk = plant(seed, draw)
            verdicts, _ = judged(data, features_of(data))
            verdicts["kind"] = junk.kind.reindex(verdicts.index, fill_value="not junk")
            for kind, examples in verdicts.groupby("kind"):
                counts = {"examples": len(examples), "flagged": int(examples.flagged.sum())}
                reasons = examples.reasons[examples.flagged].value_counts().to_dict()
                rows.append({"data": name, "seed": seed, "kind": kind, **counts, "reasons": Counter(reasons)})
    totals = pd.DataFrame(rows).groupby(["data", "seed", "kind"], as_index=False, sort=False).sum()
    record("junk_planted", rows=totals.to_dict("records"))


def clean() -> None:
    sets = {name: load(name) for name in PLANTERS}
    sets["CIFAR-10"] = load("cifar10").subset(np.arange(10_000))
    sets["MNIST"] = load("mnist").subset(np.arange(5000))
    sets["spoken digits"] = load("fsdd").sample(600)
    rows = []
    for name, data in sets.items():
        verdicts, seconds = judged(data, features_of(data))
        reasons = verdicts.reasons[verdicts.flagged].value_counts().to_dict()
        counts = {"examples": len(verdicts), "flagged": int(verdicts.flagged.sum())}
        rows.append({"data": name, **counts, "seconds": seconds, "reasons": reasons})
    record("junk_clean", rows=rows)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", category=csd.Notice)
    commands = {work.__name__: work for work in (planted, clean)}
    if len(sys.argv) != 2 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    commands[sys.argv[1]]()
