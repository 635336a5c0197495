"""Reading topologies and campaigns. The result holds the text of every file that it names, so it can travel."""

from pathlib import Path
from typing import Any

from twin.alerts.engines import ENGINES
from twin.alerts.rules import check_rule, split_rules
from twin.errors import InputError
from twin.files import exists
from twin.shipped import CONFIGS
from twin.topology.campaign import Campaign
from twin.topology.document import Document, Place, Problem, read_text, unknown, validated
from twin.topology.references import check_campaign, check_references
from twin.topology.resolve import Resolver
from twin.topology.schema import Topology

CAMPAIGNS = CONFIGS / "campaigns"


def resolve(data: object) -> Topology:
    resolver = Resolver(validated(Topology, data))
    check_references(resolver.topology, resolver.place)
    return resolver.topology


def load_topology(config: str) -> Topology:
    """`config` is a path or a shipped name."""
    document = Document(_find("topology", config, Path(), CONFIGS))
    folder, data = document.path.parent, document.data
    with document.located():
        campaign = data.pop("campaign", None) or "experienced"
        if isinstance(campaign, dict):
            data["campaign"] = campaign
        written = validated(Topology, data)
        if written.campaign:
            data["campaign"] = _with_scripts(written.campaign, folder, ("campaign",))
        items = enumerate(written.ids.rules)
        rules = [rule for number, item in items for rule in _rules(item, folder, ("ids", "rules", number))]
        topology = resolve(data | {"ids": written.ids.model_copy(update={"rules": rules})})
        if not topology.campaign:
            try:
                path = _find("campaign", str(campaign), folder, CAMPAIGNS)
            except InputError as error:
                raise Problem(("campaign",), str(error)) from None
            topology.campaign = load_campaign(str(path), topology)
        return topology


def with_ids(topology: Topology, engine: str | None, image: str | None) -> Topology:
    """The same network under another IDS."""
    if engine not in (None, *ENGINES):
        raise InputError(unknown("IDS", engine, list(ENGINES)))
    changes = {"engine": engine, "image": None} if engine not in (None, topology.ids.engine) else {}
    ids = topology.ids.model_copy(update=changes | ({"image": image} if image else {}))
    return topology.model_copy(update={"ids": ids})


def load_campaign(source: str | dict[str, Any], topology: Topology) -> Campaign:
    """`source` is a path, a shipped name, or a campaign as a run or a model stores it."""
    if isinstance(source, dict):
        try:
            campaign = validated(Campaign, source)
            check_campaign(topology, campaign)
        except Problem as problem:
            raise InputError(f"the attack does not fit {topology.name}: {problem}") from None
        return campaign
    document = Document(_find("campaign", source, Path(), CAMPAIGNS))
    with document.located():
        campaign = validated(Campaign, {"name": document.path.stem} | document.data)
        check_campaign(topology, campaign)
        return _with_scripts(campaign, document.path.parent, ())


def _find(kind: str, name: str, folder: Path, shipped: Path) -> Path:
    names = sorted(path.stem for path in shipped.glob("*.yaml"))
    path = folder / name
    if name in names and not path.is_file():
        return shipped / f"{name}.yaml"
    if not exists(path):
        raise InputError(f"{path}: no such file, and {unknown(kind, name, names)}")
    return path


def _included(folder: Path, name: str, place: Place) -> str:
    try:
        return read_text(folder / name)
    except OSError as error:
        raise Problem(place, f"{folder / name}: {error.strerror}") from None


def _rules(item: str, folder: Path, place: Place) -> list[str]:
    if item.strip().endswith(")"):
        try:
            return [check_rule(item.strip())]
        except ValueError as error:
            raise Problem(place, str(error)) from None
    rules = split_rules(_included(folder, item, place))
    for line, rule in rules:
        try:
            check_rule(rule)
        except ValueError as error:
            raise InputError(f"{folder / item}:{line}: {error}") from None
    return [rule for _, rule in rules]


def _with_scripts(campaign: Campaign, folder: Path, place: Place) -> Campaign:
    for number, move in enumerate(campaign.moves):
        if move.script is not None and not move.script.startswith("#!"):
            here = (*place, "moves", number, "script")
            move.script = _included(folder, move.script, here)
            if not move.script.startswith("#!"):
                raise Problem(here, "a script's first line names its interpreter, as in #!/bin/sh")
    return campaign
