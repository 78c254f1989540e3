"""`prediction_depth` of quicknet on CIFAR-10.

python benchmarks/depth.py speed     10,000 images, against a forward pass and a full cdist search for each probe
python benchmarks/depth.py memory    all 50,000
"""

import sys

import numpy as np
import torch
from common import peak_gigabytes, record, timed

import curriculum_sd as csd


@torch.no_grad()
def usual(run: csd.Run, layers: list[str]) -> np.ndarray:
    """No representation of quicknet on CIFAR-10 needs pooling."""
    inputs, labels = run.prepare(torch.from_numpy(run.data.train.inputs())), torch.tensor(run.data.train.labels)

    def representation(probe: str) -> torch.Tensor:
        if probe == "input":
            return inputs.flatten(1)
        if probe == "softmax":
            return torch.cat([run.model(batch) for batch in inputs.split(256)]).softmax(1)
        rows, layer = [], run.model.get_submodule(probe)
        with layer.register_forward_hook(lambda _, x, out: rows.append(out.flatten(1).clone())):
            for batch in inputs.split(256):
                run.model(batch)
        return torch.cat(rows)

    votes = []
    for probe in layers:
        rows = representation(probe)
        distances = torch.cdist(rows, rows).fill_diagonal_(torch.inf)
        neighbours = labels[distances.topk(30, largest=False).indices]
        votes.append(torch.nn.functional.one_hot(neighbours).sum(1).argmax(1))
    wrong = torch.stack(votes) != rows.argmax(1)
    return (wrong * torch.arange(1, len(layers) + 1)[:, None]).amax(0).numpy()


def speed() -> None:
    run = csd.train(csd.load("cifar10").sample(10_000), csd.Recipe(epochs=6, validate_every=6))
    scores, seconds = timed(lambda: csd.scoring.prediction_depth(run))
    expected, slow = timed(lambda: usual(run, scores.provenance["probes"]))
    equal = float((scores.values == expected).mean())
    assert equal > 0.999  # float32 distances can swap the 30th and 31st neighbours
    record("depth_speed", share_equal=equal, speedup=slow / seconds, seconds=seconds)


def memory() -> None:
    run = csd.train(csd.load("cifar10"), csd.Recipe(epochs=1))
    scores = csd.scoring.prediction_depth(run)
    record("depth_memory", examples=len(scores), peak_gb=peak_gigabytes())


{"speed": speed, "memory": memory}[sys.argv[1]]()
