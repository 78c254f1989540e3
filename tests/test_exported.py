"""A run labels new examples, and its exported model does the same without the data."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from helpers import image_folder, sound_folder
from PIL import Image
from sklearn.datasets import load_wine

import curriculum_sd as csd

BRIEF = csd.Recipe(steps=4)
TEXTS = pd.DataFrame(
    {"text": [f"{'good bad'.split()[row % 2]} film {row}" for row in range(20)], "label": list("ab") * 10}
)
SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
IN_A_NEW_PROCESS = """
import json, pathlib, curriculum_sd as csd
for name, items in json.loads(pathlib.Path("items.json").read_text()).items():
    model = csd.load_model(f"{name}.safetensors")
    print(json.dumps([name, model.classes, model.predict(items).tolist()]))
"""


def tiny_models(folder):
    torch.manual_seed(0)
    transformers.Dinov2Model(transformers.Dinov2Config(**SIZES)).save_pretrained(folder / "image")
    layers = {"encoder_layers": 2, "decoder_layers": 1, "encoder_attention_heads": 2, "decoder_attention_heads": 2}
    whisper = transformers.WhisperConfig(d_model=16, encoder_ffn_dim=16, decoder_ffn_dim=16, **layers)
    transformers.WhisperModel(whisper).save_pretrained(folder / "audio")
    transformers.WhisperFeatureExtractor().save_pretrained(folder / "audio")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad", "film", *map(str, range(20))]
    transformers.BertTokenizer(vocab={word: number for number, word in enumerate(words)}).save_pretrained(
        folder / "text"
    )
    transformers.BertModel(transformers.BertConfig(vocab_size=28, **SIZES)).save_pretrained(folder / "text")
    return folder


def test_every_kind_of_model_gives_the_runs_answers_in_a_new_process_without_its_data(tmp_path):
    source = tmp_path / "source"
    models = tiny_models(source / "models")
    sets = {
        "image": csd.load(image_folder(source / "photos", count=10), size=6),
        "audio": csd.load(sound_folder(source / "clips"), seconds=0.2),
        "text": csd.load(TEXTS),
    }
    runs = {kind: csd.train(data, BRIEF) for kind, data in sets.items()}
    for kind, data in sets.items():
        features = csd.embed(data, models / kind, size=28)
        stored = csd.Features.load(features.save(source / "features.npz"), data)
        runs[f"{kind} head"] = csd.train(stored.as_data(), BRIEF)
    runs["vector"] = csd.train(csd.load(load_wine(as_frame=True).frame), BRIEF)

    items = {}
    for name, run in runs.items():
        valid = run.data.valid
        if valid.files is not None:
            items[name] = [
                shutil.copy(file, tmp_path / f"{number}{file.suffix}").name for number, file in enumerate(valid.files)
            ]
        else:
            items[name] = (valid.inputs() if valid.texts is None else valid.texts).tolist()
        own = items[name] if valid.files is None else valid.files
        assert run.predict(own) == pytest.approx(run.predict(), abs=2e-3)
        run.export(tmp_path / f"{name}.safetensors")
    (tmp_path / "items.json").write_text(json.dumps(items))
    expected = {name: run.predict() for name, run in runs.items()}
    shutil.rmtree(source)
    shutil.rmtree(tmp_path / "root")

    lines = subprocess.check_output([sys.executable, "-c", IN_A_NEW_PROCESS], cwd=tmp_path).splitlines()
    assert len(lines) == 7
    for name, classes, probabilities in map(json.loads, lines):
        assert tuple(classes) == runs[name].data.classes
        assert np.array(probabilities) == pytest.approx(expected[name], abs=2e-3)


def test_pictures_come_as_files_pillow_images_or_arrays(tmp_path):
    run = csd.train(csd.load(image_folder(tmp_path / "photos")), BRIEF)
    pictures = [Image.open(file) for file in run.data.valid.files]
    for items in (pictures, np.stack(pictures), torch.tensor(run.data.valid.inputs())):
        assert run.predict(items) == pytest.approx(run.predict(), abs=1e-6)
    with pytest.raises(ValueError, match="uint8 values"):
        run.predict(np.stack(pictures) / 255)
    with pytest.raises(ValueError, match="Put new examples in a list"):
        run.predict(str(run.data.valid.files[0]))
    (tmp_path / "broken.png").write_text("no picture")
    with pytest.raises(ValueError, match="1 files cannot be read.*broken.png"):
        run.predict([tmp_path / "broken.png"])


def test_columns_are_found_by_name():
    table = load_wine(as_frame=True).frame
    run = csd.train(csd.load(table), BRIEF)
    assert run.predict(table.loc[run.data.valid.ids].iloc[:, ::-1]) == pytest.approx(run.predict(), abs=1e-6)
    with pytest.raises(ValueError, match="lacks columns.*'ash'"):
        run.predict(table.drop(columns="ash"))


def test_code_of_ones_own_is_asked_for_again(tmp_path):
    def encoder():
        return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 8 * 8, 5))

    def head(n_classes):
        return torch.nn.LazyLinear(n_classes)

    data = csd.load(image_folder(tmp_path / "photos"))
    run = csd.train(csd.embed(data, encoder(), size=8).as_data(), csd.Recipe(head, steps=4))
    file = run.export(tmp_path / "model.safetensors")
    with pytest.raises(ValueError, match="as model="):
        csd.load_model(file)
    with pytest.raises(ValueError, match="as encoder="):
        csd.load_model(file, model=head)
    model = csd.load_model(file, model=head, encoder=encoder())
    assert model.predict(data.valid.files) == pytest.approx(run.predict(), abs=2e-3)


def test_a_head_is_not_exported_with_another_model_than_its_own(tmp_path):
    folder = tiny_models(tmp_path) / "text"
    run = csd.train(csd.embed(csd.load(TEXTS), folder).as_data(), BRIEF)
    transformers.BertModel(transformers.BertConfig(vocab_size=28, **SIZES)).save_pretrained(folder)
    with pytest.raises(ValueError, match="has changed since"):
        run.export(tmp_path / "model.safetensors")


def test_the_stored_models_open():
    folder = Path(__file__).parent / "fixtures" / "model1"
    for name, (items, probabilities) in json.loads((folder / "expected.json").read_text()).items():
        found = csd.load_model(folder / f"{name}.safetensors").predict(items)
        assert found == pytest.approx(np.array(probabilities), abs=0.02)
