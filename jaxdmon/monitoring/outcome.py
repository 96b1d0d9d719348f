"""The results of monitoring: as tables, in a few lines, and as files."""

import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from jaxdmon.detection.method import Method
from jaxdmon.monitoring.explain import Facts
from jaxdmon.monitoring.history import History
from jaxdmon.monitoring.worth import worth
from jaxdmon.support.files import write_json, write_whole
from jaxdmon.support.spreadsheets import write_table
from jaxdmon.support.wording import counted, runs, snapshots

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FILES = ("chart.csv", "changes.json", "communities.csv", "report.html")
MOST_CHANGES_TOLD = 5


@dataclass
class Outcome:
    method: Method
    chart: pd.DataFrame  # a row per snapshot
    communities: pd.DataFrame  # a row per node and snapshot
    facts: list[Facts]  # all that is known of each change
    profiles: list[Facts]  # of the baseline's communities
    usual: list[int]  # the baseline snapshots that changes are compared with
    history: History = field(repr=False)
    ids: list[str] = field(repr=False)  # by the history's numbers for the nodes
    notes: list[str] = field(default_factory=list)  # on the input
    new_alarms: list[int] = field(default_factory=list)  # that no earlier call has raised
    new_changes: list[int] = field(default_factory=list)  # likewise, by where they were seen

    @property
    def changes(self) -> pd.DataFrame:
        """A row per change."""
        rows = [facts | {"summary": " ".join(facts["summary"])} for facts in self.facts]
        columns = ["snapshot", "start", "began", "ended", "kind", "size", "statistics", "summary"]
        return pd.DataFrame(rows, columns=columns).astype({"ended": "Int64"})

    @cached_property
    def _dates(self) -> list[str]:
        """Without the seconds, days or months that are the same in all."""
        dates = self.chart.start
        for ending in (r"(?<=:\d\d):00$", r"(?<=\d{4}-\d\d)-01$", r"(?<=^\d{4})-01$"):
            shorter = [re.sub(ending, "", date) for date in dates]
            dates = shorter if all(map(str.__ne__, shorter, dates)) else dates
        return [*dates]

    def date(self, snapshot: int) -> str:
        """The start of its window, or else its number."""
        return self._dates[snapshot] or str(snapshot)

    def when(self, snapshot: int) -> str:
        date = self.date(snapshot)
        return f"snapshot {date}" if date == str(snapshot) else date

    def dates(self, numbers: Iterable[int]) -> str:
        numbers = [*numbers]
        is_plain = all(self.date(at) == str(at) for at in (*numbers[:1], *numbers[-1:]))
        return snapshots(numbers) if is_plain else runs(numbers, self.date)

    def period(self, facts: Facts) -> str:
        """When a change was, if it has ended, and else when it was seen."""
        return self.dates(range(facts["snapshot"], max(facts["ended"] or 0, facts["snapshot"] + 1)))

    @property
    def ranked(self) -> list[Facts]:
        """The changes, largest first."""
        return sorted(self.facts, key=lambda facts: -facts["size"])

    def course(self, facts: Facts) -> str:
        began = f"It probably began at {self.when(facts['began'])}. "
        fate = "It has not ended."
        if facts["ended"] is not None:
            fate = f"The network was ordinary again from {self.when(facts['ended'])}."
        elif facts["normal_from"] is not None:
            fate = f"It is the new normal from {self.when(facts['normal_from'])}."
        elif facts is not self.facts[-1]:
            fate = "The next change came on top of it."
        return began * (facts["began"] < facts["snapshot"]) + fate

    @property
    def headline(self) -> str:
        watched = self.chart.snapshot[self.chart.phase == "monitoring"]
        if watched.empty:
            return "The baseline is learnt. No later snapshot is complete yet."
        among = f"{counted(len(watched), 'monitored snapshot')} ({self.dates(watched)})"
        if not self.facts:
            return f"No change in {among}."
        which = "the largest" if self.facts[1:] else "first"
        seen = self.when(self.ranked[0]["snapshot"])
        return f"{counted(len(self.facts), 'change')} in {among}, {which} seen at {seen}."

    @property
    def status(self) -> list[str]:
        """The alarms, the windows that did not count, and what the lack of an alarm is worth."""
        chart, lines = self.chart, []
        if chart.alarm.any():
            lines.append(f"Alarms at {self.dates(chart.snapshot[chart.alarm > 0])}.")
        if (empty := chart.snapshot[(chart.edges == 0) & (chart.phase != "open")]).size:
            lines.append(f"No events in {self.dates(empty)}.")
        if chart.phase[0] == "partial":
            lines.append(
                "The data covers only a part of the first window: the baseline leaves it out."
            )
        for when in map(self.when, chart.snapshot[chart.phase == "open"]):
            lines.append(f"The window of {when} is still open: a later call scores it.")
        return lines + worth(self.method, chart)

    def __str__(self) -> str:
        told = [
            f"At {self.when(facts['snapshot'])}, {facts['kind']}: "
            + " ".join([*facts["summary"][:2], self.course(facts)])
            for facts in self.facts[-MOST_CHANGES_TOLD:]
        ]
        return "\n".join([self.headline, *told, *self.status])

    @property
    def spans(self) -> list[tuple[int, int]]:
        """Of each change: its first snapshot, and the one after its last."""
        nexts = [*(facts["snapshot"] for facts in self.facts[1:]), len(self.chart)]
        return [
            (one["began"], one["ended"] or (one["normal_from"] or end - 1) + 1)
            for one, end in zip(self.facts, nexts, strict=False)
        ]

    def figure(self) -> "Figure":
        """The control charts."""
        from jaxdmon.monitoring.report.figure import control_charts

        return control_charts(self)

    def page(self) -> str:
        from jaxdmon.monitoring.report.page import page

        return page(self)

    def _repr_html_(self) -> str:
        from jaxdmon.monitoring.report.page import overview

        return overview(self)

    def write(self, folder: Path) -> None:
        chart, changes, communities, report = (folder / name for name in FILES)
        write_table(chart, self.chart.round(dict.fromkeys(self.chart.columns[6:-1], 6)))
        write_json(changes, self.facts)
        with ThreadPoolExecutor(1) as beside:  # the page is Python's work, and the table DuckDB's
            table = beside.submit(write_table, communities, self.communities)
            write_whole(report, self.page())
            table.result()
