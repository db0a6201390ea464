"""Report tables and their Markdown and LaTeX formats. Markup in a cell is always escaped."""

import re
from typing import NamedTuple

_LATEX_ESCAPES = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "±": r"$\pm$",
    "µ": r"$\mu$",
    "−": "$-$",
    "≥": r"$\geq$",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    **{character: "\\" + character for character in "&%$#_{}"},
}
# An underscore between two alphanumeric characters is not markup.
_MARKDOWN_SPECIAL_CHARACTER = re.compile(r"([\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_]))")


class Cell(NamedTuple):
    """One cell of a `Table`."""

    text: str
    note: str = ""  # secondary text in a smaller font, such as a confidence interval
    is_bold: bool = False
    score: float | None = None  # from 0 (worst) to 1 (best); sets the background color in HTML

    def __str__(self) -> str:
        return f"{self.text} {self.note}".strip()


class Table(NamedTuple):
    """A table whose first column holds the row labels and whose other columns are right-aligned."""

    title: str
    columns: list[Cell]  # the header row
    rows: list[list[Cell]]
    caption: str = ""
    is_collapsed: bool = False  # in HTML, until the title is clicked

    def to_markdown(self) -> str:
        """Return the title as a heading, the table and the caption."""
        lines = [
            f"### {_escape_markdown(self.title)}",
            "",
            _format_markdown_row(self.columns),
            "|---|" + "--:|" * (len(self.columns) - 1),
            *map(_format_markdown_row, self.rows),
            "",
            _escape_markdown(self.caption),
        ]
        return "\n".join(lines).strip() + "\n"

    def to_latex(self) -> str:
        """Return a `table` environment, which needs the booktabs package."""
        lines = [
            r"\begin{table}[htbp]\centering\small",
            rf"\caption{{{_escape_latex(self.title)}. {_escape_latex(self.caption)}}}",
            rf"\begin{{tabular}}{{l{'r' * (len(self.columns) - 1)}}}\toprule",
            _format_latex_row(self.columns) + r" \midrule",
            *map(_format_latex_row, self.rows),
            r"\bottomrule\end{tabular}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"


def _format_markdown_row(cells: list[Cell]) -> str:
    return "| " + " | ".join(map(_format_markdown_cell, cells)) + " |"


def _format_markdown_cell(cell: Cell) -> str:
    if cell.is_bold:
        return f"**{_escape_markdown(cell.text)}** {_escape_markdown(cell.note)}".strip()
    return _escape_markdown(str(cell))


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL_CHARACTER.sub(r"\\\1", " ".join(text.split()))


def _format_latex_row(cells: list[Cell]) -> str:
    return " & ".join(map(_format_latex_cell, cells)) + r" \\"


def _format_latex_cell(cell: Cell) -> str:
    text = _escape_latex(cell.text)
    if cell.is_bold:
        text = rf"\textbf{{{text}}}"
    return rf"{text} {{\scriptsize {_escape_latex(cell.note)}}}" if cell.note else text


def _escape_latex(text: str) -> str:
    return "".join(_LATEX_ESCAPES.get(character, character) for character in " ".join(text.split()))
