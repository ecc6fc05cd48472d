"""SUMMARIZER, through a daemon."""

from deck.modules.summarizer.extractive import key_sentences
from tests.deck.modules.text_requests import LOAN, ROOF, SAID, data


def test_a_long_text_is_read_whole_in_parts(deck, user, api):
    text = " ".join(f"Field {number} was ploughed and sown today." for number in range(600))
    api.chat = SAID
    assert data(user, "SUMMARIZER", text, deployment={"mode": "EXTERNAL"})["summary"]
    *parts, notes = (call.body["messages"][-1]["content"] for call in api.calls)
    assert max(len(part.split()) for part in parts) <= 900
    assert all(any(f"Field {number} " in part for part in parts) for number in range(600))
    assert notes.count("Roof and loan.") == len(parts)


def test_a_summary_leaves_out_the_heading_of_minutes_and_runs_no_lines_together(deck, user):
    minutes = (
        "Weekly meeting\nDate: 4 March 2026\nPresent: Laura Medina, Tom Becker, Priya Nair\n"
        f"Asistentes\nMarta Gil, Jorge Ruiz y Ana Paz\n- {ROOF[:-1]}\nTom: {LOAN}"
    )
    found = data(user, "SUMMARIZER", minutes)
    assert found["summary"] == f"{ROOF[:-1]}\nTom: {LOAN}"
    assert data(user, "SUMMARIZER", "Buy milk")["summary"] == "Buy milk"


def test_a_date_is_not_given_without_its_correction():
    text = "Sarah: Can you send the VAT return by Thursday?\nLuis: Actually, make that Friday."
    assert key_sentences(text, 1) == [text.replace("\n", " ")]
