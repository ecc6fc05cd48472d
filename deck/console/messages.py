"""Errors and warnings from the rest of DECK, told to a person by their code.

DECK's own messages are English, and name options and fields for a programmer. Where one may hold
a figure or a cause that the sentence lacks, it is kept as the details.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from contract.base import Notice
from contract.errors import DeckError
from deck.console.language import N_, _
from deck.console.mistakes import Mistake
from deck.console.wording import money

_DAMAGED_FILE = N_("The file is damaged, or is not what its name says. Save it again.")
_PASSWORD = N_("The file needs a password. Save a copy without it.")
_GONE = N_("That is not here. It may have been deleted, or the address may be wrong.")
_NO_ANSWER = N_("The machine that does this work did not answer. Try again in a moment.")
_BAD_ANSWER = N_("The machine that does this work failed at it.")
_TOO_SLOW = N_("The work took too long, and was stopped.")
_OTHER_VOICE = N_("Another voice was used for some or all of the text.")
_TOO_LONG = N_("The text is long, so only a part of it was used.")
_CANNOT = N_("No permitted machine can do this job.")
_CHANGED = N_("It has changed since this page was opened. Reload the page, and try again.")
_BAD_REQUEST = N_("DECK cannot work with what was sent.")
_NOT_ALLOWED = N_("The owner's rules do not allow this.")

# These say all that there is to say.
_WHOLE = {
    "AMBIGUOUS_DATE": N_("The date can be read with the day or the month first. Check it."),
    "AMBIGUOUS_DUE_DATE": N_("The due date can be read with the day or the month first. Check it."),
    "ARTIFACT_NOT_FOUND": _GONE,
    "BATCH_NOT_FOUND": _GONE,
    "CANCELLED": N_("It was cancelled."),
    "CORRECTED": N_("Reading it again would undo your corrections."),
    "CSRF": N_("The page is out of date. Reload it and try again."),
    "DEFAULT_LABELS": N_("You gave no labels, so DECK chose among its own."),
    "EMPTY_INPUT": N_("The file or text is empty."),
    "ENCRYPTED_DOCUMENT": _PASSWORD,
    "ENCRYPTED_EMAIL": N_("The e-mail is encrypted. Save a copy that is not."),
    "ENCRYPTED_PDF": _PASSWORD,
    "EVENT_NOT_FOUND": _GONE,
    "INTERRUPTED": N_("DECK stopped while it was working on this. Try again."),
    "LANGUAGE_UNSURE": N_("The text is too short or too mixed to tell its language."),
    "MAY_BE_OUTDATED": N_("A later memory may update this answer. Check its sources."),
    "MEMORY_NOT_FOUND": N_("That memory is not here. It may have been forgotten."),
    "MIDDLE_NOT_READ": N_("The document is so long that only its start and its end were read."),
    "MISNAMED": N_("The file is a web page or text, despite its name. Download it again."),
    "NOTHING_CLOSE": N_("No memory is close to the question."),
    "NOT_FOUND": _GONE,
    "NOT_READY": N_("Its file has not been read yet."),
    "NOT_SEALED": N_("This request has no seal yet. Sealing takes up to five minutes."),
    "NO_ANSWER": N_("The closest memories do not answer the question."),
    "NO_FACE": N_("No face was found in the photo."),
    "NO_FILE": _GONE,
    "NO_INVOICE": N_("No invoice was found in the document."),
    "NO_INVOICES": N_("No invoice matches."),
    "NO_LABEL_FITS": N_("No label fits the text. The one shown is only the nearest."),
    "NO_PERMITTED_MODEL": N_("These memories are too sensitive for any language model here."),
    "NO_SPEECH": N_("No speech was heard in the recording."),
    "NO_SUCH_INVOICE": _CHANGED,
    "NO_SUCH_LINE": _CHANGED,
    "NO_SUCH_SPEAKER": _CHANGED,
    "NO_TEXT": N_("No text was found in it."),
    "OTHER_USER": N_("You may see only your own data."),
    "OWNER_ONLY": N_("Only the owner may do this."),
    "PARTLY_EMBEDDED": N_("Some memories are still being indexed. Only their words find them."),
    "QUEUE_FULL": N_("DECK is very busy. Try again in a moment."),
    "QUOTE_NOT_FOUND": N_("The answer quotes words that are not in its source. Check it."),
    "SECRET_NOT_REMEMBERED": N_("Secret content cannot be kept as a memory."),
    "SESSION_IDLE": N_("The conversation ended, as nothing was said for a long time."),
    "SESSION_NOT_FOUND": _GONE,
    "SEVERAL_FACES": N_("The photo has several faces. The largest was used."),
    "SEVERAL_INVOICES": N_("The file holds several invoices."),
    "SIGNATURE_LOST": N_("The PDF's signature does not hold for this copy. Keep the original."),
    "SOURCE_NOT_FOUND": N_("Some values were left out, as the document does not bear them out."),
    "STALE_VERSION": _CHANGED,
    "TEXT_CUT": N_("The text is so long that only its start can be searched."),
    "TOO_FEW_LABELS": N_("Give two labels or more."),
    "TRACE_NOT_FOUND": N_("No request has that trace id."),
    "TRUNCATED_AUDIO": N_("The recording is cut short. Copy or export it again."),
    "UNAUTHORIZED": N_("You are signed out. Reload the page to sign in again."),
    "USER_NOT_FOUND": N_("No user has that e-mail address. Choose one from the list."),
}
_WITH_DETAILS = {
    "ATTACHMENT_NOT_READ": N_("An attachment could not be read."),
    "BUDGET_EXCEEDED": N_("This needs a paid provider, and the budget for that is spent."),
    "CONFLICT": _CHANGED,
    "CONTENT_NOT_FOUND": N_("That content is not stored. It may have expired or been deleted."),
    "CONTENT_REFUSED": N_("The provider refused this content."),
    "COST_CAP_EXCEEDED": N_("This would cost more than one request may."),
    "COST_ESTIMATED": N_("The cost is an estimate. The real one may be lower."),
    "COST_INCOMPLETE": N_("A part of the cost is not known."),
    "DAMAGED_AUDIO": N_("A part of the recording is damaged, and could not be heard."),
    "DEADLINE_EXCEEDED": _TOO_SLOW,
    "DEADLINE_PASSED": _TOO_SLOW,
    "DOUBTFUL_SPEECH": N_("Some words may be wrong. Check them against the recording."),
    "ENCODING_GUESSED": N_("The text's encoding was guessed. Check its accents."),
    "ENDPOINT_DISABLED": N_("One of the owner's machines is not set up, and was skipped."),
    "ENDPOINT_NOT_CONFIGURED": _NOT_ALLOWED,
    "ENGINE_FAILED": _BAD_ANSWER,
    "ENLARGED": N_("The picture was made smaller than you asked, and then enlarged."),
    "EVENT_ID_REUSED": _BAD_REQUEST,
    "EXAMPLES_IGNORED": N_("Some examples have none of the labels, and were left out."),
    "FACES_LEFT_OUT": N_("Some faces were left out."),
    "FETCH_FAILED": N_("The address could not be fetched."),
    "FEWER_SPEAKERS": N_("Fewer voices could be told apart than you said there were."),
    "FOREIGN_ORIGIN": N_("Only the console's own pages may do this."),
    "GAP": N_("A part could not be read, and is missing from the result."),
    "HASH_MISMATCH": N_("The content is not as it was stored. Tell the owner."),
    "IMAGE_REDUCED": N_("Some pictures were made smaller."),
    "INLINE_CREDENTIALS_REFUSED": _NOT_ALLOWED,
    "INTERNAL_ERROR": N_("DECK met a fault of its own. Try again, or tell the owner."),
    "INVALID_AUDIO": N_("The file is not a recording that DECK can read, or is damaged."),
    "INVALID_BASE64": _BAD_REQUEST,
    "INVALID_CONFIG": N_("DECK's settings have a mistake, which the owner must correct."),
    "INVALID_DATASET": N_("The labels or examples cannot be read."),
    "INVALID_IMAGE": N_("The file is not a picture that DECK can read, or is damaged."),
    "INVALID_JSON": N_("The text is not valid JSON."),
    "INVALID_OUTPUT": _BAD_ANSWER,
    "INVALID_OUTPUT_REF": _BAD_REQUEST,
    "INVALID_REQUEST": _BAD_REQUEST,
    "INVALID_TEXT": N_("The text cannot be read. Save it as UTF-8."),
    "KEYWORD_ONLY": N_("Search by meaning is not available now, so only your words were sought."),
    "LANGUAGE_MISMATCH": N_("The text is not all in the language that it was read in."),
    "LEDGER_UNAVAILABLE": N_("DECK cannot reach its database. Try again in a moment."),
    "LIMIT_EXCEEDED": N_("That is larger or longer than this DECK accepts."),
    "LINKS_LOST": N_("Some pages lost their links or bookmarks."),
    "MEMORIES_WITHHELD": N_("Some sensitive memories were left out."),
    "MISSING_AUDIO": N_("A part has no sound: the recorder paused, or the file is damaged."),
    "MODEL_FAILED": N_("The language model failed to answer."),
    "MODEL_LOADING": N_("A model is being downloaded. Try again in a few minutes."),
    "MODEL_NOT_FOUND": N_("No permitted machine has that model."),
    "MODEL_SUBSTITUTED": N_("That model is not available, so another was used."),
    "MTLS_REQUIRED": N_("Secret content needs a client certificate, or the server's own browser."),
    "NOT_INSTALLED": N_("This part of DECK is not installed. The owner can add it."),
    "NO_AUDIO_TRACK": N_("The file has no such sound track."),
    "NO_PERMITTED_TARGET": N_("No machine that could do this is allowed to, on these terms."),
    "NO_SPEAKERS": N_(
        "Some or all lines have no speaker. The model that tells voices apart may have failed."
    ),
    "NO_SUMMARY": N_("No summary could be made."),
    "NO_TASKS": N_("Its tasks could not be found."),
    "NO_TIMESTAMPS": N_("The text has no exact times."),
    "OLD_FORMAT": N_("This old format is not read in full. Save the file in a newer one."),
    "PARSER_CRASHED": N_("The file is damaged, or is too large to read."),
    "PARTIAL_RESULT": N_("Only a part could be done. Send it again for the rest."),
    "PICTURES_NOT_READ": N_("The text in some pictures was not read."),
    "POLICY_APPLIED": N_("The owner's rules are stricter than what you chose, and were applied."),
    "POLICY_REFUSED": _NOT_ALLOWED,
    "PROMPT_IGNORED": N_("The prompt was not used."),
    "PROMPT_TRUNCATED": N_("Only a part of the prompt was used."),
    "PROVIDER_NOT_CHOSEN": N_("The owner has not chosen a provider to read memories."),
    "RESULT_LOST": N_("The stored result is damaged or missing."),
    "RETENTION_SHORTENED": N_("The result is kept for less time than was asked."),
    "SEED_IGNORED": N_("The seed was not used."),
    "SESSION_BUSY": _CHANGED,
    "SETUP_ERROR": N_("DECK is not set up for this. The owner must correct that."),
    "SEVERAL_TARGETS": N_("The work was shared among several machines."),
    "SMALL_FACES_MISSED": N_("Small faces may have been missed."),
    "SPACE_MISMATCH": N_("The vectors come from different models, and cannot be compared."),
    "SPACE_UNKNOWN": N_("DECK cannot tell whether the vectors come from one model."),
    "STEP_FAILED": N_("One step failed, so the result may be less complete."),
    "STORAGE_FAILED": N_("DECK cannot reach its files. Its disk may be full."),
    "STORED_INTERNALLY": N_("The result was stored in DECK itself."),
    "STREAM_INTERRUPTED": N_("The answer broke off."),
    "TARGET_ERROR": _BAD_ANSWER,
    "TARGET_RATE_LIMITED": N_("The provider has had too many requests. Try again in a moment."),
    "TARGET_REFUSED": N_("The provider or worker refused. Its key may be wrong or used up."),
    "TARGET_TIMEOUT": _TOO_SLOW,
    "TARGET_UNAVAILABLE": _NO_ANSWER,
    "TARGET_UNSUPPORTED": _CANNOT,
    "TEXT_AVERAGED": N_("The text is long, so its vector is the mean of its parts."),
    "TEXT_CONDENSED": _TOO_LONG,
    "TEXT_NOT_CHECKED": N_("Hidden text was taken without checking it against the page."),
    "TEXT_NOT_SEARCHABLE": N_("Some characters cannot be searched for in the PDF."),
    "TEXT_TOO_LONG": N_("The text is too long for this model."),
    "TEXT_TRUNCATED": _TOO_LONG,
    "UNCLEAR_SPEECH": N_("Some brief, unclear speech was left out as noise."),
    "UNKNOWN_MODULE": N_("DECK has no such module."),
    "UNKNOWN_PRICE": N_("The provider's price is not known, so it cannot run under a budget."),
    "UNREAD_TRACK": N_("One of the file's sound tracks was left out."),
    "UNSUPPORTED": _CANNOT,
    "UNSUPPORTED_FORMAT": N_("DECK does not read this kind of file, or the file is damaged."),
    "UNSUPPORTED_LANGUAGE": N_("That language is not available. Give a code such as es or en."),
    "UNSUPPORTED_LOCATION": _BAD_REQUEST,
    "UNSUPPORTED_SCHEMA": _BAD_REQUEST,
    "UNSUPPORTED_SCRIPT": N_("Initials can be drawn only in Latin, Greek and Cyrillic letters."),
    "UNSUPPORTED_VERSION": _BAD_REQUEST,
    "UNSURE_SPEECH": N_("Some words may be wrong. Check them against the recording."),
    "URL_NOT_ALLOWED": _NOT_ALLOWED,
    "VALUE_NOT_CHECKED": N_("Some values could not be confirmed in the document. Check them."),
    "VOICE_CHANGED": _OTHER_VOICE,
    "VOICE_SUBSTITUTED": _OTHER_VOICE,
    "WRONG_PAYLOAD_TYPE": N_("This module does not take that kind of file. Choose another."),
}
_FAMILIES = {
    "AMBIGUOUS": N_("A value can be read in more than one way. Check it against the document."),
    "INVALID": _DAMAGED_FILE,
}

# A budget may refuse the fallback of a request that then fails with another code.
_BUDGET = re.compile(r"would pass the (\w+ \w+) budget of \$([\d.e+-]*\d)")
_BUDGETS = {
    "user daily": N_("It would pass the user's daily budget of %(limit)s."),
    "user monthly": N_("It would pass the user's monthly budget of %(limit)s."),
    "total daily": N_("It would pass the shared daily budget of %(limit)s."),
    "total monthly": N_("It would pass the shared monthly budget of %(limit)s."),
}


@dataclass(frozen=True)
class Message:
    text: str
    details: str | None = None
    """DECK's own words, in English."""
    field: str | None = None


def explain(problem: DeckError | Notice | Mapping[str, str]) -> Message:
    if isinstance(problem, Mistake):
        return Message(problem.message, field=problem.field)
    code, original = (
        (problem["code"], problem["message"])
        if isinstance(problem, Mapping)
        else (problem.code, problem.message)
    )
    original = (original or "").replace("`", "")
    if (budget := _BUDGET.search(original)) and budget[1] in _BUDGETS:
        limit = money(float(budget[2]))
        return Message(_(_BUDGETS[budget[1]], limit=limit), original)
    if code in _WITH_DETAILS:
        return Message(_(_WITH_DETAILS[code]), original)
    if sentence := _WHOLE.get(code) or _FAMILIES.get((code or "").partition("_")[0]):
        return Message(_(sentence))
    return Message(_("Something did not go as expected."), original)
