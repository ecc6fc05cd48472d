"""The parts of the daemon that routes use. `deck/daemon.py` builds them."""

from dataclasses import dataclass

from starlette.requests import HTTPConnection

from deck.admin.doctor import Doctor
from deck.admin.retention import Retention
from deck.alfred.alfred import Alfred
from deck.alfred.run import Services
from deck.batches.runner import BatchRunner
from deck.home import Home
from deck.monitoring.metrics import Metrics
from deck.notario.notario import Notario
from deck.sentinel.sentinel import Sentinel
from deck.sherpa.sherpa import Sherpa
from deck.sherpa.watching.watcher import Watcher


@dataclass(frozen=True)
class Parts:
    home: Home
    services: Services
    alfred: Alfred
    doctor: Doctor
    batches: BatchRunner
    sherpa: Sherpa
    watcher: Watcher
    sentinel: Sentinel
    notario: Notario
    retention: Retention
    metrics: Metrics


def parts_of(connection: HTTPConnection) -> Parts:
    parts: Parts = connection.app.state.parts
    return parts
