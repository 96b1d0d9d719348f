"""From events, posts and attributes, given at once or export by export, to snapshots."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxdmon.data.embeddings import embed, pinned
from jaxdmon.data.named import NamedGraph, by_node, from_events
from jaxdmon.data.options import FileOptions
from jaxdmon.data.readers.attributes import ATTRIBUTE, read_attributes
from jaxdmon.data.readers.records import Records, of_kind, read_events, read_posts
from jaxdmon.data.readers.times import Clock
from jaxdmon.data.windows import Windows, counts_from_zero, looks_whole, stray_ends
from jaxdmon.monitoring.ledger import Ledger
from jaxdmon.monitoring.options import Options
from jaxdmon.support.checks import InputError, TimeError, require
from jaxdmon.support.wording import counted, listing, quoted, snapshots

NOUNS = {"events": "event", "posts": "post", "attributes": "row of attributes"}
LATE_WINDOWS = 8  # before that of the last event, for which rows may still come
PLURALS = {"attributes": "rows of attributes"}
INHERITED = ["time", "source", "target", "weight", "attribute_columns", "post_columns"]
INHERITED += [item.name for item in fields(FileOptions)]


class Span(NamedTuple):
    """The windows that the data has reached."""

    boundaries: np.ndarray
    starts: list[str]
    settled: int  # windows that are too old for late rows
    whole: int  # all that look whole
    first_is_partial: bool
    phases: list[dict[int, float]]


@dataclass
class Feed:
    windows: Windows
    text_model: str
    binary: bool = False
    since: float | None = None
    directed: bool = True
    first: float | None = None  # the time that snapshot 0 holds
    dated: bool = True
    taken: int = 0  # snapshots so far
    is_learnt: bool = False  # an earlier call had a baseline
    late: int = 0  # rows that came after their snapshot
    date_order: str | None = None
    reading: dict[str, Any] = field(default_factory=dict)  # options that later calls inherit
    weighted: bool | None = None
    kind: str | None = None  # of the second kind of node, and empty without one
    ledgers: dict[str, Ledger] = field(default_factory=dict)
    attributes: pd.DataFrame | None = None  # each node's latest
    origin: str = ""  # of the last events' times
    unused: list[str] = field(default_factory=list)  # attributes whose values are not kept

    def copy(self) -> "Feed":
        """Its tables are shared, since they are replaced and never changed."""
        return replace(self, ledgers={kind: replace(one) for kind, one in self.ledgers.items()})

    @contextmanager
    def naming_times(self) -> Iterator[None]:
        """A refusal about times or windows says what was taken as the time."""
        try:
            yield
        except TimeError as error:
            raise InputError(f"{error}. {self.origin}") from None

    def _moment(self, time: float) -> str:
        return self.windows.labels([time], exact=True, dated=self.dated)[0]

    def _read(self, events: Any, options: Options) -> dict[str, Records]:
        for kind in self.ledgers:
            given = kind == "events" or getattr(options, kind) is not None
            require(given, f"earlier calls had --{kind} by time, so this one needs them too")
        for kind, had in (("posts", False), ("attributes", self.attributes is not None)):
            is_new = self.is_learnt and not had and kind not in self.ledgers
            cure = f"the baseline was learnt without --{kind}: leave them out, or use a new folder"
            require(not is_new or getattr(options, kind) is None, cure)
        asked = {name: getattr(options, name) for name in INHERITED}
        self.reading |= {name: value for name, value in asked.items() if value or value is False}
        options = replace(options, **self.reading)
        orders = options.date_order, self.date_order
        window = self.windows.shortest * self.dated
        clock = Clock(self.windows.dated, self.windows.timezone, *orders, window)
        two_mode = options.two_mode if self.kind is None else bool(self.kind)
        cure = f"earlier calls had {'two kinds' if two_mode else 'one kind'} of node"
        require(options.two_mode in (None, two_mode), f"{cure}: leave that, or use a new folder")
        kinds = two_mode, self.kind or ""
        read = {"events": read_events(events, options.event_columns, clock, *kinds, options)}
        self.kind, self.origin = read["events"].second_kind, read["events"].origin
        weighted = "weight" in read["events"].found
        cure = "no weights, and these have: give --weight none"
        cure = "weights, and these have none: name them with --weight" if self.weighted else cure
        is_alike = self.binary or self.weighted in (None, weighted)
        require(is_alike, f"earlier events had {cure}")
        self.weighted = weighted
        self.date_order = read["events"].date_order or self.date_order
        clock = clock._replace(usual_order=self.date_order)
        if options.posts is not None:
            read["posts"] = read_posts(options.posts, options.post_columns or {}, clock, options)
        if options.attributes is not None:
            known = self._known_attributes()
            words = [] if known is None else list(known.select_dtypes(exclude="number"))
            columns, labels = options.attribute_columns or {}, [*options.categories, *words]
            read["attributes"] = read_attributes(
                options.attributes, columns, clock, labels, options
            )
            if known is not None:
                now = by_node(read["attributes"].rows[:0]).columns
                differing = known.columns.symmetric_difference(now).difference(self.unused)
                names = listing(map(quoted, differing))
                require(not names, f"the attributes differ from earlier ones in columns {names}")
        return {
            name: one if name == "events" else of_kind(one, self.kind) for name, one in read.items()
        }

    def _known_attributes(self) -> pd.DataFrame | None:
        """Their columns and types."""
        waiting = self.ledgers["attributes"].waiting if "attributes" in self.ledgers else None
        return self.attributes if waiting is None else by_node(waiting[:0])

    def forget(self, used: Collection[str]) -> None:
        """The values of attributes that the model does not read, which may be personal."""
        if (known := self._known_attributes()) is None:
            return
        self.unused = sorted({*self.unused, *known.columns} - {*used})
        if self.attributes is not None:
            self.attributes = self.attributes.drop(columns=self.unused, errors="ignore")
        if (ledger := self.ledgers.get("attributes")) and ledger.waiting is not None:
            names = [ATTRIBUTE + name for name in self.unused]
            ledger.waiting = ledger.waiting.drop(columns=names, errors="ignore")

    def _remember(self, table: pd.DataFrame) -> None:
        if self.attributes is not None:
            others = self.attributes[table.index.get_indexer(self.attributes.index) < 0]
            table = pd.concat([table, others]) if len(others) else table
        self.attributes = table

    def add(self, events: Any, options: Options) -> list[str]:
        """Take in an export. Returns what was read, and what became of rows that do not count."""
        until = np.inf if options.until is None else self.windows.moment("--until", options.until)
        since = -np.inf if self.since is None else self.since
        require(since < until, "--until must come after --since")
        notes = []
        for kind, records in self._read(events, options).items():
            rows, fates = records.rows, {}
            notes += records.notes
            if "time" not in rows:
                require(kind not in self.ledgers, "earlier attributes had times, unlike these")
                self._remember(by_node(rows))
                continue
            # What a node was before the start still describes it.
            early = rows.time < (-np.inf if kind == "attributes" else since)
            fates["before --since"], fates["from --until on"] = early, rows.time >= until
            within = ~early & (rows.time < until)
            ledger = self.ledgers.setdefault(kind, Ledger())
            new = ledger.admit(rows if within.all() else rows[within])
            counts = {fate: int(chosen.sum()) for fate, chosen in fates.items()}
            counts["that earlier calls had"] = int(within.sum()) - len(new)
            notes += [
                f"Left out {counted(count, NOUNS[kind], PLURALS.get(kind))} {fate}."
                for fate, count in counts.items()
                if count
            ]
            if kind == "events":
                self._check_events(options, rows)
            notes += self._too_late(kind, new)
        return notes + self._strangers()

    def _check_events(self, options: Options, rows: pd.DataFrame) -> None:
        times = self.ledgers["events"].times
        is_cut = bool(options.until or self.since)
        if not len(times):
            raise TimeError("there are no events" + " in that time" * is_cut)
        if self.first is None:
            self.first = float(times[0]) if self.since is None else self.since
            self.dated = not counts_from_zero(times[0], times[-1])
        window = np.diff(self.windows.boundaries(self.first, self.first))[0]
        early, late = stray_ends(times, window, LATE_WINDOWS)
        for count, option, stray, sound in (
            (early * (self.since is None and not self.is_learnt), "--since", 0, early),
            (late * (options.until is None), "--until", -1, -late - 1),
        ):
            if count:
                row = "".join(
                    f" in data row {at + 1:,}" for at in rows.index[rows.time == times[stray]][:1]
                )
                raise TimeError(
                    f"{counted(count, 'event')}, as at {self._moment(times[stray])}{row}, "
                    f"{'lies' if count == 1 else 'lie'} far from the rest, which reach "
                    f"{self._moment(times[sound])}: mend that, or set {option}"
                )

    def _boundaries(self, last: float) -> np.ndarray:
        assert self.first is not None
        boundaries = self.windows.boundaries(self.first, max(self.first, last))
        while len(boundaries) <= self.taken:  # a baseline may end in windows without events
            boundaries = self.windows.boundaries(self.first, boundaries[-1])
        return boundaries

    def _too_late(self, kind: str, new: np.ndarray) -> list[str]:
        boundaries = self._boundaries(self.ledgers["events"].times[-1])
        rows = self.ledgers[kind].take(boundaries[self.taken])
        if kind == "attributes":
            self._remember(by_node(rows))
        places = np.searchsorted(boundaries, new[new < boundaries[self.taken]], "right") - 1
        late, early = places[places >= 0], int((places < 0).sum())
        self.late += len(late)
        notes = []
        if early and kind != "attributes":
            notes.append(f"Left out {counted(early, NOUNS[kind])} from before snapshot 0.")
        if len(late):
            notes.append(
                f"{counted(len(late), 'late ' + NOUNS[kind], 'late ' + PLURALS.get(kind, kind))} "
                f"came for {snapshots(np.unique(late))}, over {LATE_WINDOWS} windows late. "
                "To count them, give the whole history to a new folder."
            )
        return notes

    def _strangers(self) -> list[str]:
        """Ids that are spelled differently in two files would lose their attributes in silence."""
        waiting = {kind: ledger.waiting for kind, ledger in self.ledgers.items()}
        ids, notes = waiting["events"].source.cat.categories, []  # type: ignore[union-attr]
        for kind in ("attributes", "posts"):
            latest = self.attributes if kind == "attributes" else None
            tables = [] if latest is None else [latest.index]
            if (rows := waiting.get(kind)) is not None:
                tables.append(rows.node.cat.categories)
            if tables and len(ids):
                lacking = ids[~np.any([known.get_indexer(ids) >= 0 for known in tables], axis=0)]
                example = f"such as {quoted(lacking[0])}" if len(lacking) else ""
                cure = f"no node of the events, {example}, has {kind}: spell ids alike in both"
                require(self.is_learnt or len(lacking) < len(ids), cure)
                if len(lacking):
                    count = f"{len(lacking):,} of {counted(len(ids), 'node')}"
                    notes.append(f"The {kind} lack {count}, {example}.")
        return notes

    def span(self, until: object = None, judged_by: int | None = None) -> Span:
        """The first window is compared with the others among the first `judged_by`."""
        assert self.first is not None
        times = self.ledgers["events"].times
        end = None if until is None else self.windows.moment("--until", until)
        reached = max(times[-1], self.first, -np.inf if end is None else np.nextafter(end, -np.inf))
        boundaries = self._boundaries(reached)
        count, lengths = len(boundaries) - 1, np.diff(boundaries)
        seen_until = (reached - boundaries[-2]) / lengths[-1]
        seen_from = (self.first - boundaries[0]) / lengths[0]
        last_is_whole = end == boundaries[-1] or looks_whole(times, boundaries[1:-1], 0, seen_until)
        others = boundaries[1 : min(count - 1, judged_by or count) + 1]
        return Span(
            boundaries,
            self.windows.labels(boundaries[:-1], dated=self.dated),
            max(
                int(np.searchsorted(boundaries, times[-1], "right")) - 1 - LATE_WINDOWS, self.taken
            ),
            max(count - (not last_is_whole), self.taken),
            seen_from > 0 and not looks_whole(times, others, seen_from, 1),
            self.windows.phases(boundaries),
        )

    def take(self, span: Span, stop: int, progress: bool = True) -> Iterator[NamedGraph]:
        """The next snapshots, up to number `stop`."""
        posts, vectors = self.ledgers.get("posts"), np.zeros((0, 0), np.float16)
        if posts and posts.waiting is not None and self.taken < stop:
            texts = posts.waiting.text[posts.waiting.time < span.boundaries[stop]]
            self.text_model = pinned(self.text_model)
            vectors = embed(texts.tolist(), self.text_model, progress)
        while self.taken < stop:
            end = span.boundaries[self.taken + 1]
            network = from_events(self.ledgers["events"].take(end), self.directed)
            if posts:
                rows = posts.take(end)
                own, vectors = np.split(vectors, [len(rows)])
                authors = pd.Index(rows.node.astype(str))
                network = network.with_posts(authors, rows.text.tolist(), own)
            if "attributes" in self.ledgers:
                self._remember(by_node(self.ledgers["attributes"].take(end)))
            self.taken += 1
            table = None if self.attributes is None else self.attributes.reindex(network.ids)
            partial = self.taken > span.whole or (self.taken == 1 and span.first_is_partial)
            network = network.binary() if self.binary else network
            start, phases = span.starts[self.taken - 1], span.phases[self.taken - 1]
            yield network._replace(attributes=table, start=start, partial=partial, phases=phases)
