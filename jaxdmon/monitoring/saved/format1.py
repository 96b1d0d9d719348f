"""From the decoded data of format 1, whose maps are the fields of classes, to that of format 2."""

from typing import Any

import jax
import numpy as np

from jaxdmon.charts.episodes import BRIEF
from jaxdmon.charts.reference import LASTING
from jaxdmon.data.readers.ids import members_of
from jaxdmon.detection.calibrated import local, nodes, pairs
from jaxdmon.monitoring.saved.format1_charts import ADDED, STATISTICS, converted_charts, with_added
from jaxdmon.support.checks import InputError

Data = dict[str, Any]


def _watched_all(method: Data) -> bool:
    return {*method.get("statistics", ())} == {*STATISTICS}


def _keys(stored: Data) -> Data:
    name = stored["@"].lower()
    keys = {f"method.{key}": value for key, value in stored.items() if key != "@"}
    chart = {"chart": "ewma", "chart.alpha": 0.2, "chart.width": 3.0, "chart.fixed_limits": False}
    if _watched_all(stored):
        keys["method.statistics"] = (*STATISTICS, *ADDED)
    return {"method": name} | keys | (chart if name == "paper" else {})


def _partition(model: Data, ids: np.ndarray | None) -> Data:
    inputs = model["encoder"] | {"table": None}
    if model["@"] == "OwnPartition":
        k = len(model["places"])
        nothing, bias = np.zeros((k, 0), np.float32), np.zeros((1, k), np.float32)
        layer = {"neighbours": nothing, "own": nothing, "bias": bias}
        return {"inputs": inputs, "layer": layer, "used": np.ones(k, bool)}
    if ids is not None:  # its rows were those of the known ids, and are now those of all
        rows = model["encoder"]["table"]
        inputs["table"] = np.zeros((1 << int(ids[-1]).bit_length(), rows.shape[1]), np.float32)
        inputs["table"][ids] = rows[: len(ids)]
    layer = model["parameters"]["params"]["layer_0"]
    return {"inputs": inputs, "layer": layer, "used": np.arange(layer["bias"].size) < model["k"]}


def _calibrated(monitor: Data) -> tuple[Data, Data]:
    """The state and the tracker. It remembered no node."""
    detector = monitor["detector"]
    tracker, method = detector["_tracker"], detector["method"]
    partition = _partition(detector["model"], detector["_intake"]["ids"])
    limits, charts, recent, alarmed = converted_charts(detector, monitor["unit"])
    k, table = len(partition["used"]), partition["inputs"]["table"]
    if _watched_all(method):
        limits, charts, recent = with_added(limits, charts, recent, k, method["period"])
    rows = 0 if table is None else len(table)
    one_in = pairs.thinning(*detector["_intake"]["room"].tolist()[::-1])
    habits = local.nothing(rows * _watched_all(method), False, pairs.all_slots(one_in))
    blank = jax.device_get({"memory": nodes.nothing(rows, k, one_in), "habits": habits})
    state = {"model": {"partition": partition, "limits": limits}, "charts": charts} | blank
    return state, _tracker(tracker["changes"], alarmed, recent)


def _tracker(changes: list[Data], alarmed: list[tuple[str, int]], recent: list[Data]) -> Data:
    for moved in (moved for change in changes for moved in change["movements"]):
        moved["subject"] = moved["statistic"]
    for change in changes:
        is_brief = (
            change["ended"] is not None and change["ended"] - change["snapshot"] < LASTING + BRIEF
        )
        change |= {"kind": "brief" if is_brief else "lasting", "regrouped": False}
    alarms = [
        {"statistic": name, "chart": chart, "snapshot": last["snapshot"], "began": last["began"]}
        | {"movements": [moved for moved in last["movements"] if moved["statistic"] == name]}
        for last in changes[-1:]
        for name, chart in alarmed
    ]
    return {"changes": changes, "alarms": alarms, "recent": recent, "alarmed": -1}


def _paper(detector: Data) -> tuple[Data, Data]:
    is_open = any(change["ended"] is None for change in detector["changes"])
    state = {"model": detector["_parameters"], "chart": detector["_chart"]}
    return state, _tracker(detector["changes"], [("modularity", 0)] * is_open, [])


def _as_written(events: Any) -> dict[str, bool]:
    """Format 1 took `2.0` and `Ann <a@x.org>` as they stood. Its nodes must keep their names."""
    try:
        members = members_of(events.source.cat.categories.tolist(), None)
    except InputError:
        return {"literal_ids": True}
    return {"literal_ids": True} if any(len(ids) == 1 for ids in members.values()) else {}


def _entry(old: Data) -> Data:
    """It kept neither pairs nor direction. A linked pair counts as one event."""
    edges, weight = old["row"]["edges"], old["row"]["weight"]
    known = {"step": weight / edges if edges else np.inf, "events": edges, "sent": None}
    return old | known | {"posts": old["talk"] | {"furthest": old["talk"]["posts"]}, "links": None}


def convert(stored: Data) -> Data:
    monitor, settings = stored["monitor"], stored.get("settings")
    detector, features, entries = (monitor[name] for name in ("detector", "features", "history"))
    is_paper = detector["@"] == "PaperDetector"
    state, tracker = _paper(detector) if is_paper else _calibrated(monitor)
    levels = sum(map(len, features["categories"].values()))
    progress = {
        "attributes": len(features["numbers"]) + levels + len(features["usual_text"]),
        "lasting": True,
        "directed": False,
        "time": detector["_time"],
        "nodes": monitor["numbers"],
        "room": detector["_intake"]["room"].tolist(),
        "training": detector.get("training", ()),
        "tracker": tracker,
        "seed": (0, 0),
        "origin": None,
        "recent": [],
    }
    history = {
        "features": features,
        "attributes": monitor["attributes"],
        "entries": [*map(_entry, entries)],
        "has_communities": True,
        "counts_pairs": True,  # as when its limits were set
        "phases": None,
    }
    if settings is not None:
        names = ("every", "baseline", "since", "timezone", "binary", "text_model", "seed")
        settings = {name: settings[name] for name in names} | {"exclude": (*settings["exclude"],)}
        settings["undirected"] = True
    feed, now = stored.get("feed"), {"state": state, "progress": progress}
    later = {"is_learnt": True, "unused": [], "directed": False, "kind": "", "origin": ""}
    if feed:
        later["reading"] = feed["reading"] | _as_written(feed["ledgers"]["events"]["waiting"])
    folder = {"settings": settings, "feed": feed and feed | later}
    return (
        now
        | folder
        | {"method": _keys(detector["method"]), "history": history, "checkpoint": feed and now}
    )
