"""The page and figures of the response game."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import cycle, groupby
from pathlib import Path

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from learners.response.grid import beliefs
from learners.response.model import RESPONSES
from learners.response.strategy import Profile
from twin.evaluation.response_matches import Match, Matches, timeline
from twin.evaluation.scores import Played
from twin.reports.pages import Section, parameters, write_sheet
from twin.reports.style import BLUE, FAINT, GREEN, GREY, INK, PALETTE, RED, legend, panels, plain

MAPPED_STEPS, TRIANGLES_PER_ROW = 60, 7
_NAMES = [name.replace("_", " ") for name in RESPONSES]
_COLOURS = (FAINT, GREEN, BLUE, PALETTE[5], INK, PALETTE[4], GREY)
_MARKERS = " PD|>X."
_SHADES = {"discovered": "#f3d9a0", "compromised": RED, "out of service": "#c5ccd6"}
_GAP = (0, 0), (0, 1), (0, 0)
"""A row without values, which parts a triangle from the next."""


def write_scores(path: Path, scores: Matches) -> None:
    subtitle = f"{len(scores.game.nodes)} nodes, with {parameters(scores.game.constants)}."
    write_sheet(path, f"Responses on {scores.game.name}", subtitle, scores.sheet(), _sections(scores))


def _sections(scores: Matches) -> Iterator[Section]:
    shown = scores.live or list(scores)
    where, clients = shown[0].world, "the share of real clients' requests that were answered, and " * bool(scores.live)
    text = f"By step, over all episodes: {clients}the share of nodes in service."
    yield Section(f"Service, {where}", _service(scores, shown), text)
    for played in shown:
        figure = _map(scores.matches[played.name], played)
        yield Section(f"{played.name}: the first episode, {where}", figure, "Each server as each step ends.")
        if played.name in scores.files:
            text = (
                "The likeliest response of a server in service at home, by the belief that it is discovered (to the "
                "right) and compromised (upwards). Servers with the same sub-game share a triangle."
            )
            yield Section(f"{played.name}: switching curves", _switching(scores.files[played.name]), text)


def _service(scores: Matches, shown: Sequence[Played]) -> Figure:
    figure, axes = panels(*((4.6, (1, 1)) if scores.live else (3,)))
    for played, colour in zip(shown, cycle(PALETTE)):
        steps, nodes = np.arange(1, scores.horizon + 1), played.episodes * len(scores.game.nodes)
        axes[-1].plot(steps, 1 - timeline(played, "unserved") / nodes, color=colour, label=plain(played.name))
        if scores.live:
            requests = timeline(played, "requests")
            answered = timeline(played, "served") / np.where(requests, requests, np.nan)
            axes[0].plot(steps, answered.clip(max=1), color=colour)
    for panel, name in zip(reversed(axes), ("nodes in service", "requests answered"), strict=False):
        panel.set_ylabel(name)
        panel.yaxis.set_major_formatter(PercentFormatter(1))
    axes[-1].set_xlabel("step")
    axes[-1].xaxis.set_major_locator(MaxNLocator(integer=True))
    return legend(figure)


def _map(match: Match, played: Played) -> Figure:
    servers = match.parts.servers
    states, statuses, responses = played.parts[0]["first"][:MAPPED_STEPS, :, servers].transpose(1, 2, 0)
    figure, (panel,) = panels(1.3 + 0.17 * len(servers))
    for shade, (name, colour) in enumerate(_SHADES.items(), 1):
        runs = []
        for row, shades in enumerate(np.where(statuses, len(_SHADES), states)):
            for _, group in groupby(enumerate(np.flatnonzero(shades == shade)), lambda pair: pair[1] - pair[0]):
                steps = [step for _, step in group]
                left, right, top, bottom = steps[0] + 0.5, steps[-1] + 1.5, row - 0.43, row + 0.43
                runs.append([(left, top), (right, top), (right, bottom), (left, bottom)])
        if runs:  # Bars would each be an artist, and take seconds.
            panel.add_collection(PolyCollection(runs, facecolors=colour, label=name))
    for response in np.unique(responses[responses > 0]):
        rows, columns = np.nonzero(responses == response)
        style = {"marker": _MARKERS[response], "color": _COLOURS[response], "label": _NAMES[response]}
        panel.plot(columns + 1, rows, linestyle="", markersize=5, **style)  # type: ignore[arg-type]
    names = [match.parts.game.nodes[node].name for node in servers]
    panel.set_yticks(range(len(servers)), names, fontsize=8, parse_math=False)
    panel.set(xlim=(0.5, states.shape[1] + 0.5), ylim=(len(servers) - 0.4, -0.6), xlabel="step")
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    return legend(figure) if panel.get_legend_handles_labels()[0] else figure


def _switching(profile: Profile) -> Figure:
    """All triangles are in one pair of axes, with one contour for each response, since hundreds are slow to draw."""
    side, rows, meshes = profile.pairs[0].side, -(-len(profile.pairs) // TRIANGLES_PER_ROW), defaultdict(list)
    _, discovered, compromised = beliefs(side).T.reshape(3, side, side)
    figure, (panel,) = panels(0.5 + 1.55 * rows)
    for number, (names, pair) in enumerate(zip(profile.parts.members(), profile.pairs, strict=True)):
        row, column = divmod(number, TRIANGLES_PER_ROW)
        left, bottom, chances = 1.2 * column, -1.35 * row, pair.defend[0].T.reshape(-1, side, side)
        for response in np.unique(chances.argmax(axis=0)):
            lead = chances[response] - np.delete(chances, response, axis=0).max(axis=0)
            meshes[response].append(mesh := np.pad([left + discovered, bottom + compromised, lead], _GAP, "edge"))
            mesh[2, -1] = np.nan
        label = names[0] + f" and {len(names) - 1} more" * (len(names) > 1)
        panel.text(left, bottom - 0.06, label, color=INK, fontsize=8, va="top", parse_math=False)
    for response, own in sorted(meshes.items()):
        panel.contourf(*np.hstack(own), [-1e-9, 2], colors=[_COLOURS[response]])
    panel.set(xlim=(0, 1.2 * TRIANGLES_PER_ROW), ylim=(1.1 - 1.35 * rows, 1.02), aspect="equal")
    panel.set_axis_off()
    handles = [Patch(color=_COLOURS[response], label=_NAMES[response]) for response in sorted(meshes)]
    figure.legend(handles=handles, loc="outside upper left", ncols=7, frameon=False)
    return figure
