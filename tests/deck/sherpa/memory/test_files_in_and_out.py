"""Adding, correcting, exporting and asking, through the commands and MCP."""

import csv
import io
import json
import os
import re
import sys
import zipfile
from decimal import Decimal

import docx
import pytest

from deck.cli.main import main
from tests.deck.modules.documents.samples import pdf
from tests.deck.sherpa.test_mcp import over_http, refusal, use
from tests.support import audio
from tests.support.deck import eventually

SAID = [
    (0, "A", "Good morning to everybody."),
    (1, "B", "Marta Bidal signs the lease."),
    (2.5, "A", "The pianos arrive in October."),
]
LEASE = pdf([(20, 30, "Lease of the shop in Elm Street")], [(20, 30, "The deposit is 950 euros.")])


def invoice(number, day, issuer, total):
    lines = [issuer, f"Factura nº {number}", f"Fecha: {day}", f"Total a pagar {total} €"]
    return [(30, 30 + 25 * row, text) for row, text in enumerate(lines)]


@pytest.fixture
def cli(deck, ana, tmp_path, monkeypatch, capsys):
    """The command in this process, as Ana. It gives stdout and stderr."""
    for name in os.environ.keys() - deck.env.keys() - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    for name, value in (deck.env | {"DECK_TOKEN": ana.token}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["deck", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        assert ended.value.code == status, printed
        return printed

    return run


@pytest.fixture
def meeting(cli, ana, pod, tmp_path):
    segments = [{"start": at, "end": at + 1, "text": text} for at, _, text in SAID]
    text = " ".join(text for *_, text in SAID)
    heard = {"text": text, "language": "en", "duration_s": 4, "segments": segments}
    pod.results = {"ASR_ENGINE": heard}
    (tmp_path / "meeting.wav").write_bytes(audio.wav(audio.speech(4)[0]))
    memory_id = cli("memory", "add", "meeting.wav", "--wait").out.strip()
    names = [f"--line-speaker={n}={speaker}" for n, (_, speaker, _) in enumerate(SAID, 1)]
    cli("memory", "edit", memory_id, *names)
    return memory_id


def test_a_folder_is_added_and_each_failure_is_named(cli, ana, tmp_path):
    (folder := tmp_path / "papers").mkdir()
    files = {"lease.pdf": LEASE, "copy.pdf": LEASE, "cut.pdf": LEASE[:60], "~$a.docx": b"lock"}
    for name, content in (files | {"empty.txt": b""}).items():
        (folder / name).write_bytes(content)
    assert "Did you mean papers?" in cli("memory", "add", "paper", status=1).err
    done = cli("memory", "add", "papers", "--wait", "--tag", "shop", status=1)
    for line in (
        "lease.pdf: already a memory",
        "empty.txt: The file is empty",
        "cut.pdf: failed: ",
        "Added: 2. Already there: 1. Refused: 1. Not read: 1.",
        "keeps its title, date and tags",
    ):
        assert line in done.err
    (failed,) = ana.memories(status="failed")
    assert failed["error"]["message"] in cli("memory", "list", "--status", "failed").out
    assert "not been read" in cli("memory", "export", failed["memory_id"], status=1).err

    (lease,) = (each["memory_id"] for each in ana.memories(status="ready"))
    assert "page 2" in cli("ask", "How much is the deposit?", "--passages").out
    cli(
        "memory", "edit", lease, "--replace", "950=1,050", "--untag", "shop", "--date", "2020-05-31"
    )
    assert (
        "## Page 2\n\nThe deposit is 1,050" in cli("memory", "export", lease, "--format", "md").out
    )
    assert lease in cli("memory", "list", "--until", "2020-05-31").out
    assert lease not in cli("memory", "list", "--tag", "shop").out
    cli("memory", "export", lease, "back.pdf")
    over_it = "memory", "export", lease, "back.pdf"
    assert "--force" in cli(*over_it, "--format=txt", status=1).err
    assert "Only a recording" in cli(*over_it, "--format=srt", "--force", status=1).err
    assert (tmp_path / "back.pdf").read_bytes() == LEASE


def test_a_recording_is_corrected_and_exported_with_its_times(cli, meeting, tmp_path):
    seen = json.loads(cli("memory", "show", meeting, "--json").out)["version"]
    cli(
        "memory",
        "edit",
        meeting,
        "--speaker",
        "B=Íñigo",
        "--replace",
        "Bidal=Vidal",
        "--title=Shop",
    )
    assert (
        "   2     0:01  Íñigo: Marta Vidal signs the lease." in cli("memory", "show", meeting).out
    )
    assert "--version" in cli("memory", "edit", meeting, "--line", "1=Hello", status=1).err
    cli("memory", "edit", meeting, "--line", "1=Hello", "--version", seen, status=1)
    cli("memory", "edit", meeting, "--line", "1=Hello.", "--version", seen + 1)

    subtitles = cli("memory", "export", meeting, "--format", "srt").out
    assert "00:00:01,000 --> 00:00:02,000\nÍñigo: Marta Vidal signs the lease." in subtitles
    assert "<v A>Hello." in cli("memory", "export", meeting, "--format", "vtt").out
    cli("memory", "export", meeting, "shop.docx")
    written = [each.text for each in docx.Document(str(tmp_path / "shop.docx")).paragraphs]
    assert written[0] == "Shop"
    assert "Íñigo (0:01): Marta Vidal signs the lease." in written


def test_a_stray_argument_replaces_no_text(cli, ana, meeting):
    note = ana.remember("Call the notary")
    before = ana.memories()
    for slip in (
        (meeting, "--speaker", "B=Marta", "Vidal"),
        (meeting, "A better title"),
        (note, "--title", "Two", "words"),
        (note, "--tag", "home", "urgent"),
        (note, "meeting.wav"),
        (note, "corrected.txt"),
    ):
        assert "would replace the whole text" in cli("memory", "edit", *slip, status=1).err
    assert [(e["content"], e["version"]) for e in ana.memories()] == [
        (e["content"], e["version"]) for e in before
    ]
    cli("memory", "edit", note, "Call the bank")
    assert ana.memories()[0]["content"] == "Call the bank"


def test_every_replacement_is_made_or_none(cli, ana, meeting):
    edit = "memory", "edit", meeting, "--replace", "Bidal=Vidal", "--replace"
    assert '"harps"' in cli(*edit, "harps=organs", status=1).err
    cli(*edit, "pianos=organs")
    assert "Marta Vidal signs the lease. The organs" in ana.memories()[0]["content"]


def test_invoices_are_one_spreadsheet(cli, ana, tmp_path):
    march = invoice("A-17", "31/03/2025", "Cerámicas Peñalba, S.L.", "100,00")
    april = invoice("B-950", "14/04/2025", "Talleres Olmo, S.A.", "20,50")
    (tmp_path / "two.pdf").write_bytes(pdf(march, april))
    (tmp_path / "mail").mkdir()
    (tmp_path / "mail/again.pdf").write_bytes(pdf(april))
    two = cli("memory", "add", "two.pdf", "--tag", "shop", "--wait").out.strip()
    cli("batch", "submit", "FIELD_EXTRACTOR", "mail", "--remember", "--wait")
    eventually(lambda: len(ana.memories(kind="invoice", status="ready")) == 2)
    cli("memory", "edit", two, "--field", "total=1.210,00")

    assert "1210.00" in cli("ask", "Peñalba", "--passages").out

    def totals(*filters):
        table = cli("memory", "export", "invoices", *filters).out.removeprefix("\ufeff")
        rows = csv.DictReader(io.StringIO(table))
        return [row["signed_total"] and Decimal(row["signed_total"]) for row in rows]

    assert totals() == [1210, 20.5, ""]
    assert totals("--until", "2025-03-31") == [1210]
    assert totals("--since", "2025-04", "--tag", "shop") == [20.5]
    assert totals("--issuer", "penalba") == totals("--issuer", "Peñalba SL") == [1210]
    empty = cli("memory", "export", "invoices", "--since", "2026")
    assert empty.out.splitlines() == cli("memory", "export", "invoices").out.splitlines()[:1]
    assert "No invoice" in empty.err
    assert "No invoice" in cli("memory", "export", "invoices", "none.xlsx", "--tag", "no").err
    assert not cli("memory", "export", "invoices", "--since", "2025-04", "--tag", "shop").err
    cli("memory", "export", "invoices", "all.xlsx")
    assert b"<v>1210</v>" in zipfile.ZipFile(tmp_path / "all.xlsx").read("xl/worksheets/sheet1.xml")


def says(*statements):
    keys = ("source", "quote", "text")
    listed = [dict(zip(keys, each, strict=True)) for each in statements]
    return json.dumps({"has_answer": bool(listed), "statements": listed})


@pytest.fixture
def provider_chosen(deck):
    deck.grace(external={"llm_provider": "openai"})


@pytest.mark.parametrize(
    ("policy", "mode"),
    [
        ({}, "EXTERNAL"),
        ({"defaults": {"tier_preference": ["EXTERNAL"]}}, None),
        ({"security": {"background_providers": ["openai"]}}, None),
        ({"providers": {"openai": {"models": {"CHAT": "gpt-4o-mini"}}}}, None),
    ],
)
def test_a_key_alone_sends_no_memory_to_a_provider(deck, ana, api, policy, mode):
    deck.configure({"security": {"background_providers": []}})
    api.chat = says((1, "in October", "In October."))
    ana.remember("The boiler is serviced in October")
    reply = ana.call("POST", "/memories/ask", question="boiler")
    assert (reply["answer"], len(reply["citations"]), api.calls) == (None, 1, [])
    assert [each["code"] for each in reply["warnings"]] == ["PROVIDER_NOT_CHOSEN"]
    deck.configure(policy)
    reply = ana.call("POST", "/memories/ask", question="boiler", mode=mode)
    assert reply["answer"] == "In October. [1]"


def test_an_old_fact_is_never_given_without_its_update(cli, ana, pod, api, provider_chosen):
    # Its vectors mean nothing, so the search goes by keyword.
    pod.behaviour = lambda given: (
        "failed" if given["payload"]["options"]["role"] == "query" else "ok"
    )
    ana.remember("Our accountant is Marta Vidal", created_at="2025-03-01T09:00:00Z")
    ana.remember("Our accountant Marta retired; Jorge Lago is our accountant now")
    assert "may update [" in cli("ask", "Who is our accountant?", "--passages").out

    api.chat = says((1, "Jorge Lago", "Jorge Lago."))
    printed = cli("ask", "Who is our accountant?")
    assert ("out of date" in printed.err, "Marta" in printed.out) == (False, False)
    prompt = api.calls[-1].body["messages"][-1]["content"]
    assert re.search(r"<memory 2>\nnote, 2025-0.*out of date: see memory 1\nText: Our", prompt)

    api.chat = says((2, "Marta Vidal", "Marta Vidal."))
    printed = cli("ask", "Who is our accountant?")
    assert "[1] may be out of date: [2] is later" in printed.err
    assert "Jorge Lago is our accountant now" in printed.out


def test_an_answer_cites_the_time_of_its_words(cli, ana, api, meeting, provider_chosen):
    api.chat = says((1, "A: the pianos  arrive in OCTOBER", "In October [7]."))
    printed = cli("ask", "When do the pianos arrive?").out
    assert printed.startswith("In October. [1]\n\n[1]  ")
    assert f"at 0:02  {meeting}\n    The pianos arrive in October\n" in printed
    assert "B: Marta Bidal" in api.calls[-1].body["messages"][-1]["content"]

    for answer, warning, is_given in [
        (says((1, "They arrive in May", "In May.")), "QUOTE_NOT_FOUND", True),
        (says(), "NO_ANSWER", False),
        (says((2, "pianos", "From a memory that it was not given.")), "MODEL_FAILED", False),
    ]:
        api.chat = answer
        reply = ana.call("POST", "/memories/ask", question="When do the pianos arrive?")
        assert [each["code"] for each in reply["warnings"]] == [warning]
        assert bool(reply["answer"]) == is_given
        assert "arrive in October" in reply["citations"][0]["passage"]


@pytest.mark.parametrize("label", [{"sensitivity": "HIGH"}, {"mode": "SELF_HOSTED"}])
def test_a_question_is_as_strict_as_what_it_reads(deck, ana, api, label, provider_chosen):
    api.chat = says((1, "warfarin", "Five milligrams."))
    ana.remember("My warfarin dose is in the drawer", sensitivity="LOW")
    ana.remember("My warfarin dose is five milligrams", **label)
    reply = ana.call("POST", "/memories/ask", question="warfarin dose", sensitivity="LOW")
    assert (reply["method"], len(reply["citations"]), api.calls) == ("passages", 2, [])
    assert reply["warnings"][0]["code"] == "NO_PERMITTED_MODEL"

    own = {"name": "mine", "protocol": "openai", "endpoint": api.url, "models": {"CHAT": "m"}}
    deck.grace(self_hosted={"endpoints": [own]})
    reply = ana.call("POST", "/memories/ask", question="warfarin dose", sensitivity="LOW")
    assert reply["answer"] == "Five milligrams. [1]"
    assert reply.items() >= label.items()
    assert api.calls[-1].body["model"] == "m"


def test_with_nothing_close_only_an_answer_that_quotes_a_memory_counts(
    cli, ana, api, provider_chosen
):
    ana.remember("Our accountant is Marta Vidal")
    api.chat = says((1, "Marta Vidal", "Es Marta Vidal."))
    assert cli("ask", "¿Quién es el contable?").out.startswith("Es Marta Vidal. [1]")
    api.chat = says((1, "Ulan Bator", "Ulan Bator."))
    reply = ana.call("POST", "/memories/ask", question="Capital of Mongolia?")
    assert (reply["answer"], reply["citations"]) == (None, [])
    assert [each["code"] for each in reply["warnings"]] == ["NOTHING_CLOSE"]
    assert "Marta Vidal" in cli("ask", "¿Quién es el contable?", "--passages").out


def test_with_no_model_a_question_gets_passages(deck, ana):
    deck.grace(mode="SELF_HOSTED")
    reply = ana.call("POST", "/memories/ask", question="boiler")
    assert (reply["citations"], reply["warnings"][0]["code"]) == ([], "NOTHING_CLOSE")
    ana.remember("The boiler is serviced in October")
    reply = ana.call("POST", "/memories/ask", question="boiler")
    assert (reply["answer"], reply["warnings"]) == (None, [])
    assert reply["citations"][0]["passage"] == "The boiler is serviced in October"


async def test_an_assistant_lists_reads_and_edits(deck, ana, meeting):
    text = " ".join(f"Clause {number} binds Ana and Anabel." for number in range(300))
    long = ana.remember(text, date="2020-05-31")
    high = ana.remember("I take warfarin", sensitivity="HIGH")
    async with over_http(deck, ana) as client:
        listed = await use(client, "list_recent_memories", since="2020-05-31", until="2020-05-31")
        assert [(each["memory_id"], each["shortened"]) for each in listed["memories"]] == [
            (long, True)
        ]
        first = await use(client, "read_memory", memory_id=long)
        last = await use(client, "read_memory", memory_id=long, start=first["next_start"])
        assert (first["content"] + last["content"], last["next_start"]) == (text, None)

        read = {"memory_id": long, "version": first["version"]}
        assert "too long" in await refusal(client, "edit_memory", content=first["content"], **read)
        await use(client, "edit_memory", old_text="Ana", new_text="Eva", **read)
        assert ana.call("GET", f"/memories/{long}")["content"] == text.replace("Ana ", "Eva ")
        assert "version" in await refusal(client, "edit_memory", title="Late", **read)

        heard = await use(client, "read_memory", memory_id=meeting, start=30)
        said = [(each["offset_s"], each["speaker"], each["text"]) for each in heard["lines"]]
        assert said == SAID[1:]
        lines = [{"index": 2, "text": "They arrive in May."}]
        edited = await use(
            client, "edit_memory", memory_id=meeting, version=heard["version"], lines=lines
        )
        assert edited["content"].endswith("lease. They arrive in May.")

        assert "no such memory" in await refusal(client, "read_memory", memory_id=high)
        assert "no such memory" in await refusal(
            client, "edit_memory", memory_id=high, version=1, title="x"
        )


async def test_an_assistant_reaches_the_end_of_a_transcript_in_paragraphs(deck, ana, meeting):
    content = "\n\n\n".join(text for *_, text in SAID)
    ana.call("PATCH", f"/memories/{meeting}", content=content)
    async with over_http(deck, ana) as client:
        whole = await use(client, "read_memory", memory_id=meeting)
        assert (len(whole["lines"]), whole["next_start"]) == (3, None)
        rest = await use(client, "read_memory", memory_id=meeting, start=content.index("se."))
        assert [each["index"] for each in rest["lines"]] == [1, 2]


def test_output_is_utf8_in_any_locale(deck, ana, monkeypatch):
    ana.remember("Íñigo pagó 20 €")
    monkeypatch.setattr(
        deck, "env", deck.env | {"PYTHONIOENCODING": "ascii", "DECK_TOKEN": ana.token}
    )
    (memory,) = json.loads(deck.cli("memory", "list", "--json").stdout)["memories"]
    assert memory["content"] == "Íñigo pagó 20 €"
