"""Reading and writing the files that users keep."""

import csv
import hashlib
import io
import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from twin.errors import InputError

MAX_BYTES = 256 * 2**20
_CAUSES = {"model_type": "expected a JSON object"}


def exists(path: Path) -> bool:
    """`Path.exists` would also say no where it cannot tell, as in a folder that we may not enter."""
    try:
        path.stat()
    except FileNotFoundError, NotADirectoryError, ValueError:
        return False
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    return True


def is_file(path: Path) -> bool:
    return exists(path) and path.is_file()


def read_bytes(path: Path, limit: int) -> bytes:
    with path.open("rb") as file:
        content = file.read(limit + 1)
    if len(content) > limit:
        raise InputError(f"{path}: larger than the limit of {limit >> 20} MiB")
    return content


def read_json[Model: BaseModel](path: Path, model: type[Model]) -> Model:
    return validated(load_json(path), model, str(path))


def load_json(path: Path, prepare: Callable[[str], str] = str) -> object:
    try:
        content = read_bytes(path, MAX_BYTES)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    try:
        return json.loads(prepare(content.decode("utf-8-sig")))
    except UnicodeError:
        raise InputError(f"{path}: not UTF-8 text") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}:{error.colno}: not valid JSON: {error.msg}") from None
    except RecursionError:
        raise InputError(f"{path}: its lists and objects are nested too deeply") from None
    except ValueError:
        raise InputError(f"{path}: holds a number with too many digits") from None


def validated[Model: BaseModel](data: object, model: type[Model], source: str) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise invalid(source, error) from None


def invalid(source: str, error: ValidationError) -> InputError:
    """Names the source, the place in it and the cause."""
    place, cause = complaint(error, _CAUSES)
    return InputError(": ".join(filter(None, (source, ".".join(map(str, place)), str(cause)))))


def complaint(error: ValidationError, causes: Mapping[str, str]) -> tuple[list[str | int], object]:
    """The first fault's place, and a validator's own exception or else words. `causes` replace pydantic's, by type."""
    first, *_ = faults = error.errors()
    for fault in faults:  # Whatever else a newer file holds would only mislead.
        if fault["loc"] == ("format",) and str(fault["input"]).isdecimal() and str(fault["input"]) > "1":
            return ["format"], f"{fault['input']} is newer than this version of twin reads"
    raised = first.get("ctx", {}).get("error")
    cause = raised if isinstance(raised, Exception) else causes.get(first["type"], first["msg"])
    return [part for part in first["loc"] if part != "[key]"], cause


def check_output(path: Path, inputs: Iterable[Path | str | None] = ()) -> None:
    """Refuse, before the work starts, an output that cannot be written or that would replace an input.

    Text among the inputs is whatever a user gave that may name a file, such as a setting or `file.py:callable`.
    """
    named = [name for each in filter(None, inputs) for name in (str(each), str(each).rpartition(":")[0])]
    if path.is_dir():
        raise InputError(f"{path} is a directory; name a file")
    if exists(path) and any(os.path.exists(name) and path.samefile(name) for name in named):  # noqa: PTH110
        raise InputError(f"{path} is also an input; choose another file for the output")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not path.is_char_device() and not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"{path}: cannot write in {folder}")


def fingerprint(path: Path) -> str:
    """Tells a strategy from one that was trained anew under the same name."""
    return hashlib.sha256(path.read_bytes()).hexdigest()[:12]


def write_json(path: Path, model: BaseModel) -> None:
    write_text(path, model.model_dump_json(exclude_none=True) + "\n")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(header)
    writer.writerows(map(_as_text, row) for row in rows)
    write_text(path, text.getvalue())


def _as_text(cell: object) -> object:
    """Keep a spreadsheet from running a name as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_bytes(path: Path, data: bytes) -> None:
    """Replace a file in one move, so that a reader or a kill never meets half of it."""
    if path.exists() and not path.is_file():  # /dev/null or a pipe must be written to, not replaced
        path.write_bytes(data)
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
