"""Putting alerts in the order of their steps. They wait compressed, since the last line read may be the earliest."""

import io
from collections.abc import Iterable, Iterator
from itertools import pairwise

import polars as pl

GROUPS = pl.Schema({"step": pl.Int64, "priority": pl.UInt8, "signature": pl.String, "host": pl.String, "n": pl.Int64})
"""A step's alerts that are alike, and how many they are."""
_SAMPLED, _BATCH = 100, 100_000
_MOST_BATCHES = 32
"""In a shuffled log, each batch unpacks every block."""


def in_order(blocks: Iterable[pl.DataFrame], step: int) -> Iterator[pl.DataFrame]:
    """Reads all the blocks now. Then gives their `GROUPS` in batches, each with later steps than the one before."""
    packed, samples = [], []
    for block in filter(len, blocks):
        keys = (pl.col("time") // step).alias("step"), "priority", pl.coalesce("signature", "sid"), "host"
        groups = block.group_by(keys).agg(n=pl.len().cast(pl.Int64)).sort("step")
        groups.write_parquet(file := io.BytesIO(), statistics=False)
        packed.append((groups["step"][0], groups["step"][-1], file.getvalue()))
        samples += groups["step"].gather_every(_SAMPLED).to_list()
    starts = sorted(samples)[:: max(_BATCH // _SAMPLED, len(samples) // _MOST_BATCHES)]
    return (
        pl.concat(
            pl.read_parquet(data).filter(pl.col("step").is_between(start, end, "left"))
            for first, last, data in packed
            if first < end and start <= last
        )
        for start, end in pairwise([*dict.fromkeys(starts), 2**63 - 1])
    )
