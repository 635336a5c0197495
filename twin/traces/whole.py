"""A run's line with every field of the `Step` message, checked. protobuf's own JSON parser takes ten times as long."""

from typing import Annotated, Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from pydantic import BaseModel, Field, create_model

from twin.rpc.controller_pb2 import Step
from twin.traces.runs import Row

_COUNT = Annotated[int, Field(ge=0, lt=2**32)]


def _model(message: Descriptor, base: type[BaseModel] = BaseModel) -> Any:
    fields: dict[str, Any] = {field.name: _field(field) for field in message.fields}
    required = {name: kind for name, (kind, _) in fields.items() if name in base.model_fields}
    return create_model(message.name, __base__=base, **fields | required)


def _field(field: FieldDescriptor) -> tuple[Any, Any]:
    """Its type, and its value where a line leaves it out."""
    kind: Any = type(field.default_value)
    if (inner := field.message_type) and inner.GetOptions().map_entry:
        key, value = (_field(part)[0] for part in inner.fields)
        return dict[key, value], Field(default_factory=dict)  # type: ignore[valid-type]
    if field.is_repeated:
        return list[_model(inner) if inner else str], Field(default_factory=list)  # type: ignore[misc]
    return _model(inner) if inner else _COUNT if kind is int else kind, field.default_value


WholeRow = _model(Step.DESCRIPTOR, Row)
