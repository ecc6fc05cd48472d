"""Telling the owner's CRM of commercial signals, as Standard Webhooks."""

import contextlib
from datetime import UTC, datetime, timedelta
from uuid import UUID

import aiohttp
import orjson
from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook

from contract.base import Mode
from contract.errors import DeckError, PolicyRefusal, SetupError, TargetFailure, TargetUnavailable
from contract.payload import sha256_of
from deck.config.schema import WEBHOOK_KEY, unset_variable
from deck.sherpa import chores_table
from deck.sherpa.chores_table import Chore
from deck.sherpa.events import events_table
from deck.sherpa.events.events_table import Event, EventOfProduct
from deck.sherpa.sherpa import Sherpa
from ledger.log.journal import Journal
from ledger.log.leases import LEASE

MOST_TRIES = 80
"""About three days."""
LONGEST_PAUSE_S = 3600

_SHARED_COLUMNS = {"event_id", "product", "session_id", "playbook_id"}
_SHARED_KEYS = ("interest_level", "related_offer")
_TIMEOUT = aiohttp.ClientTimeout(total=10)


async def deliver_due(sherpa: Sherpa) -> None:
    while True:
        async with sherpa.database.transaction("all") as transaction:
            if not (chore := await chores_table.claim(transaction, "notify", LEASE)):
                return
            event = await events_table.get(transaction, chore.user_id, chore.event_id)
        await _deliver(sherpa, chore, event)


async def _deliver(sherpa: Sherpa, chore: Chore, event: EventOfProduct) -> None:
    """Each try is a NOTIFY step in a trace that has the event's id."""
    body = _body(chore.user_id, event)
    journal = Journal(sherpa.ledger, chore.user_id, event.event_id)
    journal.common |= {"module_name": "SHERPA", "data_sensitivity": event.sensitivity}
    finish = journal.begin(
        "NOTIFY",
        provider_used="webhook",
        retries=chore.tries - 1,
        output_hash=sha256_of(body),
        detail={"event_type": event.event_type},
    )
    await journal.commit()
    done = True
    try:
        await _post(sherpa, event, body)
        finish("SUCCESS")
    except DeckError as error:
        finish("ERROR", error_code=error.code, error_message=error.message)
        done = isinstance(error, PolicyRefusal) or chore.tries >= MOST_TRIES
    if done:
        chores_table.finish_with_steps(journal, chore.chore_id)
    else:
        delay = timedelta(seconds=min(2**chore.tries, LONGEST_PAUSE_S))
        # Set aside, so that a CRM that is down for days does not keep an idle daemon running.
        waiting = "RETRYING" if delay > timedelta(minutes=10) else None
        chores_table.postpone_with_steps(journal, chore.chore_id, delay, waiting)
    await journal.close()


def _body(user_id: UUID, event: EventOfProduct) -> bytes:
    """Says which signal it is and whose, but never what the user said."""
    data = event.model_dump(include=_SHARED_COLUMNS) | {"user_id": user_id}
    data |= {name: event.payload.get(name) for name in _SHARED_KEYS}
    message = {"type": event.event_type, "timestamp": event.created_at, "data": data}
    return orjson.dumps(message, option=orjson.OPT_UTC_Z)


async def _post(sherpa: Sherpa, event: Event, body: bytes) -> None:
    config = sherpa.config
    if config.sherpa.webhook is None:
        raise PolicyRefusal("The webhook is no longer configured")
    sensitivity = event.sensitivity.at_least(config.security.min_sensitivity)
    if event.mode is Mode.SELF_HOSTED or sensitivity.rank > config.security.external_ceiling.rank:
        raise PolicyRefusal("The event's mode or sensitivity keeps it on this server")
    if variable := unset_variable(url := config.sherpa.webhook.url):
        raise SetupError(f"The webhook is disabled: {variable} is not set")
    message_id, now = f"msg_{event.event_id.hex}", datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": _signer(sherpa).sign(message_id, now, body),
    }
    try:
        async with (
            aiohttp.ClientSession(timeout=_TIMEOUT) as session,
            session.post(url, data=body, headers=headers, allow_redirects=False) as reply,
        ):
            if not 200 <= reply.status < 300:
                raise TargetFailure(f"The webhook answered HTTP {reply.status}")
    except (aiohttp.ClientError, TimeoutError) as error:
        raise TargetUnavailable(f"The webhook is out of reach ({type(error).__name__})") from None


def _signer(sherpa: Sherpa) -> Webhook:
    with contextlib.suppress(ValueError, EmptyWebhookSecretError):
        return Webhook(sherpa.vault.secrets().get(WEBHOOK_KEY, ""))
    raise SetupError(f"The webhook needs a whsec_ secret: deck vault set {WEBHOOK_KEY}")
