"""CHAT in the worker. No task depends on an earlier one."""

import numpy as np

from contract.errors import Unsupported
from contract.modules.chat import ChatOptions, read_messages
from contract.runtime.extras import TORCH_EXTRA
from worker.engines.base import Answer, Control, Engine, Host, Task
from worker.engines.cpu_priority import SPEECH
from worker.engines.language.generation import Generation, Sampler
from worker.engines.language.networks import load_network
from worker.engines.language.prompt_cache import PromptCache
from worker.engines.language.prompts import Prompter
from worker.engines.language.recipe import ORIGINAL, Recipe
from worker.engines.language.reply import Reply, callable_tools, must_call
from worker.engines.language.vocabulary import Vocabulary
from worker.models.store import converted_model
from worker.settings import DEFAULT_CHAT_MODEL

_DEFAULT_MAX_TOKENS = 4096
_CONTEXT_TOKENS = {"cpu": 8192, "cuda": 32_768}
_STEP_TOKENS = {"cpu": 64, "cuda": 2048}


class LanguageEngine(Engine[ChatOptions]):
    def __init__(self, host: Host) -> None:
        settings, self.device = host.settings, host.device
        name = settings.chat_model or DEFAULT_CHAT_MODEL
        self.model = converted_model("language", name, host.device, host.report)
        if (self.model.folder / ORIGINAL).exists():
            TORCH_EXTRA.require(host.report)
        host.report(f"Loading {name}")
        self._recipe = Recipe.read(self.model.folder)
        wanted = settings.chat_context or _CONTEXT_TOKENS[host.device]
        self._context_tokens = min(wanted, self._recipe.context_tokens)
        self._step_tokens = _STEP_TOKENS[host.device]
        self._vocabulary = Vocabulary(self.model.folder, self._recipe)
        self._prompter = Prompter(self._recipe, self._vocabulary, self._context_tokens)
        self._network = load_network(self.model.folder, host.device, settings.threads)
        self._on_cpu = host.device == "cpu"
        self._prompt_cache = PromptCache()
        # Running once proves that the device works.
        self._network.begin(1)([0])

    def run(self, task: Task[ChatOptions], control: Control) -> Answer:
        options, knows_tools = task.options, self._prompter.knows_tools
        tools = callable_tools(options)
        if tools and not knows_tools and not must_call(options):
            raise Unsupported(
                f"{self.model.name} cannot decide when to call a tool: its template has no "
                "<tool_call> form. Set tool_choice to `required` or to one function, or name "
                "another model in WORKER_CHAT_MODEL."
            )
        prompt = self._prompter.tokens(read_messages(task.content, task.type), tools)
        room = min(options.max_tokens or _DEFAULT_MAX_TOKENS, self._context_tokens - len(prompt))
        read = self._network.begin(len(prompt) + room)
        sampler = self._sampler(options)
        check = SPEECH.giving_way(control.check) if self._on_cpu else control.check
        with self._prompt_cache.resuming(options.prompt_cache_key, read, prompt) as unread:
            generation = Generation(read, unread, room, sampler, self._step_tokens, check)
            reply = Reply(generation, self._vocabulary, options, knows_tools, control.emit)
            completion = reply.write()
        return Answer(
            data=completion.model_dump(mode="json"),
            model=self.model,
            tokens_input=len(prompt),
            tokens_output=len(generation.written),
        )

    def _sampler(self, options: ChatOptions) -> Sampler:
        """Data for a program gains nothing from variety."""
        is_data = options.response_schema is not None or callable_tools(options)
        usual = 0 if is_data else self._recipe.temperature
        return Sampler(
            temperature=usual if options.temperature is None else options.temperature,
            top_p=self._recipe.top_p if options.top_p is None else options.top_p,
            frequency_penalty=options.frequency_penalty or 0,
            presence_penalty=options.presence_penalty or 0,
            random=np.random.default_rng(None if options.seed is None else options.seed % 2**64),
        )
