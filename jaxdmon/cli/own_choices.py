"""Offers Hydra what the user's files define, as choices like the built-in ones."""

from collections.abc import Sequence
from typing import Any

from hydra.core.config_store import ConfigStore

from jaxdmon.detection.choices import GROUPS, method_keys, parts_of
from jaxdmon.simulation.cells import SCENARIOS, Scenario
from jaxdmon.simulation.generator.network import Generator, Network
from jaxdmon.support.plugins import flatten, keys_of, offered


def offer(plugins: Sequence[Any]) -> None:
    groups = GROUPS | {"scenario": (Scenario, SCENARIOS), "graph": (Generator, (Network(),))}
    known = {group: offered(base, ours, plugins) for group, (base, ours) in groups.items()}
    for group, choices in known.items():
        for name, choice in ((n, one) for n, one in choices.items() if one not in groups[group][1]):
            is_method = group == "method"
            flat = method_keys(choice) if is_method else flatten(group, choice, keys_of(choice))
            node = {key: flat[own] for key in keys_of(choice) if (own := f"{group}.{key}") in flat}
            # A chart or an encoder with its own defaults becomes a choice, and so has keys.
            parts = parts_of(choice) if is_method else {}
            usual = [at for at in parts if parts[at] in known[at].values()]
            overrides = [{f"override /{at}": flat[at]} for at in usual]
            config = {"defaults": overrides, group: {"name": name, **node}}
            ConfigStore.instance().store(name, config, group, "_global_")
