"""The converters that need no torch, against those that do."""

import json
import shutil
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

from contract.errors import SetupError
from contract.modules.embeddings import DEFAULT_EMBEDDING_MODEL
from worker.engines.embeddings.encoders import ConvertedEncoder, unit_length
from worker.engines.embeddings.recipe import Recipe
from worker.engines.embeddings.windows import Splitter
from worker.models.convert import embeddings, restart, speech
from worker.models.convert.checkpoint import Weights
from worker.models.convert.fetch import fetch
from worker.models.store import converted_model

TEXTS = ["Hola", "¿Dónde está la FACTURA?", "A man is playing a guitar. " * 20]


@pytest.fixture
def no_torch(monkeypatch):
    for name in ("sentence_transformers", "torch", "transformers"):
        monkeypatch.setitem(sys.modules, name, None)


def original(name):
    return fetch(name, print).folder


def test_whisper_is_what_ctranslate2s_own_converter_writes(tmp_path, request):
    from ctranslate2.converters import TransformersConverter

    source, ours, theirs = original("openai/whisper-tiny"), tmp_path / "a", tmp_path / "b"
    TransformersConverter(str(source)).convert(str(theirs), quantization="int8")
    request.getfixturevalue("no_torch")
    speech.convert(source, ours, "int8", print)
    for name in ("model.bin", "vocabulary.json"):
        assert (ours / name).read_bytes() == (theirs / name).read_bytes(), name
    config, expected = (json.loads((each / "config.json").read_text()) for each in (ours, theirs))
    assert config == {name: value for name, value in expected.items() if name != "loader"}


def plain_bert(folder, spread, outliers, **pooling):
    """In the layout of most published models, which sentence-transformers no longer writes."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    torch.manual_seed(0)
    letters = [chr(code) for code in range(33, 127)]
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{c}" for c in letters)]
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 2}
    config = BertConfig(vocab_size=200, num_hidden_layers=2, initializer_range=spread, **sizes)
    model = BertModel(config).requires_grad_(False)
    for layer in model.encoder.layer if outliers else ():
        # They meet an input that is always zero, but leave int8 no steps for the other weights.
        layer.intermediate.dense.bias[0] = -100
        layer.output.dense.weight[:, 0] = 1000
    model.save_pretrained(folder)
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    BertTokenizer(vocab=vocabulary, do_lower_case=False).save_pretrained(folder)
    paths = {"Transformer": "", "Pooling": "1_Pooling", "Normalize": "2_Normalize"}
    files = {
        "modules.json": [
            {"name": kind, "path": path, "type": f"sentence_transformers.models.{kind}"}
            for kind, path in paths.items()
        ],
        "sentence_bert_config.json": {"max_seq_length": 48, "do_lower_case": True},
        "config_sentence_transformers.json": {"prompts": {"query": "query: "}},
        "1_Pooling/config.json": {"word_embedding_dimension": 64, **pooling},
    }
    (folder / "1_Pooling").mkdir()
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    return folder


@pytest.mark.parametrize(
    ("spread", "pooling", "float32"),
    [
        (0.08, {"pooling_mode_mean_tokens": True, "include_prompt": False}, False),
        (0.3, {"pooling_mode_cls_token": True, "pooling_mode_max_tokens": True}, True),
    ],
    ids=["in int8", "one that int8 would spoil"],
)
def test_a_plain_bert_gives_the_vectors_of_sentence_transformers(
    tmp_path, request, spread, pooling, float32
):
    from sentence_transformers import SentenceTransformer

    source, target = (
        plain_bert(tmp_path / "bert", spread, float32, **pooling),
        tmp_path / "converted",
    )
    expected = SentenceTransformer(str(source), device="cpu").encode_query(TEXTS)
    request.getfixturevalue("no_torch")
    embeddings.convert(source, target, "int8", print)
    recipe = Recipe.read(target)
    windows = Splitter(target, recipe).split(TEXTS, "query", "truncate").windows
    found = ConvertedEncoder(target, recipe, "cpu", threads=1).encode(windows)
    assert recipe.float32 == float32
    assert (found * unit_length(expected)).sum(axis=1) == pytest.approx(1, abs=0.003)


def test_the_default_embedding_model_is_plain():
    assert embeddings._is_plain(original(DEFAULT_EMBEDDING_MODEL))


def test_another_model_is_told_the_command(tmp_path, no_torch):
    (tmp_path / "config.json").write_text('{"model_type": "mpnet"}')
    with pytest.raises(SetupError, match=r"pip install '\.\[torch\]'"):
        embeddings.convert(tmp_path, tmp_path / "converted", "int8", print)


def test_a_conversion_starts_again_once_torch_has_come(monkeypatch):
    monkeypatch.setattr(restart, "_BEGAN_WITH_TORCH", False)
    with pytest.raises(restart.TorchArrived):
        restart.require_torch(print)


CHAT = """
import sys
from pathlib import Path
sys.modules["torch"] = None
from worker.engines.language import prompts
assert "transformers" not in sys.modules, "it would never see a torch that came later"
from worker.models.convert.language import convert
convert(Path(sys.argv[1]), Path(sys.argv[2]), "int8", print)
"""


@pytest.mark.slow
def test_a_chat_model_is_converted_with_no_torch(tmp_path):
    name, target = "HuggingFaceTB/SmolLM2-135M-Instruct", tmp_path / "converted"
    subprocess.run([sys.executable, "-c", CHAT, original(name), target], check=True)
    usual = converted_model("language", name).folder
    for file in ("model.onnx", "recipe.json", "tokenizer.json"):
        assert (target / file).read_bytes() == (usual / file).read_bytes(), file


def test_shards_in_bfloat16_are_read_and_stray_files_are_not(tmp_path, no_torch):
    shards = {"a.weight": "1.safetensors", "b.weight": "2.safetensors"}
    for name, file in (shards | {"c.weight": "adapter.safetensors"}).items():
        save_file({name: np.array([1.5, -2], ml_dtypes.bfloat16)}, tmp_path / file)
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    weights = Weights.read(tmp_path, print)
    assert list(weights) == list(shards)
    found = weights.part("b")["weight"]
    assert (found.dtype, found.tolist()) == (np.float32, [1.5, -2])


def test_an_older_whisper_with_pickled_weights_and_no_tokenizer_json(tmp_path):
    import torch
    from safetensors.torch import load_file

    source = original("openai/whisper-tiny")
    left_out = shutil.ignore_patterns("*.safetensors", "tokenizer.json")
    older = shutil.copytree(source, tmp_path / "older", ignore=left_out)
    weights = load_file(source / "model.safetensors")
    weights["proj_out.weight"] = weights["model.decoder.embed_tokens.weight"]
    torch.save(weights, older / "pytorch_model.bin")
    speech.convert(older, tmp_path / "converted", "int8", print)
    usual = converted_model("speech", "tiny").folder
    for name in ("model.bin", "vocabulary.json"):
        assert (tmp_path / "converted" / name).read_bytes() == (usual / name).read_bytes(), name
