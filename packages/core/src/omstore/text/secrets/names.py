"""Secrets that a word announces, in a sentence, a form, a config file or code."""

import re
from collections.abc import Iterator

from omstore.text.secrets.text import QUOTED, Span, Text, is_placeholder
from omstore.text.secrets.values import Announced, Link, length_of_password, looks_random

_OTHER_LANGUAGES = (
    *("kennwort", "contraseña", "senha", "wachtwoord", "hasło", "heslo", "lösenord", "salasana"),
    *("şifre", "mật khẩu", "kata sandi", "пароль", "पासवर्ड", "كلمة المرور"),
    *("密码", "密碼", "パスワード", "暗証番号", "비밀번호"),
)
PASSWORD_WORD = "|".join(
    ["pass(?:wor[dt]|wd|phrase|code)|(?<=mot de )passe|pwd", *_OTHER_LANGUAGES]
)
"""A pattern for lower-case text."""

_STARTS = (
    *("pass", "pw", "psk", "identified by", "masterauth", *_OTHER_LANGUAGES),
    *("key", "secret", "token", "auth", "cookie", "密钥", "pin", "cvv", "cvc"),
)
_NAME = re.compile(
    rf"(?P<password>(?:{PASSWORD_WORD})(?:m|si|[_-]?\d|[_-]?confirm(?:ation)?"
    r"|_(?:prod(?:uction)?|staging|dev|test|old|new|admin|root))?(?![a-z])"
    r"|identified by(?= \\?['\"])|masterauth|(?<=require)pass"
    # These are ordinary words too, so they count only as part of a setting's name.
    r"|(?:(?<=[a-z]_)|(?<=--)|(?<=-store)|(?<=-key)|(?<=ssh))"
    r"(?<!proxy_)(?<!gi_)(?<!grpc_)(?<!first_)(?<!second_)(?<!ward_)pass\b|(?<![a-z])(?:pw|psk)\b)"
    r"|(?P<short>(?<![a-z])pass(?:words)?(?=\\?[\"']?[:=]| is ))"
    r"|(?P<code>\b(?:pin|cv[vc])\b)"
    r"|(?P<key>(?:(?<=_)|(?<=[?&])|(?<=api)|(?<=api[ -])|(?<=access)|(?<=access[ -])|(?<=secret)"
    r"|(?<=secret[ -])|(?<=private)|(?<=private[ -])|(?<=auth)|(?<=auth[ -])|(?<=account)"
    r"|(?<=account[ -])|(?<=license[ -])|(?<=master[ -])|(?<=encryption[ -]))key(?:_base)?"
    r"|secret|token|cookie(?= is )|(?<![a-z])auth(?=\\?[\"']?[:=])|密钥)"
)
_SPACE = r"(?:[ \t]|\\t){0,80}+"
_IS = r"is|was|ist|lautet|est|es|é|è|jest|je|är|er|adalah|là|это|будет|will be|should be"
# What stands between the name and its value. It is matched in lower case.
_LINK = re.compile(
    r"(?: code| number| again| \([^()\n]{1,40}\)| (?:for|of|to|on|at|i|we|für|de|du|para|от|для)"
    r"(?: [\w.@'/-]{1,40}+){1,4}?(?= is |:| ist | es))?"
    r"(?P<closing>\\?[\"'`]\]?|[*_]{1,2}|</\w{1,9}>)?"
    r"(?:(?P<attribute>,?\s{1,80}+\\?[\"']?value\\?[\"']?[:=] ?|</key>\s{0,80}+<string>)"
    r"|(?P<element>>\s{0,80}+(?:<!\[cdata\[)?(?=[^<]{1,200}+</))"
    r"|(?P<argument>(?<=[\"']), ?(?=[\"'][^\"'\n]{1,200}+[\"']\))|\((?=[\"']))"
    rf"|{_SPACE}(?P<equals>(?:: ?\w{{1,9}} )?(?::=|=>|=(?!=)))"
    rf"|{_SPACE}(?P<colon>[:：]|->|→|[-–—](?= )|\||是|为|為|は|는)"
    rf"|(?:['’]s| {{1,9}}+(?:{_IS}))(?: (?:now|still|just|actually|currently))?"
    r"(?P<verb> ?[:,]|\.\.\.|(?=\s))"
    r"|(?P<to>(?: (?:is|was|has been))?(?: (?:changed|set|reset))? to:?(?=\s))"
    r"|\??(?=\s))"
    rf"(?:(?:[*_]{{1,2}}|</\w{{1,9}}>)(?=\s))?{_SPACE}"
    rf"(?P<newline>(?:[|>]-?)?(?:(?:\r?\n|\\n){_SPACE}(?:```\w{{0,9}}+|[->] )?){{1,3}}+)?"
)
# Brackets, tags and quotes end a value only where no password would go on, as does `&next=`.
_VALUE = re.compile(
    rf"{QUOTED}|(?:(?!\\[n\"]|</|\]\]>|[&;,]\w{{1,40}}+=|[\"'`](?!\w))"
    r"[^\s，。、；\u3040-\u9fff\uac00-\ud7af]){1,200}+"
)
_BEFORE_ITS_NAME = re.compile(r"(?<!\S)(\S{6,200}+) (?:is|as) (?:my|the|our|your) (?:\w{1,20} )?\Z")


def find(text: Text) -> Iterator[Span]:
    for position in text.positions_of(_STARTS):
        if name := _NAME.match(text.lower, position):
            if span := _value_after(text, name):
                yield span
            if name["password"] and (span := _value_before(text, position)):
                yield span


def _value_after(text: Text, name: re.Match[str]) -> Span | None:
    link = _LINK.match(text.lower, name.end())
    if not (link and (found := _VALUE.match(text.plain, link.end()))):
        return None
    start, value = found.start(), _without_punctuation(found[0])
    announced = Announced(
        before=text.plain[max(0, name.start() - 40) : name.start()],
        name=text.plain[name.start() : name.end()],
        link=_kind_of(link),
        on_next_line=bool(link["newline"]),
        value=value,
        after=text.plain[start + len(value) : start + len(value) + 120].partition("\n")[0],
    )
    if is_placeholder(value):
        return None
    if name["password"]:
        length = length_of_password(announced)
    elif name["code"]:
        length = len(value) * announced.is_a_code()
    elif name["short"]:
        length = len(value) * announced.is_letters_and_digits()
    else:
        length = len(value) * announced.is_a_key()
    return (start, start + length) if length else None


def _value_before(text: Text, position: int) -> Span | None:
    """As in "hunter2 is my password"."""
    if not any(it in text.lower[max(0, position - 30) : position] for it in (" is ", " as ")):
        return None
    found = _BEFORE_ITS_NAME.search(text.plain, max(0, position - 100), position)
    return found.span(1) if found and looks_random(found[1]) else None


def _kind_of(link: re.Match[str]) -> Link:
    if link["attribute"] or link["element"] or link["equals"]:
        return "equals"
    if link["argument"]:
        return "argument"
    if link["colon"]:
        return "cell" if link["colon"] == "|" else "colon"
    return "verb" if link["verb"] is not None else "to" if link["to"] else "space"


def _without_punctuation(value: str) -> str:
    return value.rstrip(".,;:)}]") or value
