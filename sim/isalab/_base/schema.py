"""Checks a file's keys against a model. Loading pydantic takes as long as a short run, so import this late."""

import re
import typing
from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from isalab._base.errors import unknown
from isalab._base.files import Document, as_list

ONE_OR_MORE = BeforeValidator(as_list)
Names = Annotated[list[str], ONE_OR_MORE]


class Schema(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)

    @classmethod
    def of(cls, document: Document) -> Self:
        try:
            return cls.model_validate(document.data)
        except ValidationError as errors:
            # A mistyped key also makes the right one missing, and is the more helpful of the two to hear of.
            error = min(errors.errors(), key=lambda error: error["type"] != "extra_forbidden")
        path = _path_in(document.data, error["loc"], missing=error["type"] == "missing")
        if error["type"] == "extra_forbidden":
            cause = unknown("key", path[-1], _keys_at(cls, error["loc"][:-1]))
        elif error["type"] == "missing":
            cause = "is missing"
        else:
            cause = _explain(error["msg"], error["input"])
        raise document.error(".".join(path), cause)


def _explain(message: str, value: object) -> str:
    """One of pydantic's messages, in our wording."""
    if message.startswith("Value error, "):
        return message.removeprefix("Value error, ")
    message = re.sub(r" or instance of \w+| after validation.*", "", message).replace("valid dictionary", "table")
    return f"{re.sub(r'^[A-Z][a-z]+ should', 'must', message).replace('a valid i', 'an i')}, not {value!r:.60}"


def _path_in(data: Any, location: Sequence[int | str], missing: bool) -> list[str]:
    """An error's location, without the parts that name the member of a union."""
    path = []
    for part in location:
        inside = dict(enumerate(data)) if isinstance(data, list) else data
        if isinstance(inside, dict) and part in inside:
            data = inside[part]
        elif not missing:
            break
        path.append(str(part))
    return path


def _keys_at(annotation: Any, location: Sequence[int | str]) -> list[str]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = {field.alias or name: field for name, field in annotation.model_fields.items()}
        location = [part for part in location if part in fields]
        return _keys_at(fields[str(location[0])].annotation, location[1:]) if location else list(fields)
    return [key for inner in typing.get_args(annotation) for key in _keys_at(inner, location)]
