"""Registers the tests' modules in every process that has this folder on its path."""

from contract.modules import MODULES
from contract.modules.chat import CHAT
from tests.deck.modules.chat.toys import TOYS

MODULES.update({module.name: module for module in TOYS})
object.__setattr__(CHAT, "engine", "tests.deck.modules.chat.toy_engines:Parrot")
