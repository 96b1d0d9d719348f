"""The paper's Figures 3, 5 and 6, which explain the method."""

from functools import partial

import jax
import numpy as np
from matplotlib.figure import Figure

from jaxdmon.charts import EWMA
from jaxdmon.dmon import collapse, square_root_collapse
from jaxdmon.graphs import make_graph
from jaxdmon.simulation import Network
from jaxdmon.simulation.study.charts import control_chart
from jaxdmon.simulation.study.figures import typeset
from jaxdmon.simulation.study.pages import stacked
from jaxdmon.simulation.study.run import simulate


def regularisers() -> Figure:
    """Figure 3: both regularisers on assignments of 6 nodes to 3 communities."""
    certain, uniform = np.repeat(np.eye(3), 2, axis=0), np.full((6, 3), 1 / 3)
    examples = {"Certain": certain, "Uniform": uniform, "Collapsed": np.eye(3)[[0] * 6]}
    graph = make_graph([], [], np.zeros((6, 1)))

    @jax.jit
    def penalties(assignment: jax.Array) -> list[jax.Array]:
        logits = jax.numpy.log(assignment + 1e-30)
        return [penalty(graph, logits)[0] for penalty in (collapse, square_root_collapse)]

    figure = Figure(figsize=(13, 4), layout="constrained")
    *panels, path = figure.subplots(1, 4, width_ratios=[1, 1, 1, 2.2])
    for axes, (name, assignment) in zip(panels, examples.items(), strict=True):
        plain, root = (round(float(value), 2) + 0.0 for value in penalties(assignment))
        axes.imshow(assignment, "Blues", vmin=0, vmax=1.6, aspect="auto")
        for (node, community), share in np.ndenumerate(assignment):
            axes.text(community, node, f"{share:.2f}", ha="center", va="center")
        axes.set(title=f"{name}\nCR = {plain:.2f}, SRCO = {root:.2f}", xticks=range(3))
        axes.set(xlabel="community", ylabel="node")
    blends = np.linspace(0, 1, 101)
    curves = np.array([penalties((1 - blend) * certain + blend * uniform) for blend in blends])
    path.plot(blends, curves, label=["collapse (CR, Eq 4)", "square root collapse (SRCO, Eq 5)"])
    path.set(xlabel="from certain (0) to uniform (1)", ylabel="penalty")
    path.set_title("Only SRCO penalises indecision")
    path.legend()
    return figure


def block_rates() -> Figure:
    """Figure 5: Λ along the diagonal of the grid, from the baseline to no structure."""
    figure = Figure(figsize=(14, 3.1), layout="constrained")
    panels = figure.subplots(1, 5)
    for step, axes in enumerate(panels):
        graph = Network(lambda_in=18 - 2 * step, lambda_out=2 + 2 * step)
        image = axes.imshow(graph.propensities, "viridis", vmin=2, vmax=18)
        for (row, column), rate in np.ndenumerate(graph.propensities):
            ink = "white" if rate < 12 else "black"
            axes.text(column, row, f"{rate:g}", color=ink, ha="center", va="center")
        axes.set_title(
            typeset(f"lambda_in = {graph.lambda_in:g}, lambda_out = {graph.lambda_out:g}")
        )
        axes.set(xticks=range(4), yticks=range(4), xlabel="community")
    panels[0].set_ylabel("community")
    figure.colorbar(image, ax=panels, label="λ", pad=0.01, ticks=range(2, 19, 4))
    return figure


def quiet_chart() -> Figure:
    """Figure 6: the control chart of a run without a change."""
    quiet = simulate(method="paper", replications=1, progress=False).traces()
    panel = partial(control_chart, EWMA(), quiet.baseline[0], quiet.monitored[0])
    return stacked({"No change (α = 0.2, seed 0, replication 0)": panel})


FIGURES = {"figure3.png": regularisers, "figure5.png": block_rates, "figure6.png": quiet_chart}
