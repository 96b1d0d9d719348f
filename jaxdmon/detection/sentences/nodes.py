"""Which nodes, pair or group account for a change."""

from collections.abc import Iterator

from jaxdmon.detection.sentences.phrases import Facts, capital, from_to
from jaxdmon.support.wording import amount, counted, listing

_VERBS = {
    "left": "fell silent",
    "arrived": "arrived",
    "joined": "became a dense group",
    "rose": "grew busier",
    "fell": "grew quieter",
    "reversed": "changed direction",
}


def _as_pair(amounts: Facts) -> Facts:
    return {"before": amounts["expected"], "after": amounts["observed"]}


def _gap(amounts: Facts) -> float:
    return abs(amounts["observed"] - amounts["expected"])


def _one_node(one: Facts) -> str:
    node, observed, expected = one["node"], amount(one["observed"]), amount(one["expected"])
    ways = {way: one[way] for way in ("sent", "received") if way in one}
    gaps = {way: _gap(own) for way, own in ways.items()}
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
    parts = [f"what {node} {way} {from_to(_as_pair(ways[way]), amount)}" for way in told]
    parts = parts or [f"the contact of {node} {from_to(_as_pair(one), amount)}"]
    return f"{capital(', and '.join(parts))} a snapshot."


def _is_pair(nodes: list[Facts], pair: Facts) -> bool:
    """Whether that pair is most of what happened to the first nodes."""
    return all(
        one["node"] in pair["nodes"]
        and one["what"] in ("rose", "fell", "turned")
        and _gap(pair) > _gap(one) / 2
        for one in nodes[:2]
    )


def culprits(facts: Facts) -> Iterator[str]:
    nodes = facts["nodes"]
    for pair in (one for one in facts["pairs"][:1] if _is_pair(nodes, one)):
        moved = from_to(_as_pair(pair), amount)
        yield f"Contact between {listing(pair['nodes'])} {moved} a snapshot."
        nodes = nodes[2:]
    for what in [*dict.fromkeys(one["what"] for one in nodes if one["what"] in _VERBS)][:2]:
        alike = [one for one in nodes if one["what"] == what]
        count = (
            facts["moved"][what] - sum(one["what"] == what for one in facts["nodes"]) + len(alike)
        )
        names = [one["node"] for one in alike[: 3 + (count == 4)]]
        names += [f"{count - len(names):,} more"] * (count > len(names))
        if count == 1:
            yield _one_node(alike[0])
        else:
            yield f"{counted(count, 'node')} {_VERBS[what]}: {listing(names)}."
        if what == "joined":
            yield f"Contact among them {from_to(_as_pair(facts['group']), amount)} a snapshot."


def is_mostly_one_node(facts: Facts) -> bool:
    gap = abs(facts["weight"]["after"] - facts["weight"]["before"])
    return any(_gap(one) > gap / 2 for one in facts["nodes"][:1])
