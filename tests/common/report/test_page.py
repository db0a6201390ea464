"""The HTML report page."""

import re

from chassis_gym.common.report.figures import SvgFigure
from chassis_gym.common.report.page import Cards, Panels, Section, render_page
from chassis_gym.common.report.tables import Cell, Table


def render_all_block_types(text):
    blocks = [
        text,
        Cards([(text, text, [text])]),
        Table(text, [Cell(text, text)], [[Cell(text, text, is_bold=True)]], text),
        Panels(text, [SvgFigure(text, "AAAA")], {text: "red"}, text),
    ]
    return render_page(text, text, [Section(text, blocks)])


def test_page_escapes_text_in_every_block_type():
    page = render_all_block_types("<script>")
    assert "<script>" not in page
    assert 'alt="&lt;script&gt;" src="data:image/svg+xml;base64,AAAA"' in page
    assert "<strong>&lt;script&gt;</strong><p>&lt;script&gt;</p>" in page


def test_every_css_class_has_style_rule():
    style, body = render_all_block_types("text").split("</style>")
    used_classes = set(re.findall(r'class="(\w+)"', body))
    assert "strong" in used_classes
    assert used_classes <= set(re.findall(r"\.([a-z_]+)", style))
