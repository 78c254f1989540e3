"""The default `curriculum-sd study` of a folder, with nothing cached, against the time of the embedding inside it.

python benchmarks/heads_study.py FOLDER OUT. The whole time includes starting Python, loading and the report.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from common import record, timed

PROGRAM = """
import sys, time
from curriculum_sd.cli import main
from curriculum_sd.models import embedding

def timed_embed(*arguments, embed=embedding.embed, **options):
    started = time.perf_counter()
    features = embed(*arguments, **options)
    open(sys.argv[1], "w").write(str(time.perf_counter() - started))
    return features

embedding.embed = timed_embed
sys.exit(main(sys.argv[2:]))
"""

folder, out = map(Path, sys.argv[1:])
if out.exists():
    sys.exit(f"{out} exists, so its study would not be timed from the start.")
with tempfile.TemporaryDirectory() as root:
    stopwatch = Path(root, "seconds")
    command = [sys.executable, "-c", PROGRAM, stopwatch, "study", folder, "--out", out, "--root", root]
    _, seconds = timed(lambda: subprocess.run(command, check=True))
    embedding_seconds = float(stopwatch.read_text())
record(
    "heads_study",
    command=f"python benchmarks/heads_study.py {folder.name} OUT",
    seconds=seconds,
    embedding_seconds=embedding_seconds,
    accuracy=pd.read_csv(out / "tables/comparison.csv").accuracy[0],
)
