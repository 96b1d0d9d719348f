"""What `monitor` finds in public networks with known events."""

from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import jaxdmon
from benchmarks.monitoring.histories import histories
from jaxdmon.charts import EWMA
from jaxdmon.data.options import PostOptions
from jaxdmon.simulation.study.charts import control_chart, score_chart
from jaxdmon.simulation.study.pages import stacked
from jaxdmon.support.wording import listing, markdown

SHUFFLES = 20


def _options(folder: Path, extra: str | None, **options: object) -> dict:
    files = {"attributes": "nodes.csv.gz", "posts": "posts.csv.gz"}
    given = {extra: folder / files[extra]} if extra else {}
    return {"events": folder / "events.csv.gz", "progress": False, **given, **options}


def _shuffled(options: dict, count: int, baseline: int, seed: int) -> bool:
    """Whether the first `count` windows alarm in a random order, their times moved to suit."""
    length = pd.Timedelta(options["every"].replace("w", "W"))
    tables = {
        kind: pd.read_csv(options[kind], parse_dates=["time"], keep_default_na=False)
        for kind in ("events", "posts")
        if kind in options
    }
    monday = pd.Timestamp("2001-01-01")
    first = pd.Timestamp(options.get("since") or tables["events"].time.min())
    start = monday + (first - monday) // length * length
    places = np.random.default_rng(seed).permutation(count)
    for kind, table in tables.items():
        table = table[table.time.between(start, start + count * length, "left")]
        window = ((table.time - start) // length).to_numpy()
        tables[kind] = table.assign(time=table.time + (places[window] - window) * length)
    edges = {"since": start, "until": start + count * length, "baseline": baseline}
    return bool(jaxdmon.monitor(**options | tables | edges).new_alarms)


def known_events(data: Path) -> str:
    school, congress = data / "primary_school_day1", data / "congress_twitter_covid"
    cases = {
        "School": (_options(school, None, every="10min", baseline=20), 14),
        "School, with classes": (_options(school, "attributes", every="10min", baseline=20), 14),
        "Congress, with posts": (_options(congress, "posts", every="1w", baseline=24), 16),
    }
    rows = []
    for name, (options, short) in cases.items():
        change = jaxdmon.monitor(**options).facts[0]
        alarms = sum(_shuffled(options, options["baseline"], short, n) for n in range(SHUFFLES))
        rows.append(
            [name, str(change["snapshot"]), f"{alarms} of {SHUFFLES}", change["summary"][0]]
        )
    return markdown(["Network", "First alarm", "Shuffles that alarm", "What it says"], rows)


def text_models(data: Path) -> str:
    weekly = {"every": "1w", "extra": "posts"}
    cases = {
        "Congress": (_options(data / "congress_twitter_covid", baseline=24, **weekly), 16),
        "Enron": (_options(data / "enron", baseline=26, since="2000-08-14", **weekly), 18),
    }
    models, rows = {"sentences": PostOptions.text_model, "words": "words"}, []
    for (name, (given, short)), model in product(cases.items(), models):
        options = given | {"text_model": models[model]}
        outcome = jaxdmon.monitor(**options)
        seen = [one["snapshot"] for one in outcome.facts if "attributes" in one["statistics"]]
        highest = (outcome.chart.attributes_score / outcome.chart.attributes_limit)[seen[:1]].max()
        alarms = sum(_shuffled(options, options["baseline"], short, n) for n in range(SHUFFLES))
        rows.append([name, model, listing(seen), f"{highest:.2f}", f"{alarms} of {SHUFFLES}"])
    header = ["Posts", "Model", "Changes of topic at", "The first's score", "Shuffles that alarm"]
    return markdown(header, rows)


def figure2(data: Path) -> Figure:
    """In place of the paper's, whose data is private: its method, and the default, on Congress."""
    options = _options(data / "congress_twitter_covid", "posts", every="1w", baseline=24)
    paper, default = (
        jaxdmon.monitor(**options, method=one).chart for one in ("paper", "calibrated")
    )
    modularity = paper.modularity[paper.phase != "open"].to_numpy()
    scores = {
        name: (default[f"{name}_score"] / default[f"{name}_limit"])[24:].to_numpy()
        for name in ("modularity", "activity", "attributes")
    }
    figure = stacked(
        {
            "The paper's method": partial(control_chart, EWMA(), modularity[:24], modularity[24:]),
            "The default method": partial(score_chart, scores, 24, 1),
        }
    )
    for axes in figure.axes:
        axes.axvspan(24.5, 28.5, color="C1", alpha=0.15, linewidth=0)
        axes.set(xlim=(-0.5, len(modularity) - 0.5), xlabel="week (COVID-19 arrives in 25 to 28)")
    return figure


TABLES = {"known_events": known_events, "histories": histories, "text_models": text_models}
