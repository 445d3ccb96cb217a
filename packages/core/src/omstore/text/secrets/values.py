"""Tells an announced secret from code that handles one, and from talk about one."""

import re
from itertools import takewhile
from typing import Literal, NamedTuple

from omstore.text.secrets.text import QUOTES

Link = Literal["equals", "colon", "cell", "argument", "verb", "to", "space"]


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# No passphrase is taken to go on past one of these words.
_GRAMMAR = _words(
    """a about after again all already also always an and any anything are as at be because been
    before being both but by can could do does each either enough even ever every for from had has
    have he her here his how i if in into is it its just least less like may me more most much must
    my never no nor not nothing now of off often on once one only or our out over please quite
    rather same she should since so some something still such than that the their them then there
    these they this those though to too under unless until up us very via was way we were what when
    where whether which while who why will with without would yet you your btw thanks
    der die das ein eine nicht zu und le la les un une pas trop et el los muy y o não"""
)
# What people and programs say about a password, as opposed to what it is.
_DESCRIPTIONS = _words(
    """correct incorrect valid invalid secure insecure wrong weak strong long short safe fine ok
    okay empty blank lost stolen forgotten reset set optional mandatory right good bad different
    old new gone unknown known secret private public unique simple complex easy hard common case
    sensitive important crucial essential necessary sufficient present absent ready given sent kept
    shown hidden written taken chosen read found made plain plaintext default required expired
    missing working failing expiring changing pending showing going getting coming using matching
    confusing work login log sign continue proceed confirm match access use check verify
    str string bytes text varchar char int bool boolean number object any none null nil undefined
    true false yes self async return raise break await lambda function field input hash
    falsch richtig abgelaufen ungültig erforderlich invalide obligatoire expiré incorrecta inválida
    incorreta obligatoria errata"""
)
_PARTICIPLE = re.compile(r"[a-z]{2,}(?:[^e]ed|[ai]ble|ly)")
_WORD = re.compile(r"[^\W\d_]+(?:['’][a-z]{1,2})?[!?]?")
_WORDS = re.compile(r"(?: [^\W_]+(?![\w'’(-]| ?[:=])){1,11}")
_CLAUSE_END = re.compile(r"[.,;!)\]}]|\s*(?:$|[|#<]|//|\\n|\w+ ?[:=])|[\"'`\\]| (?:and|but|so)\b")
_LINE_END = re.compile(r"[.,;]?\s*(?:$|\\n|```|\\?\")")
_FLAG = re.compile(r"(?:\s|^)--?[a-z-]*\Z")
_DIRECTIVE = re.compile(r"(?:(?:^|\n)[ \t]*require|login \S+\s+)\Z")
_OWN = re.compile(r"\b(?:my|our) (?:[\w-]+ ){0,2}\Z", re.IGNORECASE)
_CHANGED = re.compile(r"\b(?:changed?|set|updated?) (?:[\w-]+ ){0,3}\Z", re.IGNORECASE)
_CALL = re.compile(r"[!&*@]*[A-Za-z_$][\w$]*(?:(?:\??\.|::|->)[A-Za-z_]\w*)*!?[(\[<]")
_LITERAL = re.compile(
    r"""[(\[{](?:[(\[{"']|[A-Za-z_.]*$|\w+[:(.])|[bfru]{1,2}["']"""
    r"""|![A-Z][a-z]+$|[A-Z][a-z]+(?:To)?-[A-Z]\w+String$|[\w-]+=["'{]|~?/\w+/|\w+://"""
)
_ATTRIBUTE = re.compile(
    r"[!&*@]*(?:[a-z_]\w*(?:(?:\??\.|->)[A-Za-z_]+)+|\w+(?:\.|::)\w*[A-Z_]{2}\w*)"
)
_VARIABLE = re.compile(
    r"\$[A-Za-z_]+|(?:[A-Za-z_]*_)?(?i:pass(?:word|wd|phrase)?|pwd?|secret|key|token|hash|credentials)"
    r"(?:_[A-Za-z_]+)?|[a-z][A-Za-z]*(?:Pass|Pwd|Secret|Hash|Key)[A-Za-z]*"
    r"|password[A-Z][A-Za-z]*|[A-Z][A-Za-z]*(?:Str|String|Field|Type)"
)
_CONSTANT = re.compile(r"\W*[A-Z]+(?:_[A-Z]+)+(?:_?\d{1,2})?\W*")
_KIND_OF_KEY = re.compile(
    r"(?:api|access|secret|private|auth|account|app|master|signing|encryption|license)_\Z"
)
_MEASURE = re.compile(
    r"\d[\d+-]*+(?:char|digit|bit|byte|word|day)\w*"
    r"|(?i:(?:sha|aes|argon|pbkdf|base|utf)-?\d+\w{0,2})"
)


class Announced(NamedTuple):
    """A value with the name before it. `after` is the rest of its line, or the start of that."""

    before: str
    name: str
    link: Link
    on_next_line: bool
    value: str
    after: str

    @property
    def bare(self) -> str:
        return self.value.strip(QUOTES)

    @property
    def is_quoted(self) -> bool:
        return self.value[0] in QUOTES

    @property
    def is_variable_of_a_shell(self) -> bool:
        """`NAME=value` has no other variable on its right, unless that starts with a `$`."""
        return (
            self.name.isupper() and self.link == "equals" and not self.after.startswith((",", ")"))
        )

    def is_code(self) -> bool:
        if self.is_quoted:
            return False
        if self.link == "verb" and not self.value.islower():
            return False
        if call := _CALL.match(self.value):
            rest = self.value[call.end() :] + self.after
            return not rest.strip() or any(bracket in rest for bracket in ")]>")
        return bool(_LITERAL.match(self.value) or _ATTRIBUTE.fullmatch(self.value))

    def is_a_code(self) -> bool:
        is_digits = self.bare.isdigit() and len(self.bare) >= 3
        return is_digits and self.link not in ("space", "argument") and not self.on_next_line

    def is_letters_and_digits(self) -> bool:
        """For "pass", which is also followed by a price or a list."""
        return looks_random(self.value) and self.bare[0].isalpha() and not self.on_next_line

    def is_a_key(self) -> bool:
        bare = self.bare
        if " " in bare or self.is_code() or self.link == "argument":
            return False
        if _CONSTANT.fullmatch(bare) or (self.on_next_line and self.link == "space"):
            return False
        if bare.isalpha():
            return len(bare) >= 24 and not re.fullmatch(r"(?:[A-Z]?[a-z]{2,}){3,}+", bare)
        # Most names that end in `_key` are those of a cache's key or a table's.
        is_suffix = self.name == "key" and self.before.endswith("_")
        if is_suffix and not _KIND_OF_KEY.search(self.before):
            return False
        is_explicit = self.link in ("equals", "colon", "verb") and self.name.lower() == "secret"
        return len(bare) >= (6 if is_explicit else 12) and any(map(str.isdigit, bare))


def looks_random(value: str) -> bool:
    """Whether it could be no word, number or measure of a sentence."""
    bare = value.strip(QUOTES)
    is_mixed = any(map(str.isdigit, bare)) or re.search(r"\w[$@#%^&+=~!]\w", bare)
    return bool(len(bare) >= 6 and is_mixed and not _MEASURE.fullmatch(bare))


def length_of_password(said: Announced) -> int:
    """How much of the text from the start of the value is a password. It is 0 for none."""
    if said.is_code() or _MEASURE.fullmatch(said.value):
        return 0
    if said.on_next_line and not _continues_the_line_before(said):
        return 0
    if said.is_quoted:
        return len(said.value) * _is_quoted_password(said)
    if said.link == "space" and not _is_argument(said):
        return len(said.value) * (looks_random(said.value) and _is_no_setting(said.value))
    if _VARIABLE.fullmatch(said.value) and said.link != "verb" and not said.is_variable_of_a_shell:
        return 0
    if _WORD.fullmatch(said.value):
        return _length_of_words(said)
    if re.fullmatch(r"[^\W\d_]+(?:[-/][^\W\d_]+)", said.value) or len(said.value) < 4:
        return len(said.value) * _stands_alone(said)
    return len(said.value)


def _continues_the_line_before(said: Announced) -> bool:
    is_clear = said.link != "space" and looks_random(said.value) and said.after.startswith(" ")
    return bool(is_clear or _LINE_END.match(said.after)) and _is_no_setting(said.value)


def _is_no_setting(value: str) -> bool:
    return not re.match(r"[A-Za-z_]+=[^=]", value)


def _is_argument(said: Announced) -> bool:
    """Whether the name is a command's flag or a config file's directive, which take any word."""
    is_flag = _FLAG.search(said.before) or _DIRECTIVE.search(said.before)
    return bool(is_flag or said.name == "masterauth") and not said.value.startswith("-")


def _is_quoted_password(said: Announced) -> bool:
    words = said.bare.lower().split()
    # Such as the label "Enter a password", or the text between two strings.
    if said.bare != said.bare.strip() or any(word.strip(":.") == "password" for word in words):
        return False
    if said.link == "argument":
        return looks_random(said.bare) or said.before.lower().endswith("set") or said.name.isupper()
    return not all(word in _DESCRIPTIONS - {"secret"} for word in words)


def _stands_alone(said: Announced) -> bool:
    is_described = _describes(re.split("[-/]", said.value)[-1])
    return not is_described and (said.link == "equals" or bool(_CLAUSE_END.match(said.after)))


def _length_of_words(said: Announced) -> int:
    """For a value that is a word, and may be the first of a passphrase."""
    first = said.value.rstrip("!?")
    if first.lower().partition("'")[0] in _GRAMMAR or _PARTICIPLE.fullmatch(first):
        return 0
    if said.link in ("equals", "space"):
        is_literal = first == "secret" and said.is_variable_of_a_shell
        return len(said.value) * (is_literal or not _describes(first))
    following = found[0].split() if (found := _WORDS.match(said.after)) else []
    more = list(takewhile(lambda word: word.lower() not in _GRAMMAR, following))
    rest = said.after[sum(len(word) + 1 for word in more) :]
    ends, is_own = bool(_CLAUSE_END.match(rest)), bool(_OWN.search(said.before))
    if said.link == "cell":  # A capital starts the heading of the next column.
        is_password = ends and not more and first.islower() and not _describes(first)
    elif said.link == "to":
        is_changed = bool(_CHANGED.search(said.before))
        is_password = is_changed and ends and not more and not _describes(first)
    elif len(more) >= 2:
        is_phrase = sum(map(_describes, [first, *more])) <= 1 and first.islower()
        is_password = is_phrase and (ends or is_own)
    else:
        is_plain = not any(map(_describes, [first, *more]))
        is_password = is_plain and (is_own or (ends and (first.islower() or not more)))
    return len(said.value) + len(said.after) - len(rest) if is_password else 0


def _describes(word: str) -> bool:
    return word.lower() in _DESCRIPTIONS or bool(_PARTICIPLE.fullmatch(word))
