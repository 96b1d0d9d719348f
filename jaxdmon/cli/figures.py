"""`jaxdmon figures`."""

from functools import partial
from pathlib import Path

from jaxdmon.charts import EWMA
from jaxdmon.report import figures, illustrations
from jaxdmon.study import simulate


def paper_figures(out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    quiet = simulate(method="paper", scenario="none", replications=1, progress=False).traces()
    panel = partial(figures.control_chart, EWMA(), quiet.baseline[0], quiet.monitored[0])
    for name, figure in {
        "figure3.png": illustrations.regularisers(),
        "figure5.png": illustrations.block_rates(),
        "figure6.png": figures.stacked({"No change (α = 0.2, seed 0, replication 0)": panel}),
    }.items():
        figures.save(figure, out / name)
        print(out / name)
