"""What the pages say, against the ledger."""

import base64
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import psycopg
import pytest
from lxml import html

from contract.modules import MODULES
from deck.console import wording
from deck.console.options import options_of
from ledger.db.database import as_json
from ledger.db.migrate import apply_missing, migrations
from ledger.log.tallies import EVERYONE
from tests.deck.console.support import HOSTILE, OVERVIEW, PAGES, Session
from tests.support import audio
from tests.support.batches import finished, statuses, submit
from tests.support.deck import embedding, eventually, speech
from tests.support.ledgers import copy_trace, hashing, post

CLIP = audio.wav(audio.speech(2)[0])


def trace_of(reply):
    return reply["envelope"]["trace_id"]


def listed(session, path, **query):
    """The link of every row, through every page."""
    page, links = session.page(path, **query), []
    while True:
        links += page.xpath("//a[@class='whole-row']/@href")
        if not (older := page.xpath("//a[@rel='next']/@href")):
            return links
        page = session.page(older[0])


def test_the_overview_agrees_with_the_ledger_at_once(deck, user, session, pod):
    deck.configure(
        {"budgets": {"per_user": {"daily": 2}}, "breaker": {"failures": 1, "cooldown_ms": 600_000}}
    )
    for number in range(3):
        user.execute(speech(CLIP, {"prompt": str(number)}))
    user.execute(speech(b"not audio"), 400)
    assert "Healthy" in session.text(OVERVIEW, "targets")
    pod.behaviour = 500
    fell_back = user.execute(speech(CLIP, context={"human_readable": "call.wav"}))

    costs = user.get("/v1/costs").json()
    spent = wording.money(costs["total_usd"])
    assert costs["self_hosted_share"] == 0.75
    assert spent != "$0.00"
    for span in ("now", "day", "week", "month"):
        assert session.text(OVERVIEW, "totals", span=span).startswith(
            "Requests 5 1 fell back · 1 failed Kept self-hosted 75% 3 of 4 answered requests "
            f"Left for a provider 1 To groq Spent {spent}"
        )
    assert f"Today {spent} of $2.00" in session.text(OVERVIEW, "budgets")
    assert f"$0.00 self-hosted · {spent} external" in session.text(OVERVIEW, "chart-spend")
    took = wording.duration(user.steps(fell_back)[-1]["duration_ms"])
    assert f"{took} external" in session.text(OVERVIEW, "chart-latency")
    assert "call.wav To groq. The self-hosted target" in session.text(OVERVIEW, "external")
    assert "Transcription: the last call failed Breaker open" in session.text(OVERVIEW, "targets")

    trace = f"/console/traces/{trace_of(fell_back)}"
    why = fell_back["status"]["deployment_used"]["original_error"]
    assert f"so DECK turned to groq. Technical details {why}" in session.text(trace)
    post(deck.owner, "/v1/seal")
    assert "Audit Passed Seal Sealed" in session.text(trace)
    assert session.get(f"{trace}/proof").json() == user.get(f"/v1{trace[8:]}/proof").json()


def test_a_failed_call_to_a_provider_counts_as_having_left(user, session, api):
    api.behaviour = 401
    reply = user.execute(speech(CLIP, deployment={"tier_preference": ["EXTERNAL", "SELF_HOSTED"]}))
    assert reply["status"]["deployment_used"]["tier_used"] == "SELF_HOSTED"
    assert "Left for a provider 1 To groq, openai" in session.text(OVERVIEW, "totals")


def test_a_webhook_counts_as_having_left(deck, user, session, api):
    deck.vault.set("webhook", "whsec_" + base64.b64encode(bytes(24)).decode())
    deck.configure({"sherpa": {"webhook": {"url": api.url}}})
    post(user, "/events", event_type="call_intent_detected", payload={})
    eventually(lambda: "To webhook" in session.text(OVERVIEW))


def test_filters_and_pages_give_each_request_once_and_in_order(deck, user, session):
    copy_trace(deck, trace_of(user.execute(hashing())), 30)
    rare = trace_of(user.execute(speech(b"not audio"), 400))
    copy_trace(deck, trace_of(user.execute(embedding("hola"))), 30)
    with ThreadPoolExecutor() as pool:
        totals = set(pool.map(lambda _: session.text(OVERVIEW, "totals")[:12], range(4)))
    assert totals == {"Requests 63 "}

    def ids(**filters):
        return [link[-36:] for link in listed(session, "/console/traces", **filters)]

    ended = user.get("/v1/traces", params={"limit": 100}).json()["requests"]
    assert ids() == [each["trace_id"] for each in ended]
    assert ids(module_name="HASHER") == ids()[-31:]
    assert ids(status_code="ERROR") == ids(tier="NONE") == [rare]
    assert ids(tier="EXTERNAL") == ids(until="2020-01-01") == []
    assert session.get("/console/traces", params={"id": rare}).headers["location"].endswith(rare)


def test_each_period_counts_its_own_requests_and_old_tallies_go(deck, user, session):
    trace_id = trace_of(user.execute(hashing()))
    for ago in ("2 hours", "3 days", "20 days", "90 days"):
        copy_trace(deck, trace_id, 1, timestamp_created=f"now() - interval '{ago}'")
    for count, span in enumerate(("now", "day", "week", "month"), 1):
        assert session.text(OVERVIEW, "totals", span=span).startswith(f"Requests {count} ")
    deck.sql(
        "UPDATE tallies SET starts_at = starts_at - interval '1 year'"
        " WHERE user_id = %s AND period <> 'ever'",
        user.user_id,
    )
    user.execute(hashing("again"))
    assert "6 requests" in session.text("/console/traces")
    assert len(deck.sql("SELECT FROM tallies WHERE user_id = %s", user.user_id)) == 4


def test_findings_of_one_moment_page_without_loss(deck, user, session):
    user.execute(hashing())
    deck.sql(
        "INSERT INTO audit_results (user_id, trace_id, run_id, step_id, auditor, rule, message)"
        " SELECT user_id, trace_id, run_id, gen_random_uuid(), 'LIGHT', 'test', ''"
        " FROM audits, generate_series(1, 60) WHERE user_id = %s",
        user.user_id,
    )
    links = listed(session, "/console/audit")
    assert len(links) == len(set(links)) == 60


def test_erasure_keeps_the_owners_totals_and_drops_the_users(deck, user, session, owner):
    trace_id = trace_of(user.execute(hashing(context={"human_readable": "payslip"})))
    assert "payslip" in owner.text("/console/traces")
    post(deck.owner, "/v1/erasures", user=user.user_id, rewrite_files=False)
    (ended,) = deck.sql(
        "SELECT (SELECT count(*) FROM requests) AS in_the_ledger, sum(requests) + ("
        "  SELECT count(*) FROM untallied JOIN steps USING (step_id) WHERE step_type <> 'NOTIFY'"
        ") AS counted FROM tallies WHERE (user_id, period) = (%s, 'ever')"
        " AND module_name <> 'SHERPA'",
        EVERYONE,
    )
    assert ended["counted"] == ended["in_the_ledger"]
    for table in ("tallies", "latencies", "endings", "sign_ins"):
        assert not deck.sql(f"SELECT FROM {table} WHERE user_id = %s", user.user_id)
    assert trace_id in owner.get("/console/traces").text
    assert "payslip" not in owner.text("/console/traces") + owner.text(
        f"/console/traces/{trace_id}"
    )


def test_an_upgrade_queues_the_requests_that_the_ledger_already_has(deck):
    """As a login that row-level security binds."""
    deck.sql("CREATE ROLE upgrader")
    deck.sql("CREATE DATABASE upgraded OWNER upgrader")
    with psycopg.connect(deck.database_url, dbname="upgraded") as connection:
        connection.execute("CREATE EXTENSION vector; SET ROLE upgrader")
        apply_missing(
            connection, {name: sql for name, sql in migrations().items() if name < "0008"}
        )
        ids = [uuid4(), uuid4()]
        ending = {"run_id": str(uuid4()), "step_type": "ERROR", "status_code": "ERROR"}
        connection.execute("SET LOCAL deck.user_id = 'all'")
        connection.execute("INSERT INTO users (user_id) VALUES (%s)", ids[:1])
        connection.execute("INSERT INTO traces (user_id, trace_id) VALUES (%s, %s)", ids)
        steps = as_json([ending | {"module_name": "HASHER"}])
        connection.execute("SELECT append_steps(%s, %s, '{}', %s)", [*ids, steps])
        connection.commit()
        apply_missing(connection, migrations())
        assert connection.execute("TABLE untallied").rowcount == 1


def test_a_recording_is_served_in_ranges_and_never_as_a_page(session, pod):
    page = html.fromstring(session.run("ASR_ENGINE", session.upload('é"\r\n.html', CLIP))["html"])
    (source,) = page.xpath("//audio/@src")
    whole = session.get(source)
    assert whole.content == CLIP
    assert whole.headers["content-type"] == "application/octet-stream"
    assert (
        whole.headers["content-disposition"] == "attachment; filename*=UTF-8''%C3%A9%22%0D%0A.html"
    )
    assert "sandbox" in whole.headers["content-security-policy"]
    for asked, part in (
        ("70000-70009", CLIP[70_000:70_010]),
        ("5-", CLIP[5:]),
        ("9-9999999", CLIP[9:]),
    ):
        reply = session.get(source, headers={"Range": f"bytes={asked}"})
        assert (reply.status_code, reply.content) == (206, part)
    assert session.get(source, headers={"Range": f"bytes={len(CLIP)}-"}).status_code == 416
    (subtitles,) = page.xpath("//a[.='SRT']/@href")
    assert session.get(subtitles).text.startswith("1\n00:00:00,000 --> ")


def test_secret_content_does_not_pass_through_a_proxy(session):
    remote = {"X-Forwarded-For": "203.0.113.9"}
    page = html.fromstring(session.run("HASHER", text="pin", sensitivity="SECRET")["html"])
    (download,) = page.xpath("//a[.='JSON']/@href")
    for path in (download, download.replace("as.json", "input"), download.replace("/as.json", "")):
        assert session.get(path).status_code == 200
        assert session.get(path, headers=remote).status_code == 403


@pytest.mark.parametrize("terms", [{"sensitivity": "HIGH"}, {"mode": "SELF_HOSTED"}])
def test_the_chosen_terms_keep_a_file_from_providers(session, pod, api, terms):
    pod.behaviour = 500
    outcome = session.run("ASR_ENGINE", session.upload("a.wav", CLIP), **terms)
    assert "groq" in outcome["details"]
    assert not api.calls
    assert "Fail" in session.text(outcome["trace"])


@pytest.mark.parametrize(
    ("module", "text", "options", "shown"),
    [
        ("FIELD_EXTRACTOR", "Invoice 7\nTotal: $1,160.00", {"rules_only": "true"}, "1,160.00"),
        ("SUMMARIZER", "The boiler broke. We rang the plumber.", {}, "We rang the plumber"),
        (
            "TASK_EXTRACTOR",
            "Ana will send the report tomorrow.",
            {"today": "2030-01-01"},
            "Jan 2, 2030",
        ),
        (
            "FIELD_EXTRACTOR",
            "Invoice 7\nDescription    Qty    Amount\nTiles    2    $1,160.00\nTotal: $1,160.00",
            {"rules_only": "true"},
            "Tiles × 2 1,160.00",  # noqa: RUF001
        ),
        ("CLASSIFIER", "A bill", {"labels": '["bills", "pets"]'}, "pets"),
        ("EMBEDDINGS", '["uno", "dos"]', {}, "384 numbers"),
        ("OUTPUT_ADAPTER", '[{"a": 1}]', {"format": "csv"}, "CSV file"),
        ("AVATAR_GEN", "Ana Ruiz", {"size": "32"}, "PNG file"),
        ("CHAT", "Hello", {}, "Good day"),
        ("TTS_ENGINE", "Hello", {"format": "wav"}, "WAV file"),
        ("ID_CONSOLIDATION", '[{"id": "1", "name": "Ana Ruiz"}]', {}, "Ana Ruiz"),
    ],
)
def test_each_kind_of_result_is_shown_and_downloads(session, pod, module, text, options, shown):
    pod.results["CHAT"] = {"text": "Good day", "finish_reason": "stop"}
    sound = base64.b64encode(bytes(4800)).decode()
    pod.results["TTS_ENGINE"] = {
        "audio": sound,
        "format": "pcm",
        "duration_s": 0.1,
        "language": "en",
    }
    fields = {f"option.{name}": value for name, value in options.items()}
    outcome = session.run(module, text=text, **fields)
    assert "html" in outcome, outcome
    page = html.fromstring(outcome["html"])
    assert shown in page.text_content()
    for link in page.xpath("//@href | //@src"):
        assert session.get(link).raise_for_status().content


@pytest.mark.parametrize("module", MODULES.values(), ids=MODULES)
def test_a_form_left_as_it_is_gives_the_modules_defaults(module):
    sent = {
        each.name: str(each.default).lower() if each.kind == "switch" else each.default
        for each in options_of(module.name)
        if each.kind in ("switch", "choice") and each.default is not None
    }
    assert module.options.model_validate(sent) == module.options()


def test_several_files_make_a_batch_that_can_be_cancelled_and_retried(user, session, pod):
    pod.behaviour = "stuck"
    uploads = [session.upload(f"{number}.txt", b"text %d" % number) for number in range(2)]
    path = session.run("EMBEDDINGS", *uploads)["open"]
    eventually(lambda: "2 running" in session.text(path))
    assert "In progress" in session.text("/console/traces")
    session.submit(f"{path}/cancel")
    assert "2 cancelled" in session.text("/console/batches")
    assert "1.txt Cancelled" in session.text(path, troubled=True)
    eventually(lambda: "In progress" not in session.text("/console/traces"))
    pod.behaviour = "ok"
    session.submit(f"{path}/retry")
    assert statuses(finished(user, path[-36:])) == ["SUCCESS"] * 2
    assert "1.txt" not in session.text(path, troubled=True)
    assert session.get(f"{path}/results").text.count("\n") == 2


@pytest.mark.parametrize("has_email", [True, False])
def test_pages_and_forms_name_the_user_that_they_act_for(deck, owner, has_email):
    email = f"{uuid4().hex}@example.com"
    with deck.add_user(email) as ana:
        if not has_email:
            deck.sql("UPDATE users SET email = NULL WHERE email = %s", email)
        name = email if has_email else ana.user_id
        paths = {"Memories": "/", "State": "/console/state", "Traces": "/console/traces"}
        for section, path in paths.items():
            assert owner.page(path, user=ana.user_id).findtext(".//h1") == f"{section} of {name}"
            assert owner.page(path).findtext(".//h1") == section

        form = owner.page("/", user=ana.user_id).get_element_by_id("writing")
        assert form.findtext(".//label").strip() == f"A note for {name}"
        saved = owner.post(form.action, data=dict(form.form_values()) | {"content": "Buy figs"})
        assert [each["content"] for each in ana.get("/memories").json()["memories"]] == ["Buy figs"]

        (path,) = listed(owner, saved.headers["location"])
        assert f"Forget this memory of {name}?" in owner.text(path)
        assert name in owner.text(f"/console/traces/{trace_of(ana.execute(hashing()))}")


def test_the_timeline_pages_and_filters(user, session):
    post(user, "/events", event_type="user_goal_declared", payload={"goal_text": "Run a marathon"})
    for number in range(26):
        post(user, "/events", event_type="task_completed", payload={"text": f"Lap {number}."})
    page = session.page("/console/state", event_type="task_completed")
    assert "Run a marathon" in page.text_content()
    older = session.text(page.xpath("//a[@rel='next']/@href")[0])
    assert ("Lap 0." in older, "Lap 1." in older) == (True, False)


def test_users_text_stays_text(deck, pod, owner):
    pod.text = HOSTILE
    email = f'{uuid4().hex}"><script>@example.com'
    with deck.add_user(email) as user, Session(deck.url, user.token) as session:
        named = {"context": {"human_readable": HOSTILE}}
        trace_id = trace_of(user.execute(speech(CLIP, {"language": "es"}, **named)))
        batch_id = submit(user, [embedding("hola", **named), {"routing": {"module": HOSTILE}}])
        items = finished(user, batch_id)["items"]
        memory = post(user, "/memories", content=HOSTILE, metadata={HOSTILE: [{"items": HOSTILE}]})
        payload = {"goal_text": HOSTILE, HOSTILE: HOSTILE}
        post(user, "/events", event_type="user_goal_declared", payload=payload)
        showing = [
            *(f"/console/{part}/{trace_id}" for part in ("traces", "results")),
            *(f"/console/batches/{batch_id}", f"/console/memories/{memory['memory_id']}"),
            *("/", "/console/state"),
        ]
        for path in showing:
            assert HOSTILE in session.text(path), path
        others = [*PAGES, f"/console/traces/{items[1]['trace_id']}"]
        replies = [session.get(path) for path in showing + others] + [
            *(owner.get(path) for path in others),
            session.get(
                session.submit("/console/memories/search", query=HOSTILE).headers["location"]
            ),
            session.get("/console/sign-in", params={"then": HOSTILE}),
            session.get("/console/traces", params={"module_name": HOSTILE, "tier": HOSTILE}),
        ]
    for reply in replies:
        page = html.fromstring(reply.raise_for_status().text)
        assert not page.xpath("//script[not(@src)] | //*[@onerror or @style]"), reply.url


@pytest.mark.parametrize(
    ("shown", "text"),
    [
        (wording.money(0), "$0.00"),
        (wording.money(0.05), "$0.05"),
        (wording.money(0.00011111), "$0.00011"),
        (wording.money(2e-8), "$0.00000002"),
        (wording.money(1234.5), "$1,234.50"),
        (wording.money(0, 1), "unknown"),
        (wording.money(2, 1), "≥ $2.00"),
        (wording.percent(0.999999), ">99.9%"),
        (wording.percent(1), "100%"),
        (wording.duration(999.7), "1 s"),
        (wording.clock(3725), "1:02:05"),
    ],
)
def test_figures_are_never_rounded_into_something_else(shown, text):
    assert shown == text
