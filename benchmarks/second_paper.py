"""The tables behind the two pages on Sadasivan and Dasgupta's paper, written to nbs/results/.

studies DIR [NAME...]  run or resume the studies of studies/statistical and studies/dynamic in DIR, and summarise them
learned                the first and last learned images, and those of lowest and highest stddev
rho                    ρ against stddev in the two dynamic experiments
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from common import RESULTS, record
from PIL import Image
from scipy.stats import ttest_ind

import curriculum_sd as csd
from curriculum_sd.study.options import open_data
from curriculum_sd.study.study import source_options

STUDIES = Path(__file__).parent.parent / "studies"


def arrival(curve: pd.Series, target: float) -> tuple[float, float]:
    """The first step with a value of `target` or less, and the step from which all have one."""
    reached = curve <= target
    return curve.index[reached].min(), curve.index[reached[::-1].cummin()[::-1]].min()


def summarise(name: str, out: Path) -> None:
    findings = csd.Study.from_toml(STUDIES / f"{name}.toml", out=out / name).run(threads=1, workers=1)
    comparison, rows = findings.comparison, []
    curves = comparison.curves.dropna(subset="valid_loss").set_index(["arm", "seed", "step"]).sort_index()
    for (arm, seed), accuracy in comparison.accuracies.T.stack().items():
        rows.append({"arm": arm, "seed": seed, "control": comparison.controls.get(arm), "accuracy": accuracy})
        if name.startswith("dynamic") and pd.notna(accuracy):
            own, goal = curves.loc[arm, seed], curves.loc["uniform", seed].iloc[-1]
            steps = *arrival(own.valid_loss, goal.valid_loss), *arrival(-own.valid_accuracy, -goal.valid_accuracy)
            rows[-1] |= dict(zip(["loss_first", "loss_stays", "accuracy_first", "accuracy_stays"], steps, strict=True))
            rows[-1] |= {"loss": own.valid_loss.iloc[-1], "cost": comparison.costs[arm]}
    (RESULTS / name).parent.mkdir(exist_ok=True)
    pd.DataFrame(rows).to_csv(RESULTS / f"{name}.csv", index=False, float_format="%.6g")
    if name.startswith("dynamic/experiment"):
        finished = curves[["valid_loss", "valid_accuracy"]].drop(list(comparison.failures), errors="ignore")
        means = finished.groupby(["arm", "step"]).mean().unstack("arm")
        means.columns = [f"{column}: {arm}" for column, arm in means]
        means.to_csv(RESULTS / f"{name}_curves.csv", float_format="%.4g")
    (RESULTS / f"{name}.json").write_text(json.dumps(findings.environment, indent=1) + "\n")


def studies() -> None:
    every = [
        f"{folder}/{file.stem}" for folder in ("dynamic", "statistical") for file in (STUDIES / folder).glob("*.toml")
    ]
    for name in sys.argv[3:] or sorted(every):
        summarise(name, Path(sys.argv[2]))


def learned() -> None:
    plain = {"optimizer": "sgd", "momentum": 0, "lr": 0.02, "schedule": "constant"}
    cases = {
        "mnist": (csd.load("mnist").sample(10_000), csd.Recipe("fcn-512", epochs=16, batch_size=100, **plain)),
        "small_mammals": (csd.load("small_mammals"), csd.Recipe(epochs=16, model_options={"width": 16})),
    }
    figures = {}
    for name, (data, recipe) in cases.items():
        run = csd.train(data, replace(recipe, record="exact", validate_every=16))
        when, spread = csd.scoring.first_iteration(run).values, csd.scoring.stddev(data)
        first, last = spread.values[when == 0], spread.values[(when >= 0.5) & (when < 1)]
        interval = ttest_ind(first, last, equal_var=False).confidence_interval()
        figures[name] = {"first": first.mean(), "last": last.mean(), "low": interval.low, "high": interval.high}
        figures[name] |= {"first_count": len(first), "last_count": len(last)}
        by_time = np.lexsort((csd.scoring.aum(run).values, when))[: (when < 1).sum()]
        rows = [order[:8] for order in (by_time, by_time[::-1], spread.order(), spread.order()[::-1])]
        sheet = np.vstack([np.hstack(data.train.inputs(row).transpose(0, 2, 3, 1)) for row in rows])
        (RESULTS / "statistical").mkdir(exist_ok=True)
        Image.fromarray(sheet.squeeze()).save(RESULTS / f"statistical/{name}_examples.png")
    record("statistical/learned", seed=0, sets=figures)


def rho() -> None:
    rows, profiles = [], []
    for name, keep in (("experiment1", 0.9), ("experiment2", 0.6)):
        study = csd.Study.from_toml(STUDIES / f"dynamic/{name}.toml", out="unused")
        data, recipe = (
            open_data(**source_options(study.data)),
            replace(study.recipe, validate_steps=None, validate_every=1000),
        )
        spread, per_pass = pd.Series(csd.scoring.stddev(data).values), -(-int(keep * len(data.train)) // 50)
        for seed in range(3):
            plan = csd.DynamicCurriculum(
                keep=keep, reference=csd.train(data, recipe, seed=seed), record_passes=[1, 2, 5, 100]
            )
            run = csd.train(data, replace(recipe, steps=99 * per_pass + 1), curriculum=plan, seed=seed)
            for number, values in run.alignment.items():
                facts = {"experiment": name, "pass": number, "seed": seed}
                rows.append(
                    facts | {"rho": spread.corr(pd.Series(values)), "magnitude": spread.corr(pd.Series(abs(values)))}
                )
                tenths = spread.groupby(values.argsort().argsort() * 10 // len(values)).mean()
                profiles.append(facts | {"stddev": tenths.round(4).tolist()})
    record("dynamic/rho", correlations=rows, tenths=profiles)


torch.set_num_threads(1)
{"studies": studies, "learned": learned, "rho": rho}[sys.argv[1]]()
