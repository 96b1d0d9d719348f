"""What happened to the communities. No share is told that its events cannot carry."""

from collections.abc import Iterator

import numpy as np
from scipy.special import rel_entr

from jaxdmon.charts.reference import CLEAR
from jaxdmon.detection.sentences.phrases import (
    Facts,
    capital,
    events_in,
    from_to,
    movements_of,
    name_of,
    whole_number,
)
from jaxdmon.support.wording import counted, listing

APART = 20  # a group was apart if its share of contact with others rises so many times


def _is_material(pair: Facts, events: float, among: int = 1) -> bool:
    """For shares of so many events: clear of chance, a tenth of the smaller side, and a point."""
    low, high = sorted((pair["before"], pair["after"]))
    was, now = (np.array([share, 1 - share]) for share in (pair["before"], pair["after"]))
    evidence = events * rel_entr(now.clip(0), was.clip(1 / (events + 1) / 10)).sum()
    is_large = high - low >= max(0.01, 0.1 * min(low, 1 - high))
    return bool(is_large and evidence > CLEAR + np.log(among))


def _events_of(facts: Facts, community: Facts) -> float:
    return events_in(facts) * community["weight_after"] / facts["weight"]["after"]


def _mixed(groups: str, pair: Facts) -> str:
    verb = "began to mix" if pair["after"] > pair["before"] else "drew apart"
    return f"{groups} {verb}: the share of contact between them {from_to(pair)}."


def _joined(facts: Facts) -> Iterator[str]:
    """The smallest community that had next to no contact with the others, and now has."""
    for one in sorted(facts["communities"], key=lambda one: one["weight_before"]):
        outside = {when: 1 - one[f"within_{when}"] for when in ("before", "after")}
        was_apart = one["weight_before"] and outside["before"] < outside["after"] / APART
        if was_apart and _is_material(outside, _events_of(facts, one), len(facts["communities"])):
            outside["before"] = round(outside["before"], 4)
            yield (
                f"{capital(one['name'])} had been apart, and merged into the network: "
                f"its contact with the others {from_to(outside)}."
            )
            return


def structure(facts: Facts) -> Iterator[str]:
    if not facts["weight"]["after"]:
        return
    yield from _joined(facts)
    categories = sorted(facts["between_categories"], key=lambda c: -abs(c["after"] - c["before"]))
    events = events_in(facts)
    told = [one for one in categories[:2] if _is_material(one, events, len(categories))]
    for pair in told:
        yield _mixed(f"The {pair['attribute']} groups", pair)
    between = facts["between_communities"]
    is_told = any(abs(one["after"] - between["after"]) < 0.02 for one in told)
    if _is_material(between, events) and not is_told:
        yield _mixed("The communities", between)
    before, after = (np.array(facts["mixing"][when]) for when in ("before", "after"))
    busy = np.zeros((len(before), 1))
    for one in facts["communities"]:
        busy[one["community"]] = np.sqrt(min(one["weight_before"], one["weight_after"]))
    gain = busy * (after - before) * (1 - np.eye(len(before)))
    source, target = np.unravel_index(gain.argmax(), gain.shape)
    pair = {"before": before[source, target], "after": after[source, target]}
    own = (one for one in facts["communities"] if one["community"] == source)
    # Where all mix alike, no two are singled out.
    is_pair = (busy @ busy.T > 0) & ~np.eye(len(busy), dtype=bool)
    stands_out = is_pair.any() and gain.max() > 2 * max(np.median(gain[is_pair]), 0)
    if stands_out and _is_material(pair, _events_of(facts, next(own)), (busy > 0).sum() ** 2):
        first, second = (name_of(facts, int(number)) for number in (source, target))
        yield f"{capital(first)} turned to {second}: that share of its contact {from_to(pair)}."


def mixing(facts: Facts) -> Iterator[str]:
    """What its chart saw, if that is too small for `structure`."""
    if not facts["weight"]["after"] or next(structure(facts), None):
        return
    known = {one["community"]: one for one in facts["communities"]}
    for moved in (
        one for one in movements_of(facts, "mixing")[:1] if {*one["communities"]} <= {*known}
    ):
        (first, second), pair = moved["communities"], {}
        for when, rows in facts["mixing"].items():
            whole = max(sum(one[f"weight_{when}"] for one in known.values()), 1e-30)
            share = known[first][f"weight_{when}"] / whole
            pair[when] = (1 + (first != second)) * share * rows[first][second]
        where = f"between {known[first]['name']} and" if first != second else "within"
        if (pair["after"] > pair["before"]) == (moved["direction"] == "up"):
            shift = from_to(pair, "{:.1%}".format)
            yield f"The share of all contact {where} {known[second]['name']} {shift}."


def sizes(facts: Facts) -> Iterator[str]:
    """Of the community that moved most, if it did so by itself and not with all."""
    count = facts["node_count"]
    growth = count["after"] / max(count["before"], 1)

    def surplus(one: Facts) -> float:
        gaps = (one["nodes_after"] - factor * one["nodes_before"] for factor in (1, growth))
        return min(map(abs, gaps))

    moved = max(facts["communities"], key=surplus)
    pair = {when: moved[f"nodes_{when}"] for when in ("before", "after")}
    if surplus(moved) >= max(1, (pair["after"] * (1 - growth)) ** 0.5 if growth < 1 else 0):
        name = name_of(facts, moved["community"])
        yield f"The size of {name} {from_to(pair, whole_number)} nodes."


def splits(facts: Facts) -> Iterator[str]:
    """Until the model has learnt the parts, and `regrouping` names them."""
    if not facts["regrouping"]:
        for moved in (one for one in movements_of(facts, "splits") if one["direction"] == "up"):
            yield f"{capital(name_of(facts, moved['communities'][0]))} split in two."


def regrouping(facts: Facts) -> Iterator[str]:
    for one in facts["regrouping"]:
        first, last = (name_of(facts, one["communities"][at]) for at in (0, -1))
        count, around = counted(one["nodes"], "node"), listing(one["busiest"])
        yield capital(
            {
                "split": f"{first} split: {count} around {around} now stand apart.",
                "merge": f"{first} merged with {last}.",
                "birth": f"a new community of {count} was born, around {around}.",
                "death": f"{first} died: nearly all of its {count} are gone.",
            }[one["event"]]
        )
