"""Verdicts in words, with no winner at chance; plots of names in any script; one estimate for a long job."""

import base64
import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.font_manager import fontManager
from scipy.stats import binomtest
from test_plots import NAMES, PLOTS

import curriculum_sd as csd
from curriculum_sd.analysis import plots as glyphs
from curriculum_sd.analysis.intervals import Chance
from curriculum_sd.curriculum.pacing import PACINGS
from curriculum_sd.training import timing

QUICK = csd.Recipe("fcn-8", steps=10, batch_size=32)
BALANCED = np.arange(1000) % 2
CODE = re.compile(r"easy_first|hard_first|dcl[+-]|[A-Za-z]\(|\w=\w")


def comparison(uniform, arm, control, **options):
    accuracies = pd.DataFrame({"uniform": uniform, "a": arm, "random(a)": control})
    return csd.Comparison(accuracies, {"a": "random(a)"}, **options)


def around(accuracy, spread=0.001):
    return accuracy + spread * np.array([-1, 0, 1])


def names_a_winner(verdict):
    return "better" in verdict.replace("a better network", "") or "worse" in verdict


@pytest.fixture
def no_plots(monkeypatch):
    """They take most of a small study's time."""
    monkeypatch.setattr("curriculum_sd.study.report.analysis_parts", lambda *arguments: [])
    monkeypatch.setattr("curriculum_sd.study.report.learning_curves", lambda *arguments: [])


@pytest.fixture(scope="module")
def coin_flips(digits):
    x = digits.train.inputs()
    y = np.random.default_rng(4).integers(0, 2, 400)
    return csd.Data.from_arrays(x[:200], y[:200], x[200:400], y[200:])


@pytest.mark.parametrize(("examples", "commonest", "tried"), [(40, 20, 1), (200, 180, 3), (1000, 510, 20)])
def test_chance_is_a_binomial_test_against_the_commonest_class(examples, commonest, tried):
    chance = Chance.of(np.arange(examples) < commonest, tried)
    for right in range(examples // 2, examples + 1):
        test = binomtest(right, examples, commonest / examples, alternative="greater")
        assert chance.explains([right / examples]) == (test.pvalue > 0.05 / tried)


def test_a_steady_gain_among_guessers_is_no_win():
    arms = [around(0.48, 0), around(0.51), around(0.49, 0)]
    assert names_a_winner(comparison(*arms).verdict)
    verdict = comparison(*arms, valid_labels=BALANCED).verdict
    assert not names_a_winner(verdict) and "every arm is at chance" in verdict and "51.0%" in verdict


def test_with_unbalanced_classes_the_bar_is_the_commonest_one():
    arms = [around(0.85, 0), around(0.89), around(0.85, 0)]
    assert "better than uniform" in comparison(*arms, valid_labels=BALANCED).verdict
    verdict = comparison(*arms, valid_labels=np.arange(1000) < 900).verdict
    assert not names_a_winner(verdict) and "commonest class gives 90.0%" in verdict


@pytest.mark.parametrize(
    ("uniform", "arm", "control", "words"),
    [
        (0.48, 0.7, 0.48, "better than uniform"),
        (0.48, 0.51, 0.7, "both it and uniform sampling are at chance"),
        (0.7, 0.51, 0.48, "It is at chance, and so is its random-order control"),
    ],
)
def test_only_pairs_at_chance_go_unjudged(uniform, arm, control, words):
    assert words in comparison(around(uniform, 0), around(arm), around(control, 0), valid_labels=BALANCED).verdict


def test_nothing_wins_on_coin_flips(coin_flips, tmp_path, no_plots):
    scores = csd.scoring.stddev(coin_flips)
    plan = csd.Curriculum(scores, csd.pacing.Log())
    assert "every arm is at chance" in csd.compare(coin_flips, QUICK, {"a": plan}, seeds=2).verdict

    study = csd.Study(coin_flips, QUICK, out=tmp_path, seeds=2, scores=["stddev"], label_issues=False)
    findings = study.run(workers=1, verbose=False)
    assert "every arm is at chance" in findings.verdict and "every arm is at chance" in findings.report.read_text()

    with pytest.warns(csd.Notice, match="optimizer stage has no winner"):
        assert len(csd.two_stage_search(coin_flips, QUICK, optimizer={"lr": [0.01, 0.1]}).notices) == 1
    with pytest.warns(csd.Notice, match="every one is at chance"):
        table = csd.pruning_curve(coin_flips, QUICK, scores, keep=0.5, strategies=["easiest"], seeds=2)
    assert table.gain_low.isna().all() and table.gain.notna().all()


def test_a_search_that_learns_has_no_notice(small):
    assert csd.two_stage_search(small, csd.Recipe("fcn-32", steps=30), optimizer={"lr": [0, 0.03]}).notices == ()


def test_no_pattern_of_failures_leaves_a_blank(rng):
    for failed in (["a"], ["uniform"], ["random(a)"], ["a", "random(a)"], ["uniform", "a", "random(a)"]):
        values = {arm: rng.uniform(0.7, 0.9, 3) for arm in ("uniform", "a", "random(a)")}
        values |= {arm: [np.nan] * 3 for arm in failed}
        failures = dict.fromkeys(failed, "It diverged.")
        verdict = comparison(*values.values(), failures=failures, valid_labels=BALANCED).verdict
        assert "It diverged." in verdict and not re.search(r"  |nan|None|\(\)", verdict), verdict


def test_an_interval_ends_where_accuracy_does(rng):
    for _ in range(30):
        table = comparison(*rng.uniform(0, 1, (3, 2))).table
        for gain, baseline in (("gain", "uniform"), ("order_gain", "random(a)")):
            low, mean, high = table.accuracy[baseline] + table.loc["a", [f"{gain}_low", gain, f"{gain}_high"]]
            assert -1e-12 <= low <= mean <= high <= 1 + 1e-12


def test_accuracies_in_percent_keep_their_interval():
    row = comparison([80, 82, 81], [81, 84, 84], [80, 81, 82]).table.loc["a"]
    assert row.gain_high == pytest.approx(2 + 4.303 / np.sqrt(3), abs=1e-3)


def test_every_built_in_curriculum_has_words_of_its_own(small):
    scores = csd.scoring.stddev(small)
    arguments = {"fixedexp": (0.1, 2, 10), "constant": (0.5,)}
    paces = [kind(*arguments.get(name, ())) for name, kind in PACINGS.items()]
    options = [{"order": "hard_first"}, {"order": "random"}, {"balance": "equal"}, {"balance": "none"}]
    options += [{"draw": "uniform"}, {"draw": "full_passes"}, {"balance_batches": True}, {"ties": "index"}]
    curricula = [csd.Curriculum(scores, pace) for pace in paces]
    curricula += [csd.Curriculum(scores, paces[0], **option) for option in options]
    for rule in ("magnitude", "aligned", "printed"):
        curricula += [csd.DynamicCurriculum(keep=0.5, rule=rule, reverse=reverse) for reverse in (False, True)]
    words = {curriculum.in_words() for curriculum in curricula}
    assert len(words) == len(curricula) and not any(map(CODE.search, words))


def test_a_verdict_has_words_for_made_up_names_and_keeps_a_user_s_own(small, tmp_path, no_plots):
    @dataclass(frozen=True)
    class Silent(csd.BaseCurriculum):
        key = "1"

        def start(self, setup):
            return csd.Policy(self, setup)

        def control(self):
            return self

    class Half:
        def size(self, step, total_steps, n):
            return n // 2

    mine = {"mine": csd.Curriculum(csd.scoring.stddev(small), Half()), "silent": Silent()}
    grids = [{"orders": ["hard_first"]}, {"ensemble_sizes": [1]}]
    recipe = csd.Recipe("fcn-32", steps=20, lr=0.03)
    options = {"seeds": 2, "groups": 2, "scores": ["aum"], "label_issues": False}
    findings = csd.Study(small, recipe, out=tmp_path, curricula=[*grids, mine], **options).run(workers=1, verbose=False)

    hard, first, second, named, silent = findings.verdict.splitlines()[:5]
    assert not CODE.search(findings.verdict) and "aum, hard_first, Log(0.2, 0.5)" in findings.comparison.table.index
    assert hard.startswith("Training on the hardest examples first (ranked by aum), starting with 20% of the examples")
    assert "from seed 0" in first and "from seed 1" in second
    assert named.startswith("mine: ") and named.endswith("(ranked by stddev), at the pace of your own Half.")
    assert silent.startswith("silent: ") and "stands for" not in silent


@pytest.fixture
def drawn(monkeypatch):
    """Each text that reaches a picture, and whether as a formula, on a machine with only matplotlib's own fonts."""
    own = [font for font in fontManager.ttflist if Path(font.fname).is_relative_to(matplotlib.get_data_path())]
    monkeypatch.setattr(fontManager, "ttflist", own)
    glyphs.fonts_for.cache_clear()
    texts = {}
    draw_text = RendererAgg.draw_text

    def record(renderer, context, x, y, text, font, angle, ismath=False, mtext=None):
        texts[text] = ismath
        draw_text(renderer, context, x, y, text, font, angle, ismath, mtext)

    monkeypatch.setattr(RendererAgg, "draw_text", record)
    yield texts
    glyphs.fonts_for.cache_clear()


@pytest.mark.parametrize("plot", ["curves", "agreement", "ranking", "granularity"])
def test_a_plot_finds_a_font_or_gives_a_key_and_a_page_leaves_it_to_the_browser(plot, drawn, monkeypatch):
    monkeypatch.setattr("test_plots.NAMES", ["の", "a$b$", "猫 <cat>"])  # one of matplotlib's other fonts has the first
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        figure = PLOTS[plot]([0.9, 0.5, 0.1])
        figure._repr_png_()
        figure._repr_png_()
        kind, content = figure.uri().split(";base64,")
    assert [(notice.category, "[1] for 猫" in str(notice.message)) for notice in said] == [(csd.Notice, True)]
    assert {"の", "a$b$", "[1] <cat>"} <= set(drawn) and not any(drawn.values())
    assert kind == "data:image/svg+xml"
    assert {"の", "a$b$", "猫 <cat>"} <= set(ElementTree.fromstring(base64.b64decode(content)).itertext())


def test_a_plot_of_plain_names_looks_for_no_font(monkeypatch):
    monkeypatch.setattr(glyphs, "fonts_for", None)
    assert "".join(NAMES).isascii() and PLOTS["ranking"]([0.9, 0.5, 0.1]).uri().startswith("data:image/png")


def paced(data):
    return csd.Curriculum(csd.scoring.stddev(data), csd.pacing.Linear())


JOBS = {  # each with the number of its trainings
    "compare": (6, lambda data, recipe: csd.compare(data, recipe, {"a": paced(data)}, seeds=2).accuracies.values),
    "search": (
        4,
        lambda data, recipe: (
            csd.two_stage_search(
                data, recipe, paced(data), optimizer={"lr": [0.01, 0.1]}, pacing={"start": [0.2, 0.5]}
            ).table.accuracy
        ),
    ),
    "pruning": (
        3,
        lambda data, recipe: (
            csd.pruning_curve(
                data, recipe, csd.scoring.stddev(data), keep=0.5, strategies=["easiest"], seeds=1
            ).accuracy
        ),
    ),
    "difficulty": (4, lambda data, recipe: csd.scoring.difficulty(data, recipe).values),
    "cv_loss": (3, lambda data, recipe: csd.scoring.cv_loss(data, recipe).values),
    "c_score": (4, lambda data, recipe: csd.scoring.c_score(data, recipe, ratios=[0.3, 0.5]).values),
}


@pytest.mark.parametrize("name", JOBS)
def test_a_long_job_gives_one_estimate_and_the_same_result(name, small, monkeypatch):
    trainings, job = JOBS[name]
    recipe = csd.Recipe("fcn-8", steps=20, batch_size=30, augment="shift")
    timed = []
    really_time = timing.training_seconds

    def ten_minutes(*arguments):
        timed.append(really_time(*arguments))
        return 600

    expected = job(small, recipe)
    monkeypatch.setattr(timing, "training_seconds", ten_minutes)
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        np.testing.assert_array_equal(job(small, recipe), expected)
    (estimate,) = [str(notice.message) for notice in said if "will take" in str(notice.message)]
    assert f"makes {trainings} trainings. The whole job will take about {10 * trainings} minutes." in estimate
    assert estimate.endswith(("faster.", "keeps its runs.")) and len(timed) == 1


def test_a_tiny_job_is_not_timed(small, monkeypatch):
    timed = []
    monkeypatch.setattr(timing, "training_seconds", lambda *arguments: timed.append(arguments))
    csd.scoring.cv_loss(small, QUICK)
    assert not timed
