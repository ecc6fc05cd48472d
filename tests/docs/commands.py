"""Holding the manual's `deck` commands against the real command line, without running them."""

import itertools
import re
import shlex

import typer.main

from deck.cli.main import app

_DECK = typer.main.get_command(app)
_SHELL_SIGNS = set("();<>|&")


def _command_of(words):
    command = _DECK
    while words and hasattr(command, "commands") and words[0][0].islower():
        assert words[0] in command.commands, f"`deck` has no command {words[0]}"
        command, words = command.commands[words[0]], words[1:]
    return command, words


def parse_every_deck_in(shell_command):
    lexer = shlex.shlex(shell_command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    for _, group in itertools.groupby(lexer, lambda word: set(word) <= _SHELL_SIGNS):
        words = list(itertools.dropwhile(lambda word: word == "./run" or "=" in word, group))
        if words[:1] == ["deck"]:
            command, arguments = _command_of(words[1:])
            command.make_context("deck", arguments)


def check_mention(text):
    """Prose may leave arguments out, and give choices, as in `deck key list|rotate [--json]`."""
    words = re.findall(r"[^\s\[\]]+", text)[1:]
    for choice in itertools.product(*(word.split("|") for word in words)):
        command, rest = _command_of([word for word in choice if word])
        known = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
        unknown = {word for word in rest if word.startswith("--")} - known - {"--help"}
        assert not unknown, f"`{text}` has no option {unknown}"
