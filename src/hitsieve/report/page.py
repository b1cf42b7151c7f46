"""The report: one HTML page that needs no other file and no network. `page.html` is its template."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from hitsieve.evaluation import Match, Tally
from hitsieve.evaluation.residuals import UNITS
from hitsieve.evaluation.statistics import Profile
from hitsieve.evaluation.tables import FIT_HEADER, MEANINGS, figure_rows, fit_rows
from hitsieve.evaluation.tally import EDGES, PROFILED
from hitsieve.report.display import MOST_HITS, display_data
from hitsieve.report.picture import with_unit
from hitsieve.report.plots import FINDER_COLOURS, fraction_plot, mass_plot, residual_plot, width_plot
from hitsieve.report.scene import headline_selection
from hitsieve.report.timing import Timing
from hitsieve.support.files import written_whole

_LONGEST_BAR = 360  # pixels
_SELECTIONS = ("prompt", "primary", "all")
_FILES = PackageLoader("hitsieve", "report")
_PAGES = Environment(loader=_FILES, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
_PAGES.filters["number"] = lambda value, digits=0: f"{value:,.{digits}f}"
_PAGES.globals.update(finder_colours=FINDER_COLOURS, meanings=MEANINGS, fit_header=FIT_HEADER)
_PAGES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}  # unsorted: groups are drawn in their order


class Entry(NamedTuple):
    """One finder's results. `example` is the event to display."""

    name: str
    tally: Tally
    example: Match
    timing: Timing | None


def write_report(entries: Sequence[Entry], path: Path) -> None:
    """Write the page for one finder, or for two side by side."""
    tallies, truth = [entry.tally for entry in entries], entries[0].example.truth
    summaries, headline = [tally.summary() for tally in tallies], headline_selection(truth)
    page = _PAGES.get_template("page.html").render(
        entries=entries,
        headline=headline,
        figures=figure_rows(summaries),
        data=display_data([entry.example for entry in entries]),
        thinned=len(truth.hits) >= MOST_HITS,
        efficiencies={name: _efficiency(tallies, name) for name in dict.fromkeys([headline, *_SELECTIONS])},
        fakes=_drawn(fraction_plot([t.fakes[axis] for t in tallies], axis, "fakes") for axis in tallies[0].fakes),
        fits=[(place, row) for place, summary in enumerate(summaries) for row in fit_rows(summary)],
        residuals=_drawn(residual_plot([t.residuals[name] for t in tallies], with_unit(name), False) for name in UNITS),
        pulls=_drawn(residual_plot([t.pulls[name] for t in tallies], f"pull of {name}", True) for name in UNITS),
        resolution_widths=_widths([t.residual_profiles for t in tallies], False),
        pull_widths=_widths([t.pull_profiles for t in tallies], True),
        masses=[_drawn([mass_plot(tally.masses)]) for tally in tallies],
        bar_scale=_LONGEST_BAR / (max((entry.timing.seconds for entry in entries if entry.timing), default=0) or 1),
    )
    with written_whole(path) as partial:
        partial.write_text(page, encoding="utf-8", errors="replace")


def _drawn(plots: Iterable[str | None]) -> list[str]:
    """Return the SVG of the plots that have entries. It is the only text that the template does not escape."""
    return [plot for plot in plots if plot]


def _widths(finders: Sequence[dict[str, dict[str, Profile]]], pull: bool) -> list[str]:
    labels = {name: f"pull width of {name}" if pull else f"resolution of {with_unit(name)}" for name in UNITS}
    plots = ((name, axis) for axis in PROFILED for name in UNITS)
    return _drawn(width_plot([own[name][axis] for own in finders], axis, labels[name], pull) for name, axis in plots)


def _efficiency(tallies: Sequence[Tally], selection: str) -> list[str]:
    axes = [axis for axis in EDGES if axis != "radius" or selection not in ("prompt", "primary")]
    return _drawn(fraction_plot([t.efficiency[selection][axis] for t in tallies], axis, "efficiency") for axis in axes)
