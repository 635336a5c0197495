"""Links lead somewhere, and the reference tables agree with the code."""

import inspect
import pkgutil
import re
from urllib.parse import urlsplit

import pytest

from tests.manual.pages import PAGES, VERBS, inline, quoted, rows, tokens
from tests.manual.reader import run
from twin.rpc import controller_pb2, transport
from twin.topology.traffic import Traffic
from twin.training import PROBLEMS, problem_module


def anchors(page):
    """As GitHub makes them: a repeated heading gets a number."""
    found, every = [], tokens(page)
    for index, token in enumerate(every):
        if token.type == "heading_open":
            found.append(re.sub(r"[^\w\- ]", "", every[index + 1].content.lower()).replace(" ", "-"))
    return {f"{name}-{n}" if (n := found[:index].count(name)) else name for index, name in enumerate(found)}


def links(page):
    targets = [token.attrs["href"] for token in inline(page, "link_open")]
    return [urlsplit(target) for target in targets + [token.attrs["src"] for token in inline(page, "image")]]


@pytest.mark.parametrize("page", PAGES)
def test_links_and_anchors_resolve(page):
    for link in links(page):
        if not link.scheme:
            target = PAGES[page].parent / link.path if link.path else PAGES[page]
            assert target.exists(), link.geturl()
            assert not link.fragment or link.fragment in anchors(target.stem), link.geturl()


def test_the_readme_leads_to_every_page():
    assert {link.path for link in links("README")} >= {f"docs/{page}.md" for page in PAGES if page != "README"}


def test_the_commands_page_has_every_verb_with_exactly_its_options():
    shared = {row[0].partition(":")[0]: quoted(row[0]) for row in rows("commands", "Option")}
    written = {}
    for verb, _, _, options in rows("commands", "Verb"):
        groups = [option for group in re.findall(r"\*\w+\*", options) for option in shared[group]]
        written[quoted(verb)[0].split()[0]] = {*quoted(options), *groups}
    real = {
        verb: {option for parameter in command.params for option in parameter.opts if option.startswith("--")}
        for verb, command in VERBS.items()
    }
    assert written == {verb: options - {"--json"} for verb, options in real.items()}
    without_json = next(quoted(meaning) for option, meaning in rows("commands", "Option") if option == "`--json`")
    assert set(without_json) == {verb for verb, options in real.items() if "--json" not in options}


def test_the_api_page_has_every_call():
    calls = controller_pb2.DESCRIPTOR.services_by_name["Controller"].methods_by_name
    assert {quoted(row[0])[0] for row in rows("api", "Call")} == set(calls)


def test_the_formats_page_has_every_key_of_a_step():
    keys = {key for row in rows("formats", "Key") for key in quoted(row[0])}
    assert keys >= set(controller_pb2.Step.DESCRIPTOR.fields_by_name)


@pytest.mark.parametrize("problem", PROBLEMS)
def test_the_formats_page_has_a_strategys_keys_and_number(problem):
    fields = problem_module(problem).Strategy.model_fields
    (row,) = [row for row in rows("formats", "`problem`") if row[0] == f"`{problem}`"]
    own = fields.keys() - {"format", "problem", "method", "settings", "seed", "value", "lower", "upper", "curve"}
    assert own <= set(quoted(row[1] + row[2]))
    (numbers,) = [row[-1] for row in rows("formats", "File") if row[0].startswith("[Strategy]")]
    assert str(fields["format"].default) in numbers


@pytest.mark.parametrize("problem", PROBLEMS)
def test_the_formats_page_has_the_columns_that_are_written(problem, filled_folder):
    given = {"stopping": "model.json", "game": "model.json", "response": "small", "markov": "env1", "pomdp": "one"}
    (filled_folder / "one").write_text("discount: 0.5 states: 1 actions: 1 T: * identity R: * : * : * 1")
    run(f"twin train {problem} {given.get(problem, '')} -o trained.json")
    run("twin evaluate trained.json --csv table.csv")
    (columns,) = [quoted(row[1]) for row in rows("formats", "Problem") if problem in quoted(row[0])]
    assert (filled_folder / "table.csv").read_text().splitlines()[0].split(",") == columns


def most(model, field):
    """The bound that a pydantic field has."""
    bounds = pkgutil.resolve_name(model).model_fields[field].metadata
    return next(value for bound in bounds for key in ("le", "max_length") if (value := getattr(bound, key, None)))


def default(function, parameter):
    return inspect.signature(pkgutil.resolve_name(function)).parameters[parameter].default


def most_of_option(verb, name):
    return next(parameter.max for parameter in VERBS[verb].params if parameter.name == name)


def test_the_limits_are_those_of_the_code():
    topology, campaign, game = "twin.topology.schema:", "twin.topology.campaign:", "learners.markov.game:"
    in_order = [
        *(f"twin.topology.document:MAX_{name}" for name in ("BYTES", "DEPTH", "VALUES", "CHARACTERS")),
        f"{topology}MAX_NODES",
        *(most(f"{topology}Topology", field) for field in ("zones", "firewall", "responses")),
        most(f"{campaign}Campaign", "moves"),
        most(f"{topology}Node", "accounts"),
        most(f"{topology}Link", "queue"),
        "twin.topology.traffic:MAX_REQUESTS_PER_SECOND",
        most_clients(),
        f"{campaign}MAX_TRIES",
        f"{campaign}MAX_DATAGRAMS",
        most(f"{campaign}Move", "repeat"),
        most_of_option("collect", "replicas"),
        dict(transport._OPTIONS)["grpc.max_receive_message_length"],
        "twin.controller.agents:_EXEC_SECONDS",
        "twin.controller.clock:_MOST_LISTED",
        default("twin.controller.ledger:Ledger", "most_events"),
        "twin.streaming.windows:MAX_JUMP",
        default("twin.rpc.transport:guarded_server", "patience"),
        "twin.logs.reading:MAX_LINE",
        "twin.logs.intervals:BLOCK",
        "twin.logs.tables:MAX_COLUMNS",
        "twin.logs.steps:MAX_STEPS",
        "twin.logs.summary:MAX_RANKED",
        "twin.files:MAX_BYTES",
        "twin.identification.models:MAX_STEPS",
        "learners.observations:MAX_BINS",
        "learners.observations:MAX_REGIMES",
        "learners.response.sensors:MAX_BINS",
        most_of_option("evaluate", "episodes"),
        most_of_option("compare", "seeds"),
        "learners.stopping.problem:MAX_STOPS",
        "learners.game.model:MAX_STOPS_TIMES_BINS",
        "twin.training.response:MAX_POINTS",
        "learners.mtd.model:MAX_PHASES",
        "learners.mtd.model:MAX_DEFENCES",
        "twin.actors.phases:MAX_ADDRESSES",
        "twin.pomdp.reading:MAX_BYTES",
        *map(pkgutil.resolve_name("twin.pomdp.reading:MAX_NAMES").get, ("states", "observations", "actions")),
        "learners.pomdp.model:MAX_ENTRIES",
        "twin.pomdp.tables:MAX_CELLS",
        f"{game}MAX_NODES",
        *(most(f"{game}Game", field) for field in ("attack_types", "rounds")),
        "twin.training.markov:MAX_NUMBERS",
        "twin.web.corpora:MAX_SESSIONS",
        "learners.web.strategy:MAX_BALLS",
        "twin.web.defence:MAX_SESSIONS",
        *(f"twin.web.proxy:MAX_{name}" for name in ("CONNECTIONS", "HEADERS", "LINE", "RECEIVED")),
        *(f"twin.web.proxy:{name}_SECONDS" for name in ("HEADER", "REQUEST")),
        *(f"twin.console.workspace:MOST_{name}" for name in ("FILES", "FOLDERS")),
        "twin.console.results:_LARGEST_REPORT",
        *(f"twin.console.recordings:{name}" for name in ("_LARGEST", "_LARGEST_GZIPPED")),
        "twin.console.results:_REPORT_SECONDS",
    ]
    units = {"": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
    figures = [figure.partition(" ") for row in rows("limits", "Of") for figure in row[2].split("; ")]
    written = [int(number.replace(",", "")) * units[unit] for number, _, unit in figures]
    assert written == [pkgutil.resolve_name(limit) if isinstance(limit, str) else limit for limit in in_order]


def most_clients():
    with pytest.raises(ValueError, match="clients a node") as refusal:
        Traffic(arrivals="100/s", stay="101s", pace="1/h")
    return int(re.search(r"([\d,]+) clients", str(refusal.value))[1].replace(",", ""))
