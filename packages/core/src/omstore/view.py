"""One tenant under one set of options. Each of its parts is imported and made on first use."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Self

from omstore import models
from omstore.runtime import Runtime
from omstore.storage.resource import Resource
from omstore.storage.tenant import Tenant
from omstore.values.once import once

if TYPE_CHECKING:
    from omstore.engine.notes import Notes
    from omstore.engine.scheduling import Scheduler
    from omstore.memories.episodes import Episodes
    from omstore.memories.heuristics import Heuristics
    from omstore.memories.knowledge import Knowledge
    from omstore.memories.kv import KeyValue
    from omstore.memories.working import WorkingMemory
    from omstore.storage.store import Store


class View:
    _tenant: Tenant
    _runtime: Runtime
    _owns_connection: bool
    _is_view = False
    """Whether it was derived from another, which does the closing."""

    def _view(self, tenant: Tenant, options: models.Options) -> Self:
        view = copy.copy(self)
        for name in list(vars(view)):
            if isinstance(getattr(type(self), name, None), once):
                delattr(view, name)
        view._is_view, view._owns_connection = True, False
        view._tenant, view.options = tenant, options
        return view

    @once
    def options(self) -> models.Options:
        return models.Options._defaults()

    @once
    def store(self) -> Store:
        from omstore.storage.store import Store

        return Store(self._tenant, owns_connection=self._owns_connection)

    @once
    def notes(self) -> Notes:
        from omstore.engine.notes import Notes

        return Notes(self._tenant, self._runtime.searcher.rank_texts)

    @once
    def working(self) -> WorkingMemory:
        from omstore.memories.working import WorkingMemory

        return WorkingMemory(self._tenant, self.options)

    @once
    def kv(self) -> KeyValue:
        from omstore.memories.kv import KeyValue

        return KeyValue(self._tenant)

    @once
    def knowledge(self) -> Knowledge:
        from omstore.memories.knowledge import Knowledge

        return Knowledge(self._tenant, self._runtime.freshness_rules)

    @once
    def episodes(self) -> Episodes:
        from omstore.memories.episodes import Episodes

        return Episodes(self._tenant, self._runtime.searcher)

    @once
    def heuristics(self) -> Heuristics:
        from omstore.memories.heuristics import Heuristics

        return Heuristics(self._tenant)

    @once
    def _scheduler(self) -> Scheduler:
        from omstore.engine.scheduling import Scheduler

        # Imported by this thread, since a fork would leave a worker's import half done.
        runtime, searcher, working = self._runtime, self._runtime.searcher, self.working

        def upkeep(resource: Resource) -> None:
            searcher.catch_up(resource)
            working._sweep(resource)

        return Scheduler(self.options, runtime.author, runtime.background, upkeep)
