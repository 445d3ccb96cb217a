"""Tells what a user wrote from what they pasted or quoted, whose "I" is somebody else."""

import re
from collections.abc import Iterator

from omstore.text.patterns import phrases
from omstore.text.sentences import Span, is_question

_WRITING = (
    r"e-?mail|mail|message|letter|text|sms|dm|article|review|post|tweet|comment|note|memo|notice"
    r"|transcript|thread|story|poem|essay|passage|paragraph|excerpt|quote|document|page|reply"
    r"|response|complaint|ticket|bio|profile|resume|résumé|cv|listing|chapter|speech|script"
)
_EDIT = r"summari[sz]e|translate|proofread|rewrite|rephrase|paraphrase|shorten|tl;?dr|reply to"
_END_OF_LEAD = r"[^\n:]{0,120}?(?::(?=\s|[\"“])|[.?!]? *\n)"
_LEAD = phrases(
    # "Here is my CV" brings the user's own facts, so "my" starts a lead only for fiction.
    rf"\b(?:(?:this|these|that|the following|the below|here's an?|here's the|here is an?"
    r"|here is the|(?:got|received|sent(?: me)?|found|forwarded) an?|his|her|their"
    r"|\w+'s(?<!here's))"
    rf" (?:(?!my )\w+ ){{0,2}}(?:{_WRITING})s?\b|my (?:short )?(?:story|poem|novel|script)\b"
    rf"|(?:{_WRITING})s? (?:from|below)\b|(?:{_EDIT})\b(?! my\b)|(?:got|received) this\b"
    rf"|(?<!\bI )(?<!\bwe )(?:wrote|writes|replied|texted|posted|emailed|sent me|sent this)\b)"
    rf"{_END_OF_LEAD}|(?<!\bI )(?<!\bwe )\b(?:said|says|told me)(?: this)?:(?=\s)"
)
_HEADERS = re.compile(
    r"^(?:(?:(?:From|To|Cc|Sent|Date|Subject|Von|An|Betreff|De|Objet|Asunto) ?: .*\n){2}"
    r"|(?:From|Von|De) ?: .*@|[^\w\n]{0,40}(?:Begin )?(?:[Ff]orwarded|Original) [Mm]essage)",
    re.MULTILINE,
)
_GREETING = phrases(
    r"^(?:dear|hi|hello|hey|hallo|liebe[r]?|bonjour|hola|estimad[oa])\b[^\n.?]{0,40}[,!:] *$",
    re.MULTILINE,
)
_SIGNATURE = phrases(
    r"^(?:(?:(?:kind|best|warm|many) )?(?:regards|wishes|thanks)|best|cheers|love|sincerely"
    r"|thank you|yours \w+|\w+ grüße|cordialement|saludos)[,!]\s{1,4}\S[^\n]{0,40}$",
    re.MULTILINE,
)
_SET_OFF = re.compile(r'^(?: {0,3}>.*(?:\n|$))+|"""(?s:.*?)"""', re.MULTILINE)
_LONG_QUOTATION = re.compile(r'(?<![\w"])"\S[^"]{200,20000}"(?!\w)|“[^“”]{200,20000}”')
_LONGEST_REQUEST = 200


def pasted_spans(text: str) -> list[Span]:
    """In order, and without overlaps."""
    found = [it.span() for rule in (_SET_OFF, _LONG_QUOTATION) for it in rule.finditer(text)]
    if (start := min(_starts_of_a_paste(text), default=None)) is not None:
        # Marks around the paste tell exactly where it ends.
        is_marked = any(not text[start:first].strip() for first, last in found if last > start)
        found += [] if is_marked else [(start, _end_of_a_paste(text, start))]
    spans: list[Span] = []
    for first, last in sorted(found):
        if spans and first <= spans[-1][1]:
            first, last = spans[-1][0], max(last, spans.pop()[1])
        if text[first:last].strip():
            spans.append((first, last))
    return spans


def own_words(text: str) -> str:
    edges = [0, *(edge for span in pasted_spans(text) for edge in span), len(text)]
    return "\n".join(text[start:stop] for start, stop in zip(edges[::2], edges[1::2], strict=True))


def _starts_of_a_paste(text: str) -> Iterator[int]:
    if (":" in text or "\n" in text) and (lead := _LEAD.search(text)):
        yield lead.end()
    if "\n" not in text:
        return
    if headers := _HEADERS.search(text):
        yield headers.start()
    greeting = _GREETING.search(text)
    end = greeting and _SIGNATURE.search(text, greeting.end())
    # A letter with nothing around it is the user's own, to the assistant.
    if greeting and end and (text[: greeting.start()].strip() or _request_start(text, end.end())):
        yield greeting.start()


def _end_of_a_paste(text: str, start: int) -> int:
    signatures = list(_SIGNATURE.finditer(text, start))
    gap = text.find("\n\n", signatures[-1].end()) if signatures else -1
    if gap >= 0 and not text[gap:].lstrip().startswith(("P.S", "PS")):
        return gap
    return _request_start(text, start + 2) or len(text)


def _request_start(text: str, earliest: int) -> int | None:
    """Where a last paragraph starts that asks something about what came before it."""
    gap = text.rstrip().rfind("\n\n", earliest)
    last = text[gap:].strip()
    is_request = len(last) <= _LONGEST_REQUEST and (
        is_question(last) or re.match(_EDIT, last, re.I)
    )
    return gap if gap > 0 and is_request else None
