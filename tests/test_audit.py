"""The checks of an audit: neighbours, copies, leaks, and labels among copies."""

import io

import numpy as np
import pandas as pd
import pytest
import soundfile
from PIL import Image, ImageOps
from scipy.ndimage import gaussian_filter
from sklearn.neighbors import NearestNeighbors

import curriculum_sd as csd
from curriculum_sd.auditing import judges
from curriculum_sd.auditing import labels as label_search
from curriculum_sd.auditing.copies import Pairs, clusters_of, lookalike_clusters
from curriculum_sd.auditing.likeness import picture_likeness
from curriculum_sd.models import neighbours as search
from curriculum_sd.models.heads import unit_rows
from curriculum_sd.training import members


def clouds(rng, count, classes=3, width=48):
    labels = np.arange(count) % classes
    return (rng.normal(size=(count, width)) + 4 * np.eye(width)[labels]).astype(np.float32), labels


def flagged(table, kind):
    return table[table.flagged & (table.kind == kind)]


def scene(rng):
    pixels = gaussian_filter(rng.normal(size=(96, 96, 3)), (3, 3, 0))
    return Image.fromarray(np.clip(128 + 500 * pixels, 0, 255).astype(np.uint8))


def recompressed(picture, quality=20):
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=quality)
    return Image.open(file)


def test_the_exact_search_equals_scikit_learns(rng):
    points = unit_rows(rng.normal(size=(1500, 20)).astype(np.float32))
    distances, positions = NearestNeighbors(n_neighbors=5, metric="cosine").fit(points).kneighbors()
    found = search.nearest(points, points, 5, exclude_self=True)
    assert (found.positions == positions).mean() > 0.999  # rounding may swap a tie
    assert np.allclose(found.similarities, 1 - distances, atol=1e-5)


def test_the_search_by_cells_fills_every_row_although_cells_are_small(rng, monkeypatch):
    monkeypatch.setattr(search, "CELL_SIZE", 2)
    points = unit_rows(rng.normal(size=(200, 8)).astype(np.float32))
    found = search.cell_search(points, points, 40)
    assert np.allclose(np.einsum("ij,ikj->ik", points, points[found.positions]), found.similarities, atol=1e-5)
    assert all(len(set(row)) == 40 for row in found.positions)


@pytest.mark.parametrize(
    "edit",
    [
        lambda picture: picture.resize((40, 40)),
        recompressed,
        ImageOps.mirror,
        lambda picture: picture.crop((14, 4, 92, 84)),
        lambda picture: picture.rotate(9).crop((6, 6, 90, 90)),
        lambda picture: picture.point(lambda level: 30 + level // 2),
    ],
)
def test_a_picture_is_like_its_copy_and_unlike_another(rng, edit):
    def stored(pictures):
        return np.stack([np.asarray(picture.resize((64, 64))).transpose(2, 0, 1) for picture in pictures])

    scenes = [scene(rng) for _ in range(4)]
    copies = stored(map(edit, scenes))
    assert picture_likeness(stored(scenes), copies).min() > 0.85
    assert picture_likeness(stored(scenes[::-1]), copies).max() < 0.5


def test_copies_and_leaks_in_a_folder_of_photos(tmp_path, rng):
    scenes = {f"{split}/{'ab'[n % 2]}/{n}.png": scene(rng) for split in ("train", "test") for n in range(16)}
    scenes["train/b/twin.png"] = scenes["train/a/0.png"]
    scenes["train/a/small.png"] = scenes["train/a/2.png"].resize((48, 48))
    scenes["test/b/leak.png"] = recompressed(scenes["train/b/1.png"], quality=40)
    scenes["test/b/leak again.png"] = scenes["test/b/leak.png"]
    for name, picture in scenes.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        picture.save(tmp_path / name)
    data = csd.load(tmp_path)
    unrelated_features = pd.DataFrame(rng.normal(size=(len(scenes), 32)), index=list(scenes))
    found = csd.audit(data, features=unrelated_features)
    copies = flagged(found.table, "copy")
    clusters = [set(rows.id) for _, rows in copies.groupby("cluster")]
    assert clusters[0] == {"train/a/0.png", "train/b/twin.png"} and "different labels" in copies.reason.iloc[0]
    assert clusters[1:] == [
        {"train/b/1.png", "test/b/leak.png", "test/b/leak again.png"},
        {"train/a/2.png", "train/a/small.png"},
    ]
    leaks = flagged(found.table, "leak")
    assert set(leaks.id) == {"test/b/leak.png", "test/b/leak again.png"}
    assert set(zip(leaks.related_split, leaks.related_id, strict=True)) == {("train", "train/b/1.png")}
    assert found.by_class[["examples", "copy", "leak"]].values.tolist() == [[17, 3, 0], [19, 4, 2]]


def test_a_trimmed_and_quieter_clip_is_a_copy(tmp_path, rng):
    time = np.arange(800) / 8000
    tunes = [np.concatenate([np.sin(pitch * time) for pitch in rng.uniform(900, 18_000, 10)]) for _ in range(24)]
    for number, wave in enumerate([*tunes, 0.3 * tunes[0][500:]]):
        (tmp_path / "ab"[number % 2]).mkdir(exist_ok=True)
        soundfile.write(tmp_path / "ab"[number % 2] / f"{number}.wav", 0.5 * wave, 8000)
    table = csd.audit(csd.load(tmp_path, valid_fraction=0), features=rng.normal(size=(25, 32))).table
    assert set(flagged(table, "copy").id) == {"a/0.wav", "a/24.wav"}


def test_a_mistyped_or_cut_text_is_a_copy(tmp_path, rng):
    words = ["".join(rng.choice(list("abcdefghijklmnop"), 5)) for _ in range(300)]
    texts = [" ".join(rng.choice(words, 9)) for _ in range(40)]
    texts += [texts[0].upper() + "!", texts[1][:-8], texts[2][:20] + "z" + texts[2][21:]]
    pd.DataFrame({"text": texts, "label": np.arange(43) % 2}).to_csv(tmp_path / "t.csv", index=False)
    data = csd.load(tmp_path / "t.csv", text_column="text", valid_fraction=0)
    copies = flagged(csd.audit(data, features=rng.normal(size=(43, 32))).table, "copy")
    assert sorted(sorted(rows.id) for _, rows in copies.groupby("cluster")) == [[0, 40], [1, 41], [2, 42]]


@pytest.mark.parametrize("width", [2, 5, 48])
def test_vectors_that_are_near_by_chance_are_no_copies(rng, width):
    x, labels = clouds(rng, 900, classes=2, width=width)
    table = csd.audit(csd.Data.from_arrays(x, labels, valid_fraction=0), features=x).table
    assert flagged(table, "copy").empty and set(table.kind) == {"label", "copy", "odd"}


def test_a_chain_of_copies_is_one_cluster_but_leaves_the_judge_something_to_learn_from():
    links = np.arange(99)
    chain = Pairs(links, links + 1, np.full(99, 0.9), bar=0.8, lookalike_bar=0.8)
    assert len(set(clusters_of(chain, 100))) == 1 and np.bincount(lookalike_clusters(chain, 100)).max() == 30
    repeats = Pairs(np.zeros(99, int), links + 1, np.ones(99), bar=0.8, lookalike_bar=0.8)
    assert len(set(lookalike_clusters(repeats, 100))) == 1


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("groups", ["near-copies", "groups"])
def test_copies_and_groups_do_not_vouch_for_a_wrong_label(rng, monkeypatch, groups, is_large):
    if is_large:
        monkeypatch.setattr(label_search, "MANY_EXAMPLES", 10)
        monkeypatch.setattr(search, "EXACT_PAIRS", 10)
    x, labels = clouds(rng, 200)
    labels[:12] = (labels[:12] + 1) % 3
    source = np.arange(800) // 4
    spread = 0.1 if groups == "near-copies" else 0.6
    x = x[source] + rng.normal(0, spread, (800, 48)).astype(np.float32)
    data = csd.Data.from_arrays(x, labels[source], valid_fraction=0, groups=source if groups == "groups" else None)
    flags = csd.label_issues(data, features=x).flagged.sort_index().to_numpy()
    assert flags[source < 12].mean() > 0.8 and flags[source >= 12].mean() < 0.02


def test_no_network_judges_an_example_whose_near_copy_it_learnt(rng, monkeypatch):
    x, labels = clouds(rng, 60)
    x = np.concatenate([x, x + 0.01])
    data = csd.Data.from_arrays(x, np.tile(labels, 2), valid_fraction=0)
    overlaps = []

    def judge(seen, split):
        overlaps.append(np.isin(split.ids % 60, seen.train.ids % 60).sum())
        return np.eye(3, dtype=np.float32)[split.labels]

    monkeypatch.setattr(judges, "screen", lambda *arguments: np.arange(120) % 7 > 0)
    monkeypatch.setattr(members, "train", lambda seen, recipe, **options: seen)
    monkeypatch.setattr(members, "steady_logits", judge)
    assert csd.label_issues(data, features=None).attrs["agreement"] == 1
    assert overlaps == [0, 0, 0]


def test_probabilities_for_training_alone_leave_the_other_labels_unjudged(rng):
    x, labels = clouds(rng, 150)
    probabilities = np.where(np.eye(3)[labels[:120]], 0.96, 0.02)
    labels[5] = 0
    data = csd.Data.from_arrays(x[:120], labels[:120], x[120:], labels[120:])
    found = csd.audit(data, probabilities=probabilities)
    assert flagged(found.table, "label")[["split", "id"]].values.tolist() == [["train", 5]]
    assert found.confusions.values.tolist() == [["0", "2", 1]]
    assert any("no probabilities for valid" in notice for notice in found.notices)


@pytest.mark.parametrize("distinct", [1, 2, 3])
def test_data_that_is_nearly_all_copies_is_audited(rng, distinct):
    x = rng.integers(255, size=(distinct, 20, 20, 3), dtype=np.uint8)[np.arange(12) % distinct]
    data = csd.Data.from_arrays(x, np.arange(12) // 6, valid_fraction=0)
    found = csd.audit(data, features=x.reshape(12, -1)[:, :30].astype(np.float32))
    assert flagged(found.table, "copy").cluster.value_counts().tolist() == [12 // distinct] * distinct


def test_features_that_leave_out_a_split_are_refused(rng):
    x, labels = clouds(rng, 60)
    data = csd.Data.from_arrays(x[:45], labels[:45], x[45:], labels[45:])
    with pytest.raises(ValueError, match="no features for the valid split"):
        csd.audit(data, features=x[:45])
