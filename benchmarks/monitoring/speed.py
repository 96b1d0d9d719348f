"""Whole processes: a first call without and with a compilation cache, and one more week."""

import json
import shutil
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.monitoring import files
from benchmarks.processes import python, quickest
from jaxdmon.support.wording import markdown

CASES = {
    "5,000 nodes, 660,000 events, 384 attributes a week": (5000, 660_000, 384),
    "100,000 nodes, 1 million events": (100_000, 10**6, 0),
    "100,000 nodes, 10 million events": (100_000, 10**7, 0),
}


def _case(folder: Path, nodes: int, events: int, width: int) -> list[str]:
    # A child's peak memory starts at its parent's, so another process makes the files.
    make = f"write_events(Path({str(folder)!r}, 'events'), {nodes}, {events})"
    if width:
        make += f"; write_attributes(Path({str(folder)!r}, 'nodes'), {nodes}, {width})"
    python("-c", f"from benchmarks.monitoring.files import *; {make}")

    def call(part: str, *removed: str):
        for name in removed:
            shutil.rmtree(folder / name, ignore_errors=True)
        tables = [f"{folder}/events{part}.csv", "--attributes", f"{folder}/nodes{part}.csv"]
        options = ["--every", "1w", "--baseline", str(files.BASELINE), "--out", f"{folder}/out"]
        line = [*tables[: 3 if width else 1], *options]
        return python("-m", "jaxdmon", "monitor", *line, XDG_CACHE_HOME=str(folder))

    tables = [f"{folder}/events.csv", f"{folder}/nodes.csv"][: 2 if width else 1]
    script = partial(python, "-m", "benchmarks.monitoring.scpd", *tables)
    cold, warm, peer = quickest(
        [partial(call, "", "out", "jaxdmon"), partial(call, "", "out"), script]
    )
    added = call("_next")
    seen = [change["snapshot"] for change in json.loads((folder / "out/changes.json").read_text())]
    return [
        *(f"{run.seconds:.1f} s" for run in (cold, warm, added)),
        f"{max(cold.peak_gb, warm.peak_gb):.1f} GB",
        ", ".join(map(str, seen)) or "none",
        f"{peer.seconds:.1f} s",
        f"{peer.seconds / cold.seconds:.1f}x; {peer.seconds / warm.seconds:.1f}x",
        peer.output.strip(),
    ]


def measure() -> str:
    rows = []
    for name, sizes in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            rows.append([name, *_case(Path(folder), *sizes)])
    header = ["44 weeks in CSV", "Cold", "Warm", "One more week", "Memory", "Changes seen at"]
    return markdown([*header, "pandas and SCPD", "Over cold; warm", "Its highest"], rows)
