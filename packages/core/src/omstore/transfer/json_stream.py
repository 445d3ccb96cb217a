"""Reads the items of a JSON array, or the lines of JSON Lines, one at a time."""

import codecs
import json
import re
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

MAX_RECORD = 128 * 1024 * 1024
"""Characters."""

_CHUNK = 1024 * 1024
_SPACE = re.compile(r"[\s\ufeff]*")
_NEXT_RECORD = re.compile(r"[\r\n](?=[{\[]|[ \t]+\{.*\}\s*$)", re.MULTILINE)
_decode = json.JSONDecoder().raw_decode


class Record(NamedTuple):
    line: int
    value: Any
    fault: str | None = None
    """Why there is no value."""


class _Unreadable(Exception):
    pass


class JsonStream:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._start = file, file.read(4)
        self._encoding = json.detect_encoding(self._start)
        self._decoder = codecs.getincrementaldecoder(self._encoding)()
        self._text, self._at, self._line, self._ended = "", 0, 1, False
        self._bad_bytes = False

    def __iter__(self) -> Iterator[Record]:
        try:
            while sign := self._next_sign():
                if sign == "[":
                    yield from self._array()
                else:
                    record = self._value()
                    yield self._skipped(record) if record.fault else record
        except _Unreadable as error:
            yield Record(self._line, None, f"{error} The rest of the file was not read.")

    def _array(self) -> Iterator[Record]:
        self._move(self._at + 1)
        while (sign := self._next_sign()) != "]":
            if (record := self._value()).fault:
                raise _Unreadable(record.fault if sign else "The file ends inside a list.")
            yield record
            if (sign := self._next_sign()) == ",":
                self._move(self._at + 1)
            elif sign != "]":
                raise _Unreadable("A comma is missing." if sign else "The file ends inside a list.")
        self._move(self._at + 1)
        yield Record(self._line, END_OF_LIST)

    def _value(self) -> Record:
        while True:
            line = self._line
            try:
                value, end = _decode(self._text, self._at)
            except json.JSONDecodeError as error:
                cut_off = error.pos > len(self._text) - 16 or error.msg.startswith("Unterminated")
                if not (cut_off and self._read_more()):
                    where = line + self._text.count("\n", self._at, error.pos)
                    return Record(line, None, f"Invalid JSON in line {where}: {error.msg}.")
            except (RecursionError, ValueError):
                return Record(line, None, "It is nested too deep, or holds too long a number.")
            else:
                if end < len(self._text) or not self._read_more():
                    self._move(end)
                    return Record(line, value)

    def _skipped(self, record: Record) -> Record:
        self._skip_record()
        if self._line <= record.line + 1:
            return record
        return record._replace(fault=f"{record.fault} Reading goes on in line {self._line}.")

    def _skip_record(self) -> None:
        while not (found := _NEXT_RECORD.search(self._text, self._at)):
            self._move(max(self._at, len(self._text) - 1))
            if not self._read_more():
                return self._move(len(self._text))
        return self._move(found.end())

    def _next_sign(self) -> str:
        while True:
            self._move(match.end() if (match := _SPACE.match(self._text, self._at)) else self._at)
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _move(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _read_more(self) -> bool:
        if self._bad_bytes:
            raise _Unreadable(f"The text is not {self._encoding} from here on. Save it as UTF-8.")
        if self._ended:
            return False
        if (held := len(self._text) - self._at) > MAX_RECORD:
            raise _Unreadable(f"A record is longer than {MAX_RECORD:,} characters.")
        chunk, self._start = self._start + self._file.read(max(_CHUNK, held)), b""
        self._ended = not chunk
        try:
            more = self._decoder.decode(chunk, self._ended)
        except UnicodeDecodeError as error:
            more, self._bad_bytes = error.object[: error.start].decode(error.encoding), True
        self._text, self._at = self._text[self._at :] + more, 0
        return True


END_OF_LIST: Any = ...
"""The value of a record that follows the last item of an array. It is no JSON, and pickles."""
