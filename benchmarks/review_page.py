"""The size of a review page with thousands of findings of photos, the time to build it, and its speed in Chromium.

The photos are random textures of 640×480 pixels, with detail at every scale. The features are random and the findings
are made up, so that there are as many as asked for and their neighbours are spread over the whole set. Each time in
the browser runs until the next frame has been drawn.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import record, timed
from PIL import Image
from playwright.sync_api import Page, sync_playwright

import curriculum_sd as csd
from curriculum_sd.auditing.findings import Inspection

CLASSES = 10
KINDS = ["label", "copy", "leak", "odd"]
TIME_A_CHANGE = """async ([selector, value]) => {
    const control = document.querySelector(selector);
    const started = performance.now();
    if (value === null) control.click();
    else {
        control.value = value;
        control.dispatchEvent(new Event("input", { bubbles: true }));
    }
    await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
    return performance.now() - started;
}"""


def write_photos(folder: Path, count: int, rng: np.random.Generator) -> None:
    """Each photo is a random window on one large texture."""
    texture = np.full((3000, 3000, 3), 128.0)
    for cells in (12, 48, 200, 800):
        grain = Image.fromarray(rng.integers(256, size=(cells, cells, 3), dtype=np.uint8))
        texture += 0.3 * (np.asarray(grain.resize((3000, 3000))) - 128.0)
    canvas = Image.fromarray(texture.clip(0, 255).astype(np.uint8))
    for label in range(CLASSES):
        (folder / f"class {label}").mkdir(parents=True)
    for number in range(count):
        left, top = rng.integers(2300, size=2).tolist()
        canvas.crop((left, top, left + 640, top + 480)).save(folder / f"class {number % CLASSES}" / f"{number}.jpg")


def made_up_table(data: csd.Data, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """So many flagged rows, each about another example: 60% labels, 20% copies, 10% leaks and 10% odd examples."""
    unused = {name: iter(rng.permutation(len(split))) for name, split in data.splits.items()}

    def new_row(split: str, kind: str) -> dict:
        position = next(unused[split])
        given = data.classes[data.splits[split].labels[position]]
        return {"split": split, "id": data.splits[split].ids[position], "kind": kind, "given": given, "cluster": -1}

    rows = [new_row("train", "label") | {"suggested": rng.choice(data.classes)} for _ in range(count * 6 // 10)]
    for cluster in range(count // 10):
        pair = [new_row("train", "copy"), new_row("train", "copy")]
        for row, other in zip(pair, reversed(pair), strict=True):
            rows.append(row | {"cluster": cluster, "related_split": "train", "related_id": other["id"]})
    for _ in range(count // 10):
        rows.append(new_row("valid", "leak") | {"related_split": "train", "related_id": rng.choice(data.train.ids)})
    rows += [new_row("train", "odd") for _ in range(count // 10)]
    return pd.DataFrame(rows).assign(score=1.0, flagged=True, reason="This finding is made up.")


def made_up_audit(data: csd.Data, count: int, rng: np.random.Generator) -> csd.Audit:
    table = made_up_table(data, count, rng)
    points = {}
    for name, split in data.splits.items():
        features = rng.normal(size=(len(split), 32)).astype(np.float32)
        points[name] = features / np.linalg.norm(features, axis=1, keepdims=True)
    examples = np.bincount(np.concatenate([data.train.labels, data.valid.labels]))
    by_class = pd.crosstab(table.given, table.kind).reindex(data.classes, columns=KINDS, fill_value=0)
    inspection = Inspection(
        data=data,
        table=table,
        points=points,
        by_class=by_class.assign(examples=examples),
        confusions=table.value_counts(["given", "suggested"]).reset_index(),
        notices=(),
        judge="Nothing judged the labels.",
    )
    return csd.Audit(inspection)


def median_milliseconds(page: Page, selector: str, values: list[str | None]) -> float:
    """The median time of clicking a control (None), or of giving it each value."""
    return statistics.median(page.evaluate(TIME_A_CHANGE, [selector, value]) for value in values)


def browser_times(file: Path) -> dict[str, float | str]:
    chromium = next(filter(None, map(shutil.which, ["chromium", "google-chrome", "chromium-browser"])))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        started = time.perf_counter()
        page.goto(file.as_uri())
        page.evaluate(TIME_A_CHANGE, ["#start", None])
        times = {"browser": f"Chromium {browser.version}", "open_seconds": time.perf_counter() - started}
        times["page_milliseconds"] = median_milliseconds(page, "#next-page", [None] * 15)
        times["decide_milliseconds"] = median_milliseconds(page, "#keep", [None] * 15)
        times["filter_milliseconds"] = median_milliseconds(page, "#filter-class", [*map(str, range(CLASSES)), ""])
        page.click("#select-all")
        times["decide_all_milliseconds"] = median_milliseconds(page, "#drop", [None])
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--findings", type=int, default=5000, help="there are twice as many photos")
    options = parser.parse_args()

    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        photos = Path(folder, "photos")
        write_photos(photos, 2 * options.findings, rng)
        audit = made_up_audit(csd.load(photos, root=Path(folder, "root"), size=16), options.findings, rng)
        file, build_seconds = timed(lambda: audit.save_review(Path(folder, "review.html")))
        record(
            "review_page",
            photos=2 * options.findings,
            findings=len(audit.table),
            megabytes=file.stat().st_size / 1e6,
            build_seconds=build_seconds,
            **browser_times(file),
        )


if __name__ == "__main__":
    main()
