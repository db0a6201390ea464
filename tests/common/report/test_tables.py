"""Markdown and LaTeX tables."""

import html
import re

from chassis_gym.common.report.tables import Cell, Table
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

TABLE = Table(
    "Return",
    [Cell("Agent"), Cell("Mean", "95%")],
    [[Cell("my_lqr"), Cell("227", "± 3", is_bold=True)]],
    "Higher is better.",
)
MARKUP_STRINGS = st.text("\\`*_[]()<>|&~$#%{}^ \n\tab", max_size=12)


def make_single_cell_table(text):
    return Table("Title", [Cell("Header")], [[Cell(text)]])


def test_markdown_has_title_alignment_and_caption():
    assert TABLE.to_markdown().splitlines() == [
        "### Return",
        "",
        "| Agent | Mean 95% |",
        "|---|--:|",
        "| my_lqr | **227** ± 3 |",
        "",
        "Higher is better.",
    ]


def test_latex_has_caption_alignment_and_rules():
    assert TABLE.to_latex().splitlines() == [
        r"\begin{table}[htbp]\centering\small",
        r"\caption{Return. Higher is better.}",
        r"\begin{tabular}{lr}\toprule",
        r"Agent & Mean {\scriptsize 95\%} \\ \midrule",
        r"my\_lqr & \textbf{227} {\scriptsize $\pm$ 3} \\",
        r"\bottomrule\end{tabular}",
        r"\end{table}",
    ]


@given(MARKUP_STRINGS)
def test_markdown_cell_renders_as_literal_text(text):
    parser = MarkdownIt().enable(["table", "strikethrough"])
    (cell_html,) = re.findall("<td>(.*)</td>", parser.render(make_single_cell_table(text).to_markdown()))
    assert cell_html == html.escape(" ".join(text.split()))


@given(MARKUP_STRINGS)
def test_latex_cell_has_no_unescaped_special_character(text):
    row = make_single_cell_table(text).to_latex().splitlines()[4].removesuffix(r" \\")
    escape_sequence = r"\\text[a-z]+\{\}|\\[&%$#_{}]|\{[][*]\}"
    assert set(re.sub(escape_sequence, "", row)) <= set("ab()` ")
    assert len(re.sub(escape_sequence, "?", row)) == len(" ".join(text.split()))
