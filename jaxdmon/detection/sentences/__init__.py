"""The facts of a change, as in `changes.json`, in plain words. Statistics name their tellers."""

from collections.abc import Mapping

from jaxdmon.detection.method import Statistic
from jaxdmon.detection.sentences.communities import mixing, regrouping, sizes, splits, structure
from jaxdmon.detection.sentences.network import activity, attributes, partners
from jaxdmon.detection.sentences.nodes import culprits, is_mostly_one_node
from jaxdmon.detection.sentences.phrases import Facts, capital

MOST_SENTENCES = 4


def tell(facts: Facts, moved: Mapping[Statistic, str]) -> list[str]:
    """What `moved` has each statistic that alarmed, with the sentence of its largest movement.

    That sentence stands where a statistic has nothing to tell in the data's own units.
    """
    tellers, weight = [teller for one in moved for teller in one.tell], facts["weight"]
    # What a reader would say happened comes first, whichever chart saw it first.
    is_local = culprits in tellers[:1] or (culprits in tellers and is_mostly_one_node(facts))
    is_large = max(weight.values()) > 1.5 * min(weight.values())
    tellers.sort(key=lambda one: (one is not activity or not is_large, one is partners))
    told = [line for teller in tellers if teller is not culprits for line in teller(facts)]
    who = [*culprits(facts)]
    told = [*who, *told] if is_local else [*told[:1], *who[:1], *told[1:]]
    # Where all mix, the new groups are a detail of that.
    between, events = facts["between_communities"], {one["event"] for one in facts["regrouping"]}
    all_mix = between["after"] > 2 * between["before"] and events != {"merge"}
    told = [*told[:2], *regrouping(facts), *told[2:]] if all_mix else [*regrouping(facts), *told]
    lines = (line for one, line in moved.items() if not (told and one.tell))
    bare = [f"{capital(line)}." for line in lines]
    beside = [] if told else [*structure(facts)][:1]  # what a faint alarm came with
    return [*dict.fromkeys([*[*dict.fromkeys(told)][:MOST_SENTENCES], *bare, *beside])]
