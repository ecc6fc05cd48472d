"""Which user's data a caller may act on."""

from dataclasses import dataclass
from uuid import UUID

from contract.errors import PolicyRefusal
from deck.sherpa.inputs import DEFAULT_PRODUCT, UserScope
from ledger.users import User, Users


@dataclass(frozen=True)
class Subject:
    """The user and product that a request is about."""

    user: User
    named_product: str | None = None
    withholds_high: bool = False
    """Whether HIGH content is withheld, as it is from an assistant."""

    @property
    def user_id(self) -> UUID:
        return self.user.user_id

    @property
    def product(self) -> str:
        return self.named_product or DEFAULT_PRODUCT

    @property
    def key(self) -> dict[str, object]:
        """The two values by which queries select a subject's rows."""
        return {"user_id": self.user_id, "product": self.product}

    def reaches(self, product: str) -> bool:
        """A request that names no product may reach a row of any product by its id."""
        return self.named_product in (None, product)


async def subject_of(users: Users, caller: User, about: UserScope, withholds_high: bool) -> Subject:
    if about.user_id is None or about.user_id == caller.user_id:
        return Subject(caller, about.product, withholds_high)
    if not (caller.is_owner or caller.is_service):
        raise PolicyRefusal("This token acts only as its own user", code="OTHER_USER")
    return Subject(await users.by_id(about.user_id), about.product, withholds_high)
