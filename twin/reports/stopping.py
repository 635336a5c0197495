"""The pages of the stopping problem."""

from collections.abc import Iterator
from pathlib import Path

from twin.evaluation.comparison import Comparison
from twin.reports import evaluation_figures, training_figures
from twin.reports.pages import Section, parameters, write_page, write_sheet
from twin.reports.style import GREY
from twin.studies.stopping import Study


def write_scores(path: Path, comparison: Comparison) -> None:
    lead = comparison.first("live" if comparison.live else "simulated")
    regrets = [(played.name, played.world, played.mean("regret")) for played in comparison]
    write_page(
        path,
        "evaluation.html",
        comparison=comparison,
        sheet=comparison.sheet(),
        lead=lead,
        regrets=evaluation_figures.side_by_side(regrets, evaluation_figures.REGRET),
        episode=evaluation_figures.episode(comparison.typical_episode(lead), comparison.contenders[lead.name].defender),
        distributions=evaluation_figures.distributions(comparison.model),
    )


def write_study(path: Path, study: Study) -> None:
    subtitle = f"Simulated, with {parameters(study.parameters)}."
    write_sheet(path, "Methods for the stopping problem", subtitle, study.sheet(), _sections(study))


def _sections(study: Study) -> Iterator[Section]:
    learned = {method: runs for method, runs in study.runs.items() if runs[0].curve}
    if learned:
        figure = training_figures.learning_curves(learned, lambda point: 100 * study.shortfall(point.value))
        (panel,) = figure.axes
        panel.axhline(0, color=GREY, linewidth=1)  # Also gives the scale a label, if the curves span no power of ten.
        panel.set_yscale("symlog", linthresh=1)
        panel.set_ylabel("shortfall from the optimum")
        panel.yaxis.set_major_formatter("{x:g}%")
        text = "The median over the seeds, in a band from the best to the worst. The scale is linear up to 1%."
        yield Section("Learning curves", figure, text)
    rules = {method: [run.strategy.rule for run in runs] for method, runs in learned.items()}
    text = "The belief above which each strategy stops, with one dot per seed."
    text += " The optimal strategy also stops at some lower beliefs." * (not study.optimum.rule.threshold_shaped)
    yield Section("Thresholds", training_figures.thresholds(study.optimum.rule, rules), text)
    text = "By stops left. Solid where the strategy continues, dashed where it stops."
    yield Section("The optimal value", training_figures.values(study.optimum), text)
