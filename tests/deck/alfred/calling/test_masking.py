"""No part of an identifier passes `pii_filter`, however it is written, and little else is lost."""

import json
import random
import re
import subprocess
import sys

import pytest

from deck.alfred.calling import masking
from deck.alfred.calling.masking import mask
from deck.cli.reports import _what_was_sent
from tests.support.deck import embedding

IDENTIFIERS = [
    "4111 1111 1111 1111",
    "5500 0055 5555 5559",
    "3782 822463 10005",
    "6011 0009 9013 9424 009",
    "612 345 678",
    "699 88 77 66",
    "91 523 45 67",
    "(415) 555 2671",
    "55 1234 5678",
    "030 1234567",
    "020 7946 0958",
    "06 12 34 56 78",
    "+34 612 345 678",
    "+81 90 1234 5678",
    "0049 171 2345678",
    "ES91 2100 0418 4502 0005 1332",
    "GB29 NWBK 6016 1331 9268 19",
    "fr14 2004 1010 0505 0001 3m02 606",
    "12 345 678 Z",
    "X 1234567 L",
    "GODE 561231 GR8",
    "GODE 561231 HDFRRN 09",
]
SEPARATORS = [
    *("", " ", "  ", "\n", "\r\n", "\n    ", "\t", "-", " - ", ".", ". ", "/", " / ", "_", "·"),
    *("\u2013", " \u2014 ", "\u2011", "\u2212", "\u00a0", "\u202f", "\u3000", "\u200b", "\u00ad"),
    *("\\n", "\\u00a0", "%20", "&nbsp;"),
]
BEFORE = [
    *("", "see ", "WhatsApp_", "IBAN", "ref", "no.", "(", "order 12345 ", "7 ", "12345\n", "42,"),
    *("2026-03-14 ", "14/03/2026\t", "10:30 ", "1.234,56 ", "19.99 ", "$5 ", "ana@x.com ", "电话"),
]
AFTER = [
    *("", ".", " today", "_old", ")", " 123", "\n12345", ",42", " 12/26", " 2026-03-14", " 10:30"),
    *(" 50 €", " €50", " 19.99", "\t1.234,56", " bob@y.com", "です"),
]


def sent(user, api, text):
    """What a provider gets, and the step of that call."""
    reply = user.execute(
        embedding(text, deployment={"mode": "EXTERNAL"}, context={"pii_filter": True})
    )
    (step,) = (each for each in user.steps(reply) if each["step_type"] == "TRANSFORM")
    return api.calls[-1].body["input"][0], step


@pytest.mark.parametrize("identifier", IDENTIFIERS)
def test_no_part_survives_any_separator_or_neighbour(identifier):
    chance = random.Random(identifier)
    first, *groups = identifier.split()
    for _ in range(400):
        separators = chance.sample(SEPARATORS, chance.choice([1, 1, 2]))
        written = first + "".join(chance.choice(separators) + group for group in groups)
        before, after = chance.choice(BEFORE), chance.choice(AFTER)
        text = before + written + after
        if re.search(r"\d\.\d{3},42", text):
            continue  # That is how an amount is written.
        head, *between = re.split(r"\[[A-Z]+\]", mask(text))
        assert between, text
        assert f"{before}(".startswith(head), (text, head)
        assert after.endswith(tail := between.pop()), (text, tail)
        for part in between:
            assert part in before or part in after or part in SEPARATORS or not part.strip(), (
                text,
                part,
            )


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("4111 1111\n1111 1111", "[CARD]"),
        ("4111\t1111\t1111\t1111", "[CARD]"),
        ("4111 - 1111 - 1111 - 1111", "[CARD]"),
        ("| 4111 | 1111 | 1111 | 1111 |", "| [CARD] |"),
        ("4111 1111 11\n11 1111", "[CARD]"),
        ("order 12345 4111 1111 1111 1111", "order [CARD]"),
        ("(415) 555\u20132671", "[PHONE]"),
        ("030/1234567", "[PHONE]"),
        ("WhatsApp_612345678", "WhatsApp_[PHONE]"),
        ("612 345 678\n699 887 766", "[PHONE]\n[PHONE]"),
        ("\uff16\uff11\uff12\uff13\uff14\uff15\uff16\uff17\uff18", "[PHONE]"),
        ("DNI 12 345 678 Z", "DNI [DNI]"),
        ("IBANES9121000418450200051332", "IBAN[IBAN]"),
        ("ES91 2100 0418 4502 0005 1332 gracias", "[IBAN] gracias"),
        ("o'brien@x.ie, jose\u0301@x.es, ana%40x.com", "[EMAIL], [EMAIL], [EMAIL]"),
        ("a@x.com+bob@y.com", "[EMAIL]"),
        ("ana\u200b@x.com, ana @ x.com", "[EMAIL], [EMAIL]"),
        ("Tel: 555-2671, DNI 12345678", "Tel: [NUMBER], DNI [NUMBER]"),
        (
            "my phone number is 555-2671, tel 699.88 77.66",
            "my phone number is [NUMBER], tel [NUMBER]",
        ),
        ("Bizum 612345678 € y $ 4155552671", "Bizum [PHONE] € y $ [PHONE]"),
        ("Ana,612345678,50 €; Bob 612 345 678 €", "Ana,[PHONE],50 €; Bob [PHONE] €"),
        ("€ 12345678Z", "€ [DNI]"),
        ("> 4111 1111\n> 1111 1111", "> [CARD]"),
        ("4111 1111 1111 =\n1111 or 4111:1111:1111:1111", "[CARD] or [CARD]"),
        ("<td>4111</td><td>1111</td><td>1111<br>1111</td>", "<td>[CARD]</td>"),
        ("ana&#64;example.com, ana@example.\ncom", "[EMAIL], [EMAIL]"),
        # Mistyped, or from a country whose plan is not asked.
        ("4111\n1111\n1111\n1112", "[CARD]"),
        ("12345 4111 1111 1111 1112 7", "[NUMBER]"),
        ("GB00\nNWBK\n6016\n1331\n9268\n19", "[IBAN]"),
        ("12345678A", "[DNI]"),
        ("Li,138 0013 8000,25", "Li,[NUMBER],25"),
        ("7 4000 0000 0000 0001", "[NUMBER]"),
        ("id_138 0013 8000", "id_[NUMBER]"),
    ],
)
def test_each_is_masked_as_its_kind(text, masked):
    assert mask(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-14T10:30:00.123456Z, 14/03/2026 10:30 - 15/03/2026 11:45, 01/03/26 02/03/26",
        "2024 2025 2026 2027, 1990\u20132020, FAC-2026-000142, 2026/000142, PEDIDO000456789",
        "612.345.678 € y $612,345,678 y 1 234 567 890 € y 10.000.000 y 1.234.567.890",
        "100000 - 200000, 0.612345678, 40.4167754, -3.7037902, v1.22.333",
        "850.50\n12.75\n612.30 34.10",
        "1200\t3400\t5600\n612\t345\t678\n699\t887\t766",
        "612, 345, 678 and 699",
        "by 20 June 2026 we will have shipped all of them, 5 @ 3.50",
        "e58b5a68-8a01-46d2-8b00-123456789012 da39a3ee5e6b4b0d3255612345678890afd80709",
        "👩\u200d🔧 3\u00a0kg, a\u00adb",
    ],
)
def test_ordinary_text_is_left_as_it_is(text):
    assert mask(text) == text


@pytest.mark.parametrize(
    "unit", ["1", "1 ", "1.", "12\n", "1,11 ", "a", "a.", "a@", "a'", "+ ", "1" + " " * 999, "ES91"]
)
def test_a_long_repetitive_text_is_masked_to_its_end(unit):
    """A pattern that read on from every position would not finish."""
    assert mask(unit * (100_000 // len(unit)) + "; ana@x.com").endswith("; [EMAIL]")


def test_json_keeps_every_row(deck, user, api):
    rows = '{"ana@x.com": 10, "bob@y.com": 25, "[EMAIL]": 1, "n": 612345678.0, "n": 0.612345678}'
    text, _ = sent(user, api, rows)
    assert json.loads(text, object_pairs_hook=list) == [
        ("[EMAIL]", 10),
        ("[EMAIL] (2)", 25),
        ("[EMAIL] (3)", 1),
        ("n", "[PHONE]"),
        ("n", 0.612345678),
    ]


def test_a_schema_keeps_every_property():
    names = ["ana@x.com", "bob@y.com"]
    schema = {"required": names, "properties": {name: {"type": "integer"} for name in names}}
    masked = masking.Masker().mask_all(schema)
    assert masked["required"] == list(masked["properties"]) == ["[EMAIL]", "[EMAIL] (2)"]


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("ES91 2100 0418 4502 0005 1332, ana@x.com, bob@y.com", ["EMAIL", "IBAN"]),
        ("Ana vive en Madrid", []),
    ],
)
def test_the_log_names_the_kinds_that_were_masked(deck, user, api, text, kinds):
    _, step = sent(user, api, text)
    assert step["detail"] == {"masked": kinds}
    assert user.get("/v1/external").json()["calls"][0]["part"] == {"masked": kinds}
    call = user.get("/v1/external").json()["calls"][0]
    assert _what_was_sent(call) == f"text, {'EMAIL, IBAN' if kinds else 'nothing'} masked"


def test_the_daemon_starts_without_the_libraries():
    check = "import sys, deck.daemon; sys.exit('stdnum' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
