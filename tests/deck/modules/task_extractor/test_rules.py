from datetime import date

import pytest

from deck.modules.task_extractor.due_dates import Calendar, due_in
from deck.modules.task_extractor.rules import find_tasks

WEDNESDAY = Calendar(date(2026, 3, 4), day_first=True)


@pytest.mark.parametrize(
    ("phrase", "day"),
    [
        ("el viernes", "03-06"),
        ("el miércoles", "03-11"),
        ("este miércoles", "03-04"),
        ("mañana", "03-05"),
        ("MAÑANA por la mañana", "03-05"),
        ("antes de mañana", "03-05"),
        ("pasado mañana", "03-06"),
        ("esta mañana", "03-04"),
        ("el lunes por la mañana", "03-09"),
        ("por la mañana", None),
        ("a las 9 de la mañana", None),
        ("cada mañana", None),
        ("el viernes pasado", None),
        ("los lunes", None),
        ("el viernes de la semana que viene", "03-13"),
        ("el lunes que viene", "03-09"),
        ("la próxima semana", "03-13"),
        ("15 de marzo", "03-15"),
        ("el viernes 20 de marzo", "03-20"),
        ("el veintidós de abril", "04-22"),
        ("el 2 de marzo", "03-02"),
        ("el 10 de enero", "2027-01-10"),
        ("3 de mayo de 2028", "2028-05-03"),
        ("el 30 de febrero", None),
        ("el día 2", "04-02"),
        ("el 5 del mes que viene", "04-05"),
        ("antes del 20", "03-20"),
        ("para el 03/04", "04-03"),
        ("03/04/2026", "04-03"),
        ("1/2 kilo", None),
        ("dentro de dos semanas", "03-18"),
        ("en 3 días hábiles", "03-09"),
        ("a fin de mes", "03-31"),
        ("el informe del lunes antes del viernes", "03-06"),
        ("next Monday", "03-09"),
        ("last Monday", None),
        ("the day after tomorrow", "03-06"),
        ("Tuesday next week", "03-10"),
        ("March 15th", "03-15"),
        ("the 1st of April", "04-01"),
        ("by the 20th", "03-20"),
        ("on the 3rd floor", None),
        ("Friday 5 pm", "03-06"),
        ("in a month", "04-04"),
        ("by end of day Friday", "03-06"),
        ("by the end of the week", "03-06"),
        ("2026-12-01", "12-01"),
        ("Monday's report on Friday", "03-06"),
    ],
)
def test_dates(phrase, day):
    due = due_in(phrase, WEDNESDAY)
    assert (due and due.day) == (day and date.fromisoformat(f"2026-{day}"[-10:]))


def test_a_numeric_date_follows_the_locale_and_is_not_guessed():
    def day(text, day_first):
        return due_in(text, Calendar(WEDNESDAY.today, day_first)).day

    assert day("by 5/4/2026", False) == date(2026, 5, 4)
    assert day("by 5/4/2026", None) is None
    assert day("by 25/4/2026", None) == day("by 4/25/2026", None) == date(2026, 4, 25)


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
        ("Yesterday we met, and Mary needs to call Bob.", [("Yesterday we met", "Mary", None)]),
        ("Tom: I'll book the room tomorrow.", [("book the room", "Tom", 5)]),
        ("Sarah to review the budget by Friday", [("review the budget", "Sarah", 6)]),
        ("Please call Susan tomorrow.", [("call Susan", None, 5)]),
        ("Bob, can you pay the rent today?", [("pay the rent", "Bob", 4)]),
        ("Don't forget to water the plants.", [("water the plants", None, None)]),
        ("- [ ] new tyres", [("new tyres", None, None)]),
        ("TODO: passport photos", [("passport photos", None, None)]),
        ("Necesito que Pablo firme el lunes.", [("firme", "Pablo", 9)]),
        ("The report is due on Friday.", [("The report is due", None, 6)]),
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
