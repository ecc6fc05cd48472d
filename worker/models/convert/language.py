"""Converting a chat model: quantized for the CPU if its design is known, or else kept as it is."""

from pathlib import Path
from typing import Any

from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils.logging import disable_progress_bar

from worker.engines.language.recipe import ORIGINAL, RECIPE_FILE, TOKENIZER_FILE, Recipe
from worker.models.convert.decoder import is_known, write_decoder
from worker.models.store import Report
from worker.settings import PRECISION

_LONGEST_CONTEXT = 131_072


def convert(source: Path, target: Path, precision: str, report: Report) -> None:
    disable_progress_bar()
    tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    if not tokenizer.chat_template:
        raise ValueError("it has no chat template; name an instruction model")
    # In the type that they were saved in, the weights are mapped and not read into memory.
    model = AutoModelForCausalLM.from_pretrained(source, dtype="auto", trust_remote_code=False)
    recipe = _recipe(model, tokenizer)
    target.mkdir()
    if precision == PRECISION["cpu"] and is_known(model.config):
        write_decoder(model, recipe.context_tokens, target)
    else:
        model.save_pretrained(target / ORIGINAL)
    tokenizer.backend_tokenizer.save(str(target / TOKENIZER_FILE))
    (target / RECIPE_FILE).write_text(recipe.model_dump_json(), encoding="utf-8")


def _recipe(model: Any, tokenizer: Any) -> Recipe:
    config, advice = model.config.get_text_config(), model.generation_config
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
