"""The notes that a context shows: the current ones that fit, the most important first."""

from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

from omstore.context.cutting import cut_text
from omstore.db.cached import Cached
from omstore.db.transaction import TornRead
from omstore.notes.rendering import heading, line_of, patterns_among, render
from omstore.recall.redaction import Redaction
from omstore.records.notes.current import Entry, Line
from omstore.records.notes.log import ObservationLog
from omstore.records.notes.state import state_key
from omstore.text.lines import one_line
from omstore.text.tokens import Count

_IMPORTANCE = {"high": 1, "medium": 2, "low": 3}
_SMALLEST_CUT = 32
_BYTES_AN_ENTRY = 700
_BYTES_A_CHARACTER = 4
_REMEMBERED_FITS = 2


class Fitted(NamedTuple):
    text: str = ""
    tokens: int = 0
    ids: frozenset[str] = frozenset()


class NoteList:
    """Current notes without their secrets. Contexts share one for as long as it holds."""

    def __init__(
        self, entries: Sequence[Entry], redaction: Redaction, given: Sequence[Line] = ()
    ) -> None:
        self.entries = [entry._replace(text=redaction.text(entry.text)) for entry in entries]
        self._given = given
        self._fits: dict[Hashable, Fitted] = {}

    def patterns(self, hidden: Collection[str]) -> list[Entry]:
        return patterns_among(entry for entry in self.entries if entry.id not in hidden)

    def fit(self, tokens: int, count: Count, counter: Hashable, hidden: frozenset[str]) -> Fitted:
        """What is shown depends on nothing but the arguments. `counter` identifies `count`."""
        key = tokens, counter, hidden
        if (fitted := self._fits.get(key)) is None:
            notes = [it for it in self.entries if it.kind != "pattern" and it.id not in hidden]
            fitted = _fitted(notes, self._given, tokens, count)
            # Another thread may be reading the old dict, so it is not changed.
            self._fits = dict([*list(self._fits.items())[1 - _REMEMBERED_FITS :], (key, fitted)])
        return fitted


class ScopeNotes(NamedTuple):
    notes: NoteList
    outdated: dict[str, list[str]]
    has_retired: bool


def scope_notes(log: ObservationLog, redaction: Redaction) -> ScopeNotes:
    """Raises `TornRead` if the notes are no longer those that the state describes."""
    if not log.exists:
        return ScopeNotes(NoteList([], redaction), {}, False)
    name = ScopeNotes, log.scope, redaction.identity
    cache = Cached[ScopeNotes](log.tx, name, state_key(log.scope))
    if (found := cache.get()) is None:
        current = log.current
        if current.generation.version != log.state.version and not log.tx.is_current():
            raise TornRead
        notes = NoteList(current.entries, redaction, current.generation.lines)
        found = ScopeNotes(notes, current.outdated, bool(current.retired))
        sizes = (_BYTES_AN_ENTRY + _BYTES_A_CHARACTER * len(it.text) for it in current.entries)
        cache.put(found, sum(sizes))
    return found


def pattern_line(entry: Entry) -> str:
    return f"[{entry.date}] {one_line(entry.text)}"


def _fitted(notes: list[Entry], given: Sequence[Line], tokens: int, count: Count) -> Fitted:
    if not notes:
        return Fitted()
    whole = render(notes, given)
    if not whole.startswith("## "):  # Another engine's text need not begin with a date.
        whole = f"{heading(notes[0].date)}\n{whole}"
    if (size := count(whole)) <= tokens:
        return Fitted(whole, size, frozenset(entry.id for entry in notes))
    ranked = sorted(notes, key=lambda entry: (-_rank(entry), entry), reverse=True)
    kept, dates, room = [], set(), tokens
    for entry in ranked:
        cost = count(f"{line_of(entry)}\n")
        cost += 0 if entry.date in dates else count(f"{heading(entry.date)}\n")
        if cost <= room:
            kept.append(entry)
            dates.add(entry.date)
            room -= cost
    while kept:
        if (size := count(shown := render(kept))) <= tokens:
            return Fitted(shown, size, frozenset(entry.id for entry in kept))
        # A caller's counter may count a text as more than the sum of its lines.
        del kept[len(kept) * tokens // size :]
    shown = cut_text(render(ranked[:1]), tokens, count) if tokens >= _SMALLEST_CUT else ""
    return Fitted(shown, size) if (size := count(shown)) <= tokens else Fitted()


def _rank(entry: Entry) -> int:
    return 0 if entry.kind == "instruction" else _IMPORTANCE[entry.priority]
