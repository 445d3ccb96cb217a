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

_new = object.__new__
_SLOTS = "__dict__", "__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__"
_set_fields, _set_given, _set_extra, _set_private = (vars(BaseModel)[it].__set__ for it in _SLOTS)


def problems_in(error: ValidationError) -> str:
    """Without the input, which may be a user's text."""
    return "; ".join(
        f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}".removeprefix(": ")
        for problem in error.errors(include_input=False)
    )


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=_DEFER_BUILD)

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise InvalidInputError(
                f"Invalid {type(self).__name__}. {problems_in(error)}"
            ) from None

    @classmethod
    def _trusted(cls, **fields: Any) -> Self:
        """From values that are known to be valid, one for every field, at the cost of a dict."""
        return cls._holding(fields)

    @classmethod
    def _holding(cls, fields: dict[str, Any]) -> Self:
        model = _new(cls)
        _set_fields(model, fields)
        _set_given(model, set(fields))
        _set_extra(model, None)
        _set_private(model, None)
        return model
