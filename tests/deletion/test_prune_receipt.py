from datetime import UTC, datetime

import pytest

from omstore import Memory, Options

OLD, CUTOFF = datetime(2020, 1, 1, tzinfo=UTC), datetime(2024, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize("scope", ["resource", "thread"])
@pytest.mark.parametrize("remember", [True, False])
@pytest.mark.parametrize("cap", [100, None])
def test_a_prune_that_keeps_notes_is_complete_only_if_no_old_message_is_left(cap, remember, scope):
    options = Options(background=False, daily_model_tokens=cap, scope=scope)
    with Memory("memory://", model=lambda _: "- User lives in Lyon", options=options) as memory:
        chat = memory.thread("t", resource_id="ada")
        chat.create(remember=remember)
        chat.add("user", "I live in Lyon.", created_at=OLD)
        receipt = memory.prune(before=CUTOFF, keep_notes=True)
        must_wait = remember and cap is not None
        assert (receipt.complete, len(chat.messages())) == (not must_wait, must_wait)
