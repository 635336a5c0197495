"""`twin evaluate` for the stopping problem: from the names that a user gives to a comparison."""

from collections.abc import Mapping

from learners.observations import ObservationModel
from learners.stopping.baselines import BASELINES
from learners.stopping.problem import Problem
from learners.stopping.strategy import Strategy
from twin.errors import InputError
from twin.evaluation.agents import is_agent, load_agent
from twin.evaluation.common import Evaluated, Request
from twin.evaluation.comparison import USUAL_BASELINES, Comparison, Contender, baselines
from twin.training.common import apply_settings


def evaluate(request: Request) -> Evaluated:
    contenders, model, problem = contenders_of(request)
    live_episodes = dict.fromkeys(contenders, request.live_episodes)
    if request.report:
        contenders |= baselines([name for name in USUAL_BASELINES if name not in contenders], model, problem)
    comparison = Comparison(request, contenders, model, problem)
    with request.worlds(model) as worlds:
        comparison.play(request.simulated_episodes, worlds, live_episodes)
    return comparison.finish()


def contenders_of(request: Request) -> tuple[dict[str, Contender], ObservationModel, Problem]:
    """Who plays, and the model and problem of their world."""
    if request.attacker:
        raise InputError("--attacker needs a strategy of the game; here the intrusion starts by chance")
    names, others = request.strategies, [*BASELINES, "module:callable"]
    named = [name for name in names if not (name in BASELINES or is_agent(name))]
    files = {name: request.player(name, others, Strategy) for name in named}
    model, problem = setting(request, files)
    contenders = {}
    for name in names:
        if strategy := files.get(name):
            contenders[name] = Contender(strategy.rule, strategy.model, strategy.parameters)
        elif name in BASELINES:
            contenders |= baselines([name], model, problem)
        else:
            contenders[name] = Contender(load_agent(name), model, problem)
    return contenders, model, problem


def setting(request: Request, files: Mapping[str, Strategy]) -> tuple[ObservationModel, Problem]:
    """The world of the first strategy file, changed by --model and --set."""
    model = request.observation_model({name: strategy.model for name, strategy in files.items()})
    first = next(iter(files.values()), None)
    problem = apply_settings({**(first.parameters.model_dump() if first else {}), **request.settings}, Problem)
    for name, strategy in files.items():
        if strategy.parameters.stops != problem.stops:
            raise InputError(f"{name}: made for {strategy.parameters.stops} stops, but this run has {problem.stops}")
    return model, problem
