"""Filling the templates. Everything but our own SVG is escaped."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure
from pydantic import BaseModel

from twin.files import write_text
from twin.output import Sheet
from twin.reports.style import svg


class Section(NamedTuple):
    heading: str
    figure: Figure | None = None
    text: str = ""
    rows: Sequence[Sequence[object]] = ()
    """A table, with its header first."""


def parameters(numbers: BaseModel) -> str:
    return ", ".join(f"{key} = {value:g}" for key, value in numbers)


templates = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
templates.filters["svg"] = lambda figure: Markup(svg(figure))
templates.globals["parameters"] = parameters


def write_page(path: Path, template: str, **parts: object) -> None:
    write_text(path, templates.get_template(template).render(parts))


def write_sheet(path: Path, heading: str, subtitle: str, sheet: Sheet, sections: Iterable[Section] = ()) -> None:
    """The page of most reports: what the command printed, and then its figures."""
    write_page(path, "sheet.html", heading=heading, subtitle=subtitle, sheet=sheet, sections=sections)
