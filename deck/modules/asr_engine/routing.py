"""ASR_ENGINE's routing."""

from dataclasses import replace

from contract.modules.asr_engine import AsrOptions
from deck.alfred.routing.rules import RoutingRules
from deck.alfred.routing.targets import Candidate


class SpeechRouting(RoutingRules[AsrOptions]):
    def adapted(self, candidate: Candidate, options: AsrOptions) -> Candidate:
        """Voices have a queue, a breaker and a model of their own at each worker."""
        if not options.voice_key:
            return candidate
        return replace(candidate, target=replace(candidate.target, instance="ASR_SPEAKERS"))
