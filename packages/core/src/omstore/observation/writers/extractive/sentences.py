"""Splits a message into sentences and lists."""

import re
import textwrap
from collections.abc import Iterator

from omstore.text.lines import one_line
from omstore.text.sentences import is_question, sentences_of

LONGEST = 300
_CODE_BLOCK = re.compile(r"(```.*?```)", re.DOTALL)
_OPENER = re.compile(
    r"(?:(?:oh|ah|wow|yeah|yep|yup|well|hey|hi|haha|lol|anyways?|btw|by the way|honestly|actually"
    r"|also|plus|so|thanks|totally|definitely|absolutely|ok|okay|alright|you know|hm+|indeed"
    # A change of subject goes too, unless a pronoun refers back to it.
    r"|(?:and )?speaking of [^,.!?]{1,60}(?!.{0,60}\b(?:it|them|there|her|him|one)\b))[,!] +)+",
    re.IGNORECASE,
)
_YES_OR_NO = re.compile(
    r"(?:yes|yeah|yep|yup|sure|correct|no|nope|never|oui|non|ja|nein|nee|sí|si|sì|sim|não|да|нет)\b"
    r"|是|对|不|没|有|はい|いいえ|네|아니",
    re.IGNORECASE,
)
_NUMBERED_ITEM = re.compile(r"^(?:#{1,4} |\*\*)?(\d{1,2})[.)、] ?(\S.*)", re.MULTILINE)
_BULLETED_ITEM = re.compile(r"^([-*•]) (\S.*)", re.MULTILINE)
_ITEM_DETAIL = re.compile(r"(?<=[\w:])\*\*(?=[: ])|：|\. ")
_MOST_ITEMS = 20
_LONGEST_ITEM = 90


def split(text: str) -> Iterator[str]:
    """The sentences, without the words that only open them. A block of code counts as one."""
    for index, piece in enumerate(_CODE_BLOCK.split(text)):
        for sentence in [piece] if index % 2 else sentences_of(piece):
            if opener := _OPENER.match(sentence := sentence.lstrip()):
                sentence = sentence[opener.end() :]
            sentence = one_line(sentence)
            if len(sentence) > LONGEST:
                yield from textwrap.wrap(sentence, LONGEST, break_on_hyphens=False)
            elif sentence:
                yield sentence


def without_code(text: str) -> str:
    return _CODE_BLOCK.sub("\n", text)


def is_short_answer(text: str) -> bool:
    """Whether it would say too little without the question before it."""
    return 0 < len(text.split()) <= 4 and len(text) <= 30 and not is_question(text)


def is_yes_or_no(text: str) -> bool:
    return bool(_YES_OR_NO.match(text))


def outline(text: str, *, bullets: bool) -> str | None:
    """The first list on one line: the start of each item, in order."""
    items = _NUMBERED_ITEM.findall(text) or (_BULLETED_ITEM.findall(text) if bullets else [])
    heads: list[str] = []
    for number, (mark, item) in enumerate(items[:_MOST_ITEMS], 1):
        if mark.isdigit() and int(mark) != number:
            break
        heads.append(f"{number}. {_gist_of_item(item[:500])}")
    return "; ".join(heads) if len(heads) > 1 else None


def _gist_of_item(item: str) -> str:
    """A short item whole, and of a long one its title if it has one."""
    if len(item) > _LONGEST_ITEM:
        item = _ITEM_DETAIL.split(item)[0]
    return shortened(item.replace("**", "").strip(" :."), _LONGEST_ITEM)


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[:length].rsplit(" ", 1)[0] + "…"
