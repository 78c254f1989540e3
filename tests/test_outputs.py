"""No command loses a file of the user's, or leaves half of an output."""

import errno
import os
import shutil
import threading
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from helpers import image_folder

import curriculum_sd as csd
from curriculum_sd.base import outputs as output_files
from curriculum_sd.base.outputs import Outputs
from curriculum_sd.base.storage import write_text
from curriculum_sd.cli import main

NAMES = ["out/report.html", "out/scores.csv", "out/tables/runs.csv", "out/tables/failures.csv", "elsewhere/page.html"]
STEPS = ["replace", "rename", "unlink", "fsync"]
HERE = {"workers": 1, "threads": 1, "verbose": False}
STORED = Path(__file__).parent / "fixtures/format1"


def run(*arguments):
    return main([str(argument) for argument in arguments])


def outputs_in(folder):
    return Outputs("study", [folder / name for name in NAMES])


def write(folder, contents):
    outputs_in(folder).write({folder / name: partial(write_text, text=text) for name, text in contents.items()})


def read(folder):
    return {name: (folder / name).read_text() for name in NAMES if (folder / name).exists()}


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def random_contents(rng, text):
    return {name: f"{text} {name}" for name in NAMES if name == NAMES[0] or rng.random() < 0.4}


class Killed(BaseException):
    """Stands for the end of the process."""


def sabotage(patch, step, error):
    """Make one change to the disk fail. After `Killed`, no other succeeds. Returns the count of changes tried."""
    tried = []

    def guarded(function, *args, **options):
        tried.append(function)
        if len(tried) == step + 1 or (len(tried) > step and isinstance(error, Killed)):
            raise error
        return function(*args, **options)

    for name in STEPS:
        patch.setattr(os, name, partial(guarded, getattr(os, name)))
    return tried


@pytest.mark.parametrize(
    ("seed", "error"),
    [(0, Killed()), (1, Killed()), (2, Killed()), (3, OSError(errno.ENOSPC, "No space")), (4, KeyboardInterrupt())],
)
def test_a_stop_at_any_step_leaves_whole_files_that_the_next_run_replaces(tmp_path, monkeypatch, seed, error):
    rng = np.random.default_rng(seed)
    old = random_contents(rng, "old") if seed else {}
    new = random_contents(rng, "new")
    third = random_contents(rng, "third")
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    monkeypatch.setattr(output_files, "FileLock", lambda path: threading.Lock())  # a real kill would free it
    for step in count():
        folder = tmp_path / str(step)
        if old:
            write(folder, old)
        with monkeypatch.context() as patch, suppress(type(error)):
            tried = sabotage(patch, step, error)
            write(folder, new)
        if len(tried) <= step:
            break
        left = read(folder)
        assert left.items() <= old.items() | new.items()
        assert left == new or left.get(NAMES[0]) == old.get(NAMES[0])  # the main output changes last
        outputs_in(folder).check()
        write(folder, third)
        assert read(folder) == third
    assert step > 5 and read(folder) == new


def test_an_edit_is_kept_even_if_the_folder_has_moved(tmp_path):
    write(tmp_path / "a", dict.fromkeys(NAMES[:3], "old"))
    moved = (tmp_path / "a").rename(tmp_path / "b")
    outputs_in(moved).check()
    (moved / NAMES[1]).write_text("edited")
    with pytest.raises(ValueError, match="'scores.csv' would be overwritten .edited"):
        outputs_in(moved).check()
    assert list(read(moved).values()) == ["old", "edited", "old"]


def test_a_failed_write_names_its_file(tmp_path):
    def too_large(path):
        raise OSError(errno.EFBIG, "File too large")

    with pytest.raises(OSError, match=f"{tmp_path / NAMES[2]} was not written: File too large"):
        outputs_in(tmp_path).write(
            {tmp_path / NAMES[0]: partial(write_text, text="new"), tmp_path / NAMES[2]: too_large}
        )
    assert read(tmp_path) == {}


def test_writers_that_race_leave_the_outputs_of_one(tmp_path):
    threads = [threading.Thread(target=write, args=(tmp_path, dict.fromkeys(NAMES, text))) for text in "abcdef"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert list(read(tmp_path)) == NAMES and len(set(read(tmp_path).values())) == 1
    outputs_in(tmp_path).check()


def test_a_file_that_appears_during_the_work_is_kept_and_so_is_the_work(tmp_path):
    outputs_in(tmp_path).check()
    write_text(tmp_path / NAMES[1], "the user's")
    with pytest.raises(ValueError, match="'scores.csv' would be overwritten.*results are in .*new-outputs"):
        write(tmp_path, dict.fromkeys(NAMES[:2], "new"))
    assert read(tmp_path) == {NAMES[1]: "the user's"}
    assert (tmp_path / "out/new-outputs/scores.csv").read_text() == "new"


def test_an_output_that_is_dropped_goes_only_if_it_is_untouched(tmp_path):
    write(tmp_path, dict.fromkeys(NAMES[:3], "old"))
    write_text(tmp_path / NAMES[1], "edited")
    write_text(tmp_path / NAMES[3], "the user's")
    with pytest.warns(csd.Notice, match="scores.csv is from an earlier run"):
        write(tmp_path, {NAMES[0]: "new"})
    assert read(tmp_path) == {NAMES[0]: "new", NAMES[1]: "edited", NAMES[3]: "the user's"}


def test_a_users_link_is_followed_and_a_later_record_is_refused(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / NAMES[0]).symlink_to(tmp_path / "site/index.html")
    for text in ("first", "second"):
        write(tmp_path, {NAMES[0]: text})
    assert (tmp_path / NAMES[0]).is_symlink() and (tmp_path / "site/index.html").read_text() == "second"
    outputs_in(tmp_path).record.write_text('{"format": "curriculum_sd.outputs", "format_version": 99}')
    with pytest.raises(ValueError, match="Upgrade"):
        outputs_in(tmp_path).check()


COMMANDS = {
    "s.csv": "score d --method norm --out s.csv",
    "s.csv.json": "score d --method norm --out s.csv",
    "i.csv": "issues d --out i.csv --model fcn-4 --epochs 1",
    "g.html": "issues d --out i.csv --gallery g.html --model fcn-4 --epochs 1",
}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_replaces_only_its_own_untouched_files(tmp_path, monkeypatch, capsys, name):
    monkeypatch.chdir(tmp_path)
    image_folder(Path("d"))
    command = COMMANDS[name].split()
    Path(name).write_text("the user's")
    assert run(*command) == 2 and Path(name).read_text() == "the user's"
    assert f"'{name}' would be overwritten" in capsys.readouterr().err

    Path(name).write_text("")  # as mktemp leaves it
    assert run(*command) == run(*command) == 0
    edited = Path(name).read_text() + "\n"
    Path(name).write_text(edited)
    capsys.readouterr()
    assert run(*command) == 2 and Path(name).read_text() == edited
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("name", ["scores.csv", "study.json", "tables/runs.csv", "results/features.npz"])
def test_a_work_folder_does_not_make_a_folder_a_studys(small, tmp_path, name):
    write_text(tmp_path / "work/poetry.lock", "the user's")
    write_text(tmp_path / name, "the user's")
    before = snapshot(tmp_path)
    with pytest.raises(ValueError, match=f"{name}.* would be overwritten"):
        csd.Study(small, out=tmp_path).run(**HERE)
    assert snapshot(tmp_path) == before


def test_a_study_of_the_release_sets_its_outputs_aside_once_and_then_guards_them(tmp_path, capsys):
    folder = shutil.copytree(STORED, tmp_path / "copy")
    out = folder / "study"
    earlier = {"scores.csv": "perhaps edited", "tables/failures.csv": "no longer made"}
    for name, text in earlier.items():
        write_text(out / name, text)
    (out / "study.json").write_text("edited")
    study = csd.Study.from_toml(folder / "study.toml", out=out)
    with pytest.warns(csd.Notice, match="kept in .*earlier-outputs"):
        study.run(**HERE)
    assert {name: (out / "earlier-outputs" / name).read_text() for name in earlier} == earlier
    assert (out / "work/damaged/study.json").read_text() == "edited"
    assert (out / "scores.csv").read_text().startswith("id,label") and not (out / "tables/failures.csv").exists()

    assert run("score", folder / "data.npz", "--method", "norm", "--out", out / "scores.csv") == 2
    (out / "issues.csv").write_text("reviewed")
    before = snapshot(out)
    with pytest.raises(ValueError, match="'issues.csv' would be overwritten .edited"):
        study.run(**HERE)
    assert snapshot(out) == before
