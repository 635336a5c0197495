"""Results go to standard output; progress and remarks go to standard error."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

lazy from rich.console import Console
lazy from rich.markup import escape
lazy from rich.progress import MofNCompleteColumn, Progress

LabelledProgress = Callable[[str, int, int], None]
"""Called with what is being done, the amount done and the amount planned."""


class Sheet(NamedTuple):
    """A table and the remarks below it, for a terminal or a report."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    remarks: Sequence[str]

    def __str__(self) -> str:
        return "\n".join([table(self.header, self.rows), *self.remarks])


def say(remark: str) -> None:
    print(remark, file=sys.stderr, flush=True)


def result(as_json: bool, data: Mapping[str, object], text: str) -> None:
    print(json.dumps(data, allow_nan=False) if as_json else text)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells)


def unwatched(label: str, done: int, total: int) -> None:
    """The progress of work that nobody watches."""


@contextmanager
def bars() -> Iterator[LabelledProgress]:
    """Progress on standard error. A new label starts a new bar."""
    with ExitStack() as stack:
        shown: dict[str, Callable[[int], None]] = {}

        def update(label: str, done: int, total: int) -> None:
            if label not in shown:
                stack.close()
                shown.clear()
                shown[label] = stack.enter_context(_bar(label, total))
            shown[label](done)

        yield update


@contextmanager
def _bar(label: str, total: int) -> Iterator[Callable[[int], None]]:
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(escape(label), total=total)
        yield lambda done: bar.update(task, completed=done)
