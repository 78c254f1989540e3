"""`train` with online recording against a bare PyTorch loop: quicknet, the same batches, the same final weights."""

import statistics
from dataclasses import replace

import torch
from common import record, timed

import curriculum_sd as csd
from curriculum_sd.base.seeds import derive
from curriculum_sd.training.learner import new_model
from curriculum_sd.training.optim import learning_rate, make_optimizer
from curriculum_sd.training.recipe import setup_for

EXAMPLES, PAIRS = 5000, 31  # single pairs vary by a tenth on a shared machine
cifar = csd.load("cifar10").sample(EXAMPLES)
data = replace(cifar, valid=cifar.valid.take(slice(100)))  # so that validation, which only `train` does, hardly counts
recipe, cpu = csd.Recipe(epochs=1), torch.device("cpu")
budget = recipe.budget(EXAMPLES)
uniform = csd.Policy(None, setup_for(data, recipe))
batches = [torch.from_numpy(uniform.batch(step).positions) for step in range(budget.steps)]
pixels, labels = torch.from_numpy(data.train.inputs()), torch.tensor(data.train.labels)
mean, std = (255 * torch.tensor(values, dtype=torch.float32)[:, None, None] for values in data.train.channel_stats)


def bare() -> torch.nn.Module:
    model, flips = new_model(data, recipe, 0, cpu), torch.Generator()
    optimizer = make_optimizer(model, "adamw", *recipe.rates, recipe.momentum)
    for step, batch in enumerate(batches):
        if step % budget.per_epoch == 0:
            flips.manual_seed(derive(0, "augment", step))
        for group in optimizer.param_groups:
            group["lr"] = learning_rate("one_cycle", recipe.rates[0], step, budget.steps)
        x = pixels[batch]
        x = torch.where(torch.rand(len(x), 1, 1, 1, generator=flips) < 0.5, x.flip(3), x)
        torch.nn.functional.cross_entropy(model((x.float() - mean) / std), labels[batch]).backward()
        optimizer.step()
        optimizer.zero_grad()
    return model


def learner() -> torch.nn.Module:
    return csd.train(data, recipe, device=cpu, progress=False).model


ours, theirs = learner().state_dict(), bare().state_dict()  # also the warm-up
assert all(torch.equal(ours[name], theirs[name]) for name in ours), "the two loops did not do the same work"
ratios = []
for pair in range(PAIRS):
    seconds = {loop: timed(loop)[1] for loop in ([bare, learner] if pair % 2 else [learner, bare])}
    ratios.append(seconds[learner] / seconds[bare])
record("learner_overhead", examples=EXAMPLES, steps=budget.steps, ratio=statistics.median(ratios), ratios=ratios)
