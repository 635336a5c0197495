"""A fit in figures and words."""

from collections.abc import Iterator

from learners.observations import ObservationModel
from twin.output import table

_SAFER = "--intrusions, --uplift or --added-from"


def warnings(model: ObservationModel) -> Iterator[str]:
    if not (origin := model.origin):
        return
    if not origin.separable:
        advice = "Try more data, other features, or --exclude for noisy signatures."
        if origin.labels == "guessed":
            advice = f"No intrusion was labelled, and none stands out from the log's ordinary changes. Give {_SAFER}."
        yield (
            "These data cannot tell intrusion from quiet, so the model treats both alike and a strategy for it is "
            f"only a timer. {advice}"
        )
    elif origin.labels == "guessed":
        yield (
            "No intrusion was labelled, so the log's loudest hidden regime was taken for one. It stands out, but may "
            f"be harmless: {_SAFER} is safer."
        )
    if origin.labels == "added":
        amount = f", {origin.added.mean:,.4g} a step on average," if origin.added else ""
        yield (
            f"The intrusion's alerts{amount} are assumed and not measured. False stops rest on the log; delays and "
            "misses rest on that assumption."
        )


def as_json(model: ObservationModel) -> dict[str, object]:
    assert model.origin
    return model.origin.model_dump(exclude={"sources", "seeds", "ids", "campaign", "topology"}) | {
        "step_seconds": model.step_seconds,
        "bins": model.bins,
        "regimes": max(len(model.regimes), 1),
        "levels": [level.level for level in model.levels],
        "features": model.features,
        "warnings": list(warnings(model)),
    }


def as_text(model: ObservationModel) -> str:
    origin = model.origin
    assert origin
    states = [(state, f"{steps:,}", f"{getattr(origin.mean, state):.2f}") for state, steps in origin.steps]
    if origin.labels == "added":
        states[1] = ("intrusion", "assumed", "-")
    parts = [table(["state", "steps", "mean alerts"], states), table(*candidates(model))]
    if model.features:
        parts.append(table(["feature", "weight"], [(ascii(name)[1:-1], w) for name, w in model.features.items()]))
    return "\n\n".join([*parts, f"{model.bins} bins. {left_out(model)}"])


def left_out(model: ObservationModel) -> str:
    assert model.origin
    terms = [f" --{kind} {term!r}" for kind, terms in model.filter or () for term in terms]
    return f"Incomplete steps left out: {model.origin.incomplete:,}." + f" Filter:{''.join(terms)}." * bool(terms)


def candidates(model: ObservationModel) -> tuple[list[str], list[list[str]]]:
    origin = model.origin
    assert origin
    rows = [[name, f"{score:.4f}", "chosen" * (name == origin.estimator)] for name, score in origin.held_out.items()]
    return ["estimator", "held-out log likelihood per step", ""], rows
