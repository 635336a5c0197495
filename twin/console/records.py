"""Live results take minutes and cannot be played again, so each is kept as a line in a file beside its strategy."""

import json
import time
from collections.abc import Mapping
from pathlib import Path

from twin.files import fingerprint
from twin.output import say


def record_of(strategy: Path) -> Path:
    return strategy.with_suffix(".live.jsonl")


def keep(strategy: Path, result: Mapping[str, object]) -> None:
    """`result` is what `--json` prints. It is kept only if it was live."""
    if not result["live"]:
        return
    try:
        line = {"format": 1, "kind": "live", "time": time.time(), "sha256": fingerprint(strategy), "result": result}
        with record_of(strategy).open("a", encoding="utf-8") as file:
            file.write(json.dumps(line) + "\n")
    except OSError as error:
        say(f"{record_of(strategy)}: {error.strerror}, so the console will not show this result")
