"""What five values of a method's number cost beside one, as whole commands with no cache."""

from functools import partial

from benchmarks.processes import NO_CACHE, quickest, simulate
from jaxdmon.support.wording import markdown

VALUES = {
    "method.false_alarm": "0.05,0.01,0.02,0.1,0.2",
    "method.learning_rate": "0.01,0.002,0.005,0.02,0.05",
}


def measure(rounds: int) -> str:
    rows = []
    for key, values in VALUES.items():
        lines = (("-m", f"{key}={given}") for given in (values.split(",")[0], values))
        runs = quickest([partial(simulate, *line, **NO_CACHE) for line in lines], rounds)
        one, five = (run.seconds for run in runs)
        rows.append([f"`{key}`", f"{one:.1f} s", f"{five:.1f} s", f"{five / one:.2f}x"])
    return markdown(["Default method, 100 replications", "One value", "Five", "Ratio"], rows)
