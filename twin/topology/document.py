"""A YAML file that remembers its lines, so that every complaint can name one."""

import difflib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from twin.errors import InputError
from twin.files import complaint, read_bytes

MAX_BYTES = 1 << 20
MAX_VALUES = 100_000
MAX_DEPTH = 20
MAX_CHARACTERS = 4 * MAX_BYTES
Place = tuple[str | int, ...]
_CAUSES = {
    "missing": "this key is required",
    "model_type": "expected lines of `key: value`",
    "dict_type": "expected lines of `key: value`",
    "string_type": "expected one value, as text",
    "ip_v4_network": "expected a subnet such as 10.0.1.0/24, with its host bits zero",
}


class Problem(Exception):
    """Something wrong at a place in a document."""

    def __init__(self, place: Sequence[str | int], cause: str) -> None:
        super().__init__(f"{'.'.join(map(str, place))}: {cause}" if place else cause)
        self.place = tuple(place)


def unknown(kind: str, name: object, known: Sequence[str]) -> str:
    close = difflib.get_close_matches(str(name), known, 1)
    hint = f"did you mean {close[0]!r}?" if close else f"there are: {', '.join(known[:20]) or 'none'}"
    return f"unknown {kind} {name!r}; {hint}"


class _UnknownKey(ValueError):
    def __init__(self, key: str, known: Sequence[str]) -> None:
        super().__init__(unknown("key", key, known))
        self.key = key


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, serialize_by_alias=True, validate_default=True)

    @model_validator(mode="before")
    @classmethod
    def _read_as_people_type(cls, data: Any) -> Any:
        """A key with nothing after it keeps its default, and one item may stand for a list of one."""
        if not isinstance(data, dict):
            return {} if data is None else data
        fields = {field.alias or name: field.annotation for name, field in cls.model_fields.items()}
        read = {}
        for key, value in data.items():
            if key not in fields:
                raise _UnknownKey(key, list(fields))
            is_list = any(getattr(kind, "__origin__", None) is list for kind in (fields[key], *get_args(fields[key])))
            if value is not None:
                read[key] = [value] if is_list and not isinstance(value, list) else value
        return read


def read_text(path: Path) -> str:
    content = read_bytes(path, MAX_BYTES)
    try:
        return content.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: not UTF-8 text; save it as UTF-8") from None


class Document:
    """Scalars stay text until the schema gives them a type, so `no` and `007` mean what they say."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines: dict[Place, int] = {(): 1}
        self._values = self._characters = 0
        text = read_text(path)
        # YAML would take it for a letter, and complain of another line.
        if pasted := re.search(r"^ *\xa0|^[ \w-]+:\xa0", text, re.MULTILINE):
            line = text.count("\n", 0, pasted.start()) + 1
            raise InputError(f"{path}:{line}: a no-break space, as pasted from a web page; type a plain one")
        try:
            root = yaml.compose(text, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise InputError(f"{path}:{line}: not valid YAML: {error.problem}") from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise InputError(f"{path}:{line}: not valid YAML: {str(error).splitlines()[0]}") from None
        except ValueError, OverflowError:
            raise InputError(f"{path}:1: not valid YAML: an escape or a directive holds too large a number") from None
        except RecursionError:
            raise InputError(f"{path}:1: nested deeper than the limit of {MAX_DEPTH}") from None
        with self.located():
            if not isinstance(root, yaml.MappingNode):
                raise Problem((), "expected lines of `key: value`")
            self.data: dict[str, Any] = self._build(root, ())

    def _build(self, node: yaml.Node, place: Place) -> Any:
        self._values += 1
        if self._values > MAX_VALUES or len(place) > MAX_DEPTH:
            raise Problem(place[:2], f"past the limit of {MAX_VALUES} values or {MAX_DEPTH} levels")
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag.endswith(":null") else self._text(node, place)
        if isinstance(node, yaml.SequenceNode):
            self._lines |= {(*place, index): item.start_mark.line + 1 for index, item in enumerate(node.value)}
            return [self._build(item, (*place, index)) for index, item in enumerate(node.value)]
        built: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise Problem(place, "a key must be plain text")
            self._lines[(*place, self._text(key, place))] = key.start_mark.line + 1
            if key.value in built:
                raise Problem((*place, key.value), "this key is given twice")
            built[key.value] = self._build(value, (*place, key.value))
        merged = built.pop("<<", [])
        for other in merged if isinstance(merged, list) else [merged]:
            if not isinstance(other, dict):
                raise Problem((*place, "<<"), "only lines of `key: value` can be merged")
            built = other | built
        return built

    def _text(self, node: yaml.ScalarNode, place: Place) -> str:
        self._characters += len(node.value)
        if self._characters > MAX_CHARACTERS:
            raise Problem(place[:2], f"its aliases repeat more than the limit of {MAX_CHARACTERS >> 20} MiB of text")
        if re.search(r"[\x00\ud800-\udfff]", node.value):
            raise Problem(place, "this escape is not a character of text")
        return str(node.value)

    @contextmanager
    def located(self) -> Iterator[None]:
        """Turns a Problem into a message with this file and the nearest line."""
        try:
            yield
        except Problem as problem:
            place = problem.place
            while place not in self._lines:
                place = place[:-1]
            raise InputError(f"{self.path}:{self._lines[place]}: {problem}") from None


def validated[Model: BaseModel](model: type[Model], data: object) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        place, cause = complaint(error, _CAUSES)
        raise Problem([*place, cause.key] if isinstance(cause, _UnknownKey) else place, str(cause)) from None
