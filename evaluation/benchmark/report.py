"""A benchmark's results as Markdown tables, LaTeX tables and an HTML report."""

from ...common.report.figures import assign_colors
from ...common.report.page import Cards, Section, render_page
from ...common.report.tables import Cell, Table
from .figures import plot_distributions, plot_traces
from .plan import Plan
from .results import TaskResult
from .tables import build_detail_tables, build_robustness_table, build_tables, format_agent_errors

_COLOR_LEGEND = "A cell's color shows the success rate: blue at 100%, and closer to orange as it falls."
_METHOD_PARAGRAPHS = (
    "Every controller ran on the same scenarios, from seeds that no tuning or training uses, and received "
    "only the observation and the nominal vehicle. Confidence intervals are 95%: Student's t for means and "
    "paired differences, and Wilson's for rates. If a controller has several training seeds, its intervals "
    "include the variance between them. A controller wins only if the interval of its paired difference in "
    "return from every other controller lies above zero.",
    "Effort is the mean square of the commands, and roughness is their mean absolute rate of change. Time "
    "per action is the median for one observation, and is the only value that depends on the machine. "
    "benchmark.json holds the seeds, settings and versions. “chassis-gym benchmark --rerun benchmark.json” "
    "reproduces these results; pass a user-defined task or controller class again with --task or --agent.",
)


def render_markdown_tables(results: list[TaskResult]) -> str:
    return "\n".join(table.to_markdown() for result in results for table in build_tables(result))


def render_latex_tables(results: list[TaskResult]) -> str:
    tables = (table.to_latex() for result in results for table in build_tables(result))
    return "\n".join(["% Needs \\usepackage{booktabs}.", *tables])


def render_html_report(results: list[TaskResult], plan: Plan) -> str:
    """Return one self-contained page: the summary, robustness, a section for each task, and the method."""
    colors = assign_colors(plan.agents)
    sections = [
        Section("Summary", [Cards([_build_summary_card(result) for result in results])]),
        Section("Robustness", [_COLOR_LEGEND, *(build_robustness_table(result) for result in results)]),
    ]
    for result in results:
        blocks = [*build_detail_tables(result), plot_distributions(result, colors)]
        blocks += [plot_traces(example, result.task, colors) for example in result.examples]
        sections.append(Section(result.task.title, blocks))
    sections.append(_build_method_section(plan))
    episode_count = sum(len(result.episodes) for result in results)
    subtitle = f"{', '.join(plan.agents)}, in {episode_count:,} episodes"
    return render_page("chassis-gym benchmark", subtitle, sections)


def _build_summary_card(result: TaskResult) -> tuple[str, str, list[str]]:
    """Return a heading, the first suite's conclusion, and remarks on the other suites and on errors."""
    first_comparison, *other_comparisons = result.comparisons
    suites_by_conclusion: dict[str, list[str]] = {}
    for comparison in other_comparisons:
        suites_by_conclusion.setdefault(comparison.conclusion, []).append(comparison.trial.suite)
    remarks = [first_comparison.explanation]
    remarks += [
        f"{conclusion} in {', '.join(suites)}." for conclusion, suites in suites_by_conclusion.items()
    ]
    remarks += [line for comparison in result.comparisons for line in format_agent_errors(comparison)]
    return f"{result.task.title}, {first_comparison.trial.suite}", first_comparison.conclusion, remarks


def _build_method_section(plan: Plan) -> Section:
    descriptions = {trial.suite: trial.description or "no description" for trial in plan.trials}
    suite_paragraphs = [f"{suite}: {description}." for suite, description in descriptions.items()]
    version_rows = [[Cell(name), Cell(version)] for name, version in plan.versions.items()]
    version_table = Table("Versions", [Cell("Component"), Cell("Version")], version_rows)
    return Section("Method", [*_METHOD_PARAGRAPHS, *suite_paragraphs, version_table])
