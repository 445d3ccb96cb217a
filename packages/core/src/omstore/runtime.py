"""What a `Memory` shares with its views. Each part is imported and made on first use."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING

from omstore.values.once import once

if TYPE_CHECKING:
    from omstore.engine.author import Author
    from omstore.engine.scheduling import Background
    from omstore.llm.embedders import Embedder, MeteredEmbedder
    from omstore.llm.metering import Listener, Meter, MeteredModel, ModelFunction
    from omstore.memories.fast_path import FastPath
    from omstore.memories.knowledge import FreshnessRule
    from omstore.recall.search import Searcher
    from omstore.vectors.store import VectorLocation, VectorStore


class Runtime:
    def __init__(
        self,
        model: str | ModelFunction | None,
        vectors: VectorLocation,
        embedder: str | Embedder | None,
        on_model_call: Listener | None,
    ) -> None:
        self.freshness_rules: dict[str, FreshnessRule] = {}
        self.fast_paths: weakref.WeakSet[FastPath] = weakref.WeakSet()
        self._owned: list[MeteredModel | MeteredEmbedder | VectorStore] = []
        self._finished = False
        # What is given is taken up at once, so that a mistake in it shows now.
        self._meter = None if on_model_call is None else _new_meter(on_model_call)
        self._model = None if model is None else self._metered_model(model)
        self._vectors = None if vectors is None else self._vector_store(vectors)
        self._embedder = None if embedder is None else self.metered(embedder)

    @property
    def has_embedder(self) -> bool:
        return self._embedder is not None

    def metered(self, embedder: str | Embedder) -> MeteredEmbedder:
        from omstore.llm.embedders import MeteredEmbedder

        self._owned.append(metered := MeteredEmbedder(embedder, self._meter or _new_meter(None)))
        return metered

    def _metered_model(self, model: str | ModelFunction) -> MeteredModel:
        from omstore.llm.metering import MeteredModel

        self._owned.append(metered := MeteredModel(model, self._meter or _new_meter(None)))
        return metered

    def _vector_store(self, vectors: VectorLocation) -> VectorStore | None:
        from omstore.vectors.store import vector_store_for

        if (store := vector_store_for(vectors)) and store is not vectors:
            self._owned.append(store)
        return store

    @once
    def author(self) -> Author:
        if self._model:
            from omstore.engine.modelled import ModelAuthor

            return ModelAuthor(self._model)
        from omstore.engine.extractive import ExtractiveAuthor

        return ExtractiveAuthor()

    @once
    def background(self) -> Background:
        from omstore.engine.scheduling import Background

        background = Background()
        if self._finished:
            background.close(0)
        return background

    @once
    def searcher(self) -> Searcher:
        from omstore.recall.search import Searcher
        from omstore.recall.semantics import Semantics

        return Searcher(Semantics(self._embedder, self._vectors))

    def forget_episodes(self, tenant: str, resource_id: str | None) -> None:
        for path in list(self.fast_paths):
            path._forget(tenant, resource_id)

    def finish_work(self, seconds: float) -> None:
        self._finished = True
        if "background" in vars(self):
            self.background.close(seconds)

    def close(self) -> None:
        for owned in self._owned:
            owned.close()


def _new_meter(listener: Listener | None) -> Meter:
    from omstore.llm.metering import Meter
    from omstore.models.calls import ModelCall, ModelReply, ModelRequest, Usage

    # Not left to a worker: after a fork, the child would wait for the lock that pydantic takes.
    for model in (ModelCall, ModelReply, ModelRequest, Usage):
        model.model_rebuild()
    return Meter(listener)
