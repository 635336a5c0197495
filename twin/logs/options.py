"""What a user may say about how to read a log."""

from dataclasses import dataclass, field
from datetime import tzinfo
from pathlib import Path

from learners.alert_filter import AlertFilter

DEFAULT_STEP_SECONDS = 30.0


@dataclass(frozen=True)
class LogOptions:
    year: int | None = None
    """Of the earliest alert, for dates that have none."""
    timezone: tzinfo | None = None
    """For times that have none. By default this machine's."""
    date_order: str | None = None
    """dmy, mdy or ymd, for dates that can be read in several ways."""
    filter: AlertFilter = field(default_factory=AlertFilter)
    intrusions: Path | None = None
    outages: Path | None = None
