"""Studies and commands on pretrained features. A tiny random network stands in for the default model."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.special import expit, logit, softmax
from sklearn.kernel_ridge import KernelRidge
from sklearn.preprocessing import normalize, scale

import curriculum_sd as csd
from curriculum_sd.cli import main
from curriculum_sd.models.model_files import WeightsUnavailableError
from curriculum_sd.study import design as duration

QUICK = {"seeds": 2, "scores": ["aum", "stddev"]}
WRONG = {"red/0.png": "blue", "blue/1.png": "red"}


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory):
    import torch
    from transformers import Dinov2Config, Dinov2Model

    folder = tmp_path_factory.mktemp("model")
    with torch.random.fork_rng():
        torch.manual_seed(0)
        config = Dinov2Config(hidden_size=32, num_hidden_layers=2, num_attention_heads=2, image_size=28)
        config.initializer_range = 0.2
        Dinov2Model(config).save_pretrained(folder)
    settings = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3, "size": {"height": 28, "width": 28}}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return folder


@pytest.fixture
def photos(tmp_path, rng, model_folder, monkeypatch):
    """Sixty noisy red and blue pictures, of which two lie in the wrong folder."""
    colours = {"red": (200, 40, 40), "blue": (40, 40, 200)}
    for name in colours:
        (tmp_path / "photos" / name).mkdir(parents=True)
        for index in range(30):
            colour = colours[WRONG.get(f"{name}/{index}.png", name)]
            pixels = (colour + rng.integers(-30, 30, (48, 48, 3))).astype(np.uint8)
            Image.fromarray(pixels).save(tmp_path / "photos" / name / f"{index}.png")
    data = csd.load(tmp_path / "photos")
    monkeypatch.setattr(type(data.modality), "pretrained", str(model_folder))
    return tmp_path / "photos"


def no_embedding(monkeypatch, error=AssertionError):
    def embed(*arguments, **options):
        raise error("No weights.")

    monkeypatch.setattr("curriculum_sd.models.embedding.embed", embed)
    monkeypatch.setattr("curriculum_sd.study.inputs.embed", embed)


def test_a_study_of_photos_trains_heads_says_so_and_opens_without_the_model(photos, tmp_path, monkeypatch):
    study = csd.Study(photos, out=tmp_path / "study", **QUICK)
    with monkeypatch.context() as patch:
        no_embedding(patch)
        assert (study.plan().status == "to do").all() and not (tmp_path / "study").exists()
    findings = study.run(workers=1, verbose=False)

    assert findings.failures.empty and findings.run().data.train.shape == findings.features.train.shape[1:]
    assert set(findings.issues.index[findings.issues.flagged]) == set(WRONG) and len(findings.issues) == 60
    assert findings.scores["stddev"].values.tolist() == csd.scoring.stddev(findings.data).values.tolist()
    assert csd.Scores.load(tmp_path / "study/scores.csv", csd.load(photos), column="aum").provenance["members"]
    report = findings.report.read_text(encoding="utf-8")
    assert "This verdict is about a small classifier on top of" in report and "These predict 97% of them" in report

    no_embedding(monkeypatch)
    shutil.rmtree(tmp_path / "root")
    assert (study.plan().status == "done").all() and study.run(workers=1, verbose=False).verdict == findings.verdict


def test_a_folder_that_began_from_scratch_goes_on_so(photos, tmp_path, monkeypatch):
    no_embedding(monkeypatch, WeightsUnavailableError)
    options = {"seeds": 1, "scores": ["stddev"], "curricula": [], "label_issues": False}
    study = csd.Study({"source": photos, "size": 33, "subset": 8}, out=tmp_path / "study", **options)
    with pytest.warns(csd.Notice, match="So this study trains from scratch"):
        assert study.run(workers=1, verbose=False).features is None
    (tmp_path / "study/results/lacked-weights").unlink()  # as in a folder of an earlier release
    no_embedding(monkeypatch)
    with pytest.warns(csd.Notice, match="goes on with whole networks"):
        assert (study.plan().status == "done").all() and study.run(workers=1, verbose=False).features is None


@pytest.mark.parametrize(
    ("options", "heads"),
    [
        ({}, True),
        ({"recipe": csd.Recipe()}, False),
        ({"features": None}, False),
        ({"models": ["cnn8"]}, False),
        ({"scores": [lambda run: None]}, False),
        ({"curricula": [{"scores": [{"method": "cv_loss", "recipe": {"epochs": 1}}]}]}, False),
        ({"recipe": csd.Recipe("fcn-8"), "features": "resnet18"}, True),
        ({"scores": [{"method": "difficulty", "features": "resnet18"}]}, False),
        ({"curricula": [csd.DynamicCurriculum(keep=0.9)]}, False),
        ({"data": "digits"}, False),
    ],
)
def test_which_studies_train_heads(photos, tmp_path, options, heads):
    assert replace(csd.Study(photos, out=tmp_path / "study"), **options)._inputs()[1].has_heads == heads


def test_new_files_are_embedded_with_the_folder_s_own_model(photos, model_folder, tmp_path, monkeypatch):
    study = csd.Study(photos, out=tmp_path / "study", seeds=1, scores=["aum"], curricula=[])
    first = study.run(workers=1, verbose=False)
    Image.new("RGB", (48, 48), "red").save(photos / "red/new.png")
    monkeypatch.setattr(type(first.data.modality), "pretrained", "another/default")
    monkeypatch.chdir(model_folder.parent)  # the stand-in's name then finds it, as a hub name would
    assert len(replace(study).run(workers=1, verbose=False).issues) == 60  # the study keeps its examples
    (photos / "red/1.png").unlink()
    second = replace(study).run(workers=1, verbose=False)
    assert "red/new.png" in second.issues.index and second.features.model == first.features.model


def test_a_study_takes_a_table_of_features_in_any_order(small, tmp_path):
    rows = {name: pd.DataFrame(split.inputs().reshape(-1, 64), split.ids) for name, split in small.splits.items()}
    table = pd.concat(rows, names=["split", "id"]).astype(float)
    study = csd.Study(small, csd.Recipe("fcn-8", epochs=2), out=tmp_path, features=table, **QUICK)
    study.run(workers=1, verbose=False)
    assert (replace(study, features=table.iloc[::-1]).plan().status == "done").all()
    other = replace(study, features=table + 1).plan()
    assert other.task[other.status == "done"].tolist() == ["stddev"]


def test_issues_and_score_hold_nothing_out_and_say_who_judged(photos, tmp_path, capsys):
    assert main(["issues", str(photos), "--out", str(tmp_path / "issues.csv")]) == 0
    table = pd.read_csv(tmp_path / "issues.csv")
    assert set(table.id[table.flagged]) == set(WRONG) and len(table) == 60
    assert "small classifiers on top of" in capsys.readouterr().out

    assert main(["score", str(photos), "--method", "norm", "--out", str(tmp_path / "norm.csv")]) == 0
    assert len(pd.read_csv(tmp_path / "norm.csv")) == 60

    flags = ["--model", "fcn-8", "--valid-fraction", "0.2", "--label-noise", "0.25"]
    assert main(["issues", str(photos), "--out", str(tmp_path / "issues.csv"), *flags]) == 0
    printed = capsys.readouterr().out
    assert "networks trained on this data (fcn-8)" in printed and "12 wrong labels were planted" in printed
    assert pd.read_csv(tmp_path / "issues.csv").split.value_counts().to_dict() == {"train": 48, "valid": 12}


def test_a_long_study_gives_one_estimate_with_the_faster_option(small, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(duration, "training_seconds", lambda *arguments: 60)
    study = csd.Study(small, csd.Recipe("fcn-8", epochs=1), out=tmp_path, label_issues=False, **QUICK)
    study.run(workers=1)
    assert capsys.readouterr().out.count("The whole job will take about 6 minutes. A subset (--subset)") == 1
    study.run(workers=1)
    assert "will take" not in capsys.readouterr().out


@pytest.mark.filterwarnings("always::curriculum_sd.base.notices.Notice")
def test_a_studys_tasks_give_no_estimates_of_their_own(small, tmp_path, monkeypatch, recwarn):
    monkeypatch.setattr("curriculum_sd.training.timing.LONG_SECONDS", 0)
    recipe = csd.Recipe("fcn-8", epochs=1)
    csd.Study(small, recipe, out=tmp_path, seeds=1, scores=["difficulty", "cv_loss"], curricula=[]).run(workers=1)
    assert not [warning for warning in recwarn if "will take" in str(warning.message)]
    csd.scoring.cv_loss(small, recipe)
    assert [warning for warning in recwarn if "will take" in str(warning.message)]


def test_the_search_follows_the_test_split_s_features(small, tmp_path):
    data = replace(small, valid=small.valid.take(slice(100)), test=small.valid.take(slice(100, 150)))
    vectors = {name: split.inputs().reshape(-1, 64) / 255 for name, split in data.splits.items()}

    def study(test):
        features = csd.Features(data=data, **vectors | {"test": test})
        return csd.Study(data, out=tmp_path, features=features, seeds=1, scores="stddev", curricula=[])

    assert len(study(None).run(workers=1, verbose=False).issues) == 400
    assert len(study(vectors["test"]).run(workers=1, verbose=False).issues) == 450
    plan = study(vectors["test"][::-1]).plan()
    assert plan.task[plan.status == "to do"].tolist() == ["label_issues"]


def test_the_default_difficulty_covers_held_out_examples_and_learns_nothing_from_them(photos, tmp_path):
    found = csd.Study(photos, out=tmp_path / "study", seeds=1, scores=["difficulty", "aum"]).run(workers=1)
    table = pd.read_csv(tmp_path / "study/scores.csv")
    assert len(table) == 60 and table.difficulty.between(0, 1).all() and table.aum.count() == 48
    assert set(table.nlargest(2, "difficulty").id) == set(WRONG)
    assert len(csd.Scores.load(tmp_path / "study/scores.csv", column="aum")) == 48
    everything = csd.load(photos, valid_fraction=0)
    assert csd.Scores.load(tmp_path / "study/scores.csv", everything, column="difficulty").uncertainty.shape == (60,)
    assert "every example, held out or not" in found.report.read_text(encoding="utf-8")

    data = found.data
    other_labels = replace(data, valid=replace(data.valid, labels=1 - data.valid.labels))
    again = csd.Study(other_labels, out=tmp_path / "other", seeds=1, scores=["difficulty"], curricula=[]).run(workers=1)
    assert again.scores["difficulty"].values.tolist() == found.scores["difficulty"].values.tolist()


def test_score_takes_the_features_unless_a_method_is_named(photos, tmp_path):
    assert main(["score", str(photos), "--out", str(tmp_path / "s.csv")]) == 0
    data = csd.load(photos, valid_fraction=0)
    scores = csd.Scores.load(tmp_path / "s.csv", data, column="difficulty")
    np.testing.assert_allclose(scores.values, csd.scoring.feature_difficulty(data).values)


def test_feature_difficulty_equals_refitting_without_each_example(rng):
    labels = np.arange(30) % 3
    depths = (rng.normal(size=(30, 2, 5)) + np.eye(5)[labels][:, None]).astype(np.float16)
    data = csd.Data.from_arrays(depths[:, 1].astype(np.float32), labels, valid_fraction=0)
    features = csd.Features(data=data, train=depths[:, 1], layers={"train": depths[:, :1]})
    log_odds = []
    for vectors in depths.astype(float).transpose(1, 0, 2):
        x = normalize(scale(vectors))
        outputs = np.zeros((30, 3))
        for row in range(30):
            rest = np.arange(30) != row
            for head in (KernelRidge(alpha=0.3), KernelRidge(alpha=0.5, kernel="rbf", gamma=1.5)):
                outputs[row] += head.fit(x[rest], np.eye(3)[labels[rest]]).predict(x[[row]])[0]
        outputs -= outputs.mean(axis=1, keepdims=True)
        log_odds.append(logit(softmax(outputs / outputs.std(), axis=1)[np.arange(30), labels]))
    scores = csd.scoring.feature_difficulty(data, features=features)
    np.testing.assert_allclose(scores.values, expit(-np.mean(log_odds, axis=0)), atol=2e-3)
