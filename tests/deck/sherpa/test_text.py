"""The rules that read text: passages, keywords, summaries, metadata and signals."""

import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deck.modules.summarizer.extractive import key_sentences
from deck.sherpa.events.signals import detect
from deck.sherpa.memory import metadata, terms
from media.text.passages import PASSAGE_WORDS, passages, sentences

PIECES = ["word ", "año ", ". ", "? ", "\n", "  ", "Dr. ", "漢字", "x" * 70, "a b c d e f g h " * 5]


@given(st.lists(st.sampled_from(PIECES), max_size=80).map("".join))
def test_passages_are_short_and_leave_nothing_out(text):
    spans = passages(text)
    covered = {index for start, end in spans for index in range(start, end)}
    assert all(index in covered for index, each in enumerate(text) if not each.isspace())
    assert all(0 < len(span.of(text).split()) <= PASSAGE_WORDS for span in spans)
    assert len({span.start for span in spans}) == len(spans)


def test_a_sentence_does_not_end_at_a_title_or_a_decimal_point():
    text = "La Dra. Ruiz cobra 3.5 euros. ¿Vienes?\nYes"
    assert [span.of(text) for span in sentences(text)] == [
        "La Dra. Ruiz cobra 3.5 euros.",
        "¿Vienes?",
        "Yes",
    ]


@pytest.mark.parametrize(
    ("memory", "query"),
    [
        ("Escuchamos las canciones de la abuela", "cancion"),
        ("La reunión es el martes", "REUNIONES"),
        (unicodedata.normalize("NFD", "La información del niño"), "informacion"),
        ("She was running in the park", "runs"),
        ("My son plays the cello", "where is my son"),
        ("明天去北京", "北京"),
    ],
)
def test_a_query_meets_a_memory_whatever_the_ending_or_accent(memory, query):
    assert terms.term_weights(memory).keys() & terms.terms_of(terms.query_words(query))


def test_a_summary_covers_the_subjects_without_repeating_one():
    roof = "The roof of the barn leaks near the chimney."
    loan = "The bank approved the loan for the new tractor."
    assert key_sentences(f"Hello. {roof} Okay. {roof} {loan} Thanks.", 2) == [roof, loan]
    assert key_sentences(f"{roof} {roof}", 3) == [roof]
    assert key_sentences(" \n") == []


@pytest.mark.parametrize(
    ("text", "people", "actions"),
    [
        (
            "Hablé con María López en Madrid. Tengo que enviar el contrato el lunes.",
            ["María López"],
            ["Tengo que enviar el contrato el lunes."],
        ),
        (
            "Peter said the contract is late. I need to call Susan on Monday. I don't have to pay.",
            ["Peter", "Susan"],
            ["I need to call Susan on Monday."],
        ),
        (
            "Deborah dijo que el contrato es largo. Voy a correos. Voy a enviárselo.",
            ["Deborah"],
            ["Voy a enviárselo."],
        ),
        ("William likes mustard. We have tomatoes. The contract is a contract.", ["William"], []),
        ("The contract is long. Should we sign it?", [], []),
    ],
)
def test_metadata(text, people, actions):
    found = metadata.extract(text)
    assert (found["people"], found["action_items"]) == (people, actions)
    assert {"contrato", "contract"} & set(found["topics"])


SAID = {
    "pricing_interest": [
        "¿Cuánto costaría implementar el programa completo?",
        "cuanto cuesta?",
        "No sé cuánto cuesta el curso",
        "¿Me pueden mandar una cotización?",
        "How much does the whole programme cost?",
        "What's your pricing?",
        "Could you send me a quote?",
        "I'm not sure what the price is",
        *("¿Cuánto sería al mes?", "¿No hay descuento?", "Isn't there a discount?"),
        *("Does it cost anything?", "I can't find the price", "How much do I have to pay?"),
    ],
    "urgency": [
        "Es urgente",
        "Lo necesito cuanto antes",
        "We need this ASAP",
        "No, es urgente",
        "I need it done today",
        *("Nos urge", "Esto no puede esperar", "We need it now"),
        "We have to start right away",
    ],
    "call_intent": [
        "Quiero hablar con un asesor",
        "¿Podemos agendar una llamada?",
        "Llámame mañana",
        "Can I talk to someone?",
        *("Please call me", "Call me on Monday", "¿No podría hablar con alguien?"),
        "Could we schedule a quick call?",
    ],
    "upgrade_interest": [
        "¿Qué incluye el plan premium?",
        "Quiero subir de plan",
        *("I'd like to upgrade", "Can I upgrade my plan?"),
        "Is there a higher tier?",
    ],
    "blocker": [
        "No tenemos presupuesto asignado para esto todavía",
        "Estoy atascado",
        "Mi jefe no lo ha aprobado",
        "We don\u2019t have the budget",
        "I can't afford it",
        *("I'm stuck", "The budget isn't approved", "Pues sí estoy atascada"),
        "No es urgente, pero no tengo tiempo",
    ],
    None: [
        "Buenos días, ya terminé el módulo",
        "No es urgente",
        "No hay prisa",
        "No me interesa el precio",
        "El precio no me importa",
        "No quiero hablar con un asesor",
        "No me llamen",
        "No necesito el plan premium",
        "No estoy bloqueado",
        "No tenemos problemas de presupuesto",
        "It's not urgent",
        "No rush",
        "Price is not an issue",
        "Don't call me",
        "I don't want to upgrade",
        "I'm not stuck",
        "We have no budget constraints",
        "Me llamo Ana y vivo en la costa",
        "How much is left of the module?",
        "They call me Ben",
        "What a rush! I stuck with it",
        "There's a quote that I love",
        *("Urgente no es", "This is non-urgent", "I can't say it's urgent", "I cannot upgrade now"),
        *("Si no funciona te aviso", "If I get stuck I'll ask", "¿Ya tenemos presupuesto?"),
        *("Llámame Ana", "You can call me Sam", "Gracias por llamarme", "I have a call at five"),
        *("Ya tengo el plan premium", "I want to cancel premium", "I need to upgrade my laptop"),
        *("Trabajo en urgencias", "Lo entendí de inmediato", "Necesito el informe que ya enviaste"),
        *("No sé cómo agradecerte", "Tengo bloqueado el viernes", "I'm not working today"),
        *("What should I pay attention to?", "Mis empleados cotizan", "I'm no longer in charge"),
    ],
}


@pytest.mark.parametrize(("kind", "message"), [(k, m) for k, said in SAID.items() for m in said])
def test_signals(kind, message):
    assert [each.event_type for each in detect(message)] == ([f"{kind}_detected"] if kind else [])


def test_a_blockers_last_mention_decides():
    (signal,) = detect("We had no budget. Now the budget was approved.")
    assert (signal.event_type, signal.payload) == ("blocker_resolved", {"blocker_type": "budget"})
