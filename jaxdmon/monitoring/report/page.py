"""One file that needs no network and runs no script. Users' text is escaped."""

import re
from functools import cache
from typing import Any

import jinja2

from jaxdmon.monitoring.report.flows import flows
from jaxdmon.monitoring.report.panels import measures, statistics
from jaxdmon.monitoring.report.picture import picture
from jaxdmon.monitoring.report.timeline import Axis
from jaxdmon.support.wording import amount, percent

# Changes with a section of their own: the largest, and the latest.
LARGEST, LATEST = 25, 5
# Paul Tol's muted colours, which the colour-blind can tell apart, less the reds that mark a change.
COLOURS = "#332288 #44aa99 #ddaa33 #88ccee #aa4499 #117733 #999933 #6699cc #777777".split()  # noqa: SIM905


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("jaxdmon.monitoring.report", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"amount": amount, "percent": percent}
    environment.filters["colour"] = lambda community: COLOURS[community % len(COLOURS)]
    environment.filters["short"] = lambda name: re.sub("^the community (of )?", "", name)
    return environment


def _opening(outcome: Any) -> dict[str, Any]:
    axis, panels = Axis(outcome, 1000), measures(outcome.chart)
    plots = [axis.plot(panel, height) for panel, height in zip(panels, (120, 70), strict=False)]
    return {"outcome": outcome, "ranked": outcome.ranked, "axis": axis, "plots": plots}


def overview(outcome: Any) -> str:
    """The timeline and the list of changes, for a notebook's cell."""
    return _environment().get_template("cell.html").render(_opening(outcome), detailed={})


def page(outcome: Any) -> str:
    chosen = [*outcome.ranked[:LARGEST], *outcome.facts[-LATEST:]]
    changes = {facts["snapshot"]: facts for facts in chosen}
    small = Axis(outcome, 490)
    return (
        _environment()
        .get_template("page.html")
        .render(
            _opening(outcome),
            detailed={time: picture(outcome, facts) for time, facts in changes.items()},
            flows=flows(outcome) if outcome.profiles else None,
            small=small,
            charts=[small.plot(one, 80) for one in statistics(outcome.method, outcome.chart)],
        )
    )
