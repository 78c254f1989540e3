"""How well `audit` finds copies and leaks.

real       the first 5,000 CIFAR-10 test images against all the training images, and TrashNet's identical files
planted    copies of several kinds, planted in TrashNet, ESC-10 and Banking77
clusters   clusters of 10, 60 and 1,000 copies, planted together in photos, in clips and in texts
vouching   wrong labels among photos that each have three augmented copies

The data root must hold trashnet/<class>/, esc10/<class>/, banking77/train.csv and cifar10-checks.npz. The limits were
chosen on other planted copies, on the solar cells, and by looking at pairs among CIFAR-10's training images.
"""

import shutil
import sys
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import record, remembered
from PIL import Image
from planting import CLIP_KINDS, PHOTO_EDITS, TEXT_EDITS, copy_clip, copy_photo, link_folder, relight
from scipy.fft import dctn

import curriculum_sd as csd
from curriculum_sd.auditing.flags import weigh_labels
from curriculum_sd.auditing.judges import feature_logits
from curriculum_sd.base.storage import data_root
from curriculum_sd.models.heads import unit_rows
from curriculum_sd.models.neighbours import nearest

ROOT = data_root()
TEST_IMAGES = 5_000


def perceptual_hashes(pictures: np.ndarray) -> np.ndarray:
    """pHash: whether each of the 64 lowest frequencies is above their median, as a row of length 1."""
    grey = np.stack([Image.fromarray(picture.transpose(1, 2, 0)).convert("L") for picture in pictures])
    lowest = dctn(grey.astype(np.float32), axes=(1, 2))[:, :8, :8].reshape(len(grey), 64)
    return np.where(lowest > np.median(lowest, axis=1, keepdims=True), 1 / 8, -1 / 8).astype(np.float32)


def best_first(queries: np.ndarray, references: np.ndarray) -> pd.DataFrame:
    """Each query's nearest reference, nearest first."""
    found = nearest(queries, references, 1)
    order = np.argsort(-found.similarities[:, 0], kind="stable")
    return pd.DataFrame({"id": order, "related_id": found.positions[order, 0]})


@remembered
def cifar_rankings() -> dict[str, pd.DataFrame]:
    data = csd.load("cifar10")
    data = replace(data, valid=data.valid.take(np.arange(TEST_IMAGES)))
    table = csd.audit(data).table
    features = csd.embed(data)
    points = unit_rows(np.concatenate([features.valid, features.train]))
    return {
        "audit": table[table.kind == "leak"].sort_values("score", ascending=False, kind="stable"),
        "cosine": best_first(points[:TEST_IMAGES], points[TEST_IMAGES:]),
        "perceptual hash": best_first(perceptual_hashes(data.valid.inputs()), perceptual_hashes(data.train.inputs())),
    }


def real() -> None:
    listed = pd.DataFrame(np.load(ROOT / "cifar10-checks.npz")["copies"], columns=["id", "related_id", "judgement"])
    rankings = cifar_rankings()
    rows = []
    for method, ranking in rankings.items():
        for worst in (250, 500):
            top = ranking.head(worst).astype({"id": int, "related_id": int})
            row = {"method": method, "worst": worst, "test_image": listed.id.isin(top.id).mean()}
            rows.append(row | {"same_partner": len(listed.merge(top, on=["id", "related_id"])) / len(listed)})
    flagged = rankings["audit"].query("flagged").id
    table = csd.audit(csd.load(ROOT / "trashnet", valid_fraction=0)).table
    record(
        "copies_real",
        pairs=len(listed),
        flagged=len(flagged),
        listed_and_flagged=int(listed.id.isin(flagged).sum()),
        rows=rows,
        trashnet=table[table.kind == "copy"].head(8)[["id", "given", "cluster", "score"]].to_dict("records"),
    )


def files_of(name: str) -> list[str]:
    return sorted(path.relative_to(ROOT / name).as_posix() for path in (ROOT / name).glob("*/*"))


def plant_files(name: str, folder: Path, each: int, seed: int) -> tuple[csd.Data, pd.DataFrame]:
    """The data with `each` copies of every kind, and each copy's `id`, `original` and `kind`."""
    random = np.random.default_rng(seed)
    kinds, copy = (list(PHOTO_EDITS), copy_photo) if name == "trashnet" else (CLIP_KINDS, copy_clip)
    kinds = ["exact", *kinds] * each
    files = files_of(name)
    link_folder(ROOT / name, folder, files)
    rows = []
    for original, kind in zip(random.choice(files, len(kinds), replace=False), kinds, strict=True):
        target = (folder / original).with_stem(f"copy{len(rows):03}")
        if kind == "exact":
            shutil.copy(ROOT / name / original, target)
        else:
            copy(ROOT / name / original, target, kind, random)
        [written] = target.parent.glob(f"{target.stem}.*")
        rows.append({"id": written.relative_to(folder).as_posix(), "original": str(original), "kind": kind})
    return csd.load(folder, valid_fraction=0), pd.DataFrame(rows)


def plant_texts(name: str, folder: Path, each: int, seed: int) -> tuple[csd.Data, pd.DataFrame]:
    random = np.random.default_rng(seed)
    texts = pd.read_csv(ROOT / name / "train.csv")
    kinds = list(TEXT_EDITS) * each
    originals = random.choice(len(texts), len(kinds), replace=False)
    copies = texts.iloc[originals].copy()
    copies["text"] = [TEXT_EDITS[kind](text, random) for kind, text in zip(kinds, copies.text, strict=True)]
    pd.concat([texts, copies]).to_csv(folder / "texts.csv", index=False)
    data = csd.load(folder / "texts.csv", text_column="text", label_column="category", valid_fraction=0)
    return data, pd.DataFrame({"id": len(texts) + np.arange(len(kinds)), "original": originals, "kind": kinds})


PLANTINGS = {"trashnet": (plant_files, 30), "esc10": (plant_files, 20), "banking77": (plant_texts, 100)}


@remembered
def planted_draw(name: str, seed: int) -> dict[str, Any]:
    """A copy counts as found if it is flagged in the cluster of its original."""
    plant, each = PLANTINGS[name]
    with tempfile.TemporaryDirectory() as folder:
        data, copies = plant(name, Path(folder), each, seed)
        table = csd.audit(data).table
    clusters = table[(table.kind == "copy") & table.flagged].set_index("id").cluster
    copies["found"] = copies.id.map(clusters) == copies.original.map(clusters)
    by_kind = copies.groupby("kind", sort=False).found.agg(planted="size", found="sum").reset_index()
    others = clusters.index.difference([*copies.id, *copies.original])
    return {"kinds": by_kind.assign(data=name, seed=seed), "others": len(others) / (len(data.train) - 2 * len(copies))}


def planted() -> None:
    draws = {name: [planted_draw(name, seed) for seed in range(3, 5)] for name in PLANTINGS}
    rows = pd.concat([draw["kinds"] for by_seed in draws.values() for draw in by_seed])
    others = {name: np.mean([draw["others"] for draw in by_seed]) for name, by_seed in draws.items()}
    record("copies_planted", others_flagged=others, rows=rows.to_dict("records"))


CLUSTER_SIZES = (10, 60, 1000)


def cluster_of_files(source: Path, files: list[str], folder: Path, random: np.random.Generator) -> csd.Data:
    """The files, and a cluster of copies of each of the first three. A member's name ends in `~` and its number."""
    kinds, copy = (list(PHOTO_EDITS), copy_photo) if source.name == "trashnet" else (CLIP_KINDS, copy_clip)
    link_folder(source, folder, files)
    for original, size in zip(map(Path, files), CLUSTER_SIZES, strict=False):
        for number in range(size - 1):
            target = folder / original.with_stem(f"{original.stem}~{number}")
            if source.name == "trashnet":  # relit first, so that no two members are equal files
                relight(Image.open(source / original), random).save(target, quality=95)
            copy(target if target.exists() else source / original, target, random.choice(kinds), random)
    return csd.load(folder, valid_fraction=0)


@remembered
def cluster_draw(name: str) -> list[dict[str, Any]]:
    """The share of each cluster that is flagged as one cluster, among 500 other examples or fewer."""
    random = np.random.default_rng(1)
    with tempfile.TemporaryDirectory() as folder:
        if name == "banking77":
            texts = pd.read_csv(ROOT / name / "train.csv").sample(500, random_state=1)
            texts["id"] = [f"text{number}" for number in range(len(texts))]
            copies = [
                {"id": f"{row.id}~{number}", "text": f"{row.text} Ref {1000 + number}", "category": row.category}
                for row, size in zip(texts.itertuples(), CLUSTER_SIZES, strict=False)
                for number in range(size - 1)
            ]
            pd.concat([texts, pd.DataFrame(copies)]).to_csv(Path(folder, "texts.csv"), index=False)
            data = csd.load(Path(folder, "texts.csv"), text_column="text", label_column="category", valid_fraction=0)
        else:
            files = random.permutation(files_of(name))[:500].tolist()
            data = cluster_of_files(ROOT / name, files, Path(folder), random)
        table = csd.audit(data).table
    found = table[(table.kind == "copy") & table.flagged].set_index("id").cluster.reindex(data.train.ids)
    families = found.groupby(found.index.str.replace(r"(~\d+)?(\.\w+)?$", "", regex=True))
    return [
        {"data": name, "size": len(members), "found": members.value_counts().max() / len(members)}
        for _, members in families
        if len(members) > 1
    ]


def clusters() -> None:
    record("copies_clusters", rows=[row for name in PLANTINGS for row in cluster_draw(name)])


def recall_of_errors(data: csd.Data, seed: int) -> dict[str, dict[str, float]]:
    """With 5% of the photos mislabelled, together with their copies, the flags of each way to judge them."""
    photos = pd.Index(data.train.ids).str.extract(r"([^~]*?)(?:~\d)?\.jpg")[0].to_numpy()
    is_original = ["~" not in name for name in data.train.ids]
    originals = data.subset(data.train.ids[is_original]).with_label_noise(0.05, seed=seed)
    labels = pd.Series(originals.train.labels, photos[is_original])[photos].to_numpy()
    wrong = labels != data.train.labels
    unaware = feature_logits(unit_rows(csd.embed(data).train), labels, len(data.classes), data.train.digests, seed=0)
    flags = {
        "no copies": (csd.label_issues(originals).flagged[originals.train.ids].to_numpy(), wrong[is_original]),
        "copies": (csd.label_issues(data.with_labels(labels)).flagged[data.train.ids].to_numpy(), wrong),
        "copies, not looked for": (weigh_labels(unaware, labels).odds > 0, wrong),
    }
    return {
        case: {"recall": flagged[is_wrong].mean(), "precision": (flagged & is_wrong).sum() / max(1, flagged.sum())}
        for case, (flagged, is_wrong) in flags.items()
    }


def vouching(photos: int = 600) -> None:
    random = np.random.default_rng(1)
    files = random.choice(files_of("trashnet"), photos, replace=False)
    with tempfile.TemporaryDirectory() as folder:
        link_folder(ROOT / "trashnet", Path(folder), files)
        for file in map(Path, files):
            for number in range(3):
                target = Path(folder) / file.with_stem(f"{file.stem}~{number}")
                copy_photo(ROOT / "trashnet" / file, target, "augmented", random)
        data = csd.load(folder, valid_fraction=0)
        draws = {seed: recall_of_errors(data, seed) for seed in range(1, 6)}
    rows = [{"seed": seed, "case": case, **figures} for seed in draws for case, figures in draws[seed].items()]
    record("copies_vouching", photos=photos, rows=rows)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", category=csd.Notice)
    commands: dict[str, Any] = {work.__name__: work for work in (real, planted, clusters, vouching)}
    if len(sys.argv) < 2 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    commands[sys.argv[1]](*map(int, sys.argv[2:]))
