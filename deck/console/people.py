"""Whom a page is about. The owner may name anyone, as in the HTTP API."""

from dataclasses import dataclass
from typing import Any

from contract.base import Block
from contract.errors import BadInput
from deck.console.language import _
from deck.console.messages import explain
from deck.console.mistakes import Mistake
from deck.console.visitor import Visitor
from deck.sherpa.identity import Subject, subject_of
from deck.sherpa.inputs import Product, UserScope
from ledger.users import User

SUGGESTED_EMAILS = 200


class _Named(Block):
    user: str | None = None
    product: Product | None = None


@dataclass(frozen=True)
class Choices:
    """What a page's User and Product boxes hold and offer."""

    named: dict[str, Any]
    other: str | None
    emails: list[str]
    product: str
    products: list[str]


async def subject(visitor: Visitor) -> Subject:
    named, user_id = visitor.read(_Named), None
    if named.user:
        visitor.require_owner()
        user_id = (await visitor.ledger.users.named(named.user.strip())).user_id
    about = UserScope(user_id=user_id, product=named.product)
    return await subject_of(visitor.ledger.users, visitor.user, about, withholds_high=False)


async def subject_or_self(visitor: Visitor) -> Subject:
    """For a page with a User box. A name that fits nobody is a mistake for that box to show."""
    try:
        return await subject(visitor)
    except BadInput as error:
        name = getattr(error, "field", "user")
        visitor.mistakes.append(Mistake(explain(error).text, name))
        del visitor.fields[name]
        return await subject_or_self(visitor)


def named(visitor: Visitor) -> dict[str, Any]:
    """For links and forms that stay with the same user and product."""
    return visitor.read(_Named).model_dump()


def name_of(user: User) -> str:
    return user.email or (_("Owner") if user.is_owner else str(user.user_id))


def other_name(visitor: Visitor, user: User) -> str | None:
    """What a page calls the user, or None for the visitor's own."""
    return None if user.user_id == visitor.user.user_id else name_of(user)


async def choices(visitor: Visitor, about: Subject) -> Choices:
    async with visitor.ledger.database.transaction(visitor.user.reporting_scope) as transaction:
        limit = SUGGESTED_EMAILS if visitor.user.is_owner else 0
        emails = await transaction.all("some_emails", limit=limit)
        products = await transaction.all("products_of", user_id=about.user_id)
    return Choices(
        named(visitor),
        other_name(visitor, about.user),
        [row["email"] for row in emails],
        about.product,
        sorted({about.product, *(row["product"] for row in products)}),
    )
