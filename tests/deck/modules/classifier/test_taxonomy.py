import json

import pytest

from contract.errors import BadInput
from deck.modules.classifier.taxonomy import add_examples, read_labels


@pytest.mark.parametrize(
    "written",
    [
        ["Money", "Health"],
        "Money, Health",
        "\ufeff- Money\r\n- Health\r\n",
        "Money: bills, banks; Health: doctors",
        "Money (bills, banks), Health (doctors)",
        "1. Money - bills\n2. Health - doctors",
        "Categories: Money, Health",
        "Categories:\n- Money\n- Health",
        '["Money", "Health", "money"]',
        "label,description\nMoney,bills\nHealth,doctors",
        {"Money": "bills", "Health": "doctors"},
        {"version": "2", "labels": ["Money", "Health"]},
        [{"label": "Money"}, {"nombre": "Health", "descripción": "doctors"}],
    ],
)
def test_labels(written):
    assert [label.name for label in read_labels([written])] == ["Money", "Health"]


@pytest.mark.parametrize(
    "written",
    [
        {"Money": ["Bill", "Tax"], "Health": []},
        {"Money": {"Bill": "to pay", "Tax": "to the state"}, "Health": "doctors"},
        [{"name": "Money", "subcategories": ["Bill", "Tax"]}, "Health"],
        "Money\n  Bill\n  Tax\nHealth",
        "Money:\n- Bill\n- Tax\nHealth:",
        "Money > Bill\nMoney > Tax\nHealth",
    ],
)
def test_subcategories(written):
    found = {label.name: [each.name for each in label.children] for label in read_labels([written])}
    assert found == {"Money": ["Bill", "Tax"], "Health": []}


def test_capitals_after_a_label_in_capitals_are_its_subcategories():
    money, health = read_labels(["MONEY: BILL, TAX\nHEALTH: doctors, pills"])
    assert ([each.name for each in money.children], health.children) == (["BILL", "TAX"], [])


RENT, PAIN = "Pay the rent, please", "My back hurts"
RECORDS = [{"text": RENT, "label": "money"}, {"texto": PAIN, "categoría": "health"}]


@pytest.mark.parametrize("labels", [[], ["MONEY", "HEALTH"]])
@pytest.mark.parametrize(
    "written",
    [
        RECORDS,
        {"name": "mine", "examples": RECORDS},
        json.dumps(RECORDS, indent=2),
        "\n".join(map(json.dumps, RECORDS)),
        [{"input": RENT, "output": {"category": "money"}}, {"input": PAIN, "output": "health"}],
        [{"label": "money", "examples": [RENT]}, {"label": "health", "examples": [PAIN]}],
        [[RENT, "money"], [PAIN, "health"]],
        {"money": [RENT], "health": [PAIN]},
        {RENT: "money", PAIN: "health"},
        f'text,label\r\n"{RENT}",money\r\n{PAIN},health\r\n',
        f"```json\n{json.dumps(RECORDS)}\n```",
        f"sep=;\nMy examples;\n\netiqueta;texto\nmoney;{RENT}\nhealth;{PAIN}",
        f'"{RENT}" -> money\n{PAIN} => health',
        f"money: {RENT}\nhealth: {PAIN}",
        f"{RENT}\tmoney\n{PAIN}\thealth",
    ],
)
def test_examples(labels, written):
    labels = read_labels([labels])
    assert add_examples(labels, [written]) == 0
    assert {each.name.lower(): each.examples for each in labels} == {
        "money": [RENT],
        "health": [PAIN],
    }


@pytest.mark.parametrize(
    "written", ["no label here", [{"text": "a"}], '[{"text": ', f"text,label\n{RENT},money", [7]]
)
def test_unreadable_examples_are_refused(written):
    with pytest.raises(BadInput) as refusal:
        add_examples([], [written])
    assert refusal.value.code == "INVALID_DATASET"
