"""Groups messages into what a provider accepts: a tool call only ever with its result."""

from collections.abc import Iterator
from typing import Any

from omstore.models.conversations import Message
from omstore.models.parts import (
    MESSAGE_TOKENS,
    call_in,
    count_message_tokens,
    count_part_tokens,
    describe,
    result_in,
    text_in,
    text_part,
)
from omstore.values.codec import Json, encode
from omstore.values.tokens import count_tokens, first_tokens
from omstore.wire.envelopes import extra_in

Turn = list[Message]

_MARK = "… [truncated: {} tokens in full]"
_MARK_TOKENS = count_tokens(_MARK.format(10**8)) + 1


def tokens_of(turn: Turn) -> int:
    return sum(count_message_tokens(message.parts) + _tokens_beside(message) for message in turn)


def _tokens_beside(message: Message) -> int:
    """Of what is sent with the parts."""
    extra = extra_in(message)
    return count_tokens(message.name or "") + (count_tokens(encode(extra)) if extra else 0)


def uses_tools(message: Message) -> bool:
    return any(call_in(part) or result_in(part) for part in message.parts)


def turns(messages: list[Message]) -> Iterator[Turn]:
    """Oldest first, without unanswered calls and without results that nobody called for."""
    exchange: Turn = []
    answered = False
    for message in messages:
        calls, results = any(map(call_in, message.parts)), any(map(result_in, message.parts))
        # The assistant may go on talking between its call and the result.
        joins = results or (not answered and (calls or message.role == "assistant"))
        if exchange and not joins:
            yield from _matched(exchange)
            exchange, answered = [], False
        if calls or results or exchange:
            exchange.append(message)
            answered = answered or results
        elif message.parts or any(extra_in(message).values()):
            yield [message]
    yield from _matched(exchange)


def _matched(exchange: Turn) -> Iterator[Turn]:
    open_calls: dict[str, list[int]] = {}
    paired: set[int] = set()
    parts = [part for message in exchange for part in message.parts]
    for place, part in enumerate(parts):
        if call := call_in(part):
            open_calls.setdefault(call.id, []).append(place)
        elif (result := result_in(part)) and open_calls.get(result.id):
            paired |= {open_calls[result.id].pop(0), place}
    wanted = (n in paired or not (call_in(part) or result_in(part)) for n, part in enumerate(parts))
    turn = []
    for message in exchange:
        kept = [part for part in message.parts if next(wanted)]
        if len(kept) == len(message.parts):
            turn.append(message)
        elif describe(kept).strip():
            turn.append(message.model_copy(update={"parts": kept}))
    if turn:
        yield turn


def shortened(turn: Turn, tokens: int) -> Turn | None:
    """The turn with its longest parts cut, visibly. None if even that does not fit."""
    sizes = sorted(count_part_tokens(part) for message in turn for part in message.parts)
    turn = [message.model_copy(update={"envelope": {}}) for message in turn]
    room = tokens - sum(MESSAGE_TOKENS + _tokens_beside(message) for message in turn)
    share = room
    for shorter, size in enumerate(sizes):
        if size > (share := room // (len(sizes) - shorter)):
            break
        room -= size
    cut = [m.model_copy(update={"parts": [_cut(part, share) for part in m.parts]}) for m in turn]
    return cut if tokens_of(cut) <= tokens else None


def cut_text(text: str, tokens: int, full_tokens: int | None = None) -> str:
    if full_tokens is None and (full_tokens := count_tokens(text)) <= tokens:
        return text
    return first_tokens(text, tokens - _MARK_TOKENS) + _MARK.format(full_tokens)


def _cut(part: Json, tokens: int) -> Json:
    if (size := count_part_tokens(part)) <= tokens:
        return part
    if (text := text_in(part)) is not None:
        return {**part, "text": cut_text(text, tokens, size)}
    if result := result_in(part):
        return {**part, result.field: cut_text(result.text, tokens - MESSAGE_TOKENS, size)}
    if call := call_in(part):
        # Arguments must stay JSON, and escaping their start can double it.
        room = (tokens - MESSAGE_TOKENS - count_tokens(call.name) - 8) // 2
        return _with_arguments(part, {"truncated": cut_text(call.arguments_text, room, size)})
    return text_part(cut_text(describe([part]), tokens, size))


def _with_arguments(part: Json, arguments: Any) -> Json:
    if part.get("type") == "tool_use":
        return {**part, "input": arguments}
    for field, name in (("function", "arguments"), ("custom", "input")):
        if field in part:
            return {**part, field: {**part[field], name: encode(arguments)}}
    return {**part, "arguments": encode(arguments)}
