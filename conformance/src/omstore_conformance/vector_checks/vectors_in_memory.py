"""The vector store beside a record store."""

from omstore import Memory
from omstore.records.search.embedding_space import stored_space
from omstore_conformance.registry import check, expect, same
from omstore_conformance.samples import Compass
from omstore_conformance.target import QUIET
from omstore_conformance.vector_target import VectorTarget


def _open(target: VectorTarget, embedder: Compass) -> Memory:
    memory = Memory("memory://", vectors=target.store, embedder=embedder, options=QUIET)
    target.cleanup.callback(memory.drop_tenant, "default")
    return memory


def _holds(target: VectorTarget, memory: Memory, count: int) -> None:
    space = stored_space(memory._tenant)
    namespace = space.namespace if space else ""
    target.soon(
        lambda: same(len(target.store.search(namespace, [1, 1, 1], limit=99)), count, "Vectors")
    )


@check
def recall_finds_by_meaning_and_an_erasure_leaves_no_vector(target: VectorTarget) -> None:
    memory = _open(target, Compass())
    memory.thread("b", resource_id="bob").add("user", "east")
    for number in range(3):
        memory.thread(str(number), resource_id="alice").add("user", "east" + " north" * number)
    episode = memory.episodes.save("alice", "up")
    memory.reindex()
    _holds(target, memory, 5)
    hits = memory.recall("dawn", resource_id="alice")
    same([hit.message.thread_id for hit in hits], list("012"), "Alice's hits")
    same(len(memory.recall("dawn", resource_id="alice", thread_id="2")), 1, "Hits in one thread")
    same([it.id for it in memory.episodes.find_similar("alice", "up")], [episode.id], "Episodes")
    memory.thread("0", resource_id="alice").pop()
    _holds(target, memory, 4)
    expect(memory.erase("alice").complete, "the erasure is complete")
    _holds(target, memory, 1)


@check
def a_thread_that_is_deleted_while_embedded_leaves_no_vector(target: VectorTarget) -> None:
    class Interrupted(Compass):
        def embed_batch(self, texts: list[str]) -> list[list[float]]:
            memory.store.delete_thread("doomed")
            return super().embed_batch(texts)

    memory = _open(target, Interrupted())
    for thread in ("doomed", "kept"):
        memory.thread(thread, resource_id="alice").add("user", "east")
    memory.reindex()
    _holds(target, memory, 1)
