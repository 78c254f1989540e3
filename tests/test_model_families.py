"""Each family of model gets the features that its own processor and forward pass give, on tiny random weights."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub
import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
import transformers as tf
from PIL import Image
from test_embedding import assert_close, exact_arithmetic, saved, write_photos  # noqa: F401

import curriculum_sd as csd
from curriculum_sd.models import encoding, model_files
from curriculum_sd.models.encoders import Encoder

SMALL = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
PATCHES = SMALL | {"image_size": 32, "patch_size": 16}
SQUARE = {"height": 32, "width": 32}
WORDS = "[PAD] [UNK] [CLS] [SEP] [MASK] red green blue cat dog query".split()
TEXTS = ["red cat", "green green cat", "blue dog", "dog"]


def tokenizer():
    return tf.BertTokenizer(vocab={word: number for number, word in enumerate(WORDS)})


def pooled(model, inputs):
    return model(**inputs).pooler_output.flatten(1)


def of_image(model, inputs):
    return model.vision_model(*inputs.values()).pooler_output


def two_towers(kind):
    text = SMALL | {"max_position_embeddings": 8, "vocab_size": len(WORDS), "bos_token_id": 2, "eos_token_id": 3}
    return kind(text_config=text, vision_config=PATCHES)


IMAGE_MODELS = {
    "resnet": lambda: (
        tf.ResNetModel(tf.ResNetConfig(embedding_size=8, hidden_sizes=[8, 8], depths=[1, 1])),
        tf.ConvNextImageProcessor(size={"shortest_edge": 32}),
        pooled,
    ),
    "convnext": lambda: (
        tf.ConvNextModel(tf.ConvNextConfig(hidden_sizes=[8, 8], depths=[1, 1], num_stages=2)),
        tf.ConvNextImageProcessor(size={"shortest_edge": 32}),
        pooled,
    ),
    "mobilevit": lambda: (  # it takes blue first, and no standardising
        tf.MobileViTModel(tf.MobileViTConfig(hidden_sizes=[8] * 3, neck_hidden_sizes=[8] * 7, initializer_range=0.3)),
        tf.MobileViTImageProcessor(size={"shortest_edge": 72}, crop_size=64),
        pooled,
    ),
    "vit_mae": lambda: (
        tf.ViTMAEModel(tf.ViTMAEConfig(**PATCHES)),
        tf.ViTImageProcessor(size=SQUARE),
        lambda model, inputs: (setattr(model.config, "mask_ratio", 0.0), model(**inputs).last_hidden_state.mean(1))[1],
    ),
    "clip": lambda: (
        tf.CLIPModel(two_towers(tf.CLIPConfig)),
        tf.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=SQUARE),
        of_image,
    ),
    "siglip, with a whole processor": lambda: (
        tf.SiglipModel(two_towers(tf.SiglipConfig)),
        tf.SiglipProcessor(tf.SiglipImageProcessor(size=SQUARE), tokenizer()),
        of_image,
    ),
    "siglip classifier": lambda: (
        tf.SiglipForImageClassification(two_towers(tf.SiglipConfig)),
        tf.SiglipImageProcessor(size=SQUARE),
        of_image,
    ),
    "siglip2": lambda: (
        tf.Siglip2Model(tf.Siglip2Config(text_config=SMALL | {"vocab_size": 50}, vision_config=SMALL)),
        tf.Siglip2ImageProcessor(max_num_patches=16),
        of_image,
    ),
    "dinov2, on its fast path": lambda: (
        tf.Dinov2Model(tf.Dinov2Config(**SMALL)),
        tf.ViTImageProcessor(size={"height": 140, "width": 182}, resample=Image.Resampling.BICUBIC),
        pooled,
    ),
}


@pytest.mark.parametrize("name", IMAGE_MODELS)
def test_a_model_of_images(name, tmp_path):
    model, processor, features_of = IMAGE_MODELS[name]()
    data = csd.load(write_photos(tmp_path / "photos", range(4)), valid_fraction=0)
    found = csd.embed(data, saved(tmp_path / "model", model.eval(), processor)).train
    inputs = processor(images=[Image.open(file) for file in data.train.files], return_tensors="pt")
    expected = features_of(model, inputs)
    assert_close(found / expected.abs().max().item(), expected / expected.abs().max(), 5e-3 if "dino" in name else 1e-4)


def test_a_model_of_images_needs_its_processor(tmp_path):
    data = csd.load(write_photos(tmp_path / "photos", range(4)), valid_fraction=0)
    with pytest.raises(ValueError, match="Save its processor"):
        csd.embed(data, saved(tmp_path / "model", IMAGE_MODELS["mobilevit"]()[0]))


CLAP_AUDIO = {"depths": [1] * 4, "patch_embeds_hidden_size": 8, "hidden_size": 64, "num_attention_heads": [1] * 4}
SOUND_MODELS = {
    "wav2vec2": lambda: (
        tf.Wav2Vec2Model(tf.Wav2Vec2Config(**SMALL, conv_dim=[8] * 7, num_conv_pos_embeddings=16)),
        tf.Wav2Vec2FeatureExtractor(),
        lambda model, inputs: model(**inputs).last_hidden_state.mean(1),
    ),
    "ast": lambda: (tf.ASTModel(tf.ASTConfig(**SMALL, max_length=100)), tf.ASTFeatureExtractor(max_length=100), pooled),
    "clap": lambda: (
        tf.ClapModel(tf.ClapConfig(text_config=SMALL | {"vocab_size": 50}, audio_config=CLAP_AUDIO)),
        tf.ClapFeatureExtractor(truncation="rand_trunc"),
        lambda model, inputs: pooled(model.audio_model, inputs),
    ),
}


@pytest.mark.parametrize("name", SOUND_MODELS)
def test_a_model_of_sound(name, tmp_path, rng):
    model, extractor, features_of = SOUND_MODELS[name]()
    rate = extractor.sampling_rate
    waves = [rng.uniform(-0.5, 0.5, int(seconds * rate)).astype(np.float32) for seconds in (0.73, 2)]
    for label, wave in zip("ab", waves, strict=True):
        (tmp_path / "clips" / label).mkdir(parents=True)
        soundfile.write(tmp_path / "clips" / label / "0.wav", wave, rate, "FLOAT")
    found = csd.embed(csd.load(tmp_path / "clips", valid_fraction=0), saved(tmp_path / "m", model.eval(), extractor))
    for row, wave in enumerate(waves):
        windows = np.split(wave, 2) if name == "ast" and row else [wave]  # this AST takes one second
        vectors = [features_of(model, extractor(each, sampling_rate=rate, return_tensors="pt")) for each in windows]
        assert_close(found.train[row], torch.cat(vectors).mean(0))


def mean_token(model, inputs):
    return model(inputs.input_ids).last_hidden_state.mean(1)


T5 = {"d_model": 16, "d_ff": 16, "d_kv": 8, "num_layers": 1, "num_heads": 2, "vocab_size": 50}
TEXT_MODELS = {
    "t5 encoder": lambda: (tf.T5EncoderModel(tf.T5Config(**T5)), mean_token),
    "t5": lambda: (tf.T5ForConditionalGeneration(tf.T5Config(**T5)), lambda model, x: mean_token(model.encoder, x)),
    "xlnet": lambda: (tf.XLNetModel(tf.XLNetConfig(d_model=16, n_layer=1, n_head=2, d_inner=16)), mean_token),
    "clip": lambda: (
        tf.CLIPModel(two_towers(tf.CLIPConfig)),
        lambda model, x: model.text_model(x.input_ids).pooler_output,
    ),
    "siglip": lambda: (
        tf.SiglipModel(two_towers(tf.SiglipConfig)),
        lambda model, x: model.text_model(x.input_ids).pooler_output,
    ),
}


@pytest.fixture
def texts():
    return csd.load(pd.DataFrame({"text": TEXTS, "label": list("abab")}), valid_fraction=0)


@pytest.mark.parametrize("name", TEXT_MODELS)
def test_a_model_of_text(name, texts, tmp_path):
    model, features_of = TEXT_MODELS[name]()
    found = csd.embed(texts, saved(tmp_path / "model", model.eval(), tokenizer())).train
    padding = {"padding": "max_length", "max_length": 8} if name == "siglip" else {}
    assert_close(
        found, torch.cat([features_of(model, tokenizer()(text, return_tensors="pt", **padding)) for text in TEXTS])
    )


@pytest.mark.parametrize("layers", ["mean", "cls", "dense", "prompt"])
def test_a_sentence_model(layers, texts, tmp_path):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules

    bert = saved(tmp_path / "bert", tf.BertModel(tf.BertConfig(**SMALL, vocab_size=len(WORDS))), tokenizer())
    stack = [modules.Transformer(str(bert)), modules.Pooling(32, "cls" if layers == "cls" else "mean")]
    stack += [modules.Dense(32, 5)] if layers == "dense" else []
    prompts = {"prompts": {"query": "query "}, "default_prompt_name": "query"} if layers == "prompt" else {}
    model = SentenceTransformer(modules=stack, device="cpu", **prompts)
    model.save(str(tmp_path / "model"), create_model_card=False)
    features = csd.embed(texts, tmp_path / "model")
    assert_close(features.train, model.encode(TEXTS, convert_to_tensor=True))
    assert features.layers["train"].shape[1] == (layers == "mean")
    run = csd.train(features.as_data(), csd.Recipe(steps=2))
    assert csd.load_model(run.export(tmp_path / "m.safetensors")).predict(TEXTS) == pytest.approx(
        run.predict(), abs=1e-5
    )


def test_a_layer_of_a_models_own_code_is_never_imported(texts, tmp_path):
    folder = saved(tmp_path / "bert", tf.BertModel(tf.BertConfig(**SMALL, vocab_size=len(WORDS))), tokenizer())
    (folder / "modules.json").write_text(json.dumps([{"path": "", "type": "custom.Layer"}]))
    with pytest.raises(ValueError, match="never run"):
        csd.embed(texts, folder)


def test_a_workers_threads_take_turns_with_a_module(rng):
    class Stateful(torch.nn.Module):
        def forward(self, x):
            self.kept = x.clone()
            time.sleep(0.05)
            return self.kept

    job = encoding.Job(Encoder, model_files.OwnModel(Stateful()), None, "cpu")
    shards = [csd.Data.from_arrays(rng.normal(size=(4, 3)), [0, 1] * 2, valid_fraction=0) for _ in range(3)]
    with encoding.ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda shard: encoding.embed_shard(job, shard)[:, 0], shards))
    assert np.array_equal(found, [shard.train.inputs() for shard in shards])


@pytest.fixture
def hub(monkeypatch):
    """A hub on this machine that gives each answer in its list once, and then the last for ever."""
    answers = []

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers = answers.pop(0) if len(answers) > 1 else answers[0]
            body = json.dumps([] if "/tree/" in self.path else {"id": "org/model"}).encode()
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(body)}).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        api = huggingface_hub.HfApi(f"http://127.0.0.1:{server.server_port}", token=False)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        for name in ("model_info", "list_repo_tree"):
            monkeypatch.setattr(huggingface_hub, name, getattr(api, name))
        yield answers
        server.shutdown()


@pytest.mark.parametrize(
    ("answers", "error", "message"),
    [
        ([(429, {"Retry-After": 0}), (200, {})], csd.WeightsUnavailableError, "it has no config.json"),
        ([(503, {"Retry-After": 0})], ConnectionError, "Try again"),
        ([(401, {"X-Error-Code": "GatedRepo"})], csd.WeightsUnavailableError, "is gated"),
        ([(401, {"X-Error-Code": "RepoNotFound"})], csd.WeightsUnavailableError, "Check its spelling"),
    ],
)
def test_what_the_hub_answers(hub, answers, error, message):
    hub.extend(answers)
    with pytest.raises(error, match=message):
        model_files.download("org/model", None)


def test_a_study_that_lacked_the_weights_takes_them_up_later(tmp_path, monkeypatch):
    data = csd.load(write_photos(tmp_path / "photos", range(20)), size=8)
    study = csd.Study(
        data, out=tmp_path / "study", seeds=1, ensemble=1, scores=["aum"], curricula=[], label_issues=False
    )
    assert study.run(workers=1, verbose=False).features is None
    folder = saved(tmp_path / "dino", tf.Dinov2Model(tf.Dinov2Config(**SMALL)))
    monkeypatch.setattr(model_files, "downloaded", lambda name, commit: folder)
    assert study.run(workers=1, verbose=False).features is not None
