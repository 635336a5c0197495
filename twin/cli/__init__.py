"""The `twin` command. Each verb is a module that only parses, calls and prints, and imports its work late."""

import atexit
import gc
import signal
import sys
from importlib import import_module

import typer

from twin.errors import TwinError

VERBS = [
    "demo",
    "check",
    "engine",
    "validate",
    "graph",
    "up",
    "down",
    "inspect",
    "exec",
    "act",
    "attack",
    "collect",
    "export",
    "alerts",
    "identify",
    "train",
    "evaluate",
    "compare",
    "watch",
    "stream",
    "console",
]

app = typer.Typer(
    help="A digital twin for automated intrusion response.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.callback()(lambda: None)
for verb in VERBS:
    app.command(verb)(import_module(f"twin.cli.{verb}").command)


def main() -> None:
    # Imports leave half a million lasting objects. Searching them for garbage would take a third of a short command.
    gc.set_threshold(100_000)
    # The later one runs first. Without the last collection, torch's libraries would print a page about leaks.
    atexit.register(lambda: gc.unfreeze() if "torch" in sys.modules else None)
    atexit.register(gc.freeze)
    # A plain kill or a closed terminal gets the same clean-up as Ctrl-C.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    try:
        app()
    except TwinError as error:
        print(f"twin: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        print(f"twin: {error.filename}: {error.strerror}" if error.filename else f"twin: {error}", file=sys.stderr)
        sys.exit(2 if error.filename else 1)
