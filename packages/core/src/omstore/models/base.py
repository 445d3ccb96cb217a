"""What all models share."""

from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import VERSION, AfterValidator, BaseModel, ConfigDict, ValidationError

from omstore.errors import InvalidInputError
from omstore.values.times import check_time

Instant = Annotated[datetime, AfterValidator(lambda moment: check_time(moment, "The time"))]

# Building schemas on first use keeps the import quick. Before 2.14, pydantic cannot serialise an
# instance that has none yet inside another value, and has no lock for threads that build one.
_DEFER_BUILD = [int(number) for number in VERSION.split(".")[:2]] >= [2, 14]


def problems_in(error: ValidationError) -> str:
    """Without the input, which may be a user's text."""
    return "; ".join(
        f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}".removeprefix(": ")
        for problem in error.errors(include_input=False)
    )


class Model(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=_DEFER_BUILD,
        # A client that is generated from the schema can then count on every field of a reply.
        json_schema_serialization_defaults_required=True,
    )

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise InvalidInputError(
                f"Invalid {type(self).__name__}. {problems_in(error)}"
            ) from None

    @classmethod
    def _trusted(cls, **fields: Any) -> Self:
        """Build it without validation, from a valid value for every field."""
        return cls.model_construct(**fields)
