"""`CurriculumTrainer` against a stock Trainer, a plain loop and the plan, and the ranks of a process group."""

import copy
import json
import os
import socket
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from torch.nn import functional as F

import curriculum_sd as csd

datasets = pytest.importorskip("datasets")
pytest.importorskip("accelerate")

COUNT = 50
SIZES = {"vocab_size": 64, "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
TASKS = ["classes", "regression", "multi-label", "causal"]


def model_for(task):
    torch.manual_seed(0)
    if task == "causal":
        return transformers.LlamaForCausalLM(transformers.LlamaConfig(**SIZES, intermediate_size=16))
    still = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
    config = transformers.BertConfig(
        **SIZES, **still, intermediate_size=16, num_labels=1 if task == "regression" else 3
    )
    return transformers.BertForSequenceClassification(config)


def dataset_for(task):
    """Each example's first token is its row number."""
    random = np.random.default_rng(0)
    tokens = np.column_stack([np.arange(COUNT), random.integers(64, size=(COUNT, 6))])
    labels = {
        "classes": random.integers(3, size=COUNT),
        "regression": random.normal(size=COUNT),
        "multi-label": random.integers(2, size=(COUNT, 3)).astype(float),
        "causal": np.where(np.arange(7) <= random.integers(5, size=(COUNT, 1)), -100, tokens),
    }
    return datasets.Dataset.from_dict({"input_ids": tokens, "labels": labels[task], "note": ["unused"] * COUNT})


def plan():
    scores = csd.Scores.from_values(np.random.default_rng(1).random(COUNT), ids=range(COUNT))
    return csd.Curriculum(scores, csd.pacing.Linear(0.3, 0.8))


def trainer_for(task, folder, kind=None, own=None, **options):
    """A trainer whose list `served` gets the rows of each batch that reaches the model."""
    usual = {"per_device_train_batch_size": 4, "num_train_epochs": 2, "save_strategy": "no", "learning_rate": 0.01}
    arguments = transformers.TrainingArguments(str(folder), use_cpu=True, disable_tqdm=True, **usual | options)
    trainer = (kind or csd.CurriculumTrainer)(model_for(task), arguments, train_dataset=dataset_for(task), **own or {})
    trainer.served = []
    trainer.model.get_input_embeddings().register_forward_pre_hook(
        lambda _, x: trainer.served.append(x[0][:, 0].tolist())
    )
    return trainer


def trained(*arguments, resume=None, **options):
    trainer = trainer_for(*arguments, **options)
    trainer.train(resume_from_checkpoint=resume)
    return trainer


def weights_of(model):
    return torch.cat([parameter.detach().flatten() for parameter in model.parameters()])


def plain_losses(task, model, batch):
    """Each example's loss, as the model itself gives it for a batch of one."""
    rows = (
        {name: batch[name][row : row + 1] for name in ("input_ids", "labels")} for row in range(len(batch["labels"]))
    )
    return torch.stack([model(**row).loss for row in rows])


@pytest.mark.parametrize("task", TASKS)
def test_with_no_curriculum_the_training_is_the_trainers_own(task, tmp_path):
    ours, stock = (
        trained(task, tmp_path, kind, gradient_accumulation_steps=3) for kind in (None, transformers.Trainer)
    )
    assert ours.served == stock.served and torch.equal(weights_of(ours.model), weights_of(stock.model))


@pytest.mark.parametrize("task", TASKS)
def test_the_recorded_losses_are_those_of_a_plain_loop(task, tmp_path):
    trainer = trained(task, tmp_path, learning_rate=0, num_train_epochs=1)
    expected = plain_losses(task, trainer.model, dataset_for(task).with_format("torch")[:]).detach()
    assert trainer.scores().ids.tolist() == list(range(COUNT))
    assert trainer.scores().values == pytest.approx(expected.numpy(), rel=1e-4, abs=1e-6)


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ({}, 26),
        ({"gradient_accumulation_steps": 3}, 26),
        ({"gradient_accumulation_steps": 3, "max_steps": 7}, 19),  # an epoch is five updates, and 13 batches
        ({"num_train_epochs": 1.5, "dataloader_num_workers": 1, "dataloader_drop_last": True}, 18),
    ],
)
def test_the_batches_are_those_of_the_plan(options, steps, tmp_path):
    trainer = trained("classes", tmp_path, own={"curriculum": plan()}, **options)
    assert trainer.served == list(csd.CurriculumSampler(plan(), ids=range(COUNT), steps=steps, batch_size=4, seed=42))


@pytest.mark.parametrize("curriculum", [None, plan(), csd.online.InfoBatch(), csd.online.SelfPaced()], ids=type)
@pytest.mark.parametrize("stop", [3, 7])  # within the first epoch, and at its end
def test_a_resumed_training_is_the_same(curriculum, stop, tmp_path):
    options = {"own": {"curriculum": curriculum}, "gradient_accumulation_steps": 2, "num_train_epochs": 3}
    options["dataloader_num_workers"] = int(stop == 3)
    whole = trained("causal", tmp_path, save_strategy="steps", save_steps=stop, **options)
    resumed = trained("causal", tmp_path, resume=str(tmp_path / f"checkpoint-{stop}"), **options)
    assert resumed.served == whole.served[min(2 * stop, 13) :]
    assert torch.allclose(weights_of(resumed.model), weights_of(whole.model), atol=1e-6)
    assert resumed.scores().values == pytest.approx(whole.scores().values)


@pytest.mark.parametrize("task", TASKS)
def test_weights_give_the_gradient_of_a_plain_loop(task, tmp_path):
    curriculum = csd.online.SuperLoss(threshold=0.5)
    descent = {"optim": "sgd", "max_steps": 1, "max_grad_norm": 0, "learning_rate": 1}
    descent |= {"gradient_accumulation_steps": 2} if task == "causal" else {"per_device_train_batch_size": 8}
    trainer = trained(task, tmp_path, own={"curriculum": curriculum}, **descent)
    unweighted = trained(task, tmp_path, own={"curriculum": csd.online.SuperLoss(temperature=1e9)}, **descent)
    batch = dataset_for(task).with_format("torch")[np.ravel(trainer.served)]
    counts = (batch["labels"][:, 1:] != -100).sum(dim=1) if task == "causal" else torch.ones(8)
    for result, is_weighted in ((trainer, True), (unweighted, False)):
        model = model_for(task)
        losses = plain_losses(task, model, batch)
        weights = csd.online.confidence(losses.detach(), 0.5, 1.0) if is_weighted else 1
        ((weights * losses * counts).sum() / counts.sum()).backward()
        torch.optim.SGD(model.parameters(), 1).step()
        assert torch.allclose(weights_of(result.model), weights_of(model), atol=1e-5)


def test_a_loss_of_ones_own_needs_the_hook_to_be_weighted(tmp_path):
    def cubed(outputs, labels, num_items_in_batch):
        return (outputs.logits[:, 0] - labels).abs().pow(3).mean()

    own = {"curriculum": csd.online.SuperLoss(), "compute_loss_func": cubed}
    with pytest.raises(ValueError, match="Pass example_loss="):
        trained("regression", tmp_path, own=own)
    own["example_loss"] = lambda inputs, outputs: (outputs.logits[:, 0] - inputs["labels"]).abs() ** 3
    hardest = trained("regression", tmp_path, own=own, learning_rate=0).scores().order()[-1]
    assert hardest == np.abs(dataset_for("regression")["labels"][:]).argmax()


def test_what_cannot_work_is_refused_by_name(tmp_path):
    arguments = transformers.TrainingArguments(str(tmp_path), use_cpu=True, max_steps=2)
    model, dataset = model_for("causal"), dataset_for("causal")
    with pytest.raises(ValueError, match="a stream"):
        csd.CurriculumTrainer(model, arguments, train_dataset=dataset.to_iterable_dataset())
    with pytest.raises(ValueError, match="50 scores, and train_dataset has 20 rows"):
        csd.CurriculumTrainer(model, arguments, train_dataset=dataset.take(20), curriculum=plan())
    with pytest.raises(ValueError, match="group_by_length"):
        trainer_for("causal", tmp_path, own={"curriculum": plan()}, train_sampling_strategy="group_by_length")
    trained("causal", tmp_path, transformers.Trainer, max_steps=1, save_strategy="steps")
    with pytest.raises(ValueError, match="not trained with this curriculum"):
        trained("causal", tmp_path, own={"curriculum": plan()}, resume=True)


def test_the_mixin_under_trl(tmp_path):
    trl = pytest.importorskip("trl")
    from tokenizers import Tokenizer, models, pre_tokenizers

    class Paced(csd.CurriculumMixin, trl.SFTTrainer):
        pass

    words = Tokenizer(models.WordLevel({str(number): number for number in range(64)}, "63"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="63", pad_token="62")
    pairs = datasets.Dataset.from_dict(
        {"prompt": [f"{row} 1" for row in range(COUNT)], "completion": [" 2 3 "] * COUNT}
    )
    model = model_for("causal")

    def paced(curriculum, **options):
        usual = {"use_cpu": True, "bf16": False, "save_strategy": "no", "num_train_epochs": 1, "learning_rate": 0}
        arguments = trl.SFTConfig(str(tmp_path), **usual, **options)
        return Paced(
            copy.deepcopy(model), arguments, train_dataset=pairs, processing_class=tokenizer, curriculum=curriculum
        )

    trainer = paced(csd.online.SuperLoss(), gradient_accumulation_steps=2)
    trainer.train()
    tokens = torch.tensor([[row, 1, 2, 3, 63] for row in range(COUNT)])
    expected = F.cross_entropy(model(tokens).logits[:, 1:-1].transpose(1, 2), tokens[:, 2:], reduction="none").mean(
        dim=1
    )
    assert trainer.scores().values == pytest.approx(expected.detach().numpy(), rel=1e-4)
    with pytest.raises(ValueError, match="packing=True"):
        paced(None, packing=True, packing_strategy="wrapped")


def on_one_rank(rank, port, folder):
    address = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1]}
    os.environ.update(address, RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE="2", LOCAL_WORLD_SIZE="2")
    options = {"ddp_backend": "gloo", "gradient_accumulation_steps": 2, "save_strategy": "steps", "save_steps": 3}
    static = trained("causal", folder, own={"curriculum": plan()}, **options)
    online = trained("causal", folder, own={"curriculum": csd.online.SuperLoss()}, **options)
    resumed = trained(
        "causal", folder, own={"curriculum": csd.online.SuperLoss()}, resume=f"{folder}/checkpoint-3", **options
    )
    results = {
        "static": static.served,
        "sampler": list(csd.CurriculumSampler(plan(), ids=range(COUNT), steps=14, batch_size=4, seed=42)),
        "weights": [weights_of(each.model).tolist() for each in (online, resumed)],
        "scores": [each.scores().values.tolist() for each in (online, resumed)],
        "unpaced": len(trained("causal", folder, **options | {"num_train_epochs": 1}).scores()),
    }
    Path(folder, f"{rank}.json").write_text(json.dumps(results))


def test_two_ranks_train_as_one_process_with_both_batches(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    torch.multiprocessing.spawn(on_one_rank, (port, str(tmp_path)), nprocs=2)
    ranks = [json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(2)]
    whole = list(csd.CurriculumSampler(plan(), ids=range(COUNT), steps=14, batch_size=8, seed=42))
    for name in ("static", "sampler"):
        assert np.hstack([rank[name] for rank in ranks]).tolist() == whole
    options = {"per_device_train_batch_size": 8, "gradient_accumulation_steps": 2}
    alone = trained("causal", tmp_path, own={"curriculum": csd.online.SuperLoss()}, **options)
    for rank in ranks:
        assert np.allclose(rank["weights"], weights_of(alone.model), atol=1e-3)
        assert np.allclose(rank["scores"], alone.scores().values, atol=1e-3) and rank["unpaced"] == COUNT


def test_the_stored_state_opens():
    from curriculum_sd.integrations.huggingface import load_state

    loop = csd.CurriculumLoop(csd.online.InfoBatch(), ids=range(COUNT), steps=26, batch_size=4, seed=42)
    visits = load_state(Path(__file__).parent / "fixtures" / "model1" / "trainer_state.safetensors", loop, "cpu")
    assert loop.step == 15 and len(visits.losses) == 60 and len(list(loop)) == 11


def test_a_subclass_with_a_loss_of_its_own_still_follows_the_plan(tmp_path):
    class Weighted(csd.CurriculumTrainer):
        def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
            labels = inputs.pop("labels")
            return F.cross_entropy(model(**inputs).logits, labels, torch.tensor([1.0, 2.0, 3.0]))

    ours, plain = (trained("classes", tmp_path, kind, own={"curriculum": plan()}) for kind in (Weighted, None))
    assert ours.served == plain.served and len(ours.scores()) == len(plain.scores())


def test_a_wrapped_language_model_and_a_plain_data_set(tmp_path):
    class Wrapped(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = model_for("causal")

        def forward(self, input_ids, labels):
            return self.inner(input_ids=input_ids, labels=labels)

    class Examples(list):
        features = ()  # as in the GlueDataset of transformers

    dataset = dataset_for("causal").with_format("torch")
    arguments = transformers.TrainingArguments(str(tmp_path), learning_rate=0, save_strategy="no", use_cpu=True)
    trainer = csd.CurriculumTrainer(Wrapped(), arguments, train_dataset=Examples(dataset), curriculum=plan())
    trainer.train()
    expected = plain_losses("causal", trainer.model.inner, dataset[:]).detach().numpy()
    assert np.corrcoef(trainer.scores().values, expected[trainer.scores().ids])[0, 1] > 0.999
