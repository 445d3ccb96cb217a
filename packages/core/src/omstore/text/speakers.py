"""Tells a person from a program, since an application may give either a name."""

import re
from collections.abc import Collection

_PROGRAM = re.compile(
    r"[\d_]|\b(?:ai|llm|model|system|support|service|helper|tutor|coach|guide)\b"
    r"|agent|assistant|bot\b|gpt|copilot",
    re.IGNORECASE,
)
_LONG_WINDED = 3
_SHORT_TURN = 20
"""In words. Below this, a difference in length tells nothing."""


def is_personal_name(name: str) -> bool:
    return bool(name) and not _PROGRAM.search(name)


def are_people(
    users: Collection[str], assistants: Collection[str], user_words: float, assistant_words: float
) -> bool:
    """Whether the role "assistant" holds another person's turns, as in an imported chat.

    It takes the names under each role, with "" for none, and the mean length of each role's turns.
    A program gives itself away by its name, or by writing far more than the user does.
    """
    writes_more = assistant_words > _LONG_WINDED * max(user_words, _SHORT_TURN)
    return all(users) and all(map(is_personal_name, assistants)) and not writes_more
