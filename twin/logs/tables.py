"""CSV as spreadsheets save it: any usual separator, titles above the header, and quotes."""

import csv
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import polars as pl

_TITLE_LINES = 100
_MAX_HEADER, MAX_COLUMNS = 100_000, 1000
_QUOTED = '"(?:[^"]|"")*"'


def lines_of(text: bytes, first_line: int) -> pl.DataFrame:
    """Each `line` of UTF-8 text that is not blank, with its `line_number`."""
    if text.startswith(b"x"):  # polars could take it for zlib's signature.
        text, first_line = b"\n" + text, first_line - 1
    lines = pl.read_lines(text or b"\n", row_index_name="line_number", row_index_offset=first_line)
    return lines.filter(pl.col("line").str.contains(r"\S"))


def text_of(lines: pl.Series) -> bytes:
    text: bytes = lines.str.join("\n").cast(pl.Binary).item()
    return text


@dataclass(frozen=True)
class Table:
    separator: str
    columns: Mapping[str, int]
    """Where the columns that we know are."""
    width: int
    preamble: Sequence[str]
    """The header and the titles above it, which come again where files were joined."""

    @classmethod
    def find(cls, lines: Sequence[str], names: Mapping[str, str], enough: Callable[[set[str]], bool]) -> Self | None:
        """The best header among the first lines. `names` lists the spellings of each column, the likeliest first."""
        tables = []
        for number, line in enumerate(lines[:_TITLE_LINES], 1):
            for separator in ",;\t|":
                cells = next(
                    csv.reader([line[:_MAX_HEADER].replace("\r", " ")], delimiter=separator, skipinitialspace=True)
                )
                keys = [re.sub(r"\(.*\)|\[.*\]|[\W_]", "", cell.lower()) for cell in cells]
                places = {
                    name: [keys.index(key) for key in each.split() if key in keys] for name, each in names.items()
                }
                columns = {name: found[0] for name, found in places.items() if found}
                if enough(set(columns)) and len(cells) <= MAX_COLUMNS:
                    tables.append(cls(separator, columns, len(cells), lines[:number]))
        return max(tables, key=lambda table: (len(table.columns), table.width), default=None)

    @cached_property
    def _names(self) -> list[str]:
        known = {place: name for name, place in self.columns.items()}
        return [known.get(place, f"unused_{place}") for place in range(self.width)]

    @cached_property
    def _pattern(self) -> str:
        mark = f"[{self.separator}]"
        cell = f" *{_QUOTED} *|[^{self.separator}]*"
        cells = [f"(?P<{name}>{cell})" if name in self.columns else f"(?:{cell})" for name in self._names]
        # Empty cells at the end may be missing or extra. A row of one cell is a fragment.
        return f"^{mark.join(cells[:2])}{''.join(f'(?:{mark}{each})?' for each in cells[2:])}[ {self.separator}]*$"

    def cells(self, lines: pl.DataFrame) -> pl.LazyFrame:
        """The known columns of each line, and `other` for titles, headers and empty rows."""
        line, cell = pl.col("line"), pl.col(*self.columns)
        other = line.is_in(self.preamble) | line.str.contains(r'^[\s,;|"]*$')
        plain = f'(?:"[^"\r]*"|[^"\r{self.separator}]*)'
        # polars' reader is several times faster than the pattern, and does the same to full rows with simple quotes.
        if lines["line"].str.contains(f"^{f'[{self.separator}]'.join([plain] * self.width)}$").all():
            text = self.separator.join(self._names).encode() + b"\n" + text_of(lines["line"])
            cells = pl.read_csv(text, separator=self.separator, columns=list(self.columns), infer_schema=False)
        else:
            cells = lines["line"].str.extract_groups(self._pattern).struct.unnest()
        return (
            lines.hstack(cells)
            .lazy()
            .with_columns(cell.str.strip_chars(' \t"\u00a0'), other=other)
            .with_columns(pl.when(cell != "").then(cell))
        )

    def unfold(self, text: bytes) -> bytes:
        """Put a row whose quoted cell holds line breaks on one line. Empty lines after it keep the lines' numbers."""
        if b'"' not in text or not (lines_of(text, 1)["line"].str.count_matches('"', literal=True) % 2).sum():
            return text
        mark = re.escape(self.separator)
        whole = f'(?:"(?:[^"\n]++|"")*+"|[^"\n{mark}]*+)'
        broken = '"(?:[^"\n]++|"")*+\n(?:[^"]++|"")*+"'
        row = f"(?m)^(?:{whole}{mark})*+{broken}(?:{mark}(?:{broken}|{whole}))*+$"
        return re.sub(row.encode(), self._one_line, text)

    def _one_line(self, found: re.Match[bytes]) -> bytes:
        lines = found[0].split(b"\n")
        # Whole rows between two stray quotes are no cell.
        if any(line.count(self.separator.encode()) >= self.width - 1 for line in lines[1:-1]):
            return found[0]
        return b" ".join(lines) + b"\n" * (len(lines) - 1)
