"""One call of `monitor`: take in an export, score what is complete, and keep the state."""

import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxdmon.data.named import NamedGraph
from jaxdmon.data.windows import Windows
from jaxdmon.detection.choices import method_keys
from jaxdmon.detection.method import Method
from jaxdmon.monitoring.feed import Feed, Span
from jaxdmon.monitoring.history import describe
from jaxdmon.monitoring.monitor import Monitor
from jaxdmon.monitoring.options import STATE, TOLD, Options
from jaxdmon.monitoring.outcome import FILES, Outcome
from jaxdmon.monitoring.saved import archive
from jaxdmon.monitoring.saved.plain import to_plain
from jaxdmon.monitoring.settings import check_same, chosen_method, given_keys, settled
from jaxdmon.monitoring.told import Told
from jaxdmon.support.checks import InputError, TimeError, require
from jaxdmon.support.folders import Folder
from jaxdmon.support.plugins import is_source, keys_of, load
from jaxdmon.support.settings import given
from jaxdmon.support.wording import counted, quoted

FIRST_WINDOWS = 8  # with events: two to learn the communities from, and six for the limits


def _new_feed(settings: Mapping[str, Any]) -> Feed:
    windows = Windows(settings["every"], settings["timezone"])
    reading = {name: settings[name] for name in ("text_model", "binary", "since")}
    return Feed(windows, directed=not settings["undirected"], **reading)


def _usable(settings: Mapping[str, Any], first: int = 0) -> list[int]:
    return sorted({*range(first, settings["baseline"])} - {*settings["exclude"]})


def _own_start(feed: Feed, until: Any, method: Method) -> int:
    """The shortest baseline with enough windows that have events, and two of a given period."""
    span = feed.span(until, FIRST_WINDOWS)
    counts = np.diff(np.searchsorted(feed.ledgers["events"].times, span.boundaries))
    counts[0] *= not span.first_is_partial
    lively = np.cumsum(counts > 0)
    length = int(np.searchsorted(lively, FIRST_WINDOWS)) + max(FIRST_WINDOWS - lively[-1], 1)
    return int(max(length, 2 * keys_of(method).get("period", 1) + span.first_is_partial))


def _baseline(
    feed: Feed, span: Span, settings: dict[str, Any], method: Method, progress: bool
) -> list[NamedGraph]:
    if span.whole < (length := settings["baseline"]):
        cure = "give a shorter --baseline or --every, or more data"
        if len(span.starts) == length:
            cure = "if the last window is complete too, say so with --until"
        if not feed.dated:
            cure += ". For times in another unit than seconds, give --every a number"
        raise TimeError(
            f"the data has {counted(span.whole, 'complete snapshot')} of {feed.windows.every} from "
            f"{span.starts[0]}, too few for a baseline of {length}: {cure}"
        )
    try:
        method.check(_usable(settings, int(span.first_is_partial)), 1)
    except InputError as error:
        raise InputError(f"{error}, beside snapshot 0, which the data covers in part") from None
    graphs = list(feed.take(span, length, progress))
    cure = "no post lies in the baseline: write the posts' times as those of the events"
    if "posts" in feed.ledgers and not any(one.posts and one.posts.texts for one in graphs):
        raise TimeError(cure)
    return graphs


def _score(watcher: Monitor, graphs: Iterable[NamedGraph]) -> list[dict[str, Any]]:
    """Returns a row for a window that is still open."""
    for graph in graphs:
        if graph.partial:
            return [describe(graph, len(watcher.history.entries), "open") | {"alarm": 0}]
        watcher.update(graph)
    return []


def _remarks(feed: Feed, watcher: Monitor, saved: archive.Saved | None) -> list[str]:
    remarks, keys = [], method_keys(watcher.method)
    if saved and any(is_source(key) and keys.get(key) != one for key, one in saved.method.items()):
        remarks.append("Your code has changed since the last call; earlier scores stay.")
    if feed.late:
        remarks.append(f"In all, {counted(feed.late, 'late row')} had no part in the results.")
    for name in feed.unused:
        remarks.append(f"Attribute {quoted(name)} is not used: no two nodes share a value.")
    return remarks


def _advance(
    events: Any, asked: dict, saved: archive.Saved | None, out: Path | None, progress: bool
) -> tuple[Outcome, bytes]:
    """The outcome, and what is to be saved."""
    options, watcher = Options(**asked), None
    plugins, keys = [*load(options.plugins), options.method], given_keys(options)
    if saved and out:
        require(saved.feed, f"{out / STATE} was saved from Python, without its events")
        settings, feed, method = saved.settings, saved.feed, saved.chosen_method(plugins)
        assert settings and feed
        check_same(settings | saved.method, asked, plugins, out)
        watcher = saved.checkpoint and Monitor.resumed(saved.rewound(saved.checkpoint), plugins)
    else:
        settings = settled(options)
        feed, method = _new_feed(settings), chosen_method(keys, plugins)
        if settings["baseline"]:
            method.check(_usable(settings), 1)
    with feed.naming_times():
        notes = feed.add(events, options)
        if not settings["baseline"]:
            settings["baseline"] = _own_start(feed, options.until, method)
            notes.append(f"The first {settings['baseline']} snapshots are the baseline.")
        span = feed.span(options.until, settings["baseline"])
        # A later call goes on from before the windows for which rows may still come.
        kept, checkpoint = feed.copy(), None
        graphs = [] if watcher else _baseline(feed, span, settings, method, progress)
    if not watcher:
        choices = {"exclude": settings["exclude"], "seed": settings["seed"]}
        finds = not saved and "method.period" not in keys
        watcher = Monitor(graphs, method, **choices, find_cycles=finds)
    _score(watcher, feed.take(span, span.settled, progress))
    if out and span.settled >= settings["baseline"]:
        kept, checkpoint = feed.copy(), archive.checkpoint_of(watcher.detector)
    open_rows = _score(watcher, feed.take(span, len(span.starts), progress))
    for one in (feed, kept):
        one.is_learnt, one.text_model = True, feed.text_model
        one.forget([name for name, _ in watcher.history.features.named])
    folder = {"feed": to_plain(kept, Feed), "checkpoint": checkpoint} if out else None
    packed = watcher.packed(settings, **folder) if folder else b""
    outcome = watcher.outcome()
    outcome.chart = pd.DataFrame([*(entry.row for entry in watcher.history.entries), *open_rows])
    outcome.notes = notes + _remarks(feed, watcher, saved)
    outcome.new_alarms = np.flatnonzero(outcome.chart.alarm).tolist()
    outcome.new_changes = [facts["snapshot"] for facts in outcome.facts]
    return outcome, packed


def monitor(
    events: Any,
    *,
    out: str | Path | None = None,
    progress: bool = True,
    tell: Callable[[Outcome], object] = lambda outcome: None,
    **options: Any,
) -> Outcome:
    """What `jaxdmon monitor` does, with its options as keywords. Without `out`, nothing is kept.

    Alarms and changes stay new for later calls until `tell` has taken the outcome without an error.
    """
    asked = given(Options, options)
    if out is None:
        tell(outcome := _advance(events, asked, None, None, progress)[0])
        return outcome
    folder = Folder(Path(out).expanduser(), STATE, FILES)
    claim, file = folder.claimed(archive.save), folder.path / STATE
    folder.check()
    with ExitStack() as held:
        # A new folder is made only once the input has proved sound.
        if existed := folder.is_ours:
            held.enter_context(claim)
        header, saved = archive.load(file) if existed else ({}, None)
        told = Told(folder.path / TOLD, header.get("alarms", ()))
        outcome, packed = _advance(events, asked, saved, folder.path, progress)
        if not existed:
            held.enter_context(claim)
            require(archive.load(file)[1] is None, f"another run has written to {folder.path}")
        if "alarms" in header:  # format 1 has them in the state, which is about to be replaced
            told.write()
        told.mark_new(outcome)
        outcome.write(folder.path)
        archive.save(file, packed)
        tell(outcome)
        told.write()
    return outcome


def read_snapshots(events: Any, *, progress: bool = True, **options: Any) -> list[NamedGraph]:
    """The complete snapshots of an export, for `Monitor`. The options are those of `monitor`."""
    chosen = Options(**given(Options, options))
    feed = _new_feed(settled(chosen))
    with feed.naming_times():
        notes, span = feed.add(events, chosen), feed.span(chosen.until)
    for note in notes * progress:
        print(note, file=sys.stderr)
    return list(feed.take(span, span.whole, progress))
