"""Cassandra's .pomdp format. Statements are told apart by their colons, so line breaks mean nothing."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from scipy import sparse

from learners.arrays import Floats
from learners.pomdp.model import MAX_ENTRIES, MAX_REWARD, Pomdp
from twin.errors import InputError
from twin.files import read_bytes
from twin.pomdp.tables import ANY, Table, check_cells
from twin.topology.document import unknown

MAX_BYTES = 128 << 20
MAX_NAMES = {"states": 200_000, "actions": 1000, "observations": 200_000}
_ROUNDING = 0.002
"""How far from 1 a row may add up: 0.333 three times passes."""
_AXES = {
    "T": ("actions", "states", "states"),
    "O": ("actions", "states", "observations"),
    "R": ("actions", "states", "states", "observations"),
}
_STARTS = ("start", "start include", "start exclude")
_KEYWORDS = ["discount", "values", *MAX_NAMES, *_STARTS, *_AXES]
_NO_COLON = re.compile(r" (discount|values|states|actions|observations|start(?= uniform| \d*\.\d)) ")
"""Among names, this is a statement that has lost its colon."""


@dataclass(frozen=True)
class PomdpFile:
    model: Pomdp
    """Costs are negative rewards."""
    names: dict[str, list[str]]
    costs: bool


def read_pomdp(path: Path) -> PomdpFile:
    content = read_bytes(path, MAX_BYTES)
    if b"\0" in content:
        raise InputError(f"{path}:1: not UTF-8 text; unpack it, or save it as UTF-8")
    # Old files have Latin-1 in their comments.
    reader = _Reader(content.decode("utf-8-sig", "replace"))
    try:
        return reader.read()
    except ValueError as error:
        raise InputError(f"{path}{reader.line()}: {error}") from None


class _Reader:
    def __init__(self, text: str) -> None:
        self._text = re.sub("#.*", "", re.sub("\r\n?", "\n", text)).replace("*", " * ")
        self._place: int | None = 0
        """The number of colons before the trouble, and below the number of words after that."""
        self._word = 0
        self._given: dict[str, list[str]] = {}
        self._names: dict[str, list[str]] = {}
        self._numbers: dict[str, dict[str, int]] = {}
        self._tables: dict[str, Table] = {}
        self._start: Floats | None = None

    def line(self) -> str:
        if self._place is None:
            return ""
        *_, rest = self._text.split(":", self._place)
        word = next(islice(re.finditer(r"[^\s:]+|:", rest), max(self._word, 0), None), None)
        offset = len(self._text) - len(rest) + (word.start() if word and self._word >= 0 else 0)
        return f":{self._text.count(chr(10), 0, offset) + 1}"

    def read(self) -> PomdpFile:
        for keyword, names, words in self._statements():
            if keyword in _AXES:
                self._entry(keyword, names, words)
            else:
                self._declare(keyword, words)
        self._place = None
        return self._finish()

    def _statements(self) -> Iterator[tuple[str, list[str], list[str]]]:
        """Each keyword, the names between its colons, and the words after them."""
        pieces, keyword, names = self._text.split(":"), "", list[str]()
        for place, piece in enumerate(pieces):
            words, last = piece.split(), place == len(pieces) - 1
            if len(words) == 1 and keyword in _AXES and not last:
                names.append(words[0])
                continue
            self._place, following = place, ""
            if not last:
                length = 2 if len(words) > 1 and f"{words[-2]} {words[-1]}".lower() in _STARTS else 1
                following = " ".join(words[-length:])
                following = following.upper() if len(following) == 1 else following.lower()
                del words[-length:]
                if following not in _KEYWORDS:
                    self._word = len(words)
                    raise ValueError(unknown("keyword", following[:40], _KEYWORDS))
            self._word = -1 if keyword else 0
            if keyword:
                yield (keyword, names + words[:1], words[1:]) if keyword in _AXES else (keyword, names, words)
            elif words:
                raise ValueError(f"expected a statement such as `discount: 0.95`, and found {words[0][:40]!r}")
            keyword, names = following, []

    def _declare(self, keyword: str, words: list[str]) -> None:
        kind = keyword.split()[0]
        if kind in self._given:
            raise ValueError(f"`{kind}` is given twice")
        if not words:
            raise ValueError(f"`{keyword}` needs a value")
        self._given[kind] = words
        if kind == "discount":
            self._given[kind] = [str(min(self._values(words, 1, chances=True)[0], 1))]
        elif kind == "values":
            if " ".join(words).lower().removesuffix("s") not in ("reward", "cost"):
                raise ValueError("`values` is either reward or cost")
        elif kind == "start":
            if self._start is not None:
                raise ValueError("`start` must come before the first `reset`")
            self._start = self._read_start(keyword, words)
        elif self._tables:
            raise ValueError(f"`{kind}` must come before the first T, O or R")
        elif lost := _NO_COLON.search(" ".join(words)):
            raise ValueError(f"`{lost[1]}` needs a colon after it, and cannot be one of the {kind}")
        else:
            self._name(kind, int(words[0]) if len(words) == 1 and words[0].isdecimal() else words)

    def _name(self, kind: str, given: int | list[str]) -> None:
        count = given if isinstance(given, int) else len(given)
        if not 1 <= count <= MAX_NAMES[kind]:
            raise ValueError(f"the number of {kind} must be from 1 to the limit of {MAX_NAMES[kind]:,}")
        numbers = {str(number): number for number in range(count)}
        names = self._names[kind] = list(numbers) if isinstance(given, int) else given
        named = {name: number for number, name in enumerate(names)}
        if twice := [name for number, name in enumerate(names) if named[name] != number]:
            raise ValueError(f"two {kind} are called {twice[0][:40]!r}")
        # Beside names such as 1 2 3, counting from 0 would give one number two meanings.
        clash = any(numbers.get(name, number) != number for name, number in named.items())
        self._numbers[kind] = ({} if clash else numbers) | named | {"*": ANY}

    def _size(self, kind: str) -> int:
        if kind not in self._names:
            raise ValueError(f"`{kind}:` must come first")
        return len(self._names[kind])

    def _number(self, kind: str, name: str) -> int:
        number = self._numbers[kind].get(name, self._numbers[kind].get(name.lstrip("0") or "0"))
        if number is None:
            raise ValueError(unknown(kind[:-1], name[:40], self._names[kind][:1000]))
        return number

    def _read_start(self, keyword: str, words: list[str]) -> Floats:
        states = self._size("states")
        named = all(word in self._numbers["states"] for word in words)
        if keyword == "start" and words[0].lower() == "uniform" and len(words) == 1:
            words = ["*"]
        elif keyword == "start" and re.match(r"[-+.\d]", words[0]) and not (named and len(words) == 1):
            start = self._values(words, states, chances=True)
            if abs(start.sum() - 1) > _ROUNDING:
                raise ValueError(f"the start adds up to {start.sum():.6g}, not 1")
            return np.asarray(start / start.sum())
        chosen = np.zeros(states, bool)
        for word in words:
            chosen[slice(None) if word == "*" else self._number("states", word)] = True
        chosen ^= keyword == "start exclude"
        if not chosen.any():
            raise ValueError("every state is excluded")
        return np.asarray(chosen / chosen.sum())

    def _values(self, words: list[str], count: int, chances: bool, skipped: int = 0) -> Floats:
        if "-" in words or "+" in words:
            words = re.sub(r"(?<!\S)([-+]) ", r"\1", " ".join(words)).split()
        low, high = (0, 1 + _ROUNDING) if chances else (-MAX_REWARD, MAX_REWARD)
        values = np.array([_float(word) for word in words])
        for wrong in np.flatnonzero(~((values >= low) & (values <= high)))[:1]:
            self._word = skipped + int(wrong)
            raise ValueError(f"expected a {'probability' if chances else 'number'}, and found {words[wrong][:40]!r}")
        if len(values) != count:
            raise ValueError(f"expected {count:,} number{'s' * (count > 1)}, and found {len(values):,}")
        return values

    def _entry(self, keyword: str, names: list[str], words: list[str]) -> None:
        if keyword == "O" and "observations" not in self._given:
            raise ValueError("`observations:` must come first")
        if not self._tables:
            self._open_tables()
        table, axes, place = self._tables[keyword], _AXES[keyword], self._place or 0
        if len(names) == len(table.shape) + 1 and not words:  # Some writers put a colon before the number too.
            words = [names.pop()]
        if not 1 <= len(names) <= len(table.shape):
            raise ValueError(f"{keyword} takes from 1 to {len(table.shape)} names between colons, and then its numbers")
        cell, rest = list(map(self._number, axes, names, strict=False)), table.shape[len(names) :]
        if not rest:
            value = _float(words[0]) if len(words) == 1 else math.nan
            if not 0 <= value <= 1 and not (keyword == "R" and abs(value) <= MAX_REWARD):
                value = self._values(words, 1, keyword != "R", 1)[0]
            return table.set(cell, value, place)
        match keyword, len(rest), words[0].lower() if len(words) == 1 else "":
            case "T" | "O", _, "uniform":
                table.set(cell + [ANY] * len(rest), 1 / rest[-1], place)
            case "T" | "O", 2, "identity" if rest[0] == rest[1]:
                table.set_rest(cell, [np.arange(rest[0])] * 2, np.ones(rest[0]), place)
            case "T", _, "reset":
                first = np.flatnonzero(start := self._settled_start())
                table.set_rest([*cell, ANY][:2], [first], start[first], place)
            case _:
                values = self._values(words, math.prod(rest), keyword != "R", 1).reshape(rest)
                table.set_rest(cell, values.nonzero(), values[values != 0], place)

    def _open_tables(self) -> None:
        """A file with no observations is an MDP: the state is seen, and rewards have one axis less."""
        actions, states = self._size("actions"), self._size("states")
        if 2 * actions * states > MAX_ENTRIES:
            raise ValueError(f"so many states and actions are past the limit of {MAX_ENTRIES:,} probabilities")
        seen = [self._size("observations")] if "observations" in self._names else []
        self._tables = {"T": Table(actions, states, states), "R": Table(actions, states, states, *seen)}
        self._tables["O"] = Table(actions, states, *seen or [states])
        if not seen:
            self._name("observations", self._names["states"])
            self._tables["O"].set_rest([ANY], [np.arange(states)] * 2, np.ones(states), 0)

    def _settled_start(self) -> Floats:
        if self._start is None:
            self._start = self._read_start("start", ["uniform"])
        return self._start

    def _chances(self, keyword: str) -> sparse.csr_array:
        table = self._tables[keyword]
        (action, state, column), chances = table.nonzero()
        rows, (actions, states, width) = action * table.shape[1] + state, table.shape
        sums = np.bincount(rows, chances, actions * states)
        for row in np.flatnonzero(abs(sums - 1) > _ROUNDING)[:1]:
            self._place, self._word = table.place(row // states, row % states), -1
            names = f"{self._names['actions'][row // states]} : {self._names['states'][row % states]}"
            raise ValueError(f"{keyword}: {names} adds up to {sums[row]:.6g}, not 1")
        return sparse.csr_array((chances / sums[rows], (rows, column)), (actions * states, width))

    def _finish(self) -> PomdpFile:
        if not self._tables:
            raise ValueError("not a whole POMDP: it has no `T:`")
        moves, signals, table = self._chances("T"), self._chances("O"), self._tables["R"]
        if moves.nnz + signals.nnz > MAX_ENTRIES:
            raise ValueError(f"past the limit of {MAX_ENTRIES:,} probabilities that are not 0")
        actions, states = table.shape[:2]
        gamma = float(self._given.get("discount", ["1"])[0])
        costs = self._given.get("values", [""])[0].lower().startswith("cost")
        model = Pomdp.of(moves, signals, np.zeros((actions, states)), self._settled_start(), gamma)
        rows, following, chances = model.moves.owners(), model.moves.columns, model.moves.chances
        seen = [np.zeros_like(rows)][: len(table.shape) - 3]
        if seen and table.varies_by(3):
            arrivals = rows - rows % states + following
            check_cells(np.diff(model.signals.cuts)[arrivals].sum())
            move, signal = model.signals.entries(arrivals)
            rows, following, seen = rows[move], following[move], [model.signals.columns[signal]]
            chances = chances[move] * model.signals.chances[signal]
        rewards = chances * table.values(rows // states, rows % states, following, *seen)
        model.rewards.flat[:] = np.bincount(rows, -rewards if costs else rewards)
        return PomdpFile(model, self._names, costs)


def _float(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        return math.nan
