"""A self-contained HTML report, without scripts or external resources."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2

from .figures import SvgFigure
from .tables import Table


class Panels(NamedTuple):
    """A responsive grid of small figures with a common legend."""

    title: str
    figures: list[SvgFigure]
    legend: Mapping[str, str]  # color by label
    caption: str = ""


class Cards(NamedTuple):
    """A responsive grid of summary boxes."""

    cards: list[tuple[str, str, list[str]]]  # heading, headline and detail paragraphs


class Section(NamedTuple):
    """A titled part of the page. A block that is a string becomes a paragraph."""

    title: str
    blocks: Sequence[str | Table | Panels | Cards]


def render_page(title: str, subtitle: str, sections: Sequence[Section]) -> str:
    """Return the HTML document, with all text escaped."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    template = environment.get_template("page.html")
    return template.render(
        title=title, subtitle=subtitle, sections=sections, get_type_name=lambda block: type(block).__name__
    )
