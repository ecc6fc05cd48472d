"""Converting a chat model: quantized for the CPU if its design is known, or else kept as it is."""

from pathlib import Path
from typing import Any

from transformers import AutoConfig, AutoTokenizer, GenerationConfig
from transformers.utils.logging import disable_progress_bar

from worker.engines.language.recipe import ORIGINAL, RECIPE_FILE, TOKENIZER_FILE, Recipe
from worker.models.convert.checkpoint import Weights
from worker.models.convert.decoder import is_known, write_decoder
from worker.models.convert.restart import require_torch
from worker.models.store import Report
from worker.settings import PRECISION

_LONGEST_CONTEXT = 131_072


def convert(source: Path, target: Path, precision: str, report: Report) -> None:
    tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    if not tokenizer.chat_template:
        raise ValueError("it has no chat template; name an instruction model")
    config = AutoConfig.from_pretrained(source, trust_remote_code=False)
    has_advice = (source / "generation_config.json").exists()
    advice = (
        GenerationConfig.from_pretrained(source)
        if has_advice
        else GenerationConfig.from_model_config(config)
    )
    recipe = _recipe(config.get_text_config(), advice, tokenizer)
    target.mkdir()
    if precision == PRECISION["cpu"] and is_known(config):
        write_decoder(config, Weights.read(source, report), recipe.context_tokens, target)
    else:
        require_torch(report)
        from transformers import AutoModelForCausalLM

        disable_progress_bar()
        # In the type that they were saved in, the weights are mapped and not read into memory.
        model = AutoModelForCausalLM.from_pretrained(source, dtype="auto", trust_remote_code=False)
        model.save_pretrained(target / ORIGINAL)
    tokenizer.backend_tokenizer.save(str(target / TOKENIZER_FILE))
    (target / RECIPE_FILE).write_text(recipe.model_dump_json(), encoding="utf-8")


def _recipe(config: Any, advice: Any, tokenizer: Any) -> Recipe:
    ends = advice.eos_token_id if isinstance(advice.eos_token_id, list) else [advice.eos_token_id]
    named = tokenizer.special_tokens_map.items()
    return Recipe(
        template=tokenizer.get_chat_template(),
        named_tokens={name: token for name, token in named if isinstance(token, str)},
        end_tokens=sorted({*ends, tokenizer.eos_token_id} - {None}),
        vocabulary_size=config.vocab_size,
        context_tokens=min(config.max_position_embeddings, _LONGEST_CONTEXT),
        temperature=(advice.temperature or 1) if advice.do_sample else 0,
        top_p=advice.top_p or 1,
    )
