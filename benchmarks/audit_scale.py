"""The time and memory of a whole `audit` of 100,000 and of 1,000,000 feature rows (or of the sizes given).

The rows are made up: 384 values with a falling spectrum, in ten classes, with no finer clusters that would help the
index. One in a hundred is a disturbed copy of another, and one label in twenty is wrong. Each size has its own process.
"""

import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import torch
from common import peak_gigabytes, record, timed
from sklearn.metrics import f1_score

import curriculum_sd as csd
from curriculum_sd.auditing.copies import NEIGHBOURS, bar_for_vectors, gaps, usual_distances
from curriculum_sd.data.arrays import blocks
from curriculum_sd.models.heads import unit_rows
from curriculum_sd.models.neighbours import Neighbours, exact_search

WIDTH = 384
CHECKED_COPIES = 500


def made_up(count: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows and their true classes. The last hundredth are copies of the first."""
    random = np.random.default_rng(0)
    spectrum = (np.arange(WIDTH, dtype=np.float32) + 10) ** -0.5
    centres = 0.45 * random.standard_normal((10, WIDTH), np.float32)
    classes = random.integers(10, size=count)
    rows = random.standard_normal((count, WIDTH), np.float32)
    for block in blocks(count, WIDTH):
        rows[block] += centres[classes[block]]
    copies = count // 100
    strengths = random.uniform(0.05, 0.45, (copies, 1))
    rows[-copies:] = rows[:copies] + strengths * random.standard_normal((copies, WIDTH), np.float32)
    classes[-copies:] = classes[:copies]
    rows *= spectrum
    return rows, classes


def exactly_found(rows: np.ndarray) -> np.ndarray:
    """Those of the first planted copies that the same rule flags after an exact search."""
    points = unit_rows(rows)
    originals = np.arange(CHECKED_COPIES)
    copies = originals + len(rows) - len(rows) // 100
    found = exact_search(points[np.concatenate([copies, originals])], points, NEIGHBOURS + 1)
    others = Neighbours(found.positions[:, 1:], found.similarities[:, 1:])
    usual_of_copies, usual_of_originals = np.split(usual_distances(others), 2)
    gap = gaps(np.vecdot(points[copies], points[originals]), usual_of_copies, usual_of_originals)
    return copies[gap >= bar_for_vectors(others)]


def measure(count: int) -> dict[str, float]:
    warnings.filterwarnings("ignore", category=csd.Notice)
    rows, classes = made_up(count)
    data = csd.Data.from_arrays(rows, classes, valid_fraction=0).with_label_noise(0.05, seed=0)
    del rows
    audit = csd.audit  # imported before the clock starts
    table, seconds = timed(lambda: audit(data, features=data.train.store).table)
    gigabytes = peak_gigabytes()
    flagged = table[table.flagged]
    flagged_labels = np.isin(data.train.ids, flagged.id[flagged.kind == "label"])
    exact = exactly_found(data.train.store)
    return {
        "rows": count,
        "seconds": seconds,
        "gigabytes": gigabytes,
        "exact_copies": len(exact),
        "share_found": np.isin(exact, flagged.id[flagged.kind == "copy"]).mean(),
        "label_f1": f1_score(data.train.labels != classes, flagged_labels),
    }


if __name__ == "__main__":
    sizes = list(map(int, sys.argv[1:])) or [100_000, 1_000_000]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        runs = list(pool.map(measure, sizes))
    record("audit_scale", threads=torch.get_num_threads(), growth=runs[-1]["seconds"] / runs[0]["seconds"], runs=runs)
