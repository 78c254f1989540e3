"""`curriculum-sd study --model quicknet` on four data sets, from start to report. The reports stay in DIR."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
from common import record, timed

from curriculum_sd.base.storage import data_root

JOBS = {
    "digits": ["digits"],
    "fsdd": ["fsdd"],
    "small-mammals (the folder)": [str(data_root() / "small-mammals"), "--features", "none"],
    "cifar10 --subset 2000 --epochs 6": ["cifar10", "--subset", "2000", "--epochs", "6"],
}


def measure(name: str) -> dict[str, object]:
    out = Path(sys.argv[1], name.split()[0])
    command = [str(Path(sys.executable).with_name("curriculum-sd")), "study", *JOBS[name], "--out", str(out)]
    command += ["--model", "quicknet"]
    if out.exists():
        sys.exit(f"{out} exists, so its study would not be timed from the start.")
    seconds = timed(lambda: subprocess.run(command, check=True))[1]
    uniform, arm = (row for _, row in pd.read_csv(out / "tables/comparison.csv").head(2).iterrows())
    gains = arm[["gain", "gain_low", "gain_high"]].to_dict()
    return {"study": name, "minutes": seconds / 60, "uniform": uniform.accuracy, **gains}


record("main_job", command="python benchmarks/main_job.py DIR", studies=[measure(name) for name in JOBS])
