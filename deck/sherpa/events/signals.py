"""Reading blockers and commercial intent in a Spanish or English message, by rule."""

import re
from dataclasses import dataclass
from typing import Any

from media.text.folding import fold
from media.text.passages import sentences

PHRASE_CHARACTERS = 300


def _any_of(*phrases: str) -> re.Pattern[str]:
    """Phrases have no accents or apostrophes. ` ~ ` stands for up to three other words."""
    either = "|".join(phrases).replace(" ~ ", r" (?:\w+ ){0,3}?")
    return re.compile(rf"\b(?:{either})\b")


_PERSON = (
    r"(?:alguien|persona|humano|asesora?|agente|consultora?|vendedora?|ventas|expert[oa]"
    r"|ejecutiv[oa]|especialista|representante|ustedes|someone|somebody|person|human|advis[eo]r"
    r"|agent|consultant|sales|expert|specialist|rep|representative|your team)"
)
# What may follow "call me", where a name or "crazy" may not.
_WHEN = (
    r"(?=$| (?:al?|en|el|esta|hoy|manana|ya|por|para|cua\w+|si|lo|ahora|mas|luego|pronto|urgen\w+"
    r"|back|at|on|in|to|as|asap|about|when|if|now|right|soon|later|this|next|after|before|please"
    r"|tomorrow|tonight|\w+day)\b)"
)
_INTENTS = {
    "pricing_interest_detected": _any_of(
        r"cuanto(?! tiempo) ~ (?:cuesta|costar|cobra|vale|valdria|sale|saldria|pagar)\w*",
        r"cuanto (?:es|seria)(?=$| al | por | en total)|(?:es|seria) gratis",
        r"precios?|tarifas?|cotiza(?:r\w*|cion\w*)|(?:no hay )?descuentos?|mensualidad",
        r"(?:el|que|los|algun|tiene|hay) cost[oe]s?|que presupuesto|formas? de pago",
        r"(?:envia|manda|pasa|da|hace|quier|quisier)\w* (?:me |nos )?un presupuesto",
        r"(?:how much|what) (?:\w+ ){0,7}?(?:costs?|(?:you|they) charge)",
        r"(?:how much|what) \w+ (?:i|we) ~ pay(?! attention)|(?:does|will|would) \w+ cost",
        r"how much (?:is|are|for|(?:would|will) \w+ be)(?! left)|is (?:it|this) free",
        r"prices?|pricing|discounts?|fees?|the cost|payment plans?|your rates",
        r"(?:send|get|give|need|want|like|request|have) ~ a quot(?:e|ation)",
    ),
    "urgency_detected": _any_of(
        r"urgen(?!cias)\w+|(?:me|nos|le) urge|^urge|cuanto antes",
        r"lo (?:antes|mas pronto|mas rapido) posible",
        r"prisa|ya mismo|ahora mismo lo necesit\w+|para (?:ayer|ya)|contra ?reloj",
        r"(?:necesit\w+|quiero|queremos|favor|(?:hay|tengo|tenemos) que) ~ "
        r"(?:de inmediato|inmediatamente)",
        r"necesit\w+ ~ (?:hoy|ya$|para manana)|(?:se nos|se me) acaba el tiempo",
        r"no puede esperar|(?:this|it) (?:cant|cannot) wait|(?:es una|is an|its an) emergenc\w+",
        r"asap|as (?:soon|quickly|fast) as possible|hurry up|in a (?:hurry|rush)",
        r"(?:need|want|start|please|must|have to) ~ (?:right away|immediately)",
        r"need (?:to \w+ )?(?:it|this|that|them|an?|the|help) ~ "
        r"(?:today|tonight|now|by tomorrow)|time sensitive|running out of time",
    ),
    "call_intent_detected": _any_of(
        r"(?:hablar|platicar|conversar|comunicar(?:me|nos)?|contactar|pasa(?:r?me|s)) con ~ "
        + _PERSON,
        rf"(?:llam|contact|marc)(?:a|e|en|ar)(?:me|nos){_WHEN}|(?:me|nos) (?:llamen?|contacten?)",
        r"(?:me|nos) (?:pueden?|puedes|podria[ns]?) (?:llamar|contactar|marcar)",
        r"(?:agend|program|coordin|reserv|quier|quisier|gustari|necesit|tener)\w* ~ "
        r"(?:(?:video)?llamada|demo)|agend\w+ (?:una )?(?:cita|reunion)",
        rf"(?<!ill )(?<!should )(?:talk|speak|chat) (?:to|with) ~ {_PERSON}",
        rf"(?:call|phone|ring|contact) (?:me|us){_WHEN}",
        r"(?:schedule|book|set up|arrange|hop on|jump on|get|want|like|need|give"
        r"|(?:can we|could we|to|lets) have) ~ (?:a|the) (?:\w+ )?(?:call(?:back)?|demo)",
        r"(?:schedule|book) a meeting",
    ),
    "upgrade_interest_detected": _any_of(
        r"(?:plan|version|paquete|nivel(?! avanzado)|programa|suscripcion|membresia) ~ "
        r"(?:premium|superior|pro|avanzad[oa]|empresarial|mas (?:alt|complet)[oa])",
        r"(?:subir|mejorar|ampliar|cambiar) (?:de|mi|nuestr[oa]) "
        r"(?:plan(?! de)|suscripcion|membresia)",
        r"upgrade(?! (?:my|our|your|the) )|upgrading to|premium",
        r"upgrad\w+ \w+ (?:plan|account|subscription|membership)",
        r"(?:higher|next|top|bigger|pro|enterprise|advanced) (?:tier|plan)",
        r"(?:pro|enterprise|full|paid) version|more (?:seats|licen[cs]es)|mas licencias",
    ),
}

_NEEDS = {
    "budget": "presupuesto|dinero|fondos|recursos|budget|money|funds|funding|resources",
    "time": "tiempo|time|bandwidth",
    "approval": "aprobacion|autorizacion|permiso|visto bueno|approval|permission|sign off|buy in",
    "people": "personal|(?<!hay )gente|staff|(?<!for )people",
    "technical": "acceso|access",
}
_LACK = (
    r"no (?:\w+ )?(?:tengo|tenemos|hay|queda|contamos con|cuento con|alcanza|dan?|han dado)"
    r"|faltan?(?! poco)|(?:estamos|estoy|quedamos|quede|seguimos|sigo) sin|esperando"
    r"|(?:dont|doesnt|do not|does not|didnt|no longer) (?:\w+ )?(?:have|get)|havent got"
    r"|(?:have|has|got|there is|theres) no|lack(?:ing)?|(?:ran|run|are|were|im|am) out of"
    r"|(?:not|isnt|arent) enough|short (?:on|of)|waiting (?:for|on)"
    r"|^no(?= (?:budget|money|time|funding))"
)
# "No problem with the budget" and "no budget limit" report no lack of it.
_TROUBLE = r"(?:problem|issue|limit|restric|constraint|prisa|duda|worr|concern)"
_FILLER = rf"(?:(?!{_TROUBLE})\w+ ){{0,2}}?"
_HAVE = (
    r"ya (?:\w+ )?(?:tengo|tenemos|hay|dieron)|consegui(?:mos)?|aprobaron"
    r"|now have|finally (?:have|got)|we got|secured"
)
_IS = r"(?:(?:ya|fue|esta|ha|sido|is|was|has|been|got|now|finally) )*"
_STUCK = r"(?:bloquead|atascad|atorad|estancad|trabad)[oa]s?"

_BLOCKERS = [
    *(
        (kind, _any_of(rf"(?:{_LACK}) {_FILLER}(?:{need})(?! {_TROUBLE})"))
        for kind, need in _NEEDS.items()
    ),
    (
        "budget",
        _any_of(
            r"(?:muy|demasiado) (?:car|costos)[oa]",
            r"no (?:\w+ ){0,2}(?:puedo|podemos) (?:pagar|costear|permitir)\w*",
            r"no (?:me|nos) alcanza|too (?:expensive|pricey)|(?:cant|cannot|can not) afford",
        ),
    ),
    ("time", _any_of(r"no (?:me|nos) da (?:el )?tiempo|too busy|demasiado ocupad[oa]s?")),
    (
        "approval",
        _any_of(
            r"no (?:\w+ ){0,2}(?:aprueban?|aprobo|aprobado|autorizan?|autorizo|autorizado)",
            r"(?:wont|hasnt|havent|didnt|isnt|wasnt|not|never) (?:been |yet )*"
            r"(?:approved?|sign(?:ed)? off)",
        ),
    ),
    (
        "knowledge",
        _any_of(
            r"no (?:se|sabemos) (?:como(?! agradec)|por donde|que hacer)",
            r"no (?:lo )?(?:entiendo|entendemos)",
            r"(?:dont|do not) (?:know (?:(?:how|where) to(?! thank)|what to do)|understand)",
            r"(?:estoy|estamos) (?:perdid|confundid)[oa]s?|(?:im|am|are) (?:lost|confused)",
        ),
    ),
    (
        "technical",
        _any_of(
            r"no (?:me |nos )?(?:funciona|carga|abre)|no (?:puedo|podemos) (?:entrar|acceder)",
            r"(?:doesnt|isnt|arent|wont|(?:^|does |is |its |still )not) (?:work|load)(?:ing)?",
            r"(?:cant|cannot) (?:log in|access)",
        ),
    ),
    (
        "other",
        _any_of(
            rf"(?:^|(?:est\w+|sigo|seguimos|siento|qued\w+) (?:\w+ )?){_STUCK}|(?:me|nos) impide",
            r"(?:hay|tengo|tenemos) un (?:obstaculo|bloqueo)|(?:obstaculo|bloqueo) es",
            r"no (?:puedo|podemos|logro|logramos) (?:avanzar|continuar|seguir)",
            r"(?:^|(?:im|am|is|are|were|still|get|got|feel|been) (?:(?!not|never|neither)\w+ )?)"
            r"(?:stuck|blocked)(?! in traffic)",
            r"(?:a|main|biggest) (?:blocker|roadblock)|holding (?:me|us) back",
            r"(?:cant|cannot|unable to) (?:move forward|continue|proceed|go on)",
        ),
    ),
]
_RESOLUTIONS = [
    *((kind, _any_of(rf"(?:{_HAVE}) {_FILLER}(?:{need})")) for kind, need in _NEEDS.items()),
    ("budget", _any_of(rf"(?:presupuesto|budget|funding) {_IS}(?:aprobado|approved)")),
    ("knowledge", _any_of(r"ya (?:lo )?(?:entendi|entiendo)|now i understand|figured it out")),
    ("technical", _any_of(r"ya funciona|(?:works|working) (?:now|again)")),
    (
        "other",
        _any_of(
            rf"ya no (?:estoy|estamos) {_STUCK}|(?:resolv|super)\w+ el (?:bloqueo|obstaculo)",
            r"blocker (?:is|was|has been) (?:resolved|gone)",
            r"no longer (?:stuck|blocked)|not (?:stuck|blocked) any ?more|unblocked",
        ),
    ),
]

_CLAUSE_END = re.compile(
    r"[,;:()?!\u2014]|\b(?:pero|aunque|sino|porque|asi que|y|but|though|although|because|so|and)\b"
)
_NEGATION = _any_of(
    r"no|ni|nunca|jamas|tampoco|sin(?! embargo| duda)|nada|nadie|ningun[oa]?",
    r"not|non|never|nor|neither|without|nothing|nobody|stop|far from|cannot",
    r"(?:ca|do|does|did|is|are|was|were|wo|would|have|has|should)nt",
    # What is over, or being given up, is not being asked for.
    r"cancel\w*|ya (?:tengo|tenemos)|already (?:have|on)",
    r"(?:gracias por|(?:me|nos) (?:gusto|encanto)|pude|pudimos)$",
)
# These hold a negative word, and deny nothing.
_NO_DENIAL = _any_of(
    r"no (?:se|sabemos|entiendo|encuentro|veo|solo)|no (?:\w+ ){0,2}(?:dicho|dijeron|claro)",
    r"(?:dont|do not|didnt) (?:know|see|understand)|not (?:sure|only)",
    r"(?:why|por que) (?:no|not|dont)|no podria\w*|no idea|(?:is|are)nt there",
    r"(?:cant|cannot) (?:find|see|wait|i|we|you)",
)
_DISMISSAL = _any_of(
    r"no (?:me |nos )?(?:importa|interesa|preocupa|hace falta)\w*|da igual|es lo de menos",
    r"no (?:lo )?es$",
    r"no es (?:\w+ )?(?:problema|necesari[oa]|importante|para mi|para nosotros)",
    r"(?:doesnt|does not|dont) (?:matter|interest|worry)",
    r"(?:isnt|is not|arent|are not|is no) (?:\w+ )?(?:problem|issue|concern|object|needed"
    r"|necessary|important|for me|for us)",
)
_SUPPOSITION = re.compile(r"\b(?:si|if|unless|in case|en caso)\b")
_NEGATION_REACH_WORDS = 6


@dataclass(frozen=True)
class Signal:
    event_type: str
    payload: dict[str, Any]


def detect(message: str) -> list[Signal]:
    """Each kind once, from the first sentence that shows it. A blocker's last mention decides."""
    found: dict[str, Signal] = {}
    for span in sentences(message):
        sentence = span.of(message)
        phrase = sentence[:PHRASE_CHARACTERS]
        # Without its accent, "sí" would read as "if".
        plain = fold(re.sub("(?i)['\u2019]|\\bs(?:í|i\u0301)(?!\\w)", "", sentence))
        for part in _CLAUSE_END.split(plain):
            clause = " ".join(re.findall(r"\w+", part))
            for event_type, pattern in _INTENTS.items():
                if _affirmed(pattern, clause):
                    payload = {"phrase": phrase, "interest_level": _interest(sentence)}
                    found.setdefault(event_type, Signal(event_type, payload))
            stated = _SUPPOSITION.split(clause, 1)[0]
            if kind := _first_affirmed(_BLOCKERS, stated):
                payload = {"blocker_text": phrase, "blocker_type": kind, "severity": "medium"}
                found[kind] = Signal("blocker_detected", payload)
            elif "?" not in sentence and (kind := _first_affirmed(_RESOLUTIONS, stated)):
                found[kind] = Signal("blocker_resolved", {"blocker_type": kind})
    return list(found.values())


def _interest(sentence: str) -> str:
    asks = "?" in sentence or re.search(r"\b(?:quier|necesit|want|need)", fold(sentence))
    return "high" if asks else "medium"


def _first_affirmed(patterns: list[tuple[str, re.Pattern[str]]], clause: str) -> str | None:
    return next((kind for kind, pattern in patterns if _affirmed(pattern, clause)), None)


def _affirmed(pattern: re.Pattern[str], clause: str) -> bool:
    """A negation inside the phrase is the phrase's own, as in "no tenemos presupuesto"."""
    for match in pattern.finditer(clause):
        before = clause[max(0, match.start() - 100) : match.start()].split()
        near = _NO_DENIAL.sub("", " ".join(before[-_NEGATION_REACH_WORDS:]))
        # "Nadie puede" and "todavía no" agree with a Spanish "no" instead of cancelling it.
        denied = _NEGATION.search(near) and not (
            match[0].startswith("no ") and not re.search(r"\bno es que\b", near)
        )
        if not denied and not _DISMISSAL.search(clause, match.end(), match.end() + 60):
            return True
    return False
