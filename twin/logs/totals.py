"""Counting alerts by key, in memory that grows with the keys and not with the alerts."""

from collections.abc import Sequence

import polars as pl

_WAITING_BLOCKS, _WAITING_ROWS = 16, 250_000


class Totals:
    def __init__(self, keys: Sequence[str | pl.Expr], most: int | None = None) -> None:
        """With `most`, rarer keys than that many are forgotten along the way."""
        self._keys, self._most = keys, most
        self._tables, self._waiting = list[pl.DataFrame](), list[pl.DataFrame]()

    def add(self, alerts: pl.DataFrame) -> None:
        """Several blocks are counted together, which is faster where many keys differ."""
        self._waiting.append(alerts)
        if len(self._waiting) >= _WAITING_BLOCKS or sum(map(len, self._waiting)) >= _WAITING_ROWS:
            self._merge(everything=False)

    def table(self) -> pl.DataFrame:
        """The keys and their `count`."""
        if self._waiting or len(self._tables) > 1:
            self._merge(everything=True)
        return self._tables[0] if self._tables else pl.DataFrame()

    def _merge(self, everything: bool) -> None:
        """A table waits until as many rows have come after it, or a long log's keys would be counted over and over."""
        parts = [each.lazy().select(*self._keys).with_columns(count=pl.lit(1, pl.Int64)) for each in self._waiting]
        rows, self._waiting = sum(map(len, self._waiting)), []
        while self._tables and (everything or len(self._tables[-1]) <= rows):
            rows += len(self._tables[-1])
            parts.append(self._tables.pop().lazy())
        merged = pl.concat(parts).group_by(pl.exclude("count")).sum().collect(engine="streaming")
        self._tables.append(merged.top_k(self._most, by="count") if self._most and len(merged) > self._most else merged)
