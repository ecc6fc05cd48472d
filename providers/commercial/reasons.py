"""A provider's reason for a refusal, in words that may reach any caller and the ledger.

The whole text may quote the content, the key or the owner's account, in any encoding. So nothing
is searched for and taken out: only the words that errors are made of are let through.
"""

import re

_LEFT_OUT = "…"
_GRAMMAR = """
    a above after all also an and any are as at be been before below between both but by can can't
    cannot could did do does doesn't don't each either equal every exactly few fewer for from
    greater had has have if in instead into is isn't it its least less long longer many may more
    most much must neither no non none nor not of on one only or other out over per please same set
    short should than that the there these this to together too under up use used using valid very
    was were when which while with within without would you your
    """
_FAULTS = """
    accept accepted accepts allow allowed alternate appear available bad combination compatible
    configured contain contains corrupt corrupted decode decoded default defined deprecated disabled
    duplicate empty enabled end error exceed exceeded exceeds exist exists expected extra extraneous
    failed false find first follow followed forbidden found given got however identical illegal
    include incompatible incorrect invalid large larger last limit limits malformed match max
    maximum min minimum missing multiple needs null parse permitted positive process provide
    provided range read received recognized reduce remove requested require required requires small
    smaller specified specify start support supported supports true unable unavailable unexpected
    unique unknown unrecognized unsupported validation
    """
_THINGS = """
    additional additionalproperties api argument arguments array aspect assistant audio auto batch
    block blocks body boolean budget bytes call calling calls characters chat choice code completion
    completions content context conversation data decimal deployment dimension dimensions duration
    effort embedding embeddings encoding endpoint enum field fields file flac float format frequency
    function functions granularities id image images index input inputs integer item items json k
    key language languages length list logit mb message messages mime minutes mode model model's
    models n name new number object operation option options output p parallel param parameter
    parameters part parts pattern payload pcm penalty prefix presence prompt properties property
    quality rate ratio reasoning region request resolution response responses result role roles
    sample schema seconds seed sequence sequences size speed stop store stream streaming strict
    string structured supplied system temperature text thinking tier timestamp timestamps token
    tokens tool tools top total turn type url usage user value values verbose version vision voice
    """
_WORDS = frozenset(f"{_GRAMMAR} {_FAULTS} {_THINGS}".split())
# A number is shown only as a limit: after one of these, or before a unit.
_BEFORE_A_LIMIT = re.compile("[<>]=?|and|between|exceeds|least|length|most|of|than|to")
_UNITS = {"bytes", "characters", "items", "mb", "minutes", "seconds", "tokens"}
_TOKEN = re.compile(
    r"""
    (?P<quoted> (?<!\w) (?: '[^']*'? | "[^"]*"? | `[^`]*`? ) )
    | (?P<sign> [<>]=? | [.,:;()\#] )
    | [^\s<>.,:;()]+ (?: [.,:] [^\s<>.,:;()]+ )*
    """,
    re.VERBOSE,
)
_LIMIT = re.compile(r"[0-9]{1,7}(\.[0-9]{1,2})?")


def abridged(text: str, model: str | None) -> str:
    """The start of the text, with `…` for each unknown word. Empty if that would tell nothing.

    It ends where two unknown words in a row, or one after a colon, suggest a quotation.
    """
    tokens = list(_TOKEN.finditer(text))
    words = ["", *(token[0].lower() for token in tokens), ""]
    shown, end, known, misses = "", 0, 0, 0
    for token, before, after in zip(tokens, words, words[2:], strict=False):
        word = token[0].strip("'\"`") if token["quoted"] else token[0]
        is_limit = _LIMIT.fullmatch(token[0]) and (
            _BEFORE_A_LIMIT.fullmatch(before) or after in _UNITS
        )
        shown, end = shown + " " * (token.start() > end), token.end()
        if token["sign"]:
            shown += word
        elif word == model or is_limit or _is_known(word):
            shown, known, misses = shown + token[0], known + 1, 0
        else:
            shown, misses = shown + _LEFT_OUT, misses + 1
            # A value is followed by the rest of the reason, where prose is not.
            if misses > 1 or (before == ":" and word.isalpha() and not token["quoted"]):
                break
    shown = re.sub(f"{_LEFT_OUT}(\\W*{_LEFT_OUT})+", _LEFT_OUT, shown).strip()
    return shown if known > 1 else ""


def _is_known(word: str) -> bool:
    """Also a field's name or path, such as max_tokens or messages[0].content."""
    unnumbered = re.sub(r"\[[0-9]{1,3}\]|\.[0-9]{1,3}(?=\.)", "", word.lower())
    return word.isascii() and _WORDS.issuperset(re.split("[._/-]", unnumbered))
