"""The package from outside: what the contributors' page adds to it, and what a type checker sees of it."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).parent.parent
ADDITION = r"```python\n#\| default_exp (\S+)\n(.*?)```\s+Add `(.*?)` to (?:`(\w+)` in )?`(.*?)`"


def copy_of_the_package(folder):
    return shutil.copytree(ROOT / "curriculum_sd", folder / "curriculum_sd", ignore=shutil.ignore_patterns("*.pyc"))


def test_the_contributors_page_adds_a_modality_a_score_and_a_network(tmp_path):
    package = copy_of_the_package(tmp_path)
    cells = json.loads((ROOT / "nbs/contributing.ipynb").read_text(encoding="utf-8"))["cells"]
    additions = re.findall(ADDITION, "".join("".join(cell["source"]) for cell in cells), re.DOTALL)
    assert [module.partition(".")[0] for module, *_ in additions] == ["data", "scoring", "models"]
    for module, code, line, table, place in additions:
        (package / f"{module.replace('.', '/')}.py").write_text(code)
        file = tmp_path / place.replace("nbs/", "curriculum_sd/").replace(".ipynb", ".py")
        lines = file.read_text(encoding="utf-8").splitlines()
        opening = next(at for at, text in enumerate(lines) if text.startswith(table or "from"))
        lines.insert(opening + 1, line)
        file.write_text("\n".join(lines), encoding="utf-8")

    for name, slope in (("down", -1), ("up", 1)):
        (tmp_path / "series" / name).mkdir(parents=True)
        for start in range(10):
            np.save(tmp_path / "series" / name / f"{start}.npy", slope * np.arange(start, 2 * start + 4))
    command = "study series --out study --model softmax --scores peak aum --seeds 2 --workers 1"
    program = f"from curriculum_sd.cli import main; raise SystemExit(main({command.split()}))"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True, env=os.environ | {"PYTHONPATH": "."})
    scores = pd.read_csv(tmp_path / "study/scores.csv")
    assert len(scores) == 16 and scores.peak.tolist() == [int(Path(name).stem) + 3 for name in scores.id]
    assert (tmp_path / "study/review.html").exists()
    assert "softmax" in (tmp_path / "study/report.html").read_text(encoding="utf-8")


SCRIPT = """import curriculum_sd as csd

data = csd.load("digits")
reveal_type(data)
reveal_type(csd.scoring.aum(csd.train(data, csd.Recipe(epochs=1))))
reveal_type(csd.pacing.Log(start=0.1))
csd.Recipe(epoch=1)
csd.train(data, sede=0)
csd.load("photos", valid_fracton=0.1)
csd.lode
"""


def test_mypy_knows_the_types_behind_csd_in_an_installed_package(tmp_path):
    """On the interpreter's path, as in site-packages, a package's types count only if it has `py.typed`."""
    copy_of_the_package(tmp_path / "installed")
    (tmp_path / "user").mkdir()
    (tmp_path / "user/script.py").write_text(SCRIPT)
    skipped = "torch torchvision torchaudio timm transformers fastai distributed matplotlib seaborn IPython".split()
    sections = ",".join(f"{name},{name}.*" for name in skipped)  # reading these would take minutes
    (tmp_path / "user/mypy.ini").write_text(f"[mypy]\n[mypy-{sections}]\nfollow_imports = skip\n")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "installed")}
    command = [sys.executable, "-m", "mypy", "script.py"]
    printed = subprocess.run(command, cwd=tmp_path / "user", env=environment, capture_output=True, text=True).stdout
    assert re.findall(r'Revealed type is "\S*\.(\w+)"', printed) == ["Data", "Scores", "Log"]
    errors = re.findall(r'error: (?:Unexpected keyword argument|Module has no attribute) "(\w+)"', printed)
    assert errors == ["epoch", "sede", "valid_fracton", "lode"] and printed.count("error:") == 4
