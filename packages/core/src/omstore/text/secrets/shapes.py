"""Secrets that are known by their form: keys, cards, and credentials in URLs and headers."""

import re
import string
from collections.abc import Iterator

from omstore.text.secrets.text import Span, Text, is_placeholder, secret_spans

# Searching an outline of the text, in which like characters are the same, is many times quicker
# than trying a pattern at each position.
_KEY_CHARACTERS = (string.ascii_letters + string.digits + "_-./:").encode()
_KEY_OUTLINE = bytes.maketrans(_KEY_CHARACTERS, b"k" * len(_KEY_CHARACTERS))
_SHORTEST_KEY = b"k" * 19
_KEY_RUN = re.compile(_SHORTEST_KEY + b"k*")
_CARD_OUTLINE = bytes.maketrans(b"123456789-", b"000000000 ")
_CARD_STARTS = (b"0" * 15, b"0000 0000")
# The prefixes that issuers publish so that their keys can be recognized.
_KEY = re.compile(
    r"(?<![A-Za-z0-9_-])(?:"
    r"(?:sk|pk|rk)[-_](?=[\w-]{0,200}[\dA-Z])[\w-]{16,}+"
    r"|(?:gh[pousr]|github_pat|hf|npm|gsk|r8|whsec|dop_v1|shp(?:at|ss|ca)|lin_api|ntn|sbp|pcsk)_"
    r"(?=\w{0,200}[\dA-Z])\w{20,}+"
    r"|(?:glpat|xox[abeprs]|xapp|xai|pplx|pypi|tvly|nvapi|GOCSPX)-(?=[\w-]{0,200}[\dA-Z])[\w-]{18,}+"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}\b"
    r"|AIza[\w-]{30,}+|ya29\.[\w.-]{20,}+|SG\.[\w-]{16,}+\.[\w-]{16,}+"
    r"|eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+"
    r"|\d{8,10}:AA[\w-]{30,}+"
    r"|hooks\.slack\.com/services/[\w/]++|discord(?:app)?\.com/api/webhooks/[\w/-]++"
    r")",
    re.ASCII,
)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,10}-----"
    r"(?:[^-]|-(?!----))*+(?:-----END [A-Z ]{0,40}-----)?"
)
_CARD = re.compile(
    r"(?<![\dA-Za-z_-])(?<!\d\.)[2-6]\d{3}"
    r"(?:\d{11,12}|([ -])\d{4}\1\d{4}\1\d{4}|([ -])\d{6}\2\d{4,5})(?![\dA-Za-z_]|-\d)"
)
# Each has the word that must be in the lower-case text. Its last group is the secret.
_CREDENTIALS = [
    (word, re.compile(pattern))
    for word, pattern in (
        ("://", r"://[^\s:/\"']{0,100}+:(?:([^\s/]{1,200})|(?!\d*+/)([^\s\"'@]{1,200}+))@"),
        ("://", r"://(?=[a-z]{0,100}+\d)([\w-]{24,200}+)@"),  # A token in place of the user.
        ("@tcp(", r":([^\s:]{1,200})@tcp\("),  # Go's address of a MySQL database.
        ("jdbc:", r"jdbc:oracle:\w{1,9}:\w{1,99}/([^\s@]{1,200}+)@"),
        (":5432:", r":5432:[\w*-]{1,99}+:[\w*-]{1,99}+:(\S++)"),  # A line of .pgpass.
        ("sig", r"[?&](?:sig|x-(?:amz|goog)-signature|signature)=([\w%+/=-]{16,}+)"),
        ("bearer", r"bearer[ \t]++(?![a-z_-]{1,23}+(?![\w.~+/=]))([\w.~+/=-]{16,}+)"),
        (
            "authorization",
            r"authorization\\?[\"'`*\]]{0,3}[ \t]*+[:=,][ \t*]*+\\?[\"'`]?"
            r"(?:basic[ \t]++([a-z\d+/]{8,}+=*+)(?<!authentication)"
            r"|(?:(?:bearer|token|bot|api-?key|ntlm|negotiate)[ \t]++)?"
            r"(?=[a-z_.-]{0,99}+\d)([\w.~+/=-]{8,}+)(?!\())",
        ),
        (
            "sess",
            r"(?:[jp]\w{0,2}sess(?:ion)?id|\bsessionid|_session)=(?=[^\s\d]{0,99}+\d)([\w%.+/=-]{16,}+)",
        ),
    )
]
_COOKIE = r"[\w.$-]{1,99}+=(?:\"[\w%.+/=:-]++\"|[^\s;\"'`\\]*+)"
_COOKIES = re.compile(
    r"(?:cookies?\\?[\"'`*\]]{0,3}(?:[ \t]*+[:=]|(?<=[\"']),| is\b:?|(?<=--cookie))"
    r"|curl\b.{0,200}? -b)"
    rf"[ \t*]*+\\?[\"'`]?({_COOKIE}(?:; ?{_COOKIE})*+)"
)
_COOKIE_VALUE = re.compile(r"(?<![^\s;\"'`*:=,])([\w.$-]++)=([^\s;]*[^\s;.,)])")
_COOKIE_ATTRIBUTES = ("path", "domain", "expires", "max-age", "samesite", "priority")


def find(text: Text) -> Iterator[Span]:
    characters = text.plain.encode("ascii", "replace")
    for run in _KEY_RUN.finditer(characters.translate(_KEY_OUTLINE)):
        yield from (key.span() for key in _KEY.finditer(text.plain, *run.span()))
    if "PRIVATE KEY" in text.plain:
        yield from (key.span() for key in _PRIVATE_KEY.finditer(text.plain))
    if any(map(characters.translate(_CARD_OUTLINE).__contains__, _CARD_STARTS)):
        yield from (card.span() for card in _CARD.finditer(text.plain) if _passes_luhn(card[0]))
    for word, pattern in _CREDENTIALS:
        if word in text.lower:
            yield from _credentials(text, pattern)
    if text.has_any(("cookie", " -b")):
        yield from _cookies(text)


def _credentials(text: Text, pattern: re.Pattern[str]) -> Iterator[Span]:
    spans = (match.span(match.lastindex or 0) for match in pattern.finditer(text.lower))
    return (span for span in spans if not is_placeholder(text.plain[slice(*span)]))


def _cookies(text: Text) -> Iterator[Span]:
    for header in _COOKIES.finditer(text.lower):
        pairs = _COOKIE_VALUE.finditer(text.plain, *header.span(1))
        yield from secret_spans(it for it in pairs if it[1].lower() not in _COOKIE_ATTRIBUTES)


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    doubled = (sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return (sum(digits[::2]) + sum(doubled)) % 10 == 0
