"""The facts of a change, as in `changes.json`, in plain words. Statistics name their tellers."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from scipy.special import rel_entr

from jaxdmon.detection.method import Statistic
from jaxdmon.support.wording import amount, counted, listing, percent

Facts = Mapping[str, Any]
MOST_SENTENCES = 4
APART = 20  # groups were apart if their share of contact with each other rises so many times
EVIDENCE = 6.0  # the log likelihood ratio that chance gives once in 2,000 times


def _from_to(pair: Facts, show: Any = percent, verb: str = "") -> str:
    verb = verb or ("rose" if pair["after"] > pair["before"] else "fell")
    return f"{verb} from {show(pair['before'])} to {show(pair['after'])}"


def _is_material(pair: Facts, events: float, among: int = 1) -> bool:
    """For shares of so many events: clear of chance, a tenth of the smaller side, and a point."""
    low, high = sorted((pair["before"], pair["after"]))
    was, now = (np.array([share, 1 - share]) for share in (pair["before"], pair["after"]))
    evidence = events * rel_entr(now.clip(0), was.clip(1 / (events + 1) / 10)).sum()
    is_large = high - low >= max(0.01, 0.1 * min(low, 1 - high))
    return bool(is_large and evidence > EVIDENCE + np.log(among))


def _events(facts: Facts) -> float:
    """As many as make the difference of two shares this precise."""
    before, after = facts["events"].values()
    return before * after / max(before + after, 1)


def _whole(count: float) -> str:
    return f"{count:,.0f}"


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]


def _community(facts: Facts, number: int) -> str:
    names = (one["name"] for one in facts["communities"] if one["community"] == number)
    return next(names, f"community {number}")


def _mixed(groups: str, pair: Facts) -> str:
    verb = "began to mix" if pair["after"] > pair["before"] else "drew apart"
    return f"{groups} {verb}: the share of contact between them {_from_to(pair)}."


def _events_of(facts: Facts, community: Facts) -> float:
    return _events(facts) * community["weight_after"] / facts["weight"]["after"]


def _joined(facts: Facts) -> Iterator[str]:
    """The smallest community that had next to no contact with the others, and now has."""
    for one in sorted(facts["communities"], key=lambda one: one["weight_before"]):
        outside = {when: 1 - one[f"within_{when}"] for when in ("before", "after")}
        was_apart = one["weight_before"] and outside["before"] < outside["after"] / APART
        if was_apart and _is_material(outside, _events_of(facts, one), len(facts["communities"])):
            outside["before"] = round(outside["before"], 4)
            yield (
                f"{_capital(one['name'])} had been apart, and merged into the network: "
                f"its contact with the others {_from_to(outside)}."
            )
            return


def structure(facts: Facts) -> Iterator[str]:
    if not facts["weight"]["after"]:
        return
    yield from _joined(facts)
    categories = sorted(facts["between_categories"], key=lambda c: -abs(c["after"] - c["before"]))
    events = _events(facts)
    for pair in (one for one in categories[:2] if _is_material(one, events, len(categories))):
        yield _mixed(f"The {pair['attribute']} groups", pair)
    between = facts["between_communities"]
    if _is_material(between, events):
        yield _mixed("The communities", between)
    before, after = (np.array(facts["mixing"][when]) for when in ("before", "after"))
    busy = np.zeros((len(before), 1))
    for one in facts["communities"]:
        busy[one["community"]] = np.sqrt(min(one["weight_before"], one["weight_after"]))
    gain = busy * (after - before) * (1 - np.eye(len(before)))
    source, target = np.unravel_index(gain.argmax(), gain.shape)
    pair = {"before": before[source, target], "after": after[source, target]}
    own = (one for one in facts["communities"] if one["community"] == source)
    if gain.max() > 0 and _is_material(pair, _events_of(facts, next(own)), (busy > 0).sum() ** 2):
        first, second = (_community(facts, int(number)) for number in (source, target))
        yield f"{_capital(first)} turned to {second}: that share of its contact {_from_to(pair)}."


def mixing(facts: Facts) -> Iterator[str]:
    """What its chart saw, if that is too small for `structure`."""
    if not facts["weight"]["after"] or next(structure(facts), None):
        return
    known = {one["community"]: one for one in facts["communities"]}
    for moved in (one for one in _moved(facts, "mixing")[:1] if {*one["communities"]} <= {*known}):
        first, second = moved["communities"]
        pair = {
            when: (1 + (first != second))
            * rows[first][second]
            * known[first][f"weight_{when}"]
            / max(sum(one[f"weight_{when}"] for one in known.values()), 1e-30)
            for when, rows in facts["mixing"].items()
        }
        where = f"between {known[first]['name']} and" if first != second else "within"
        if (pair["after"] > pair["before"]) == (moved["direction"] == "up"):
            yield f"The share of all contact {where} {known[second]['name']} {_from_to(pair, '{:.1%}'.format)}."


def activity(facts: Facts) -> Iterator[str]:
    weight, nodes = facts["weight"], facts["node_count"]
    if not weight["after"]:
        yield f"The network fell silent, from {amount(weight['before'])} a snapshot to no events."
        return
    if abs(weight["after"] - weight["before"]) >= 0.02 * weight["before"]:
        verb = "collapsed" * (weight["after"] <= weight["before"] / 2)
        yield f"Activity {_from_to(weight, amount, verb)} a snapshot."
    alarmed = any(one["part"] == "nodes" for one in _moved(facts, "activity"))
    if abs(nodes["after"] - nodes["before"]) >= max(2, 0.1 * nodes["before"] * (not alarmed)):
        yield f"The number of nodes {_from_to(nodes, _whole)}."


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
        yield f"The size of {_community(facts, moved['community'])} {_from_to(pair, _whole)} nodes."


def _moved(facts: Facts, statistic: str) -> list[Facts]:
    return [one for one in facts["movements"] if one["statistic"] == statistic]


def splits(facts: Facts) -> Iterator[str]:
    """Until the model has learnt the parts, and `regrouping` names them."""
    if not facts["regrouping"]:
        for moved in (one for one in _moved(facts, "splits") if one["direction"] == "up"):
            yield f"{_capital(_community(facts, moved['communities'][0]))} split in two."


def partners(facts: Facts) -> Iterator[str]:
    for moved in _moved(facts, "partners"):
        if moved["part"] == "familiarity":
            yield "More of the contact than usual was between nodes that had not been partners."
        elif moved["direction"] == "up":
            yield "The contact became more concentrated on some pairs."
        else:
            yield "The contact spread over more pairs."


def regrouping(facts: Facts) -> Iterator[str]:
    for one in facts["regrouping"]:
        first, last = (
            _community(facts, number) for number in (one["communities"][0], one["communities"][-1])
        )
        count, around = counted(one["nodes"], "node"), listing(one["busiest"])
        yield _capital(
            {
                "split": f"{first} split: {count} around {around} now stand apart.",
                "merge": f"{first} merged with {last}.",
                "birth": f"a new community of {count} was born, around {around}.",
                "death": f"{first} died: nearly all of its {count} are gone.",
            }[one["event"]]
        )


def _as_pair(amounts: Facts) -> Facts:
    return {"before": amounts["expected"], "after": amounts["observed"]}


def _one_node(one: Facts) -> str:
    node, observed, expected = one["node"], amount(one["observed"]), amount(one["expected"])
    ways = {way: one[way] for way in ("sent", "received") if way in one}
    gaps = {way: abs(own["observed"] - own["expected"]) for way, own in ways.items()}
    if one["what"] == "left":
        return f"{node} fell silent, from {expected} a snapshot."
    if one["what"] == "arrived":
        return f"{node} arrived, with {observed} a snapshot."
    # Direction is told where one way has most of the change, or the two ways part.
    told = [
        way
        for way, gap in gaps.items()
        if one["what"] == "reversed" or gap > 0.8 * sum(gaps.values())
    ]
    parts = [f"what {node} {way} {_from_to(_as_pair(ways[way]), amount)}" for way in told]
    parts = parts or [f"the contact of {node} {_from_to(_as_pair(one), amount)}"]
    return f"{_capital(', and '.join(parts))} a snapshot."


def culprits(facts: Facts) -> Iterator[str]:
    nodes, pairs = facts["nodes"], facts["pairs"]
    is_pair = pairs and all(one["what"] in ("rose", "fell", "turned") for one in nodes[:2])
    if is_pair and {one["node"] for one in nodes[:2]} <= {*pairs[0]["nodes"]}:
        gap, own = (
            abs(one["observed"] - one["expected"]) for one in (pairs[0], [*nodes, *pairs][0])
        )
        if gap > own / 2:
            moved = _from_to(_as_pair(pairs[0]), amount)
            yield f"Contact between {listing(pairs[0]['nodes'])} {moved} a snapshot."
            nodes = nodes[2:]
    verbs = {"left": "fell silent", "arrived": "arrived", "joined": "became a dense group"}
    verbs |= {"rose": "grew busier", "fell": "grew quieter", "reversed": "changed direction"}
    for what in [*dict.fromkeys(one["what"] for one in nodes if one["what"] in verbs)][:2]:
        alike, count = [one for one in nodes if one["what"] == what], facts["moved"][what]
        names = [one["node"] for one in alike[: 3 + (count == 4)]]
        names += [f"{count - len(names):,} more"] * (count > len(names))
        if len(alike) == 1:
            yield _one_node(alike[0])
        else:
            yield f"{counted(count, 'node')} {verbs[what]}: {listing(names)}."
        if what == "joined":
            yield f"Contact among them {_from_to(_as_pair(facts['group']), amount)} a snapshot."


def attributes(facts: Facts) -> Iterator[str]:
    if facts["words"]:
        yield f"Posts turned to: {listing(one['word'] for one in facts['words'][:6])}."
    for moved in facts["attributes"][:2]:
        where = "" if moved["community"] is None else f" in {_community(facts, moved['community'])}"
        if moved["level"] is None:
            yield f"The mean of {moved['attribute']}{where} {_from_to(moved, amount)}."
        else:
            what = f"nodes with {moved['attribute']} {moved['level']}"
            yield f"The share of {what}{where} {_from_to(moved)}."


def tell(facts: Facts, moved: Mapping[Statistic, str]) -> list[str]:
    """What `moved` has each statistic that alarmed, with the sentence of its largest movement.

    That sentence stands where a statistic has nothing to tell in the data's own units.
    """
    tellers, weight = [teller for one in moved for teller in one.tell], facts["weight"]
    gap = abs(weight["after"] - weight["before"])
    # What a reader would say happened comes first, whichever chart saw it first.
    is_local = culprits in tellers[:1] or any(
        culprits in tellers and abs(one["observed"] - one["expected"]) > gap / 2
        for one in facts["nodes"][:1]
    )
    is_large = gap > min(weight.values()) / 2
    tellers.sort(key=lambda one: (one is not activity or not is_large, one is partners))
    told = [line for teller in tellers if teller is not culprits for line in teller(facts)]
    who = [*culprits(facts)]
    told = [*who, *told] if is_local else [*told[:1], *who[:1], *told[1:]]
    # Where all mix, the new groups are a detail of that.
    between, events = facts["between_communities"], {one["event"] for one in facts["regrouping"]}
    all_mix = between["after"] > 2 * between["before"] and events != {"merge"}
    told = [*told[:2], *regrouping(facts), *told[2:]] if all_mix else [*regrouping(facts), *told]
    lines = (line for one, line in moved.items() if not (told and one.tell))
    bare = [f"{_capital(line)}." for line in lines]
    beside = [] if told else [*structure(facts)][:1]  # what a faint alarm came with
    return [*dict.fromkeys([*[*dict.fromkeys(told)][:MOST_SENTENCES], *bare, *beside])]
