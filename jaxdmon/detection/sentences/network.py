"""What happened to the network as a whole."""

from collections.abc import Iterator

from jaxdmon.charts.reference import CLEAR
from jaxdmon.detection.sentences.phrases import (
    Facts,
    events_in,
    from_to,
    movements_of,
    name_of,
    whole_number,
)
from jaxdmon.support.wording import amount, listing


def activity(facts: Facts) -> Iterator[str]:
    weight, nodes = facts["weight"], facts["node_count"]
    if not weight["after"]:
        yield f"The network fell silent, from {amount(weight['before'])} a snapshot to no events."
        return
    parts = {one["part"] for one in movements_of(facts, "activity")}
    rise = weight["after"] / max(weight["before"], 1e-30) - 1
    is_clear = "all" in parts or rise**2 * events_in(facts) > 2 * CLEAR
    if abs(rise) >= (0.02 if is_clear else 0.25):
        verb = "collapsed" * (weight["after"] <= weight["before"] / 2)
        yield f"Activity {from_to(weight, amount, verb)} a snapshot."
    least = 2 if "nodes" in parts else max(2, 0.1 * nodes["before"])
    if abs(nodes["after"] - nodes["before"]) >= least:
        yield f"The number of nodes {from_to(nodes, whole_number)}."


def partners(facts: Facts) -> Iterator[str]:
    for moved in movements_of(facts, "partners"):
        if moved["part"] == "familiarity":
            yield "More of the contact than usual was between nodes that had not been partners."
        elif moved["direction"] == "up":
            yield "The contact became more concentrated on some pairs."
        else:
            yield "The contact spread over more pairs."


def attributes(facts: Facts) -> Iterator[str]:
    if facts["words"]:
        yield f"Posts turned to: {listing(one['word'] for one in facts['words'][:6])}."
    for moved in facts["attributes"][:2]:
        where = "" if moved["community"] is None else f" in {name_of(facts, moved['community'])}"
        if moved["level"] is None:
            yield f"The mean of {moved['attribute']}{where} {from_to(moved, amount)}."
        else:
            what = f"nodes with {moved['attribute']} {moved['level']}"
            yield f"The share of {what}{where} {from_to(moved)}."
