"""Labelled first requests."""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np

from learners.arrays import Floats, Ints
from learners.web.contexts import PRINT_BYTES, Prints, distances, pack, unpack
from learners.web.strategy import Rewards, Sample

SAMPLE = 10_000


class Corpus:
    def __init__(self, source: str, sessions: Iterable[tuple[bytes, str]], rewards: Mapping[str, Rewards]) -> None:
        """A session is a fingerprint and a class. A class has a mean reward for each action."""
        contexts: dict[bytes, int] = {}
        classes: dict[str, int] = {}
        pairs = [
            (contexts.setdefault(bits, len(contexts)), classes.setdefault(of, len(classes))) for bits, of in sessions
        ]
        self.source, self.names = source, list(classes)
        self.prints = unpack(b"".join(contexts))
        """The distinct contexts."""
        self.context, self.kind = np.array(pairs, np.int64).T.copy()
        self.rewards: Floats = np.array([rewards[name] for name in classes], float)

    def __len__(self) -> int:
        return len(self.kind)

    def distances(self, centre: Prints) -> Floats:
        """From each context. A field has far fewer values than there are contexts, so each value is measured once."""
        parts = [distances(values, own[None])[which] for (values, which), own in zip(self._fields, centre, strict=True)]
        return sum(parts[1:], parts[0]) / len(parts)

    @cached_property
    def _fields(self) -> list[tuple[Prints, Ints]]:
        found = [np.unique(field, axis=1, return_inverse=True) for field in self.prints]
        return [(values[None].copy(), which) for values, which in found]

    def means(self) -> Floats:
        """By context and action. Classes that send the same first request cannot be told apart."""
        sums = np.stack([np.bincount(self.context, column[self.kind]) for column in self.rewards.T], axis=1)
        return np.asarray(sums / np.bincount(self.context)[:, None], float)

    def sample(self, seed: int) -> Sample:
        chosen = np.random.default_rng(seed).permutation(len(self))[:SAMPLE]
        return Sample(
            source=self.source,
            rewards=dict(zip(self.names, self.rewards.tolist(), strict=True)),
            classes=[self.names[kind] for kind in self.kind[chosen]],
            contexts=b64encode(pack(self.prints[..., self.context[chosen]])).decode(),
        )

    @classmethod
    def of(cls, sample: Sample) -> Corpus:
        packed = b64decode(sample.contexts)
        prints = (packed[start : start + PRINT_BYTES] for start in range(0, len(packed), PRINT_BYTES))
        return cls(sample.source, zip(prints, sample.classes, strict=True), sample.rewards)
