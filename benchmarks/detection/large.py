"""The calibrated method with its defaults, on large changes."""

from typing import Any

import jaxdmon
from jaxdmon.simulation import AttributeDrift, Merge, NewCommunity, Split
from jaxdmon.support.wording import markdown

FORMS = {}, {"keep_degrees": True}, {"edges_only": True}
REGROUPINGS = [kind(**form) for form in FORMS for kind in (Split, Merge, NewCommunity)]
LARGE = {
    "attributes": ({}, [*REGROUPINGS, AttributeDrift()]),
    "no attributes, 30% absent": (
        {"graph.attributes": 0, "graph.presence": [0.7, 0.7]},
        REGROUPINGS[:6],
    ),
}


def large_changes(seed: int, scale: float) -> tuple[dict[str, Any], str]:
    count, results, lines = max(2, round(100 * scale)), {}, []
    for name, (settings, scenarios) in LARGE.items():
        study = jaxdmon.simulate(
            settings, sweep={"scenario": scenarios}, replications=count, seed=seed, progress=False
        )
        results[name] = study.summary
        for row in study.summary:
            change = row["scenario"] + ", degrees kept" * bool(row["scenario.keep_degrees"])
            change += ", edges only" * bool(row.get("scenario.edges_only"))
            lines.append([name, change, f"{row['detection_rate']:.2f}", f"{row['mean_delay']:.2f}"])
    table = markdown(["Graphs", "Change", "Detection rate", "Mean delay"], lines)
    return results, f"{table}\n{count} replications each.\n"
