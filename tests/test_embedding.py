"""`embed` and `Features`. Most networks here are tiny and random, and are checked against their own libraries."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import tracemalloc
import warnings
from dataclasses import replace
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pandas as pd
import pytest
import soundfile
import timm
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from torch import nn
from torchvision.transforms import functional

import curriculum_sd as csd
from curriculum_sd.base.storage import data_root
from curriculum_sd.models import embedding, model_files
from curriculum_sd.models import encoding as encoding_loop
from curriculum_sd.models.embedding import suits_pretrained

IMAGENET = ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
TINY = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
WORDS = "[PAD] [UNK] [CLS] [SEP] [MASK] my card is lost where the money".split()
PASSES = []


@pytest.fixture(autouse=True)
def exact_arithmetic(monkeypatch):
    """The comparisons are in float32, whatever this processor has."""
    monkeypatch.setattr("curriculum_sd.models.precision.has_native_bfloat16", lambda device: False)
    torch.manual_seed(0)
    PASSES.clear()


class MeanColour(nn.Module):
    def forward(self, batch):
        PASSES.append(len(batch))
        return batch.mean(dim=(2, 3))


def write_photos(folder, numbers, size=(80, 60), suffix="png"):
    for number in numbers:
        pixels = np.random.default_rng(number).integers(256, size=(6, 8, 3), dtype=np.uint8)
        path = folder / "ab"[number % 2] / f"{number:03}.{suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).resize(size).save(path)
    return folder


def standardised(files, size, statistics=IMAGENET):
    pictures = [Image.open(file).convert("RGB").resize(size, Image.Resampling.BICUBIC) for file in files]
    return torch.stack([functional.normalize(functional.to_tensor(picture), *statistics) for picture in pictures])


def assert_close(found, expected, tolerance=1e-4):
    np.testing.assert_allclose(found, expected.detach() if torch.is_tensor(expected) else expected, atol=tolerance)


def saved(folder, *parts):
    for part in parts:
        part.save_pretrained(folder)
    return folder


def shards():
    return sorted((data_root() / "features").glob("*/shard-*.npz"))


@pytest.fixture
def photos(tmp_path):
    return csd.load(write_photos(tmp_path / "photos", range(10)), size=8)


@pytest.fixture
def dino(tmp_path):
    return saved(tmp_path / "dino", transformers.Dinov2Model(transformers.Dinov2Config(**TINY)))


@pytest.fixture
def clips(tmp_path):
    for number, seconds in enumerate([0.5, 1, 0.5, 1.5, 1, 0.5]):
        path = tmp_path / "clips" / "ab"[number % 2] / f"{number}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, np.random.default_rng(number).uniform(-0.5, 0.5, int(seconds * 16_000)), 16_000)
    return csd.load(tmp_path / "clips", valid_fraction=0, seconds=0.2)


@pytest.fixture
def whisper(tmp_path):
    config = transformers.WhisperConfig(
        d_model=12, encoder_layers=4, decoder_layers=1, encoder_ffn_dim=12, init_std=0.3
    )
    return saved(tmp_path / "whisper", transformers.WhisperForConditionalGeneration(config))


@pytest.fixture
def bert(tmp_path):
    tokenizer = transformers.BertTokenizer(vocab={word: number for number, word in enumerate(WORDS)})
    config = transformers.BertConfig(vocab_size=len(WORDS), max_position_embeddings=16, **TINY)
    return saved(tmp_path / "bert", transformers.BertModel(config), tokenizer)


def load_texts(path, texts):
    pd.DataFrame({"text": texts, "label": ["a", "b"] * (len(texts) // 2)}).to_csv(path, index=False)
    return csd.load(path, text_column="text", valid_fraction=0)


# What the features are


def test_dinov2_gives_the_class_token_of_the_original_files_in_their_proportions(photos, dino):
    features = csd.embed(photos, dino)
    reference = transformers.AutoModel.from_pretrained(dino)
    for name, split in photos.splits.items():
        assert_close(features.splits[name], reference(standardised(split.files, (182, 140))).pooler_output)
    assert (features.test, features.model, features.train.dtype) == (None, "dino", np.float32)


def test_pictures_of_several_shapes_keep_their_order(tmp_path, dino):
    write_photos(tmp_path / "mixed", [0, 3], size=(60, 80))
    data = csd.load(write_photos(tmp_path / "mixed", [1, 2], size=(50, 50)), valid_fraction=0)
    reference = transformers.AutoModel.from_pretrained(dino)
    sizes = {(60, 80): (42, 56), (50, 50): (56, 56)}
    inputs = [standardised([file], sizes[Image.open(file).size]) for file in data.train.files]
    assert_close(csd.embed(data, dino, size=56).train, torch.cat([reference(x).pooler_output for x in inputs]))


def test_a_classifier_without_a_pooler_gives_its_class_token_at_any_size(photos, tmp_path):
    classifier = transformers.ViTForImageClassification(transformers.ViTConfig(image_size=32, **TINY)).eval()
    folder = saved(tmp_path / "vit", classifier, transformers.ViTImageProcessor(size={"height": 32, "width": 32}))
    for size, side in [(None, 32), (48, 48)]:
        pictures = [Image.open(file) for file in photos.train.files]
        pixels = transformers.ViTImageProcessor(size=side)(pictures, return_tensors="pt").pixel_values
        expected = classifier.vit(pixels, interpolate_pos_encoding=True).last_hidden_state[:, 0]
        assert_close(csd.embed(photos, folder, size=size).train, expected)


@pytest.mark.parametrize("architecture", ["test_resnet", "test_vit"])
def test_a_folder_from_timm(photos, tmp_path, architecture):
    network = timm.create_model(architecture).eval()
    timm.models._hub.save_for_hf(network, tmp_path / "timm", safe_serialization=True)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    pixels = torch.stack([transform(Image.open(file)) for file in photos.train.files])
    expected = network.forward_head(network.forward_features(pixels), pre_logits=True)
    assert_close(csd.embed(photos, tmp_path / "timm").train, expected)
    assert csd.embed(photos, tmp_path / "timm", size=64).train.shape == expected.shape


def test_a_large_turned_jpeg_is_read_small_and_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 3  # upside down
    for name, colour in [("a", "red"), ("b", "blue")]:
        picture = Image.new("RGB", (800, 600))
        picture.paste(colour, (0, 0, 800, 300))
        (tmp_path / "large" / name).mkdir(parents=True)
        picture.save(tmp_path / "large" / name / "photo.jpg", exif=exif)
    halves = nn.Sequential(nn.AdaptiveAvgPool2d((2, 1)), nn.Flatten())
    red_photo = csd.embed(csd.load(tmp_path / "large", valid_fraction=0), halves, size=64).train[0]
    assert_close(red_photo[:2] * 0.229 + 0.485, [0.0, 1.0], 0.02)


def test_arrays_and_vectors_are_embedded_where_there_are_no_files(rng):
    grey = rng.integers(256, size=(6, 8, 8), dtype=np.uint8)
    features = csd.embed(csd.Data.from_arrays(grey, [0, 1] * 3, grey[:2], [0, 1]), MeanColour(), size=8)
    assert_close(features.train[:, 0], (grey.mean(axis=(1, 2)) / 255 - 0.485) / 0.229)
    assert sum(PASSES) == 6 and np.array_equal(features.valid, features.train[:2])

    vectors = rng.normal(size=(6, 3))
    layer = nn.Linear(3, 2)
    data = csd.Data.from_arrays(vectors, [0, 1] * 3, valid_fraction=0)
    assert_close(csd.embed(data, layer).train, layer(torch.tensor(vectors).float()))


def test_whisper_gives_the_middle_layer_of_the_clips_own_frames(clips, whisper):
    features = csd.embed(clips, whisper)
    for row, file in zip(features.train, clips.train.files, strict=True):
        wave, rate = soundfile.read(file, dtype="float32")
        spectrogram = transformers.WhisperFeatureExtractor()(wave, sampling_rate=rate, max_length=len(wave))
        inputs = torch.tensor(np.array(spectrogram.input_features))
        reference = transformers.AutoModel.from_pretrained(whisper).encoder
        tokens = reference.config.max_source_positions = inputs.shape[-1] // 2
        reference.embed_positions = nn.Embedding.from_pretrained(reference.embed_positions.weight[:tokens])
        middle = reference(inputs, output_hidden_states=True).hidden_states[2][0].mean(dim=0)
        assert_close(row, (middle - middle.mean()) / middle.std(correction=0), 1e-3)


def test_silent_tiny_and_long_clips_have_features(tmp_path, whisper):
    waves = {"a/silent": np.zeros(8_000), "a/click": np.ones(5) / 2, "b/long": np.sin(np.arange(31 * 8_000))}
    for name, wave in waves.items():
        (tmp_path / "odd" / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(tmp_path / "odd" / f"{name}.wav", wave, 8_000)
    data = csd.load(tmp_path / "odd", valid_fraction=0, seconds=0.2)
    assert_close(csd.embed(data, whisper).train.std(axis=1), [1.0, 1.0, 1.0], 1e-2)


def test_text_gives_the_mean_of_its_tokens_and_is_cut_to_fit(tmp_path, bert):
    texts = ["my card is lost", "money", "where is the money", "card " * 40]
    data = load_texts(tmp_path / "texts.csv", texts)
    padded = transformers.AutoTokenizer.from_pretrained(bert)(
        texts, padding=True, truncation=True, max_length=16, return_tensors="pt"
    )
    hidden = transformers.AutoModel.from_pretrained(bert)(**padded).last_hidden_state
    mask = padded.attention_mask[..., None]
    assert_close(csd.embed(data, bert).train, (hidden * mask).sum(dim=1) / mask.sum(dim=1))


def test_new_texts_cost_their_own_passes(tmp_path):
    class Lengths(nn.Module):
        def forward(self, texts):
            PASSES.extend(texts)
            return torch.tensor([[len(text)] for text in texts])

    csd.embed(load_texts(tmp_path / "first.csv", ["my card", "lost"]), Lengths())
    features = csd.embed(load_texts(tmp_path / "second.csv", ["where is it", "lost", "my card", "lost"]), Lengths())
    assert PASSES == ["my card", "lost", "where is it"] and features.train.ravel().tolist() == [11, 4, 7, 4]


def test_text_files_share_the_cache_with_a_table(tmp_path, bert):
    for name, text in [("a", "my card"), ("b", "lost money")]:
        (tmp_path / "notes" / name).mkdir(parents=True)
        (tmp_path / "notes" / name / "note.txt").write_text(f"{text}\n")
    from_files = csd.embed(csd.load(tmp_path / "notes", valid_fraction=0), bert)
    from_table = csd.embed(load_texts(tmp_path / "texts.csv", ["my card", "lost money"]), bert)
    assert np.array_equal(from_files.train, from_table.train) and len(shards()) == 1


def test_bfloat16_changes_little(photos, dino, tmp_path, monkeypatch):
    exact = csd.embed(photos, dino, size=56)
    monkeypatch.setattr("curriculum_sd.models.precision.has_native_bfloat16", lambda device: True)
    rounded = csd.embed(replace(photos, root=tmp_path / "other"), dino, size=56)
    assert rounded.train.dtype == np.float32 and 0 < np.abs(rounded.train - exact.train).max() < 0.1


@pytest.mark.parametrize(
    ("shape", "suits"), [((32, 32, 3), True), ((64, 64), True), ((8, 8), False), ((28, 28), False), ((500,), False)]
)
def test_which_arrays_suit_a_pretrained_model(rng, shape, suits):
    assert suits_pretrained(csd.Data.from_arrays(rng.random((10, *shape)), [0, 1] * 5)) == suits


def test_files_suit_by_their_own_size(photos, clips, tmp_path):
    assert photos.train.shape == (3, 8, 8) and suits_pretrained(photos) and suits_pretrained(clips)
    assert not suits_pretrained(csd.load(write_photos(tmp_path / "icons", range(10), size=(16, 16)), size=64))


# The cache


def test_new_files_cost_their_own_passes_and_moved_ones_none(photos, tmp_path):
    first = csd.embed(photos, MeanColour(), size=16)
    moved = shutil.move(tmp_path / "photos", tmp_path / "moved")
    more = csd.load(write_photos(moved, range(10, 13)), seed=1)
    second = csd.embed(more, MeanColour(), size=16)
    assert PASSES == [10, 3]
    assert np.array_equal(second.for_data(photos).train, first.train)


def test_a_cached_call_loads_no_network_and_needs_no_weights(photos, dino, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(model_files.HubModel, "folder", lambda self: dino)
        first = csd.embed(photos)
    assert np.array_equal(csd.embed(photos, "facebook/dinov2-small", size=168).train, first.train)
    with pytest.raises(csd.WeightsUnavailableError):
        csd.embed(photos, size=112)


def test_other_weights_settings_or_code_never_get_old_features(photos, dino):
    def scaled(factor):
        class Scaled(nn.Module):
            def __init__(self):
                super().__init__()
                self.factor = factor

            def forward(self, batch):
                return self.factor * batch.mean(dim=(2, 3))

        return Scaled()

    edited = scaled(1)
    type(edited).forward = lambda self, batch: -batch.mean(dim=(2, 3))
    plain = csd.embed(photos, scaled(1), size=8).train
    assert_close(csd.embed(photos, scaled(2), size=8).train, 2 * plain)
    assert_close(csd.embed(photos, edited, size=8).train, -plain)

    before = csd.embed(photos, dino, size=28).train
    saved(dino, transformers.Dinov2Model(transformers.Dinov2Config(**TINY)))
    assert not np.allclose(csd.embed(photos, dino, size=28).train, before, atol=0.01)


def test_equal_bytes_of_another_shape_are_another_example(rng):
    pixels = rng.integers(256, size=(4, 3, 8, 8), dtype=np.uint8)
    for inputs in (pixels, pixels.reshape(4, 1, 24, 8)):
        csd.embed(csd.Data.from_arrays(inputs, [0, 1] * 2, valid_fraction=0), MeanColour(), size=8)
    assert PASSES == [4, 4]


KILLED_RUN = """
import os, signal, sys, torch, curriculum_sd as csd
from curriculum_sd.models import embedding as feature_cache
from curriculum_sd.models import encoding as encoding_loop
feature_cache.SHARD_SECONDS = 0
encoding_loop.batch_tokens = lambda device: 3 * 5
def save_twice(*shard, write=feature_cache.write_shard, saves=[]):
    write(*shard)
    saves.append(1)
    if len(saves) == 2:
        os.kill(os.getpid(), signal.SIGKILL)
feature_cache.write_shard = save_twice
csd.embed(csd.load(sys.argv[1], size=8), sys.argv[2], size=28, precision="float32")
"""


@pytest.mark.skipif(os.name == "nt", reason="there is no SIGKILL")
def test_a_killed_run_goes_on(tmp_path, dino, monkeypatch):
    folder = write_photos(tmp_path / "square", range(10), size=(40, 40))
    assert subprocess.run([sys.executable, "-c", KILLED_RUN, folder, dino]).returncode == -signal.SIGKILL
    encode_all = embedding.encode_all
    monkeypatch.setattr(embedding, "encode_all", lambda *job: PASSES.append(len(job[2])) or encode_all(*job))
    data = csd.load(folder, size=8)
    resumed = csd.embed(data, dino, size=28)
    assert PASSES == [4]
    expected = transformers.AutoModel.from_pretrained(dino)(standardised(data.train.files, (28, 28))).pooler_output
    assert_close(resumed.train, expected)


def test_an_interrupt_keeps_what_is_done(photos, monkeypatch):
    class Interrupted(nn.Module):
        def forward(self, batch):
            PASSES.append(len(batch))
            if len(PASSES) == 2:
                raise KeyboardInterrupt
            return batch.mean(dim=(2, 3))

    monkeypatch.setattr(encoding_loop, "batch_tokens", lambda device: 4)
    with pytest.raises(KeyboardInterrupt):
        csd.embed(photos, Interrupted(), size=8)
    csd.embed(photos, Interrupted(), size=8)
    assert PASSES == [4, 4, 4, 2]


@pytest.mark.parametrize("keep", [0, 0.5, 0.95])
def test_a_damaged_shard_is_computed_again(photos, keep):
    first = csd.embed(photos, MeanColour(), size=8)
    [shard] = shards()
    shard.write_bytes(shard.read_bytes()[: int(keep * shard.stat().st_size)])
    assert np.array_equal(csd.embed(photos, MeanColour(), size=8).train, first.train) and PASSES == [10, 10]


def test_a_cache_that_cannot_be_written_is_only_a_notice(photos, tmp_path):
    (tmp_path / "file").touch()
    with pytest.warns(csd.Notice, match="not kept for next time"):
        assert len(csd.embed(replace(photos, root=tmp_path / "file"), MeanColour(), size=8).train) == 8


def test_memory_does_not_grow_with_the_number_of_examples(rng):
    peaks = []
    for count in (100, 100, 600):
        pixels = rng.integers(256, size=(count, 8, 8, 3), dtype=np.uint8)
        data = csd.Data.from_arrays(pixels, np.arange(count) % 2, valid_fraction=0)
        tracemalloc.start()
        csd.embed(data, MeanColour(), size=128)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 0.1 * 500 * 3 * 128**2


def test_a_batch_that_does_not_fit_is_halved(photos):
    class Cramped(MeanColour):
        def forward(self, batch):
            if len(batch) > 3:
                raise torch.OutOfMemoryError
            return super().forward(batch)

    assert_close(csd.embed(photos, Cramped(), size=8).train, csd.embed(photos, MeanColour(), size=8).train)
    assert PASSES == [3, 2, 3, 2, 10]


# What the user is told, and what is left alone


def test_a_users_module_and_the_global_generator_are_left_alone(photos, dino):
    module = nn.Sequential(nn.BatchNorm2d(3), nn.Dropout(), nn.Flatten())
    state = torch.get_rng_state()
    features = csd.embed(photos, module, size=40)
    csd.embed(photos, dino, size=28)
    assert module.training and module[0].num_batches_tracked == 0 and torch.equal(state, torch.get_rng_state())
    assert_close(features.train, module.eval()(standardised(photos.train.files, (40, 40))))

    own_dino = transformers.AutoModel.from_pretrained(dino)
    assert_close(csd.embed(photos, own_dino).train, csd.embed(photos, dino).train)
    assert not own_dino.encoder.layer[-1].mlp._forward_pre_hooks


@pytest.mark.parametrize(
    ("seconds_a_batch", "told"), [(0.1, None), (1, "about 50 seconds"), (10, "8 minutes.*size=112")]
)
def test_one_estimate_before_long_work(dino, seconds_a_batch, told):
    encoder = embedding.ImageEncoder.for_network(model_files.find_model(dino).load(), None, torch.device("cpu"))
    forecast = encoding_loop.Forecast(encoder, 540, clock=lambda: seconds_a_batch * len(forecast.batch_sizes))
    with warnings.catch_warnings(record=True, action="always") as notices:
        for _ in range(54):
            forecast.count(10)
    messages = pd.Series([str(notice.message) for notice in notices], dtype=str)
    assert len(messages) == (told is not None) and messages.str.contains(told or "").all()
    assert messages.str.contains("size=").any() == (seconds_a_batch == 10)


def test_offline_the_error_is_quick_and_of_its_own_class(photos):
    started = time.monotonic()
    with pytest.raises(csd.WeightsUnavailableError, match="huggingface.co/facebook/dinov2-small"):
        csd.embed(photos)
    assert time.monotonic() - started < model_files.HUB_SECONDS


def test_one_notice_of_a_download_which_is_pinned_and_has_no_code(photos, dino, tmp_path, monkeypatch):
    (dino / "preprocessor_config.json").write_text("{}")
    sizes = {"config.json": 0, "preprocessor_config.json": 0, "model.safetensors": 88e6, "pytorch_model.bin": 88e6}
    listing = [SimpleNamespace(path=path, size=size) for path, size in (sizes | {"modeling.py": 0}).items()]
    fetched = []

    def fetch(name, file, revision):
        fetched.append(file)
        folder = tmp_path / "hub" / f"models--{name.replace('/', '--')}" / "snapshots" / revision
        folder.mkdir(parents=True, exist_ok=True)
        return shutil.copy(dino / file, folder)

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub, "model_info", lambda name, revision, timeout: None)
    monkeypatch.setattr(huggingface_hub, "list_repo_tree", lambda name, revision, recursive: listing)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fetch)
    with pytest.warns(csd.Notice, match=r"Downloading facebook/dinov2-small \(88 MB\)") as notices:
        csd.embed(photos, size=28)
        csd.embed(photos, size=42)
    assert sum("Downloading" in str(notice.message) for notice in notices) == 1
    assert fetched == ["config.json", "preprocessor_config.json", "model.safetensors"]


@pytest.mark.parametrize("model_type", ["dinov2", "homemade"])
def test_a_models_own_code_is_never_run(photos, dino, tmp_path, model_type):
    (dino / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = json.loads((dino / "config.json").read_text())
    config |= {"model_type": model_type, "auto_map": {"AutoConfig": "custom.Config", "AutoModel": "custom.Model"}}
    (dino / "config.json").write_text(json.dumps(config))
    if model_type == "homemade":
        with pytest.raises(ValueError, match="own code is never run"):
            csd.embed(photos, dino)
    else:
        assert csd.embed(photos, dino, size=28).train.shape == (8, 24)
    assert not (tmp_path / "ran").exists()


def test_missing_or_damaged_weights_are_refused(photos, dino):
    weights = {key: value.clone() for key, value in load_file(dino / "model.safetensors").items()}
    del weights["layernorm.weight"]
    save_file(weights, dino / "model.safetensors")
    with pytest.raises(ValueError, match="lacks 1 of its network's weights: 'layernorm.weight'"):
        csd.embed(photos, dino)
    (dino / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(ValueError, match="damaged"):
        csd.embed(photos, dino)


def test_bad_arguments_are_explained(photos, clips, bert, dino, tmp_path):
    vectors = csd.Data.from_arrays(np.eye(4), [0, 1] * 2, valid_fraction=0)
    for error, message, data, options in [
        (TypeError, "must be a Data", "photos", {}),
        (TypeError, "Features.from_values", photos, {"model": np.zeros((8, 2))}),
        (FileNotFoundError, "neither a folder nor a name", photos, {"model": tmp_path / "absent"}),
        (FileNotFoundError, "not a model's folder", photos, {"model": tmp_path / "photos"}),
        (ValueError, "timm has no pretrained weights", photos, {"model": "resnet18.no_such_tag"}),
        (ValueError, "size must be a whole number", photos, {"size": 0}),
        (ValueError, "not a model of images", photos, {"model": bert}),
        (ValueError, "not a model of sound", clips, {"model": dino}),
        (ValueError, "no pretrained model for vector data", vectors, {}),
        (ValueError, "a row of features for each example", photos, {"model": nn.Flatten(0), "size": 8}),
        (ValueError, "gave 30 rows for 10", photos, {"model": nn.Flatten(0, 1), "size": 8}),
        (ValueError, "NaN or infinite features for 'a/", photos, {"model": nn.Threshold(9, np.nan), "size": 8}),
    ]:
        with pytest.raises(error, match=message):
            csd.embed(data, **options)
    assert shards() == []


def test_a_file_that_changed_or_went_after_loading_is_named(photos):
    Image.new("RGB", (80, 60)).save(photos.train.files[0])
    with pytest.raises(ValueError, match=f"{photos.train.ids[0]}.*has changed since"):
        csd.embed(photos, MeanColour())
    photos.train.files[0].unlink()
    with pytest.raises(ValueError, match=f"{photos.train.ids[0]}.*No such file"):
        csd.embed(photos, MeanColour())


# Features


def by_id(ids):
    """A table whose one feature is the number in the file's name."""
    return pd.DataFrame({"number": [int(name[2:5]) for name in ids]}, index=ids)


def test_a_table_is_joined_by_id_and_never_by_position(photos):
    table = by_id(photos.source_ids).sample(frac=1, random_state=0)
    for values in (table, table.rename_axis("id"), table.reset_index(names="id")):
        features = csd.Features.from_values(values, photos)
        assert np.array_equal(features.train, by_id(photos.train.ids))
        assert np.array_equal(features.valid, by_id(photos.valid.ids))
    with pytest.raises(ValueError, match="8 of 8 ids are missing.*pass an array"):
        csd.Features.from_values(table.reset_index(drop=True), photos)
    with pytest.raises(ValueError, match=f"1 of 2 ids are missing.*{photos.valid.ids[0]}"):
        csd.Features.from_values(table.drop(photos.valid.ids[0]), photos)


def test_an_array_has_the_training_rows_or_the_sources(photos):
    of_source = csd.Features.from_values(torch.tensor(by_id(photos.source_ids).to_numpy()), photos)
    of_training = csd.Features.from_values(by_id(photos.train.ids).to_numpy(), photos)
    assert np.array_equal(of_source.train, of_training.train) and of_training.valid is None
    assert np.array_equal(of_source.valid, by_id(photos.valid.ids))
    with pytest.warns(csd.Notice, match="nothing is held out"):
        assert of_training.as_data().self_validating
    for values, message in [
        (np.zeros((9, 2)), "9 rows.*8 training.*10 rows"),
        (np.zeros(8), "a row for each example"),
        (np.full((8, 2), np.nan), "NaN"),
        (by_id(photos.train.ids).assign(note="text"), "must hold numbers"),
    ]:
        with pytest.raises(ValueError, match=message):
            csd.Features.from_values(values, photos)


def test_a_separate_validation_set_does_not_take_the_training_rows_of_its_numbers(rng):
    data = csd.Data.from_arrays(rng.random((6, 2)), [0, 1] * 3, rng.random((2, 2)), [0, 1])
    assert csd.Features.from_values(np.ones((6, 1)), data.subset([4, 5])).valid is None
    table = pd.DataFrame({"split": ["valid"] * 2 + ["train"] * 6, "id": [1, 0, *range(6)], "value": range(8)})
    for values in (table, table.set_index(["split", "id"])):
        features = csd.Features.from_values(values, data)
        assert features.valid.ravel().tolist() == [1, 0] and features.train.ravel().tolist() == [2, 3, 4, 5, 6, 7]
    assert features.for_data(data.subset([1, 0])).train.ravel().tolist() == [3, 2]


def test_a_subset_of_data_that_holds_nothing_out(rng):
    data = csd.Data.from_arrays(rng.random((6, 2)), [0, 1] * 3, valid_fraction=0)
    features = csd.Features.from_values([[1], [2], [3]], data.subset([5, 0, 2]))
    assert features.for_data(data.subset([2, 5])).train.tolist() == [[3], [1]]


def test_saved_features_load_for_the_same_examples_only(photos, tmp_path):
    features = csd.embed(photos, MeanColour(), size=8)
    path = features.save(tmp_path / "colours")
    loaded = csd.Features.load(path, photos)
    assert loaded.model == "MeanColour" and not loaded.train.flags.writeable
    assert np.array_equal(loaded.train, features.train) and np.array_equal(loaded.valid, features.valid)

    Image.new("RGB", (80, 60)).save(photos.train.files[0])
    with pytest.raises(ValueError, match=f"1 of 8 train examples.*changed since: '{photos.train.ids[0]}'"):
        csd.Features.load(path, csd.load(tmp_path / "photos"))

    header = json.dumps({"format": "curriculum_sd.features", "format_version": 2})
    np.savez(tmp_path / "later.npz", header=header)
    np.savez(tmp_path / "foreign.npz", values=np.zeros(3))
    for name, message in [("later.npz", "Upgrade"), ("foreign.npz", "not a curriculum_sd features file")]:
        with pytest.raises(ValueError, match=message):
            csd.Features.load(tmp_path / name, photos)


def test_scores_of_a_head_on_the_features_serve_the_original_data(photos, clips, whisper):
    vectors = csd.embed(photos, MeanColour(), size=8).as_data()
    others = csd.embed(photos, nn.AdaptiveMaxPool2d(1), size=8).as_data()
    assert len({photos.fingerprint, vectors.fingerprint, others.fingerprint}) == 3
    assert csd.embed(photos, MeanColour(), size=8).as_data().fingerprint == vectors.fingerprint

    recipe = csd.Recipe("fcn-2", epochs=2, batch_size=4)
    curriculum = csd.Curriculum(csd.scoring.cum_acc(csd.train(vectors, recipe)), csd.pacing.Linear())
    assert csd.train(photos, recipe, curriculum=curriculum).predict().shape == (2, 2)
    assert csd.embed(clips, whisper).as_data().modality.name == "vector"


# The published weights


def head_accuracy(data, count, **options):
    """The cross-validated accuracy of a linear head on the features of a sample."""
    sample = data.sample(count)
    features = csd.embed(replace(sample, valid=sample.train, test=None), **options).train
    return cross_val_score(LogisticRegression(C=10, max_iter=500), features, sample.train.labels, cv=4).mean()


@pytest.mark.parametrize("name", ["facebook/dinov2-small", "resnet18"])
def test_real_image_features_tell_cats_from_ships(real_weights, real, name):
    real_weights(name)
    assert head_accuracy(real("cifar10").with_classes(["cat", "ship"]), 32, model=name, size=112) > 0.85


def test_real_sound_features_tell_spoken_digits_apart(real_weights, real):
    real_weights("openai/whisper-base")
    assert head_accuracy(real("fsdd").with_classes(["0", "1", "2", "3"]), 48) > 0.85


def test_real_text_features_match_by_meaning(real_weights, tmp_path):
    real_weights("sentence-transformers/all-MiniLM-L6-v2")
    texts = ["I lost my card", "What is the exchange rate?", "My Visa has gone missing", "How many euros for a dollar?"]
    features = csd.embed(load_texts(tmp_path / "texts.csv", texts)).train
    assert np.corrcoef(features).argsort(axis=1)[:, -2].tolist() == [2, 3, 0, 1]


@pytest.mark.parametrize("name", ["ID", " Id "])
def test_a_column_of_numbered_ids_is_no_feature(name):
    data = csd.Data.from_arrays(np.arange(4.0)[:, None], [0, 1, 0, 1], valid_fraction=0)
    backwards = pd.DataFrame({name: [3, 2, 1, 0], "feature": [30.0, 20.0, 10.0, 0.0]})
    assert csd.Features.from_values(backwards, data).train.tolist() == [[0], [10], [20], [30]]
    with pytest.raises(ValueError, match="index_col=0"):
        csd.Features.from_values(backwards.rename(columns={name: "Unnamed: 0"}), data)
    with pytest.raises(ValueError, match="2 columns named 'id'"):
        csd.Features.from_values(backwards.assign(id=range(4)), data)


def test_the_earlier_depths_are_the_mean_patches_and_are_cached_and_saved(photos, dino, tmp_path):
    features = csd.embed(photos, dino)
    reference = transformers.AutoModel.from_pretrained(dino)
    first_block = reference(standardised(photos.train.files, (182, 140)), output_hidden_states=True).hidden_states[1]
    assert_close(features.layers["train"][:, 0], torch.layer_norm(first_block[:, 1:].mean(dim=1), [24]), 1e-2)
    for again in (csd.embed(photos, dino), csd.Features.load(features.save(tmp_path / "f.npz"), photos)):
        assert np.array_equal(again.layers["valid"], features.layers["valid"])


def test_a_long_text_is_the_mean_of_its_passages(bert, tmp_path):
    opening, ending = "my card " * 7, "the money " * 7
    features = csd.embed(load_texts(tmp_path / "t.csv", [opening, ending, opening + ending, "lost"]), bert).train
    assert_close(features[2], features[:2].mean(axis=0))


def test_a_long_clip_is_heard_past_a_loud_opening(whisper, tmp_path, rng):
    opening = rng.uniform(-0.5, 0.5, 30 * 8000)
    for name, pitch in {"a": 0.2, "b": 2}.items():
        (tmp_path / "long" / name).mkdir(parents=True)
        wave = np.concatenate([opening, 0.1 * np.sin(pitch * np.arange(130 * 8000))])
        soundfile.write(tmp_path / "long" / name / "clip.wav", wave, 8000)
    data = csd.load(tmp_path / "long", valid_fraction=0)
    assert np.ptp(csd.embed(data, whisper).train, axis=0).max() > 0.1
    assert np.ptp(csd.embed(data, whisper, size=30).train, axis=0).max() < 0.01


@pytest.mark.parametrize(
    ("texts", "is_english"),
    [
        (["@ana my card is lost #sad", "What is the exchange rate?"], True),
        (["He perdido mi tarjeta", "¿Cuál es el tipo de cambio?"], False),
        (["I lost my card", "ฉันทำบัตรหาย"], False),
    ],
)
def test_auto_takes_the_text_model_that_reads_the_language(real_weights, tmp_path, texts, is_english):
    real_weights("sentence-transformers/all-MiniLM-L6-v2")
    source = embedding.choose_model(load_texts(tmp_path / "texts.csv", texts), "auto")
    assert ("multilingual" not in source.name) == is_english
