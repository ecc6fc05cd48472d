"""Converted models against transformers, on tiny ones with random weights."""

import numpy as np
import pytest
import torch
from tokenizers import Tokenizer, models
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from worker.engines.language.networks import load_network
from worker.models.convert import decoder, rotations
from worker.models.convert.checkpoint import Weights
from worker.models.convert.language import convert
from worker.settings import PRECISION

TOKENS = np.random.default_rng(0).integers(100, size=40).tolist()
STEPS = [(0, 16), (16, 37), (37, 38), (38, 39), (39, 40)]
LLAMA_3 = {
    "rope_type": "llama3",
    "rope_theta": 100.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 16,
}
YARN = {
    "rope_type": "yarn",
    "rope_theta": 100.0,
    "factor": 4.0,
    "original_max_position_embeddings": 64,
}
GRANITE = {
    "attention_multiplier": 0.1,
    "embedding_multiplier": 12.0,
    "residual_multiplier": 0.22,
    "logits_scaling": 8.0,
}


def tiny(family, **changes):
    sizes = {
        "vocab_size": 100,
        "hidden_size": 128,
        "intermediate_size": 160,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 64,
        "pad_token_id": 0,
        "bos_token_id": 1,
        "eos_token_id": 2,
    }
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(family, **sizes | changes))
    for name, values in model.named_parameters():
        torch.nn.init.normal_(values, mean=float("norm" in name), std=0.1)
    return model.eval()


def write_decoder(model, folder):
    model.save_pretrained(folder / "source")
    decoder.write_decoder(model.config, Weights.read(folder / "source", print), 64, folder)


def worst_error(model, folder):
    """Relative to transformers' logits, when the text is read in steps."""
    with torch.inference_mode():
        expected = model(torch.tensor([TOKENS])).logits[0].numpy()
    read = load_network(folder, "cpu", 1).begin(len(TOKENS) + 3)
    return max(
        np.linalg.norm(read(TOKENS[start:end]) - expected[end - 1])
        / np.linalg.norm(expected[end - 1])
        for start, end in STEPS
    )


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        ("granite", GRANITE),
        ("llama", {"rope_parameters": LLAMA_3, "attention_bias": True, "mlp_bias": True}),
        ("mistral", {"sliding_window": None}),
        ("qwen2", {"tie_word_embeddings": True}),
        ("qwen3", {"head_dim": 64}),
        ("smollm3", {"no_rope_layer_interval": 2}),
    ],
)
def test_the_graph_computes_what_transformers_does(tmp_path, family, changes):
    model = tiny(family, **changes)
    assert decoder.is_known(model.config)
    write_decoder(model, tmp_path)
    assert worst_error(model, tmp_path) < 0.05
    assert decoder._weight_count(model.config) == pytest.approx(model.num_parameters(), rel=0.02)


@pytest.mark.parametrize(
    "rope",
    [
        {"rope_type": "default", "rope_theta": 5e6},
        {"rope_type": "linear", "rope_theta": 1e4, "factor": 4.0},
        LLAMA_3,
        YARN,
        YARN | {"attention_factor": 1.5, "beta_fast": 4.0, "beta_slow": 2.0, "truncate": False},
        YARN | {"mscale": 0.7, "mscale_all_dim": 1.0},
    ],
)
def test_positions_are_rotated_as_transformers_rotates_them(rope):
    model = tiny("llama", rope_parameters=dict(rope), max_position_embeddings=256)
    expected = model.model.rotary_emb(torch.zeros(1), torch.arange(256)[None])
    for table, wanted in zip(rotations.tables(model.config, 32, 256), expected, strict=True):
        np.testing.assert_allclose(table, wanted[0, :, :16], atol=1e-4)


@pytest.mark.parametrize("shared", [0, 1, 25])
def test_a_copied_start_gives_what_reading_it_would(tmp_path, shared):
    write_decoder(tiny("llama"), tmp_path)
    network = load_network(tmp_path, "cpu", 1)
    earlier, text = network.begin(35), network.begin(50)
    earlier(TOKENS[:shared] + [token ^ 1 for token in TOKENS[shared:30]])
    text.copy_start(earlier, TOKENS)
    assert text.tokens == TOKENS[:shared]
    expected = network.begin(50)(TOKENS)
    assert np.linalg.norm(text(TOKENS[shared:]) - expected) < 0.02 * np.linalg.norm(expected)


def test_4_bit_weights_are_laid_out_as_the_runtime_reads_them(tmp_path, monkeypatch):
    model = tiny("llama")
    for values in model.parameters():
        if values.ndim == 2:  # 4 bits hold these exactly, whichever sign the largest has
            levels = torch.randint(-7, 8, values.shape)
            levels[:, ::32] = -8
            values.data = levels * (torch.randint(2, (len(values), 1)) * 2 - 1) / 50
    monkeypatch.setattr(decoder, "_LEAST_WEIGHTS_FOR_4_BITS", 0)
    write_decoder(model, tmp_path)
    assert worst_error(model, tmp_path) < 0.05


def saved(model, folder, template):
    model.save_pretrained(folder)
    tokenizer = Tokenizer(models.BPE({"a": 0}, []))
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, chat_template=template).save_pretrained(
        folder
    )
    return folder


@pytest.mark.parametrize(
    ("family", "changes", "device"),
    [
        ("mistral", {"sliding_window": 8}, "cpu"),
        ("gemma", {"head_dim": 32}, "cpu"),
        ("smollm3", {}, "cuda"),
    ],
)
def test_another_design_or_a_gpu_keeps_the_original_weights(tmp_path, family, changes, device):
    model = tiny(family, **changes)
    source = saved(model, tmp_path / "source", "{{ messages }}")
    convert(source, tmp_path / "converted", PRECISION[device], print)
    assert worst_error(model, tmp_path / "converted") < 1e-4


def test_a_model_that_cannot_chat_is_refused(tmp_path):
    source = saved(tiny("llama"), tmp_path / "source", None)
    with pytest.raises(ValueError, match="no chat template"):
        convert(source, tmp_path / "converted", PRECISION["cpu"], print)
