from datetime import date

import pytest

from deck.modules.task_extractor.due_dates import Calendar, due_in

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
        ("by Mar. 15", "03-15"),
        ("Fri., Mar. 20", "03-20"),
        ("el 3 de abr. de 2027", "2027-04-03"),
        ("by the twelfth", "03-12"),
        ("on the second floor", None),
        ("this weekend", "03-08"),
        ("next weekend", "03-15"),
        ("el fin de semana que viene", "03-15"),
        ("el lunes no, el martes", "03-10"),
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
