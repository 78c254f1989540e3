"""Progress when the output is piped, on a clock that the test moves."""

import sys
from types import SimpleNamespace

import pytest

from curriculum_sd.base import checks


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000.0)
    monkeypatch.setattr(checks, "monotonic", lambda: clock.now)
    return clock


def work(clock, count, seconds_each):
    """Go through `count` items with progress, and return what came."""
    items = []
    for item in checks.progress(range(count), count, "reading"):
        clock.now += seconds_each
        items.append(item)
    return items


def test_piped_work_gets_a_line_on_stderr_every_half_minute(clock, capsys):
    assert work(clock, 2400, 1 / 16) == list(range(2400))
    printed = capsys.readouterr()
    assert printed.out == ""
    assert printed.err.splitlines() == [
        "reading: 480 of 2,400, about 2 min left",
        "reading: 960 of 2,400, about 2 min left",
        "reading: 1,440 of 2,400, about 60 s left",
        "reading: 1,920 of 2,400, about 30 s left",
    ]


@pytest.mark.parametrize(("count", "seconds_each"), [(29, 1), (1, 500), (0, 1)])
def test_short_or_finished_work_prints_nothing(clock, capsys, count, seconds_each):
    assert work(clock, count, seconds_each) == list(range(count))
    assert capsys.readouterr() == ("", "")


def test_the_time_that_a_generator_takes_counts_too(clock, capsys):
    def slow_runs():
        for run in range(3):
            clock.now += 3600
            yield run

    assert list(checks.progress(slow_runs(), 3, "3 runs")) == [0, 1, 2]
    assert capsys.readouterr().err == "3 runs: 1 of 3, about 2.0 h left\n3 runs: 2 of 3, about 60 min left\n"


def test_a_terminal_gets_the_bar_instead(clock, capsys, monkeypatch):
    class Bar(list):
        def __init__(self, items, **options):
            super().__init__(items)
            bars.append(self)

    bars = []
    monkeypatch.setattr("fastprogress.progress_bar", Bar)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert work(clock, 3, 60) == [0, 1, 2]
    assert [bar.comment for bar in bars] == ["reading"]
    assert capsys.readouterr().err == ""
