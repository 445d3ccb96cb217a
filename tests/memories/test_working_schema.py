import pytest
from pydantic import BaseModel, ConfigDict

from omstore import InvalidInputError


class Address(BaseModel):
    city: str = ""


class Labels(BaseModel):
    model_config = ConfigDict(extra="allow")


class Profile(BaseModel):
    plan: str = "free"
    homes: list[Address] = []
    labels: Labels = Labels()


@pytest.fixture
def typed(memory):
    return memory.with_options(working_memory_schema=Profile)


@pytest.mark.parametrize(
    ("value", "name"), [({"paln": "pro"}, "paln"), ({"homes": [{"ctiy": "Lyon"}]}, "homes.0.ctiy")]
)
def test_a_misspelt_key_is_refused(typed, value, name):
    for write in (typed.working.set, typed.working.update):
        with pytest.raises(InvalidInputError, match=f"no field {name}"):
            write("ada", value)
    assert name in typed.tools("ada")["update_working_memory"]({"patch": value})
    assert typed.working.get("ada") is None


def test_a_model_may_allow_other_keys(typed):
    assert typed.working.update("ada", {"labels": {"a": 1}}) == {"labels": {"a": 1}}


def test_a_stored_unknown_key_blocks_no_update(memory, typed):
    memory.working.set("ada", {"old": 1})
    assert typed.working.update("ada", {"plan": "pro"}) == {"old": 1, "plan": "pro"}
