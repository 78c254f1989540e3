"""`Recipe.finetune`, on tiny networks."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
import transformers as tf
from helpers import Spy, same_weights
from PIL import Image
from safetensors.torch import save_file
from test_embedding import saved, write_photos
from test_model_families import IMAGE_MODELS, PATCHES, SQUARE
from torchvision.transforms import v2

import curriculum_sd as csd
from curriculum_sd.base.storage import data_root
from curriculum_sd.cli import main
from curriculum_sd.study.next_steps import as_code
from curriculum_sd.training.learner import new_model

RECIPE = csd.Recipe.finetune("test_resnet", size=32, epochs=2, batch_size=8, precision="float32")


@pytest.fixture
def photos(tmp_path):
    """Photos of which `load` keeps only 4 × 4 pixels, and weights for the tiny network."""
    torch.manual_seed(0)
    (data_root() / "weights").mkdir(parents=True)
    save_file(
        timm.create_model("test_resnet").state_dict(), data_root() / "weights" / "test_resnet.r160_in1k.safetensors"
    )
    return csd.load(write_photos(tmp_path / "photos", range(20), size=(120, 90)), size=4)


def test_it_validates_on_the_originals_as_timm_prepares_them(photos):
    run = csd.train(photos, replace(RECIPE, size=160, steps=1, epochs=None))
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(run.model))
    expected = torch.stack([transform(Image.open(file)) for file in photos.valid.files])
    assert (next(iter(run.learner.dls.valid))[0] - expected).abs().mean() < 0.03


def test_it_is_reproducible_records_dynamics_and_keeps_its_first_layers(photos):
    first, second = (csd.train(photos, RECIPE) for _ in range(2))
    assert same_weights(first.model, second.model) and len(csd.scoring.aum(first)) == 16
    before, after = (
        list(model.parameters()) for model in (new_model(photos, RECIPE, 0, torch.device("cpu")), first.model)
    )
    assert before[0].equal(after[0]) and not before[-1].equal(after[-1])


def test_a_transform_of_ones_own(photos):
    seen = []

    class Inputs(Spy):
        def before_batch(self):
            seen.append(self.learn.xb[0])

    csd.train(
        photos,
        replace(RECIPE, transform=v2.Compose([v2.RandomCrop(50), v2.Grayscale(), lambda x: x.point([0] * 256)])),
        cbs=Inputs(),
    )
    assert seen[0].shape == (8, 3, 32, 32) and seen[0].std(dim=(0, 2, 3)).max() < 1e-6
    with pytest.raises(ValueError, match="Leave out ToTensor"):
        csd.train(photos, replace(RECIPE, transform=v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, scale=True)])))


@pytest.mark.parametrize("name", ["timm", "vit", "resnet", "mobilevit", "clip"])
def test_a_run_is_saved_and_exported(name, photos, tmp_path):
    recipe = RECIPE
    if name != "timm":
        vit = tf.ViTForImageClassification(tf.ViTConfig(**PATCHES, num_labels=7)), tf.ViTImageProcessor(size=SQUARE)
        model, processor = vit if name == "vit" else IMAGE_MODELS[name]()[:2]
        recipe = replace(RECIPE, model=saved(tmp_path / "model", model, processor), size=64)
        network = new_model(photos, recipe, 0, torch.device("cpu"))
        plain = Image.new("RGB", (64, 64), (200, 100, 30))
        own = processor(plain, return_tensors="pt").pixel_values[0, :, 0, 0]
        assert torch.allclose(
            network.colours(torch.tensor([200, 100, 30]).view(3, 1, 1) / 255).flatten(), own, atol=1e-5
        )
        published = next(getattr(model, "vision_model", model).parameters())
        assert next(network.body.parameters()).equal(published)
    run = csd.train(photos, recipe)
    again = csd.Run.load(run.save(tmp_path / "run.safetensors"), photos)
    assert again.recipe == recipe and again.predict() == pytest.approx(run.predict(), abs=1e-5)
    file = run.export(tmp_path / "model.safetensors")
    shutil.rmtree(tmp_path / ("root" if name == "timm" else "model"))
    assert csd.load_model(file).predict(photos.valid.files) == pytest.approx(run.predict(), abs=1e-5)


def test_curricula_and_a_study(photos, tmp_path):
    curricula = {
        "loss": csd.online.SuperLoss(),
        "size": csd.online.Resolution(),
        "dcl": csd.DynamicCurriculum(keep=0.8),
    }
    assert np.isfinite(csd.compare(photos, RECIPE, curricula, seeds=1).table.accuracy).all()
    flags = "--finetune --model test_resnet --epochs 1 --seeds 1 --scores aum --no-label-issues --workers 1".split()
    assert main(["study", str(tmp_path / "photos"), "--out", str(tmp_path / "study"), "--size", "48", *flags]) == 0
    report = (tmp_path / "study" / "report.html").read_text()
    assert "csd.Recipe.finetune(" in report and "size=(48, 48)" in report
    assert eval(as_code(RECIPE)) == RECIPE
    with pytest.raises(ValueError, match="cannot tell when a transform changes"):
        csd.Study(photos, replace(RECIPE, transform=v2.Grayscale()), out=tmp_path / "other").plan()


def test_a_study_that_fine_tunes_tries_skipping_the_suspects(photos, tmp_path):
    def arms(**options):
        tasks = csd.Study(photos, RECIPE, out=tmp_path / "study", seeds=1, scores=["aum"], **options).plan().task
        return " ".join(tasks)

    assert "SkipSuspects, seed 0" in arms() and "easy_first" not in arms()
    assert "easy_first" in arms(label_issues=False)
    assert "SkipSuspects" not in arms(curricula=[{"pacings": ["linear"]}])
