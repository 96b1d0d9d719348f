"""The report: as a browser shows it, at the largest sizes, and in a notebook."""

import json
import os
import re
import shutil
import subprocess
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

from benchmarks.monitoring.streams import contacts, events
from jaxdmon import Monitor, monitor, read_snapshots
from jaxdmon.monitoring.report.flows import flows
from jaxdmon.monitoring.report.picture import picture
from tests.test_monitor import EVENTS, WEEKLY, Page

# The report runs no script, so a page around it clicks its first change and measures.
PROBE = """<iframe src="report.html" width="1280" height="800" onload="
const page = this.contentDocument, box = one => one.getBoundingClientRect();
const link = page.querySelector('.changes a');
const seen = {timeline: box(page.querySelector('svg')).bottom, change: box(link).bottom};
seen.overflow = page.documentElement.scrollWidth - page.documentElement.clientWidth;
seen.band = box(page.querySelector('.band')).width;
link.click();
setTimeout(() => {
  seen.pictures = [...page.querySelectorAll('.network')].map(box).map(at => [at.top, at.bottom]);
  seen.marked = getComputedStyle(page.querySelector('.network .marked')).stroke;
  document.body.textContent = JSON.stringify(seen);
}, 100)"></iframe>"""
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --allow-file-access-from-files "
    "--virtual-time-budget=3000 --dump-dom"
)


@pytest.fixture(scope="module")
def outcome():
    return monitor(EVENTS, **WEEKLY)


def test_a_browser_shows_the_change_at_once_and_its_pictures_after_one_click(outcome, tmp_path):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("needs Chromium")
    outcome.write(tmp_path)
    (tmp_path / "probe.html").write_text(PROBE)
    flags = [*FLAGS.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    line = [browser, *flags, (tmp_path / "probe.html").as_uri()]
    shown = subprocess.run(line, capture_output=True, text=True, timeout=120).stdout
    seen = json.loads(re.search(r"<body>(.*)</body>", shown)[1])
    assert 200 < seen["timeline"] < seen["change"] < 800
    assert (seen["overflow"], seen["marked"]) == (0, "rgb(200, 50, 30)")
    assert seen["band"] > 500
    assert [0 < top < bottom - 200 < 600 for top, bottom in seen["pictures"]] == [True, True]


def test_both_pictures_have_one_layout_and_mark_the_teams_that_mixed(outcome):
    before, after = picture(outcome, outcome.facts[0])["sides"]
    places = {dot["name"]: dot["place"] for dot in before["dots"]}
    assert places == {dot["name"]: dot["place"] for dot in after["dots"]}
    teams = {f"{at.real:.0f} {at.imag:.0f}": name.split("-")[0] for name, at in places.items()}
    marked = "".join(line["path"] for line in after["lines"] if line["marked"])
    pairs = re.findall(r"M(.*?)L([^M]*)", marked)
    assert len(pairs) > 100
    assert {frozenset(map(teams.get, pair)) for pair in pairs} == {frozenset(["sales", "support"])}


def test_steady_communities_flow_into_themselves(outcome):
    drawn = flows(outcome)
    assert {bar["nodes"] for bar in drawn["bars"]} == {30}
    assert len(drawn["ribbons"]) == 4 * (len(drawn["dates"]) - 1)
    assert sum(bar["is_named"] for bar in drawn["bars"]) >= 4


def test_ten_thousand_snapshots_and_200_changes_make_a_small_page(outcome):
    chart = outcome.chart.iloc[np.arange(10_000) % 32].reset_index(drop=True)
    days = pd.date_range("1990-01-01", periods=len(chart)).astype(str)
    facts = [
        outcome.facts[0] | {"snapshot": at, "began": at, "normal_from": None, "size": at}
        for at in range(50, 10_050, 50)[:-1]
    ]
    page = replace(
        outcome, chart=chart.assign(snapshot=chart.index, start=days), facts=facts
    ).page()
    assert len(page) < 2_000_000
    assert page.count('class="pin"') <= 20
    assert all(days[one["snapshot"]] in page for one in facts)
    assert all(f'id="{link[1:]}"' in page for link in Page(page).links)


def test_outcomes_and_monitors_show_themselves(outcome):
    cell = Page(outcome._repr_html_())
    assert "svg" in cell.tags
    assert not cell.tags & {"html", "body", "script"}
    assert outcome.facts[0]["summary"][0] in cell.text
    watcher = Monitor(read_snapshots(EVENTS, every="1w", progress=False)[:20])
    assert "The baseline is learnt" in watcher._repr_html_()


@pytest.mark.slow
@given(
    st.lists(st.sampled_from([0, 1, 3, 40, 400]), min_size=8, max_size=8),
    st.sampled_from([3, 12, 80]),
    st.sampled_from([1, 0.37, 1e9]),
    st.integers(0, 99),
)
@settings(max_examples=15)
def test_any_stream_is_explained_and_drawn(counts, nodes, unit, seed):
    """After a quiet start, anything: silence, a few events, a flood, newcomers and hubs."""

    def week(rng, time):
        if time < 20:
            return contacts(rng, 300, 40)
        ends = rng.integers(nodes, size=(2, counts[(time - 20) // 2]))
        ends[0] *= seed % 2
        return np.hstack([ends, contacts(rng, 300 * (seed % 3 > 0), 40)])

    rows = events(seed, week, 36)
    rows["weight"] = unit * (1 + rows.index % 3 * (seed % 5 == 0))
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        found = monitor(rows, every=1, baseline=20, until=36)
        page = found.page()
    json.dumps(found.facts, allow_nan=False)
    assert all(one["summary"] for one in found.facts)
    assert not re.search(r"\b(nan|inf)\b", page)
