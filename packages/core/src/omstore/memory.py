"""The entry point."""

from __future__ import annotations

import collections
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self, cast

from omstore import models
from omstore.errors import ConfigError, ModelError, UnavailableError
from omstore.runtime import Runtime
from omstore.storage.claims import directory
from omstore.storage.opening import Location, tenant_at
from omstore.storage.resource import Resource
from omstore.storage.tenant import Tenant
from omstore.values.checks import check_count, check_id, check_number, check_type
from omstore.values.codec import Json
from omstore.values.once import once
from omstore.values.times import Clock, check_time
from omstore.view import View

# A program pays for importing only the parts that it uses.
if TYPE_CHECKING:
    from omstore.chat import Chat, Services
    from omstore.llm.embedders import Embedder
    from omstore.llm.metering import Listener, ModelFunction
    from omstore.memories.fast_path import FastPath
    from omstore.recall.hits import Narrowing
    from omstore.storage.store import Store
    from omstore.tools import Tool
    from omstore.vectors.store import VectorLocation

CLOSE_SECONDS = 10


class Memory(View):
    """Long-term memory on one database. It is thread-safe, and survives a fork.

    Args:
        url: A path for SQLite, `memory://`, a plugin's URL, or a `Store`, which is then left open.
            None reads `OMSTORE_URL`, `omstore.toml`, or `[tool.omstore]` in `pyproject.toml`.
        tenant: The organization. A `Store` keeps its own unless another is named.
        model: Writes notes, reflections and titles: `"openai:NAME"`, `"anthropic:NAME"`, or a
            function from a `ModelRequest` to a string or a `ModelReply`. None picks sentences.
        vectors: A vector store or its URL. None keeps vectors among the records.
        embedder: `"local"`, `"openai:NAME"` or an `Embedder`. None recalls by keyword alone.
        options: Thresholds and scope.
        clock: Gives the time, for tests.
        on_model_call: Is told the usage of every call to the model and the embedder.

    Attributes:
        options (Options): The settings of this view.
        store (Store): The storage underneath, for an engine of your own.
        notes (Notes): Single observations.
        working (WorkingMemory): A small document that is in every context.
        kv (KeyValue): JSON values by key.
        knowledge (Knowledge): What agents have found out.
        episodes (Episodes): Things that happened.
        heuristics (Heuristics): Rules of thumb.
    """

    _connects_at_once = True

    def __init__(
        self,
        url: Location | Store = None,
        *,
        tenant: str = "default",
        model: str | ModelFunction | None = None,
        vectors: VectorLocation = None,
        embedder: str | Embedder | None = None,
        options: models.Options | None = None,
        clock: Clock | None = None,
        on_model_call: Listener | None = None,
    ) -> None:
        if options is not None:
            self.options = check_type(options, models.Options, "options")
        self._runtime = Runtime(model, vectors, embedder, on_model_call)
        if given := _tenant_of_store(url):
            name = given.name if tenant == "default" else check_id(tenant, "tenant")
            self._tenant = Tenant(given.connection, name, clock or given.clock)
        else:
            self._tenant = tenant_at(cast(Location, url), tenant, clock, {})
        self._owns_connection = not given
        if self._connects_at_once:
            self._connect()

    def _connect(self) -> None:
        try:
            self._tenant.prepare()
            if self._runtime.has_embedder:
                with suppress(ModelError):  # One that is down is checked when it is back.
                    self._runtime.searcher.semantics.space(self._tenant)
        except BaseException:
            self.close(0)
            raise

    @once
    def _services(self) -> Services:
        from omstore.chat import Services

        return Services(self._scheduler, self._recall, self._runtime.searcher.semantics.sweep)

    def tenant(self, name: str) -> Self:
        """Another organization, on the same connections."""
        return self._view(self._tenant.sibling(name), self.options)

    def with_options(self, options: models.Options | None = None, /, **changes: Any) -> Self:
        """The same data under other options, given whole or as changes to these."""
        base = self.options if options is None else check_type(options, models.Options, "options")
        return self._view(self._tenant, models.Options(**{**dict(base), **changes}))

    def thread(self, thread_id: str, *, resource_id: str) -> Chat:
        """A handle, which costs nothing. The thread is created by its first message."""
        from omstore.chat import Chat

        return Chat(Resource(self._tenant, resource_id), thread_id, self._services)

    def threads(
        self, *, resource_id: str | None = None, limit: int = 50, cursor: str | None = None
    ) -> models.Page[models.Thread]:
        """By resource, and within each latest activity first."""
        from omstore.storage import listing

        return listing.threads_of(self._tenant, resource_id, limit, cursor)

    def resources(self, *, limit: int = 50, cursor: str | None = None) -> models.Page[str]:
        """The ids of the resources, in order."""
        from omstore.storage import listing

        return listing.resources(self._tenant, limit, cursor)

    def observe(self, resource_id: str, *, force: bool = False) -> None:
        """Do what is due, and return when it is stored. `force` observes all that is pending.

        Raises:
            ModelError: If the model fails. Its messages stay pending.
        """
        resource = Resource(self._tenant, resource_id)
        self._scheduler.observe(resource, force=check_type(force, bool, "force"))

    def run_pending(self, *, timeout: float | None = None) -> bool:
        """Do all that is due in the tenant, starting no new step after `timeout` seconds.

        Gives False if time ran out or another worker holds some of it.

        Raises:
            ModelError: If the model failed, after every resource has had its turn.
        """
        seconds = None if timeout is None else check_number(timeout, "timeout")
        self.kv._sweep()
        self.knowledge._sweep()
        return self._scheduler.run_pending(self._tenant, seconds)

    def recall(
        self,
        query: str,
        *,
        resource_id: str,
        limit: int = 5,
        message_range: int = 0,
        thread_id: str | None = None,
        after: datetime | None = None,
        before: datetime | None = None,
        where: Mapping[str, Any] | None = None,
    ) -> list[models.Hit]:
        """The messages that best answer `query`, best first.

        Args:
            message_range: How many neighbours come with each hit, on either side.
            thread_id: Only this thread.
            after: Only messages that were created later. `before` is alike.
            where: A filter on metadata, such as `{"channel": "email", "score": {"$gt": 2}}`.
        """
        from omstore.recall.hits import Narrowing

        return self._recall(
            Resource(self._tenant, resource_id),
            check_type(query, str, "query"),
            Narrowing(thread_id, after, before, where),
            check_count(limit, "limit"),
            check_count(message_range, "message_range"),
        )

    def _recall(
        self, resource: Resource, query: str, narrowing: Narrowing, limit: int, reach: int
    ) -> list[models.Hit]:
        resources = self._resources(None) if self.options.scope == "organization" else [resource]
        return self._runtime.searcher.recall(resource, resources, query, narrowing, limit, reach)

    def reindex(self, embedder: str | Embedder | None = None) -> None:
        """Embed all that is not embedded yet. If it is interrupted, call it again.

        Given an embedder other than the stored one, it first discards the tenant's vectors. This
        `Memory` then uses it, and other processes must be restarted with it.
        """
        from omstore.recall.spaces import replace_space, stored_space

        semantics = self._runtime.searcher.semantics
        if embedder is not None:
            new, old = self._runtime.metered(embedder), stored_space(self._tenant)
            if old is None or (old.embedder, old.dimensions) != (new.name, new.dimensions):
                semantics.drop(self._tenant)
                external = semantics.external is not None
                replace_space(self._tenant, new.name, new.dimensions, external=external)
                self._runtime.forget_episodes(self._tenant.name, None)
            semantics.embedder = new
        if semantics.embedder is None:
            raise ConfigError("There is no embedder to index with. Pass one.")
        for resource in self._resources(None):
            self._runtime.searcher.embed_all(resource)

    def fast_path(
        self, *, capacity: int = 10_000, threshold: float = 0.85, max_staleness: float = 1.0
    ) -> FastPath:
        """A new cache of up to `capacity` recent episodes, and of the heuristics. Keep it."""
        from omstore.memories.fast_path import FastPath

        path = FastPath(self.episodes, self.heuristics, capacity, threshold, max_staleness)
        self._runtime.fast_paths.add(path)
        return path

    def tools(
        self, resource_id: str, *, thread_id: str | None = None, team: str | None = None
    ) -> dict[str, Tool]:
        """Recall, working memory and knowledge as tools for a model, by name.

        Args:
            thread_id: Under thread scope, the thread that recall and working memory keep to.
            team: Whose shared knowledge the resource may see.
        """
        from omstore.tools import knowledge_tools, recall_tool, working_memory_tool

        only = thread_id if self.options.scope == "thread" else None
        knowledge = self.knowledge.as_user(check_id(resource_id, "resource_id"), team=team)
        tools = [
            recall_tool(lambda query: self.recall(query, resource_id=resource_id, thread_id=only)),
            working_memory_tool(self.working, self.options, resource_id, only),
            *knowledge_tools(knowledge),
        ]
        return {tool.name: tool for tool in tools}

    def export(self, resource_id: str | None = None) -> Iterator[Json]:
        """All that is stored of a resource or of the tenant, as JSON objects."""
        from omstore.archive.export import export_records

        return export_records(self._tenant, self._resources(resource_id), resource_id)

    def erase(self, resource_id: str) -> models.Receipt:
        """Remove all that is stored of a resource. Work in flight cannot bring it back."""
        from omstore.engine.briefing import forget_cached_notes

        resource = Resource(self._tenant, resource_id)
        counts, complete = resource.erase()
        self._runtime.forget_episodes(self._tenant.name, resource.id)
        forget_cached_notes()
        complete &= self._runtime.searcher.erase(resource)
        try:
            counts["knowledge"] = self.knowledge.as_user(resource.id)._erase_own()
        except UnavailableError:
            complete = False
        return models.Receipt(counts=counts, complete=complete)

    def prune(self, *, before: datetime, keep_notes: bool = False) -> models.Receipt:
        """Delete the tenant's messages that were created before a time.

        With `keep_notes` they are observed first, and their notes and threads stay.
        """
        from omstore.storage import retention

        before = check_time(before, "before")
        check_type(keep_notes, bool, "keep_notes")
        counts = collections.Counter({"messages": 0, "threads": 0})
        complete = True
        for resource in self._resources(None):
            if keep_notes and retention.has_older(resource, before):
                self._scheduler.observe(resource, force=True)
            counts.update(retention.prune(resource, before, keep_notes=keep_notes))
            complete &= self._runtime.searcher.semantics.sweep(resource)
        return models.Receipt(counts=dict(counts), complete=complete)

    def tenants(self) -> list[str]:
        return self.store.tenants()

    def drop_tenant(self, name: str) -> None:
        """Remove all that a tenant holds. Stop its writers first."""
        self._runtime.searcher.semantics.drop(self._tenant.sibling(name))
        self.store.drop_tenant(name)
        self._runtime.forget_episodes(name, None)
        self._runtime.searcher.index.forget(name)
        self._runtime.background.wake_at.discard(lambda _: True)

    def stats(self, resource_id: str | None = None) -> models.Stats:
        """Counts and failures, of one resource or of the tenant. It visits each resource."""
        from omstore.storage import statistics

        per_thread = self.options.scope == "thread"
        return statistics.measure(self._resources(resource_id), per_thread=per_thread)

    def close(self, timeout: float | None = None) -> None:
        """Give background work `timeout` seconds, 10 by default, and disconnect.

        What is unfinished stays due. Closing a view does nothing.
        """
        seconds = CLOSE_SECONDS if timeout is None else check_number(timeout, "timeout")
        if not self._is_view:
            self._runtime.finish_work(seconds)
            if self._owns_connection:
                self._tenant.connection.close()
            self._runtime.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _resources(self, resource_id: str | None) -> Iterable[Resource]:
        if resource_id is not None:
            return [Resource(self._tenant, resource_id)]
        return (Resource(self._tenant, each) for each in directory(self._tenant))


def _tenant_of_store(url: object) -> Tenant | None:
    if isinstance(url, str | os.PathLike | None):
        return None
    from omstore.storage.store import Store

    return url._tenant if isinstance(url, Store) else None
