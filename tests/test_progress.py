"""Progress when the output is piped, on a clock that the test moves."""

import sys
from types import SimpleNamespace

import pytest

from curriculum_sd.base.notices import progress


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000.0)
    monkeypatch.setattr("tqdm.std.time", lambda: clock.now)
    return clock


def work(clock, count, seconds_each):
    """Go through `count` items with progress, and return what came."""
    items = []
    for item in progress(range(count), count, "reading"):
        clock.now += seconds_each
        items.append(item)
    return items


def test_piped_work_gets_a_line_on_stderr_every_half_minute(clock, capsys):
    assert work(clock, 2400, 1 / 16) == list(range(2400))
    printed = capsys.readouterr()
    assert printed.out == ""
    assert printed.err.splitlines() == [
        "reading: 480 of 2,400, about 02:00 left",
        "reading: 960 of 2,400, about 01:30 left",
        "reading: 1,440 of 2,400, about 01:00 left",
        "reading: 1,920 of 2,400, about 00:30 left",
    ]


@pytest.mark.parametrize(("count", "seconds_each"), [(29, 1), (1, 500), (0, 1)])
def test_short_or_finished_work_prints_nothing(clock, capsys, count, seconds_each):
    assert work(clock, count, seconds_each) == list(range(count))
    assert capsys.readouterr() == ("", "")


def test_a_terminal_gets_a_bar_that_is_drawn_in_place(clock, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert work(clock, 3, 60) == [0, 1, 2]
    drawn = capsys.readouterr().err
    assert "\rreading:  33%" in drawn and "\n" not in drawn
