"""What each operation costs with a long history, as a multiple of its cost with a short one."""

from contextlib import ExitStack
from functools import partial
from itertools import islice

from benchmarks.speed.rivals import OPERATIONS, contender_on
from benchmarks.speed.timing import medians
from benchmarks.speed.workload import STORED, TEXTS, fill
from omstore import Memory, ModelRequest, Options

PENDING = 100

_QUIET = Options(background=False, generate_title=False)


def measure(short: str, long: str, messages: int, rounds: int) -> dict[str, float]:
    """Each history is one thread. Both have the same notes, and the same amount pending."""
    with ExitStack() as stack:
        actions = {}
        for url, size in ((short, STORED), (long, messages)):
            memory = Memory(url, tenant=f"growth-{size}", options=_QUIET, model=_model)
            stack.enter_context(memory)
            chat = memory.thread("chat", resource_id="ada")
            fill(chat, size - PENDING - 1)
            memory.observe("ada", force=True)
            chat.add("user", "Take note.")
            memory.observe("ada", force=True)
            fill(chat, PENDING)
            contender = contender_on(memory)
            actions[size] = {"context()": partial(chat.context, query="")} | {
                title: getattr(contender, name) for name, title in reversed(OPERATIONS.items())
            }
        ratios = {}
        for title in actions[STORED]:  # Appends come last, since they add to what is pending.
            both = {size: each[title] for size, each in actions.items()}
            seconds = medians(both, rounds=10 * rounds, calls=2)
            ratios[title] = seconds[messages] / seconds[STORED]
    return dict(reversed(ratios.items()))


def _model(request: ModelRequest) -> str:
    if request.purpose != "observe":
        return '{"pairs": [], "merge": []}'
    notes = (f"- {text}" for text in islice(TEXTS, 50))
    return "\n".join(notes) if "Take note." in request.prompt else "NONE"
