"""The commands but `simulate`. Each imports its work only when it runs."""

import shlex
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jaxdmon
from jaxdmon.data.lengths import parse_length
from jaxdmon.monitoring.options import STATE
from jaxdmon.support.checks import InputError, require
from jaxdmon.support.files import write_figure
from jaxdmon.support.wording import printable

NEW_CHANGE = 3


def _tell(notes: Iterable[str], answer: str) -> None:
    """Notes on the input go to standard error, so that the answer can be piped."""
    for note in notes:
        print(printable(note), file=sys.stderr)
    print(*map(printable, answer.split("\n")), sep="\n", flush=True)


def monitor(out: Path, exit_on_alarm: bool, **options: Any) -> int:
    """Tell when a network of events changed, and what changed."""
    # Checked before the long imports.
    require("every" in options or (out / STATE).exists(), "a first call needs --every")
    parse_length(options.get("every", 1))

    def tell(outcome: Any) -> None:
        lines = [str(outcome)]
        if 0 < len(outcome.new_changes) < len(outcome.facts):
            lines.append(
                f"New since the last call: a change at {outcome.dates(outcome.new_changes)}."
            )
        _tell(outcome.notes, "\n".join([*lines, f"Report: {out / 'report.html'}"]))

    outcome = jaxdmon.monitor(out=out, tell=tell, **options)
    return NEW_CHANGE if exit_on_alarm and outcome.new_changes else 0


def communities(out: Path, graphml: bool, **options: Any) -> None:
    """Find the communities of one graph."""
    from jaxdmon.communities.results import results_folder

    results_folder(out, "summary.json", "communities.csv").check()
    (found := jaxdmon.find_communities(**options)).write(out, graphml)
    _tell(found.notes, f"{found}\nResults: {out}")


def ties(out: Path, **options: Any) -> None:
    """Measure the overlap and strength of a graph's ties."""
    (found := jaxdmon.measure_ties(**options)).write(out)
    _tell(found.notes, f"{found}\nResults: {out}")


def inspect(**options: Any) -> None:
    """Show how a file would be read, and which --every fits it."""
    try:
        _tell((), jaxdmon.inspect_file(**options))
    except InputError as error:
        for rows in filter(None, getattr(error, "__notes__", ())):
            _tell((), rows)
        raise


def example(out: Path) -> None:
    """Write a small made-up network with a planted change, to try the other commands on."""
    from jaxdmon.data.example import CHANGE, write_example

    events, attributes, _ = (shlex.quote(str(file)) for file in write_example(out))
    print(f"Wrote events, attributes and posts to {out}. Two teams mix from week {CHANGE}. Try:")
    options = f"--attributes {attributes} --every 1w --baseline 20"
    print(f"jaxdmon monitor {events} {options} --out {shlex.quote(str(out / 'results'))}")


def figures(out: Path) -> None:
    """Remake the paper's Figures 3, 5 and 6."""
    from jaxdmon.simulation.study.illustrations import FIGURES

    out.mkdir(parents=True, exist_ok=True)
    for name, draw in FIGURES.items():
        figure = draw()
        for file in (out / name, (out / name).with_suffix(".pdf")):
            write_figure(file, figure)
        print(out / name)


def redraw(folder: Path) -> None:
    """Write a study's summary, tables and figures anew, from its traces."""
    (study := jaxdmon.Study(folder)).redraw()
    print(f"{study.path}: {', '.join(study.folder.record()['files'])}")
