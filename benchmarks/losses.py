"""Tasks with no classes, under `CurriculumTrainer`. Nothing was tuned on these runs.

python benchmarks/losses.py find      how well the recorded scores find corrupted targets
python benchmarks/losses.py verdict   whether two curricula lower a language model's validation loss
python benchmarks/losses.py cost      what recording adds to a step and to the memory

The data root must hold e2e/pairs.csv, emobank/valence.csv and goemotions/ekman.csv.
"""

import re
import sys
import tempfile
import time
from typing import Any

import numpy as np
import pandas as pd
import torch
import transformers
from common import peak_gigabytes, record, remembered
from loky import ProcessPoolExecutor
from sklearn.metrics import roc_auc_score

import curriculum_sd as csd
from curriculum_sd.base.storage import data_root
from curriculum_sd.scoring.mean_loss import Visits, adjusted_mean_loss

CORRUPTED = 0.05
GPT = "distilbert/distilgpt2"
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
Examples = list[dict[str, Any]]


def trainer_of(model: Any, examples: Examples, collator: Any, kind: Any = None, **options: Any) -> Any:
    own = {name: options.pop(name) for name in ["curriculum"] if name in options}
    quiet = {"save_strategy": "no", "logging_strategy": "no", "disable_tqdm": True, "use_cpu": True}
    arguments = transformers.TrainingArguments(tempfile.mkdtemp(), **quiet | options)
    trainer = (kind or csd.CurriculumTrainer)(model, arguments, collator, examples, **own)
    trainer.remove_callback(transformers.PrinterCallback)
    return trainer


def corrupted(targets: pd.Series) -> tuple[pd.Series, np.ndarray]:
    """The targets, of which some are replaced by another row's that differs, and which those are."""
    random = np.random.default_rng(0)
    changed = targets.copy()
    for row in random.choice(len(targets), round(CORRUPTED * len(targets)), replace=False):
        changed[row] = random.choice(targets[targets != targets[row]].to_numpy())
    return changed, (changed != targets).to_numpy()


def rows_of(file: str, count: int) -> pd.DataFrame:
    table = pd.read_csv(data_root() / file, keep_default_na=False)
    return table.sample(count, random_state=0, ignore_index=True)


def completion_example(prompt: list[int], completion: list[int]) -> dict[str, list[int]]:
    return {"input_ids": prompt + completion, "labels": [-100] * len(prompt) + completion}


def gpt_trainer(pairs: pd.DataFrame, **options: Any) -> Any:
    tokenizer = transformers.AutoTokenizer.from_pretrained(GPT, pad_token="<|endoftext|>")
    examples = [
        completion_example(tokenizer.encode(f"{prompt}\n"), tokenizer.encode(completion + tokenizer.eos_token))
        for prompt, completion in zip(pairs.prompt, pairs.completion, strict=True)
    ]
    model = transformers.AutoModelForCausalLM.from_pretrained(GPT)
    return trainer_of(model, examples, transformers.DataCollatorForSeq2Seq(tokenizer), learning_rate=2e-4, **options)


def encoder_trainer(texts: pd.Series, targets: np.ndarray, task: str) -> Any:
    transformers.set_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(ENCODER)
    examples = [
        {**tokenizer(text, truncation=True, max_length=48), "labels": target}
        for text, target in zip(texts, targets.astype(float).tolist(), strict=True)
    ]
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        ENCODER, num_labels=targets.shape[1], problem_type=task
    )
    options = {"num_train_epochs": 3, "learning_rate": 1e-4, "per_device_train_batch_size": 16}
    return trainer_of(model, examples, transformers.DataCollatorWithPadding(tokenizer), **options)


@remembered
def recorded(name: str) -> tuple[Visits, dict[str, pd.Series]]:
    """A training's record, and for each kind of fault, whether each example that counts has it."""
    if name == "E2E":
        table = rows_of("e2e/pairs.csv", 800)
        table["completion"], is_changed = corrupted(table.completion)
        trainer = gpt_trainer(table, num_train_epochs=2)
    elif name == "EmoBank":
        table = rows_of("emobank/valence.csv", 2000)
        valence, is_changed = corrupted(table.valence)
        trainer = encoder_trainer(
            table.text, ((valence - valence.mean()) / valence.std()).to_numpy()[:, None], "regression"
        )
    else:
        table = rows_of("goemotions/ekman.csv", 2000)
        labels, is_changed = corrupted(table.labels)
        trainer = encoder_trainer(table.text, labels.str.get_dummies(";").to_numpy(), "multi_label_classification")
    faults = {"swapped targets": pd.Series(is_changed)}
    if name == "E2E":
        faults["real mismatches"] = table.mismatched[~is_changed] == 1
    trainer.train()
    return trainer._record.shared, faults


def find() -> None:
    rows = []
    for name in ("E2E", "EmoBank", "GoEmotions"):
        visits, faults = recorded(name)
        count = visits.positions.max() + 1
        for epochs in (1, len(visits.positions) // count):
            first = Visits(*(column[: epochs * count] for column in visits))
            scores = {"adjusted": adjusted_mean_loss(first)[1], "plain": np.bincount(first.positions, first.losses)}
            for fault, has_it in faults.items():
                aurocs = {kind: round(roc_auc_score(has_it, each[has_it.index]), 3) for kind, each in scores.items()}
                rows.append({"data": name, "examples": int(count), "fault": fault, "epochs": int(epochs), **aurocs})
    record("losses_find", seed=0, rows=rows)


def word_examples() -> tuple[Examples, Examples, int]:
    """E2E as numbers of words. The validation examples have prompts that no training example has."""
    pairs = rows_of("e2e/pairs.csv", 4693)
    numbers = {"": 0}

    def encode(text: str) -> list[int]:
        return [numbers.setdefault(word, len(numbers)) for word in re.findall(r"\w+|[.,\n]", text.lower())]

    examples = [
        completion_example(encode(f"{row.prompt}\n"), [*encode(row.completion), 0]) for row in pairs.itertuples()
    ]
    is_held = pd.factorize(pairs.prompt)[0] % 8 == 0
    return (
        [examples[row] for row in np.flatnonzero(~is_held)],
        [examples[row] for row in np.flatnonzero(is_held)],
        len(numbers),
    )


def padded(examples: Examples) -> dict[str, torch.Tensor]:
    return {
        name: torch.nn.utils.rnn.pad_sequence([torch.tensor(each[name]) for each in examples], True, filler)
        for name, filler in (("input_ids", 0), ("labels", -100))
    }


def verdict() -> None:
    training, validation, words = word_examples()

    def validation_loss(curriculum: Any, seed: int) -> float:
        transformers.set_seed(seed)
        sizes = {"vocab_size": words, "n_positions": 160, "n_embd": 64, "n_layer": 2, "n_head": 4}
        dropout = dict.fromkeys(["resid_pdrop", "embd_pdrop", "attn_pdrop"], 0.0)
        model = transformers.GPT2LMHeadModel(
            transformers.GPT2Config(**sizes, **dropout, bos_token_id=0, eos_token_id=0)
        )
        options = {"num_train_epochs": 3, "learning_rate": 3e-3, "warmup_steps": 30, "per_device_train_batch_size": 16}
        trainer = trainer_of(model, training, padded, curriculum=curriculum, seed=seed, **options)
        trainer.train()
        return trainer.evaluate(validation)["eval_loss"]

    lengths = [len(example["input_ids"]) for example in training]
    scores = csd.Scores.from_values(lengths, ids=range(len(training)), name="length")
    curricula = {
        "short first": csd.Curriculum(scores, csd.pacing.Linear(0.2, 0.5)),
        "SuperLoss": csd.online.SuperLoss(),
    }
    comparison = csd.compare_runs(validation_loss, curricula, seeds=5, metric="loss")
    table = comparison.table[["loss", "gain", "gain_low", "gain_high"]].round(4).reset_index()
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    record("losses_verdict", examples=len(training), seeds=5, verdict=comparison.verdict, rows=rows)


def peak_memory(is_ours: bool) -> float:
    gpt_trainer(rows_of("e2e/pairs.csv", 800), kind=None if is_ours else transformers.Trainer, max_steps=6).train()
    return peak_gigabytes()


def cost() -> None:
    peaks = {}
    for is_ours in (False, True):
        with ProcessPoolExecutor(1) as process:
            peaks[is_ours] = process.submit(peak_memory, is_ours).result()
    seconds: dict[bool, list[float]] = {False: [], True: []}
    for is_ours in [False, True, True, False] * 2:
        trainer = gpt_trainer(
            rows_of("e2e/pairs.csv", 800), kind=None if is_ours else transformers.Trainer, max_steps=6
        )
        started = time.perf_counter()
        trainer.train()
        seconds[is_ours].append((time.perf_counter() - started) / 6)
    stock, ours = (float(np.median(seconds[is_ours])) for is_ours in (False, True))
    record(
        "losses_cost",
        step_seconds=stock,
        step_ratio=ours / stock,
        gigabytes=peaks[False],
        memory_ratio=peaks[True] / peaks[False],
    )


if __name__ == "__main__":
    {"find": find, "verdict": verdict, "cost": cost}[sys.argv[1]]()
