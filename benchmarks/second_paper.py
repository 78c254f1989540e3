"""The tables behind the pages on Sadasivan and Dasgupta's paper, written to nbs/results/.

all DIR                all that follows, and the three scripts that those pages name
studies DIR [NAME...]  run or resume the studies of studies/statistical and studies/dynamic in DIR, and summarise them
learned                the first and last learned images, and those of lowest and highest stddev
rates                  CNN-8 at full size, for the first 500 steps of the authors' schedules
rho                    ρ against stddev in the two dynamic experiments
first_pass             the same at the initial weights of the first experiment, where it needs many seeds
"""

import math
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from common import RESULTS, STUDIES, record, write_json
from PIL import Image

import curriculum_sd as csd
from curriculum_sd.loading.load import open_data
from curriculum_sd.study.options import source_options

OTHER_SCRIPTS = ["stddev_direction.py", "statistical_tuned.py", "dcl_tuned.py"]


def arrival(curve: pd.Series, target: float) -> tuple[float, float]:
    """The first step with a value of `target` or less, and the step from which all have one."""
    reached = curve <= target
    return curve.index[reached].min(), curve.index[reached[::-1].cummin()[::-1]].min()


def summarise(name: str, out: Path) -> None:
    findings = csd.Study.from_toml(STUDIES / f"{name}.toml", out=out / name).run(threads=1, workers=1)
    comparison, rows = findings.comparison, []
    curves = comparison.curves.dropna(subset="valid_loss").set_index(["arm", "seed", "step"]).sort_index()
    planned = {(arm.name, run.seed) for arm in findings._design.arms for run in arm.runs}
    for (arm, seed), accuracy in comparison.accuracies.T.stack().items():
        if pd.isna(accuracy) and (arm, seed) not in planned:
            continue
        rows.append({"arm": arm, "seed": seed, "control": comparison.controls.get(arm), "accuracy": accuracy})
        if name.startswith("dynamic") and pd.notna(accuracy):
            own, goal = curves.loc[arm, seed], curves.loc["uniform", seed].iloc[-1]
            steps = *arrival(own.valid_loss, goal.valid_loss), *arrival(-own.valid_accuracy, -goal.valid_accuracy)
            rows[-1] |= dict(zip(["loss_first", "loss_stays", "accuracy_first", "accuracy_stays"], steps, strict=True))
            rows[-1] |= {"loss": own.valid_loss.iloc[-1], "cost": comparison.costs[arm]}
    write_json(name, findings.environment)
    pd.DataFrame(rows).to_csv(RESULTS / f"{name}.csv", index=False, float_format="%.6g")
    if name.startswith("dynamic/experiment"):
        finished = curves[["valid_loss", "valid_accuracy"]].drop(list(comparison.failures), errors="ignore")
        means = finished.groupby(["arm", "step"]).mean().unstack("arm")
        means.columns = [f"{column}: {arm}" for column, arm in means]
        means.to_csv(RESULTS / f"{name}_curves.csv", float_format="%.4g")


def studies() -> None:
    every = [
        f"{folder}/{file.stem}" for folder in ("dynamic", "statistical") for file in (STUDIES / folder).glob("*.toml")
    ]
    for name in sys.argv[3:] or sorted(every):
        summarise(name, Path(sys.argv[2]))


def learned() -> None:
    sets = {"mnist": csd.load("mnist").sample(10_000), "small_mammals": csd.load("small_mammals")}
    recipe = csd.Recipe(epochs=12, model_options={"width": 16}, record="exact", validate_every=12, precision="native")
    rows = []
    for name, data in sets.items():
        spread = csd.scoring.stddev(data)
        for seed in range(5):
            run = csd.train(data, recipe, seed=seed, progress=False)
            when = csd.scoring.first_iteration(run).values
            first = spread.values[when == 0]
            last = spread.values[(when >= 0.5) & (when < 1)]
            counts = {"first_count": len(first), "last_count": len(last)}
            rows.append({"data": name, "seed": seed, "first": first.mean(), "last": last.mean(), **counts})
            if seed == 0:
                by_time = np.lexsort((csd.scoring.aum(run).values, when))[: (when < 1).sum()]
                draw_examples(name, data, [by_time, by_time[::-1], spread.order(), spread.order()[::-1]])
    record("statistical/learned", runs=rows)


def draw_examples(name: str, data: csd.Data, orders: list[np.ndarray]) -> None:
    """Save a picture with a row for each order: its first eight images."""
    sheet = np.vstack([np.hstack(data.train.inputs(order[:8]).transpose(0, 2, 3, 1)) for order in orders])
    Image.fromarray(sheet.squeeze()).save(RESULTS / f"statistical/{name}_examples.png")


def rates() -> None:
    rows = []
    for name in ("case1_small_mammals", "case2_cifar10"):
        study = csd.Study.from_toml(STUDIES / f"paper/statistical/{name}.toml", out="unused")
        data = open_data(**source_options(study.data))
        start = replace(study.recipe, epochs=None, steps=500, validate_every=20, precision="native")
        run = csd.train(data, start, seed=0, progress=False)
        rows.append({"data": data.name, "lr": start.lr, "chance": 1 / len(data.classes), "accuracy": run.accuracy})
    record("statistical/rates", seed=0, steps=500, runs=rows)


def alignment_of(name: str, keep: float, seeds: range, passes: list[int]) -> list[dict[str, Any]]:
    """How ρ goes with stddev at each of these passes, on each seed."""
    study = csd.Study.from_toml(STUDIES / f"dynamic/{name}.toml", out="unused")
    data = open_data(**source_options(study.data))
    recipe = replace(study.recipe, validate_steps=None, validate_every=1000)
    spread = pd.Series(csd.scoring.stddev(data).values)
    steps_per_pass = math.ceil(int(keep * len(data.train)) / recipe.batch_size)
    until_the_last = replace(recipe, steps=(passes[-1] - 1) * steps_per_pass + 1)

    rows = []
    for seed in seeds:
        reference = csd.train(data, recipe, seed=seed, progress=False)
        plan = csd.DynamicCurriculum(keep=keep, reference=reference, record_passes=passes)
        run = csd.train(data, until_the_last, curriculum=plan, seed=seed, progress=False)
        for number, values in run.alignment.items():
            facts = {"experiment": name, "pass": number, "seed": seed}
            correlations = {"rho": spread.corr(pd.Series(values)), "magnitude": spread.corr(pd.Series(abs(values)))}
            tenths = spread.groupby(values.argsort().argsort() * 10 // len(values)).mean()
            rows.append(facts | correlations | {"tenths": tenths.round(4).tolist()})
    return rows


def rho() -> None:
    first = alignment_of("experiment1", 0.9, range(3), passes=[2, 5, 100])
    second = alignment_of("experiment2", 0.6, range(3), passes=[1, 2, 5, 100])
    record("dynamic/rho", passes=first + second)


def first_pass() -> None:
    record("dynamic/first_pass", passes=alignment_of("experiment1", 0.9, range(100, 130), passes=[1]))


def everything() -> None:
    commands = [[__file__, "studies", sys.argv[2]]]
    commands += [[__file__, part] for part in ("learned", "rates", "rho", "first_pass")]
    commands += [[Path(__file__).with_name(script)] for script in OTHER_SCRIPTS]
    for command in commands:
        subprocess.run([sys.executable, *command], check=True)


PARTS = {
    "all": everything,
    "studies": studies,
    "learned": learned,
    "rates": rates,
    "rho": rho,
    "first_pass": first_pass,
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in PARTS:
        sys.exit(__doc__)
    torch.set_num_threads(1)
    PARTS[sys.argv[1]]()
