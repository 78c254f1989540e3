"""The tables behind the pages on the paper of Rampp et al., written to nbs/results/.

python benchmarks/first_paper.py DIR [NAME...]   run or resume these studies in DIR: cifar10, cifar10_orders,
                                                 cifar10_seeds, fsdd and fsdd_seeds. The name `pretraining` trains
                                                 EfficientNet-B0 with its weights and without.
"""

import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from common import RESULTS, STUDIES, record, remembered, write_json

import curriculum_sd as csd
from curriculum_sd.study.findings import Findings, fusion_table

OF_SCORES = ["baselines", "robustness", "granularity", "ensemble_agreement", "score_agreement"]
OF_STEADINESS = ["robustness_against_accuracy", "robustness_correlation"]
TABLES = {
    "cifar10": OF_SCORES,
    "cifar10_orders": ["best_against_baselines"],
    "cifar10_seeds": ["ensemble_agreement", *OF_STEADINESS],
    "fsdd": [*OF_SCORES, *OF_STEADINESS, "best_against_baselines", "late_fusion"],
    "fsdd_seeds": [],
}
OF_A_RUN = ["ce_loss", "cum_acc", "prediction_depth"]
MEMBERS = {
    "CL": "published_c_score, easy_first, Log(0.2, 0.5)",
    "ACL": "published_c_score, hard_first, Log(0.2, 0.5)",
    "RCL": "random(Log(0.2, 0.5))",
    "B": "uniform",
}
MIXED_SETS = ["CL + ACL", "CL + RCL", "CL + B", "ACL + B", "CL + ACL + RCL", "CL + ACL + B", "CL + ACL + RCL + B"]


def fused_accuracy(findings: Findings, members: list[str], seeds: list[int]) -> float:
    """The accuracy of the mean prediction, with each member on its own one of the seeds."""
    runs = {f"{name} {seed}": (MEMBERS[name], seed) for name, seed in zip(members, seeds, strict=True)}
    predictions = {label: findings.predictions(*run) for label, run in runs.items()}
    return csd.analysis.late_fusion(predictions, findings.data.valid.labels, sets={"all": list(runs)}).accuracy[0]


def groups_of_seeds(findings: Findings, size: int) -> list[list[int]]:
    """The study's seeds, cut into groups that do not overlap."""
    seeds = findings.runs.query("arm == 'uniform'").seed.tolist()
    return [seeds[start : start + size] for start in range(0, len(seeds) - size + 1, size)]


def fusion_by_seed(findings: Findings) -> pd.DataFrame:
    """Each mixed set against as many baselines. In a group of seeds, each member has each seed in turn."""
    rows = []
    for name in MIXED_SETS:
        members = name.split(" + ")
        size = len(members)
        for group, seeds in enumerate(groups_of_seeds(findings, size)):
            turns = [seeds[turn:] + seeds[:turn] for turn in range(size)]
            accuracies = {
                "own_seeds": np.mean([fused_accuracy(findings, members, turn) for turn in turns]),
                "one_seed": np.mean([fused_accuracy(findings, members, [seed] * size) for seed in seeds]),
                "baselines": fused_accuracy(findings, ["B"] * size, seeds),
            }
            rows.append({"set": name, "group": group, **accuracies})
    return pd.DataFrame(rows)


def fusion_of_the_best(findings: Findings) -> pd.DataFrame:
    """The paper's Figure 3, which fuses the best runs, on each group of 15 seeds."""
    runs = findings.runs[findings.runs.arm.isin(MEMBERS.values())]
    tables = {}
    for group, seeds in enumerate(groups_of_seeds(findings, 15)):
        tables[group] = fusion_table(runs[runs.seed.isin(seeds)], findings.predictions, findings.data.valid.labels)
    return pd.concat(tables, names=["group"]).reset_index("group")


def agreement_by_group(findings: Findings) -> pd.DataFrame:
    """On each group of five seeds, a score's mean agreement with the other scores, and with itself on two seeds."""
    by_seed = {name: varied["seed"] for name, varied in findings.varied_scores.items() if "seed" in varied}
    rows = []
    for group in range(len(groups_of_seeds(findings, 5))):
        results = {name: scores[5 * group : 5 * group + 5] for name, scores in by_seed.items()}
        ensembles = findings.scores | {name: csd.ensemble(scores) for name, scores in results.items()}
        with_others = mean_agreement(list(ensembles.values()))
        for name, agreement in zip(ensembles, with_others, strict=True):
            with_itself = mean_agreement(results[name]).mean() if name in results else np.nan
            rows.append({"group": group, "score": name, "with_others": agreement, "with_itself": with_itself})
    return pd.DataFrame(rows)


def mean_agreement(scores: list[csd.Scores]) -> np.ndarray:
    """Each one's mean agreement with the rest, with ties broken by index."""
    pairs = csd.agreement(scores, ties="index").to_numpy()
    return (pairs.sum(axis=1) - 1) / (len(scores) - 1)


def agreement_by_seeds(findings: Findings) -> pd.DataFrame:
    """On pairs of seeds that do not overlap, the agreement of each score on one seed with each score on either."""
    results = {name: findings.varied_scores[name]["seed"] for name in OF_A_RUN}
    rows = []
    for pair in range(len(results["ce_loss"]) // 2):
        for first, second, apart in product(OF_A_RUN, OF_A_RUN, [0, 1]):
            scores = [results[first][2 * pair], results[second][2 * pair + apart]]
            agreements = {ties: csd.agreement(scores, ties=ties).iloc[0, 1] for ties in ("average", "index")}
            rows.append({"pair": pair, "first": first, "second": second, "same_run": not apart, **agreements})
    return pd.DataFrame(rows)


OWN_TABLES = {
    "cifar10_orders": [agreement_by_seeds],
    "cifar10_seeds": [fusion_by_seed, fusion_of_the_best],
    "fsdd_seeds": [agreement_by_group],
}


def summarise(name: str, out: Path) -> None:
    findings = csd.Study.from_toml(STUDIES / f"{name}.toml", out=out / name).run(threads=1)
    tables = {table: findings.tables[table] for table in TABLES[name]} | {"runs": findings.runs}
    tables |= {make.__name__: make(findings) for make in OWN_TABLES.get(name, [])}
    write_json(f"{name}/environment", findings.environment)
    for title, table in tables.items():
        table.to_csv(RESULTS / name / f"{title}.csv", index=False)


@remembered
def efficientnet_accuracy(pretrained: bool, seed: int) -> float:
    """The paper's reference network at its size and rate, on 2,000 images, with 2,000 more to validate."""
    data = csd.load("cifar10").sample(2000)
    data = replace(data, valid=data.valid.take(np.arange(2000)))
    recipe = csd.Recipe("efficientnet_b0", pretrained=pretrained, size=64, optimizer="adam", lr=0.001)
    recipe = replace(recipe, epochs=3, validate_every=3, batch_size=32, precision="native")
    return csd.train(data, recipe, seed=seed, progress=False).accuracy


def pretraining() -> None:
    torch.set_num_threads(1)
    runs = []
    for seed, arm in product(range(3), ["pretrained", "scratch"]):
        runs.append({"arm": arm, "seed": seed, "accuracy": efficientnet_accuracy(arm == "pretrained", seed)})
    record("cifar10/pretraining", runs=runs)


if __name__ == "__main__":
    every = [*TABLES, "pretraining"]
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(every):
        sys.exit(__doc__)
    for part in sys.argv[2:] or every:
        if part == "pretraining":
            pretraining()
        else:
            summarise(part, Path(sys.argv[1]))
