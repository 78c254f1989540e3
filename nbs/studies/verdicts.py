"""The verdict on a paper's claim, for the pages in this folder. `claims.ipynb` explains it."""

import html
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from IPython.display import HTML

from curriculum_sd.analysis.intervals import Interval, correlation_interval, least_shown, paired_interval


def verdict_on(interval: Interval, sign: int, size: float | None = None) -> str:
    """The verdict on the claim that the effect has this sign, and this absolute size if one is given."""
    if not interval.has_bounds:
        return "inconclusive"
    least, most = sorted([sign * interval.low, sign * interval.high])
    if least > 0:
        return "reproduced"
    if most < (size or 0):
        return "not reproduced"
    return "inconclusive"


def smallest_visible(differences: pd.Series) -> float:
    """The smallest true effect that so many differences, with this spread, show four times in five."""
    return float(least_shown(differences.std(), differences.count()))


class Claim(NamedTuple):
    """One row of a table of claims."""

    claim: str
    paper: str
    ours: str
    scale: str
    verdict: str


def judged(
    claim: str,
    paper: str,
    differences: pd.Series,
    scale: str,
    *,
    sign: int = 1,
    size: float | None = None,
    places: int = 1,
) -> Claim:
    """The row of a claim, from one difference for each seed."""
    interval = paired_interval(differences)
    verdict = verdict_on(interval, sign, size)
    if verdict == "inconclusive" and interval.has_bounds:
        verdict += f": our runs could only detect an effect of {smallest_visible(differences):.{places}f} or more"
    return Claim(claim, paper, interval.text(f"+.{places}f"), scale, verdict)


def judged_correlation(
    claim: str, paper: str, correlations: pd.Series, scale: str, *, sign: int = 1, size: float | None = None
) -> Claim:
    """The row of a claim, from one correlation for each seed."""
    interval = correlation_interval(correlations)
    verdict = verdict_on(interval, sign, size)
    if verdict == "inconclusive" and interval.has_bounds:
        smallest = np.tanh(smallest_visible(np.arctanh(correlations)))
        verdict += f": our runs could only detect a correlation of {smallest:.2f} or more"
    return Claim(claim, paper, interval.text("+.2f"), scale, verdict)


def points_by_seed(runs: pd.DataFrame, by: str = "arm") -> pd.DataFrame:
    """The mean accuracy in points, with a row for each seed and a column for each value of `by`."""
    return 100 * runs.pivot_table("accuracy", index="seed", columns=by)


MARKS = {"reproduced": "✓", "not reproduced": "✗", "inconclusive": "?", "not run": "–"}


def kind_of(verdict: str) -> str:
    """A verdict without its reason."""
    return verdict.partition(":")[0]


def badge(verdict: str) -> str:
    """The verdict as HTML, with a mark and a colour for its kind."""
    kind, _, reason = verdict.partition(":")
    return f'<span class="badge-{kind.replace(" ", "-")}">{MARKS[kind]}&nbsp;{kind}</span>{html.escape(reason)}'


def claims_table(claims: Iterable[Claim]) -> HTML:
    """The rows as a table. On a phone, the site shows each as a card."""
    rows = [[*map(html.escape, claim[:-1]), badge(claim.verdict)] for claim in claims]
    table = pd.DataFrame(rows, columns=["claim", "the paper", "ours", "our scale", "verdict"])
    with pd.option_context("display.max_colwidth", None):
        return HTML(table.to_html(classes="claims", index=False, border=0, escape=False))


def tally(tables: Mapping[str, list[Claim]]) -> HTML:
    """How many claims have each verdict."""
    counts = Counter(kind_of(claim.verdict) for claims in tables.values() for claim in claims)
    parts = " ".join(f'<span class="tally">{badge(kind)}&nbsp;<b>{counts[kind]}</b></span>' for kind in MARKS)
    return HTML(f"<p>Of {counts.total()} claims: {parts}</p>")
