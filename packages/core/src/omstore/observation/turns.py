"""Prepares messages for a writer: who spoke, when on their own clock, and what they said."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta, timezone, tzinfo

from omstore.models.conversations import UNDATED, UTC_OFFSET, Message
from omstore.models.parts import describe, result_in, text_in
from omstore.observation.writers.base import CallContext, Turn, Voice
from omstore.observation.writers.extractive.sentences import is_yes_or_no
from omstore.text.noise import without_encoded_data, without_injected_text
from omstore.text.redaction import names_a_password
from omstore.text.tokens import first_tokens

_INSTRUCTING_ROLES = ("system", "developer")
_LABEL = "password: "
"""Lets the rules see a bare answer for what it is."""


def to_turns(messages: Iterable[Message], call: CallContext) -> Iterator[Turn]:
    """Leaves out system prompts, and messages of which nothing is left."""
    before = ""
    for message in messages:
        if message.role in _INSTRUCTING_ROLES:
            continue
        said_at = _local_time(message, call.settings.zone)
        for voice, said in _voices(message):
            text = call.redact(without_encoded_data(said))
            if _answers_with_a_password(text, before):
                text = call.redact(_LABEL + text.strip()).removeprefix(_LABEL)
            before = text or before
            if call.budget:  # A message that no day could pay for would block all later ones.
                text = first_tokens(text, max(call.budget.daily_tokens // 4, 500))
            if text.strip():
                yield Turn(message, voice, text, said_at, not message.envelope.get(UNDATED))


def _answers_with_a_password(text: str, before: str) -> bool:
    is_one_word = len(text[:200].split()) == 1 and not is_yes_or_no(text)
    return is_one_word and names_a_password(before[-200:])


def _voices(message: Message) -> Iterator[tuple[Voice, str]]:
    if message.role in ("tool", "function"):
        yield "tool", describe(message.parts)
    elif message.role != "user":
        only_results = all(map(result_in, message.parts))
        yield "tool" if only_results else "assistant", describe(message.parts)
    else:
        # In Anthropic's form, one turn holds the results of tools and the person's words.
        yield "tool", describe(filter(result_in, message.parts))
        own = [part for part in message.parts if not result_in(part)]
        texts = (without_injected_text(text_in(part) or describe([part])) for part in own)
        yield "person", "\n".join(filter(None, texts))


def _local_time(message: Message, zone: tzinfo) -> datetime:
    offset = message.envelope.get(UTC_OFFSET)
    with suppress(OverflowError, ValueError):
        own_zone = timezone(timedelta(seconds=offset)) if isinstance(offset, int) else zone
        return message.created_at.astimezone(own_zone)
    return message.created_at
