"""Tasks, their owners and their dates, by grammar alone."""

from datetime import date

import pytest

from deck.modules.task_extractor.due_dates import Calendar
from deck.modules.task_extractor.headings import as_of_writing
from deck.modules.task_extractor.tasks import find_tasks

WEDNESDAY = Calendar(date(2026, 3, 4), day_first=True)


@pytest.mark.parametrize(
    ("text", "tasks"),
    [
        ("Ana tiene que enviar el contrato el viernes.", [("enviar el contrato", "Ana", 6)]),
        ("Mañana Luis Peña llamará al banco.", [("llamará al banco", "Luis Peña", 5)]),
        ("Tengo que llamar a Marta por la mañana.", [("llamar a Marta", None, None)]),
        ("Ana y Luis se encargan de la cena.", [("la cena", "Ana y Luis", None)]),
        ("Pedro, por favor envía el acta hoy.", [("envía el acta", "Pedro", 4)]),
        ("Carlos revisa el presupuesto el lunes.", [("revisa el presupuesto", "Carlos", 9)]),
        ("Comprar leche mañana", [("Comprar leche", None, 5)]),
        ("¿Puedes reservar la sala para el jueves?", [("reservar la sala", None, 5)]),
        ("El informe de Ana debe salir hoy.", [("El informe de Ana", None, 4)]),
        ("Le pedí a Sara que pague la luz mañana.", [("pague la luz", "Sara", 5)]),
        ("Marta: Yo me encargo de pedir las sillas.", [("pedir las sillas", "Marta", None)]),
        ("Eva: Enviaré las fotos mañana.", [("Enviaré las fotos", "Eva", 5)]),
        (
            "Ana enviará el informe el viernes y Luis debe revisar las cuentas mañana.",
            [("enviará el informe", "Ana", 6), ("revisar las cuentas", "Luis", 5)],
        ),
        (
            "Ana tiene que pagar hoy y firmar el acta el lunes.",
            [("pagar", "Ana", 4), ("firmar el acta", "Ana", 9)],
        ),
        ("Hay que comprar pan y leche.", [("comprar pan y leche", None, None)]),
        (
            "Tareas:\n- Presupuesto (Inés) para el 15 de marzo\n- [x] Pagar\nUn buen día.",
            [("Presupuesto", "Inés", 15)],
        ),
        ("John will send the report by next Monday.", [("send the report", "John", 9)]),
        ("Yesterday we met, and Mary needs to call Bob.", [("call Bob", "Mary", None)]),
        ("Tom: I'll book the room tomorrow.", [("book the room", "Tom", 5)]),
        ("Sarah to review the budget by Friday", [("review the budget", "Sarah", 6)]),
        ("Please call Susan tomorrow.", [("call Susan", None, 5)]),
        ("Bob, can you pay the rent today?", [("pay the rent", "Bob", 4)]),
        ("Don't forget to water the plants.", [("water the plants", None, None)]),
        ("- [ ] new tyres", [("new tyres", None, None)]),
        ("TODO: passport photos", [("passport photos", None, None)]),
        ("Necesito que Pablo firme el lunes.", [("Necesito que", "Pablo", 9)]),
        ("The report is due on Friday.", [("The report is due", None, 6)]),
        ("Send the quote to Acme Inc. by Friday.", [("Send the quote", None, 6)]),
        ("Mia will pay Delta S.A. by Mar. 15. It rained.", [("pay Delta", "Mia", 15)]),
        ("Morgan Ltd. must send the parts by Friday.", [("Morgan Ltd.", None, 6)]),
        ("Globex must send the parts by Friday.", [("Globex", None, 6)]),
        ("Present: Zorvath Ulm\nZorvath must send the parts.", [("send the", "Zorvath", None)]),
        ("Helen asked Raj to call the bank.", [("call the bank", "Raj", None)]),
        ("Ann: I'll call the bank on Monday. Actually, make that Friday.", [("call", "Ann", 6)]),
        (
            "Ann: Can you book the hall?\nBo: Sure, I'll do it tomorrow.\nCy: Thanks.",
            [("book the hall", "Bo", 5)],
        ),
        ("Eva: Hay que pagar la luz.\nLuis: Yo me encargo.", [("pagar la luz", "Luis", None)]),
        ("Ann: Please order more chairs.\nBo: No need, I already did it.", []),
        (
            "Tom will send the new contract.\nIt rained.\nActions\n- Send contract (Tom, Friday)",
            [("send the new contract", "Tom", 6)],
        ),
        (
            "Tarea | Responsable | Fecha\n--- | --- | ---\nCartel | Compras | 9 de marzo",
            [("Cartel", "Compras", 9)],
        ),
        (
            "Tareas\n1. Cotizar el techo\n   Responsable: Inés\n   Fecha límite: 9 de marzo",
            [("Cotizar el techo", "Inés", 9)],
        ),
        (
            "Acciones\n- Ana: pagar la factura 12\n- Ana: pagar la factura 13",
            [("pagar la factura 12", "Ana", None), ("pagar la factura 13", "Ana", None)],
        ),
        (
            "Tom will send the contract to Acme. It rained. Tom will send the contract to Globex.",
            [("send the contract to Acme", "Tom", None), ("send the contract to G", "Tom", None)],
        ),
        (
            "I will call the bank on Monday. I'll pay it on Friday.",
            [("call the bank", None, 9), ("pay it", None, 6)],
        ),
        (
            "Tom: I'll call the bank on Monday.\nAna: I'll book the hall tomorrow.\n"
            "Tom: Actually, make that Friday.",
            [("call the bank", "Tom", 6), ("book the hall", "Ana", 5)],
        ),
        (
            "Ann will call the bank. ACTION: Sam to test the backup by Friday.",
            [("call the bank", "Ann", None), ("test the backup", "Sam", 6)],
        ),
        ("Agenda\n- Review the budget\n- Approve the minutes", []),
        ("Present: Laura Medina, Tom Becker, Priya Nair", []),
        ("Prices will rise. You must be joking. It is due to the rain. Take care.", []),
        ("Mañana va a llover. La reunión será el viernes. Ana llamó ayer.", []),
        ("No hay que pagar nada. Ana no vendrá mañana. ¿Tenemos que ir?", []),
        ("It will rain tomorrow. I don't have to pay. Ann will be away. Should we sign?", []),
        ("Our car is red. Email is slow. The order arrived on Monday.", []),
    ],
)
def test_tasks(text, tasks):
    found = find_tasks(text, WEDNESDAY)
    assert [(each.owner, each.due_date and each.due_date.day) for each in found] == [
        (owner, day) for _, owner, day in tasks
    ]
    for task, (start, *_) in zip(found, tasks, strict=True):
        assert task.task.startswith(start)
        assert task.source in text


@pytest.mark.parametrize(
    "transcript",
    [
        "Speaker 1: Hi.\nSpeaker 2: I'll send the new contract by Friday.",
        "[00:01] Speaker 1: Hi.\n[00:04] **Speaker 2:** I\u2019ll send the new contract by Friday.",
        "Speaker 1  0:01\nHi.\n\nSpeaker 2  0:04\nI'll send the new contract by Friday.\n\n"
        "Speaker 1  0:09\nThanks.",
        "1\n00:00:01,000 --> 00:00:02,000\nSpeaker 1: Hi.\n\n"
        "2\n00:00:02,000 --> 00:00:04,000\nSpeaker 2: I'll send the\nnew\n\n"
        "3\n00:00:04,000 --> 00:00:05,000\nSpeaker 2: contract by Friday.\n",
        "WEBVTT\n\n00:01.000 --> 00:02.000\n<v Speaker 1>Hi.\n\n"
        "00:02.000 --> 00:04.000\n<v Speaker 2>I'll send the new\n\n"
        "00:04.000 --> 00:05.000\ncontract by Friday.\n\nNOTE Call Ann today.\n",
    ],
)
def test_the_speaker_owns_a_promise_in_every_form_of_transcript(transcript):
    (task,) = find_tasks(transcript, WEDNESDAY)
    assert (task.task, task.owner) == ("send the new contract by Friday", "Speaker 2")


def owners(text):
    return [each.owner for each in find_tasks(text, WEDNESDAY)]


ASKS = "Could you send the figures by Friday? I'll book the room tomorrow."


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"Hi Megan,\n\n{ASKS}\n\nBest,\nChris", ["Megan", "Chris"]),
        (f"From: Tom Reed <t@example.com>\nTo: Ann Lee\n\n{ASKS}", ["Ann Lee", "Tom Reed"]),
        (f"To: Ann Lee\nHi team,\n{ASKS}\nRegards,\nGlobex Ltd", [None, None]),
        (f"Hi Ann, Tom and Sarah,\n{ASKS}", [None, None]),
        (f"Hi Ann,\nNoted.\nBest,\nTom\nOn Monday, Ann wrote:\n> Hi Tom,\n> {ASKS}", ["Tom", None]),
        (
            "Hola, Eva:\n¿Puedes reservar la sala? Yo llamaré al banco.\nUn abrazo,\nLuis",
            ["Eva", "Luis"],
        ),
        ("El Ing. Robles deberá entregar los planos el lunes.", ["Ing. Robles"]),
        (
            "Absent: Jo\n1. Roof. It was agreed that the gutter needs to be mended by Friday.",
            [None],
        ),
        ("Sam will call the bank.\nZorvath agreed to arrange the interviews.", ["Sam", None]),
        ("Sam was late. Zorvath has the keys. He will send the report on Friday.", [None]),
        ("ANA TIENE QUE ENVIAR EL CONTRATO, Y LUIS DEBE REVISAR LAS CUENTAS.", ["ANA", "LUIS"]),
        ("Tarea\tResponsable\tPlazo\nArchivar facturas\t15 dic.", [None]),
        ("NIF 12345678Z Sevilla, a 5 de febrero de 2026", []),
    ],
)
def test_an_owner_is_the_right_one_or_nobody(text, expected):
    assert owners(text) == expected


def test_a_day_that_describes_a_noun_is_no_deadline():
    (task,) = find_tasks("TODO: canvass staff on Sunday opening.", WEDNESDAY)
    assert task.due_date is None


@pytest.mark.parametrize(
    ("heading", "day"),
    [
        ("Date: Mon, 09 Feb 2026 10:00:00 +0100", date(2026, 2, 9)),
        ("Acta de la reunión del 9 de\nfebrero de 2026", date(2026, 2, 9)),
        ("Next meeting: 9 February 2026", WEDNESDAY.today),
        ("The meeting of 9 February 2026 was short.", WEDNESDAY.today),
        ("Fecha: 9 de abril de 2026", WEDNESDAY.today),
    ],
)
def test_a_text_counts_from_the_day_in_its_heading(heading, day):
    assert as_of_writing(f"{heading}\nAna pagará mañana.", WEDNESDAY).today == day
