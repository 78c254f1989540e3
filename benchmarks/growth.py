"""Time and peak memory at 50,000 and 500,000 examples, with 10 and 1,000 classes. N log N allows a ratio of 12.1.

Time is the best of five calls. Memory is the peak that Python and NumPy allocate in another, or for recording, whose
tensors they do not see, the rise of a new process's peak resident size, as Linux reports it. The report is that of a
finished study, run again: its tables, its score file and its page.
"""

import re
import tempfile
import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from common import record, timed
from loky import ProcessPoolExecutor

import curriculum_sd as csd


def resident_peak() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e9


def recording(count: int, classes: int) -> tuple[float, float]:
    csd.DynamicsRecorder([0, 1])  # its imports are no part of the rise
    labels, logits = np.arange(count) % classes, torch.randn(500, classes)
    order, before = np.random.default_rng(0).permutation(count), resident_peak()

    def work() -> csd.Scores:
        recorder = csd.DynamicsRecorder(labels)
        for _ in range(3):
            for batch in order.reshape(-1, 500):
                recorder.update(batch, logits)
            recorder.end_epoch()
        return recorder.scores()

    return min(timed(work)[1] for _ in range(5)), resident_peak() - before


def measured(work: Callable[[], Any]) -> tuple[float, float]:
    seconds = min(timed(work)[1] for _ in range(5))
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e9


def stages(count: int, classes: int, folder: Path) -> dict[str, tuple[float, float]]:
    rng = np.random.default_rng(0)
    x, y = rng.integers(256, size=(count, 2, 2), dtype=np.uint8), np.arange(count) % classes
    data = csd.Data.from_arrays(x, y, x[:1000], y[:1000])
    scores = csd.Scores.from_values(rng.normal(size=count), data)
    plan, file = csd.Curriculum(scores, csd.pacing.Linear()), folder / "scores.csv"
    sampler = csd.CurriculumSampler(plan, ids=scores.ids, steps=3 * count // 128, batch_size=128)
    recipe, own = csd.Recipe("fcn-2", steps=2), [scores, replace(scores, values=rng.normal(size=count), name="other")]
    study = csd.Study(data, recipe, out=folder / "study", seeds=1, scores=own, curricula=[], label_issues=False)
    study.run(workers=1, verbose=False)
    with ProcessPoolExecutor(1) as process:
        recorded = process.submit(recording, count, classes).result()
    return {
        "recording": recorded,
        "ordering": measured(plan.queue),
        "sampling": measured(lambda: sum(map(len, sampler))),
        "writing a score file": measured(lambda: scores.save(file)),
        "reading a score file": measured(lambda: csd.Scores.load(file, data)),
        "the report": measured(lambda: study.run(workers=1, verbose=False)),
    }


if __name__ == "__main__":
    rows = []
    for classes in (10, 1000):
        with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
            small, large = stages(50_000, classes, Path(one)), stages(500_000, classes, Path(other))
        for stage, (seconds, gigabytes) in large.items():
            ratios = {"time_ratio": seconds / small[stage][0], "memory_ratio": gigabytes / small[stage][1]}
            rows.append({"stage": stage, "classes": classes, "seconds": seconds, "gigabytes": gigabytes, **ratios})
    record("growth", rows=rows)
