import contextlib

from contract.errors import CostRefusal, TargetFailure
from contract.modules.chat import CHAT, Completion
from deck.alfred.steps import Steps
from deck.alfred.work import Work
from deck.modules.chat.questions import has_language_model
from tests.deck.modules.chat.toys import SHOUT, Text


class ByLine(Work):
    async def do(self, run, content):
        steps, texts = Steps(run), []
        for index, line in enumerate((await content.read()).splitlines()):
            texts.append((await steps.send("text", line, {"piece": index})).as_(Text).text)
        return steps.outcome(Text(text="|".join(texts)))


class Digesting(Work):
    """The worker first, then a language model twice if there is one, or else a rule."""

    async def do(self, run, content):
        steps = Steps(run)
        text = (await steps.child(SHOUT, self.type, content)).as_(Text).text
        if has_language_model(steps):
            options = {"use_default_model": False, "max_tokens": 10}
            with contextlib.suppress(TargetFailure, CostRefusal):
                for _ in range(2):
                    answer = await steps.child(CHAT, "text", text, options)
                return steps.outcome(Text(text=answer.as_(Completion).text))
        return steps.outcome(await steps.compute(lambda: Text(text=text[:5]), model="rule"))
