"""Pacing against its formulas, and seeded property tests of the sampler."""

import math
from decimal import Decimal

import numpy as np
import pytest
from helpers import labelled
from torch.utils.data import DataLoader

import curriculum_sd as csd
from curriculum_sd.curriculum.pacing import Constant, Exp, FixedExp, Linear, Log, Quadratic, Root, Step

FLOOR = Decimal(-10).exp()
CURVES = {
    Linear: lambda u: u,
    Root: lambda u: u.sqrt(),
    Quadratic: lambda u: u * u,
    Exp: lambda u: ((10 * u).exp() - 1) / (Decimal(10).exp() - 1),
    Log: lambda u: 1 + (u + FLOOR).ln() / 10,
    Step: lambda u: 0,
}


def floored(n, share):
    return max(1, math.floor(round(n * min(1, share), 15)))


@pytest.mark.parametrize("kind", CURVES)
def test_pacing_equals_its_formula_in_exact_decimals(kind, rng):
    for _ in range(300):
        b, a = (Decimal(int(value)) / 100 for value in rng.integers(101, size=2))
        total, n = int(rng.choice([10, 100, 777])), int(rng.choice([1, 100, 50_000]))
        step = int(rng.integers(total + 1) * rng.integers(2))
        expected = n if step >= a * total else floored(n, b + (1 - b) * CURVES[kind](step / (a * total)))
        assert kind(float(b), float(a)).size(step, total, n) == expected
    assert kind(0.2, 0.5).size(10**30, 10, 7) == 7


def test_fixed_exponential_and_constant():
    for step in range(0, 900, 7):
        assert FixedExp(0.04, 1.9, 100).size(step, 900, 2500) == floored(
            2500, Decimal("0.04") * Decimal("1.9") ** (step // 100)
        )
    assert FixedExp(0.04, 1.9, 1).size(10**12, 10, 50) == 50 and FixedExp(0.5, 1, 1).size(10**12, 10, 50) == 25
    assert [Constant(keep / 100).size(3, 10, 100) for keep in range(1, 101)] == list(range(1, 101))
    for make in (
        lambda: Log(20, 0.5),
        lambda: Log(0.2, -1),
        lambda: Constant(0),
        lambda: FixedExp(0.1, 0.5, 10),
        lambda: Log(math.nan),
    ):
        with pytest.raises(ValueError, match="must be a number"):
            make()


def random_case(seed):
    rng = np.random.default_rng(seed)
    n, classes = int(rng.integers(40, 150)), int(rng.integers(2, 12))
    labels = np.r_[0, 1, rng.choice(classes, n - 2, p=rng.dirichlet(np.full(classes, 0.4)))]
    scores = csd.Scores.from_values(rng.integers(30, size=n), labelled(labels))
    paces = [kind(rng.random(), rng.random()) for kind in CURVES] + [FixedExp(0.1, 1.5, 4), Constant(0.3)]
    curriculum = csd.Curriculum(
        scores,
        paces[seed % 8],
        order=str(rng.choice(["easy_first", "hard_first", "random"])),
        balance=str(rng.choice(["proportional", "equal", "none"])),
        draw=str(rng.choice(["passes", "full_passes", "uniform"])),
        balance_batches=bool(rng.integers(2)),
    )
    options = {
        "steps": int(rng.integers(1, 60)),
        "batch_size": int(rng.integers(1, 12)),
        "world_size": int(rng.integers(1, 4)),
    }
    return curriculum, options | {"ids": rng.permutation(n), "seed": seed}


@pytest.mark.parametrize("seed", range(120))
def test_sampler_properties(seed):
    curriculum, options = random_case(seed)
    ids, steps, n = options["ids"], options["steps"], len(options["ids"])
    samplers = [csd.CurriculumSampler(curriculum, **options, rank=rank) for rank in range(options["world_size"])]
    served = np.array([list(sampler) for sampler in samplers])
    assert served.shape == (len(samplers), steps, options["batch_size"]) and len(samplers[0]) == steps

    queue, together = curriculum.queue(seed=seed), options["batch_size"] * len(samplers)
    for step, pool in enumerate(samplers[0].pool_sizes()):
        batch = ids[served[:, step].ravel()]
        allowed = max(together, curriculum.pacing.size(step, steps, n))
        assert len(set(batch)) == together, "ranks overlap, or a batch repeats an example"
        assert set(batch) <= set(queue[:pool]) and pool <= allowed
        if curriculum.draw == "uniform" or (curriculum.draw == "passes" and allowed == n):
            assert pool == allowed

    start = seed % (steps + 1)
    resumed = csd.CurriculumSampler(curriculum, **options, start_step=start)
    assert list(resumed) == list(samplers[0])[start:] == served[0, start:].tolist() and len(resumed) == steps - start


@pytest.mark.parametrize("seed", range(60))
def test_queue_properties(seed):
    curriculum, _ = random_case(seed)
    scores, queue = curriculum.scores, curriculum.queue(seed=seed)
    assert sorted(queue) == list(range(len(scores)))
    labels, sign = scores.labels[queue], {"easy_first": 1, "hard_first": -1, "random": 0}[curriculum.order]
    groups = np.zeros_like(labels) if curriculum.balance == "none" else labels
    assert all((np.diff(sign * scores.values[queue][groups == group]) >= 0).all() for group in set(groups))
    counts = np.eye(labels.max() + 1)[labels].cumsum(axis=0)
    if curriculum.balance == "proportional":
        assert np.abs(counts - np.outer(np.arange(1, len(queue) + 1), counts[-1] / len(queue))).max() < 1
    if curriculum.balance == "equal":
        assert ((counts.max(axis=1, keepdims=True) - counts <= 1) | (counts == counts[-1])).all()


def numbered(n=100, **options):
    return csd.Curriculum(csd.Scores.from_values(np.arange(n), labelled(np.arange(n) % 4)), **options)


def test_passes_use_each_example_once_and_restart_at_saturation():
    def sampler(draw):
        return csd.CurriculumSampler(
            numbered(pacing=Step(0.45, 0.35), draw=draw), ids=range(100), steps=20, batch_size=10
        )

    assert sampler("passes").pool_sizes().tolist() == [45] * 7 + [100] * 13
    assert sampler("full_passes").pool_sizes().tolist() == [45] * 10 + [100] * 10
    served = np.array(list(sampler("passes")))
    assert sorted(served[:5].ravel()[:45]) == list(range(45)) and sorted(served[7:17].ravel()) == list(range(100))


@pytest.mark.parametrize("draw", ["passes", "uniform"])
def test_balanced_batches_are_balanced_and_fair(draw):
    plan = numbered(pacing=Constant(1), draw=draw, balance_batches=True)
    served = np.array(list(csd.CurriculumSampler(plan, ids=range(100), steps=1000, batch_size=20)))
    assert all(np.bincount(batch % 4).tolist() == [5] * 4 for batch in served)
    assert np.abs(np.bincount(served.ravel()) - 200).max() < 50


def test_a_random_order_is_new_for_each_seed():
    plan = numbered(pacing=Constant(0.2), order="random")
    pools = [
        set(sum(csd.CurriculumSampler(plan, ids=range(100), steps=2, batch_size=10, seed=seed), []))
        for seed in (0, 0, 1)
    ]
    assert pools[0] == pools[1] != pools[2]


def test_a_loader_with_workers_serves_the_samplers_batches_of_a_subset():
    ids = list(range(90, 10, -1))
    sampler = csd.CurriculumSampler(numbered(pacing=Linear(0.1, 1), balance="none"), ids=ids, steps=12, batch_size=8)
    served = [batch.tolist() for batch in DataLoader(ids, batch_sampler=sampler, num_workers=2)]
    assert served == [[ids[at] for at in batch] for batch in sampler] and sorted(served[0]) == list(range(11, 19))


@pytest.mark.parametrize("option", ["order", "balance", "draw", "ties"])
def test_a_mistyped_option_lists_the_valid_ones(option):
    with pytest.raises(ValueError, match=f"{option}='anti-curr' is not valid. Choose from"):
        numbered(pacing=Log(), **{option: "anti-curr"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rank": 1}, "rank"),
        ({"start_step": 6}, "past"),
        ({"batch_size": 101}, "exceeds"),
        ({"ids": range(101)}, "missing"),
        ({"steps": 0}, "steps"),
    ],
)
def test_bad_sampler_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        csd.CurriculumSampler(numbered(pacing=Log()), **{"ids": range(100), "steps": 5, "batch_size": 4} | options)


def test_a_balanced_draw_keeps_to_its_pool_and_gives_rare_classes_their_share():
    labels = np.array([0] * 90 + [1] * 9 + [2])[np.random.default_rng(0).permutation(100)]
    scores = csd.Scores(values=np.arange(100), ids=np.arange(100), name="row", labels=labels, classes=("a", "b", "c"))
    plan = csd.Curriculum(scores, Constant(0.7), balance="none", draw="uniform", balance_batches=True)
    served = np.array(list(csd.CurriculumSampler(plan, ids=range(100), steps=2000, batch_size=7)))
    shares = 7 * np.bincount(labels[:70], minlength=3) / 70
    assert all(
        len(set(batch)) == 7 and (abs(np.bincount(labels[batch], minlength=3) - shares) < 1).all() for batch in served
    )
    assert served.max() == 69 and np.abs(np.bincount(served.ravel()) - 200).max() < 55


def test_a_pacing_that_ends_short_starts_a_pass_there():
    sampler = csd.CurriculumSampler(
        numbered(pacing=csd.pacing.Step(0.4, 0.1, end=0.6)), ids=range(100), steps=20, batch_size=10
    )
    assert sampler.pool_sizes().tolist() == [40] * 2 + [60] * 18
    assert csd.pacing.Linear(0.2, 0.5, end=0.6).size(25, 100, 1000) == 400
    with pytest.raises(ValueError, match="end must be"):
        csd.pacing.Log(0.5, end=0.4)
