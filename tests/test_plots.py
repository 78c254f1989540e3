"""Every plot: the numbers that it draws, the names that it shows, and the state that it leaves alone."""

import warnings

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import curriculum_sd as csd

NAMES = ["_hidden", "$x^$", "1"]  # matplotlib would drop the first, fail on the second and parse the third
analysis = csd.analysis


def curves(values):
    rows = [
        {"arm": arm, "seed": seed, "step": step, "valid_accuracy": value, "valid_loss": value, "pool": 10 * step}
        for arm, value in zip(NAMES, values, strict=True)
        for seed in (0, 1)
        for step in (1, 2)
    ]
    return pd.DataFrame(rows)


def table(values, **columns):
    """One row for each name, with the columns of every analysis."""
    named = dict.fromkeys(["score", "name", "pacing", "strategy", "first"], NAMES)
    measured = dict.fromkeys(["agreement", "agreement_by_index", "accuracy"], values)
    fixed = {"varied": "seed", "order": "easy_first", "second": "other", "sd": 0.2, "accuracy_sd": 0.2, "runs": 4}
    counts = {"size": 1, "keep": 0.5, "unique": [1, 10, 100], "largest_tie": [100, 10, 1]}
    return pd.DataFrame(named | measured | fixed | counts | columns)


PLOTS = {
    "curves": lambda values: analysis.plot_curves(curves(values)),
    "agreement": lambda values: analysis.plot_agreement(pd.DataFrame([values] * 3, index=NAMES, columns=NAMES)),
    "robustness": lambda values: analysis.plot_robustness(table(values)),
    "ensembles": lambda values: analysis.plot_ensemble_agreement(table(values)),
    "score_agreement": lambda values: analysis.plot_score_agreement(table(values)),
    "granularity": lambda values: analysis.plot_granularity(table(values)),
    "order": lambda values: analysis.plot_order_by_pacing(table(values)),
    "ranking": lambda values: analysis.plot_ranking(table(values)),
    "steadiness": lambda values: analysis.plot_robustness_against_accuracy(table(values)),
    "pruning": lambda values: analysis.plot_pruning(table(values)),
}


def shown_text(make):
    """The text of a plot, which must be made and drawn with no warning and no trace in the global state."""
    settings = dict(dict.items(matplotlib.rcParams))
    figures = plt.get_fignums()
    generator = np.random.get_state(legacy=False)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        figure = make()
        assert figure._repr_png_().startswith(b"\x89PNG")
    assert dict(dict.items(matplotlib.rcParams)) == settings
    assert plt.get_fignums() == figures
    np.testing.assert_equal(np.random.get_state(legacy=False), generator)
    return {text.get_text() for text in figure.findobj(Text) if text.get_visible()}


@pytest.mark.parametrize("values", [[0.9, 0.5, 0.1], [np.nan, 0.5, 0.5], [np.nan] * 3], ids=["all", "some", "none"])
@pytest.mark.parametrize("plot", PLOTS)
def test_a_plot_shows_every_name_as_it_is_and_changes_no_global_state(plot, values):
    assert set(NAMES) <= shown_text(lambda: PLOTS[plot](values))


@pytest.mark.parametrize("shades", [[1, 2, 3], [0, 0, 0]])
def test_the_data_map_names_its_colour(shades):
    position = csd.Scores(values=[0.1, 0.2, 0.3], ids=[0, 1, 2], name="position")
    color = csd.Scores(values=shades, ids=[0, 1, 2], name="$x^$")
    assert "$x^$ (higher is harder)" in shown_text(lambda: analysis.plot_data_map(position, position, color=color))


def test_plots_with_nothing_to_draw():
    values = [0.9, 0.5, 0.1]
    assert "validation loss" in shown_text(lambda: analysis.plot_curves(curves(values).head(0)))
    assert "ensembles over the model" in shown_text(
        lambda: analysis.plot_score_agreement(table(values), varied="model")
    )
    assert "uniform" in shown_text(lambda: analysis.plot_order_by_pacing(table(values, order="uniform").head(1)))


@pytest.mark.parametrize("plot", ["robustness", "order"])
def test_a_bar_is_one_standard_deviation_and_ends_where_its_quantity_does(plot):
    lines = PLOTS[plot]([0.9, 0.5, 0.1]).axes[0].lines
    bars = [line.get_xdata() for line in lines if len(line.get_xdata()) == 2]
    lowest = -0.1 if plot == "robustness" else 0  # a correlation may be negative, and an accuracy may not
    np.testing.assert_allclose(bars, [[0.7, 1], [0.3, 0.7], [lowest, 0.3]])


def test_the_bars_of_pruning_are_one_standard_deviation():
    bars = [bar.get_segments()[0][:, 1] for bar in PLOTS["pruning"]([0.9, 0.5, 0.1]).axes[0].collections]
    np.testing.assert_allclose(bars, [[0.7, 1], [0.3, 0.7], [0, 0.3]])


def test_a_learning_curve_is_the_mean_and_its_band_stops_at_all_right():
    accuracies = {"seed": [0, 1, 2] * 2, "step": [1, 1, 1, 2, 2, 2], "valid_accuracy": [0.4, 0.5, 0.6, 0.7, 1, 1]}
    ax = analysis.plot_curves(pd.DataFrame(accuracies).assign(arm="uniform", valid_loss=1.0, pool=5)).axes[0]
    np.testing.assert_allclose(ax.lines[0].get_ydata(), [0.5, 0.9])
    edges = np.unique(ax.collections[0].get_paths()[0].vertices[:, 1])
    np.testing.assert_allclose(edges, [0.4, 0.6, 0.9 - np.sqrt(0.03), 1])
