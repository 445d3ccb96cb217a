"""Takes over observations that another system made of messages that are stored here."""

from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from omstore.db.resource import Resource
from omstore.db.resource_status import DELETIONS, ResourceTransaction
from omstore.db.thread_ownership import refuse_foreign_thread
from omstore.models.conversations import Message
from omstore.notes.given_text import replace_text
from omstore.notes.notebook import Notebook
from omstore.records.conversations import messages
from omstore.records.notes import buffers
from omstore.records.notes.log import ObservationLog
from omstore.records.notes.state import scope_of
from omstore.text.tokens import count_tokens
from omstore.values.times import check_time


class Foreign(NamedTuple):
    thread_id: str | None
    generations: list[tuple[str, datetime | None]]
    """The text of each and when it began, oldest first."""
    buffered_observations: str
    buffered_reflection: str
    is_observed: Callable[[Message], bool]


def adopt(resource: Resource, foreign: Foreign) -> bool:
    """Returns False if the scope has a record already. The text counts as the caller's."""
    scope, now = scope_of(foreign.thread_id), resource.tenant.now()
    if foreign.thread_id:
        refuse_foreign_thread(resource.tenant, scope, resource.partition.name)

    def write(tx: ResourceTransaction) -> bool:
        log = ObservationLog(tx, scope)
        if log.exists:
            return False
        tx.get(DELETIONS)
        times = [check_time(at or now, "A generation's time") for _, at in foreign.generations]
        log.initialize(resource, foreign.thread_id, times[0])
        entries = list(log.pending())
        observed = {each.seq for each in messages.load(tx, entries) if foreign.is_observed(each)}
        log.state.start_after(cursor := max(observed, default=0))
        log.state.observe_again(it for it in entries if it.seq < cursor and it.seq not in observed)
        log.save_state()
        for number, ((text, _), began) in enumerate(zip(foreign.generations, times, strict=True)):
            book = Notebook(tx, began)
            if number:
                book.log(scope).start_generation(began)
            replace_text(book, scope, text)
            book.save(tokens=count_tokens(text))
        buffers.set_buffer(tx, scope, "observations", foreign.buffered_observations)
        buffers.set_buffer(tx, scope, "reflection", foreign.buffered_reflection)
        return True

    return resource.write(write)
