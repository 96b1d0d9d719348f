"""Pictures of one graph: its communities, and its ties."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from jaxdmon.data.named import NamedGraph
from jaxdmon.support.fonts import make_legible

MOST_NODES_DRAWN, MOST_EDGES_DRAWN, MOST_NODES_NAMED, PIXELS = 4000, 5000, 40, 400
_PAIRED = colormaps["tab20"](np.arange(20))
COLOURS = np.delete(np.vstack([_PAIRED[::2], _PAIRED[1::2]]), [7, 17], 0)  # grey is for the rest
GREY = (0.7, 0.7, 0.7, 1.0)


def _sunflower(places: np.ndarray) -> np.ndarray:
    """Complex points that fill a disc evenly, each with an area of π."""
    return np.sqrt(places + 0.5) * np.exp(2.399963j * places)


def _layout(homes: np.ndarray, standing: np.ndarray) -> np.ndarray:
    """A disc for each community, along a spiral. Nodes of high standing are in its middle."""
    radii = np.sqrt(np.bincount(homes)) + 0.5
    centres = np.zeros(len(radii), complex)
    for at in range(1, len(radii)):
        spiral = _sunflower(np.arange(2000)) * 2.2 * np.sqrt((radii[: at + 1] ** 2).sum() / 1000)
        is_free = (np.abs(spiral[:, None] - centres[:at]) > 1.25 * (radii[:at] + radii[at])).all(1)
        centres[at] = spiral[is_free.argmax() if is_free.any() else -1]
    order = np.lexsort((-standing, homes))
    places = np.argsort(order) - np.searchsorted(homes[order], homes)
    return centres[homes] + _sunflower(places)


def _network(axes: Axes, network: NamedGraph, homes: np.ndarray, counts: np.ndarray) -> None:
    rng, ends = np.random.default_rng(0), np.stack([network.senders, network.receivers], 1)
    degree, discs = np.bincount(ends.ravel(), minlength=len(homes)), np.minimum(homes, len(COLOURS))
    points = _layout(discs, degree / np.maximum(counts, 1))
    points = np.stack([points.real, points.imag], 1)
    lines = points[ends[rng.permutation(len(ends))[:MOST_EDGES_DRAWN]]]
    faint = np.clip(8 / np.sqrt(len(lines)), 0.05, 0.5)
    axes.add_collection(LineCollection(lines.tolist(), color="0.35", lw=0.5, alpha=faint, zorder=0))
    shown = rng.permutation(len(homes))[:MOST_NODES_DRAWN]
    colours = np.vstack([COLOURS, GREY])[discs[shown]]
    rims = np.where((counts[shown] > 1)[:, None], (0, 0, 0, 1), colours)
    area = np.clip(25_000 / len(shown), 5, 260)
    rim: dict = {"edgecolors": rims.tolist(), "linewidths": area**0.5 / 8}
    axes.scatter(points[shown, 0], points[shown, 1], area, colours, **rim)
    if len(homes) <= MOST_NODES_NAMED:
        for name, (x, y) in zip(network.ids, points, strict=True):
            axes.text(x, y, name[:12], size=7, ha="center", va="center", parse_math=False)
    for disc in np.unique(discs):
        own, label = points[discs == disc], str(disc) if disc < len(COLOURS) else "the rest"
        box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1}
        above = own[:, 0].mean(), own[:, 1].max() + 0.7
        axes.text(*above, label, weight="bold", ha="center", bbox=box)
    axes.set_aspect("equal", "datalim")
    axes.set_axis_off()
    axes.set_title("Communities" + " (a dark rim: in several)" * bool((counts > 1).any()), size=11)


def _matrix(axes: Axes, network: NamedGraph, homes: np.ndarray) -> None:
    count, side = len(homes), min(len(homes), PIXELS)
    pixel = np.argsort(np.argsort(homes, kind="stable")) * side // count
    image = np.bincount(pixel[network.senders] * side + pixel[network.receivers], minlength=side**2)
    image = image.reshape(side, side) + image.reshape(side, side).T
    darkest, extent = np.quantile(image[image > 0], 0.9), (0, count, count, 0)
    axes.imshow(image, "Greys", vmin=0, vmax=darkest, extent=extent, interpolation="nearest")
    sizes = np.bincount(homes)
    for first, size, colour in zip(sizes.cumsum() - sizes, sizes, COLOURS, strict=False):
        corners = first + size * np.array([[0, 1, 1, 0, 0], [0, 0, 1, 1, 0]])
        axes.plot(*corners, color=colour, linewidth=1.2, scalex=False, scaley=False)
    axes.set_title("Edges, with the nodes in order of community", size=11)


def communities(network: NamedGraph, memberships: pd.DataFrame) -> Figure:
    """A node is drawn in its strongest community. Of a large graph, a sample is drawn."""
    rows = memberships.sort_values("strength") if "strength" in memberships else memberships
    homes = np.full(len(network.ids), max(len(COLOURS), rows.community.nunique()))
    homes[rows.node.cat.codes] = rows.community
    figure = Figure(figsize=(13, 6.5))
    margins = {"left": 0.01, "right": 0.98, "bottom": 0.06, "top": 0.94, "wspace": 0.08}
    left, right = figure.subplots(1, 2, gridspec_kw=margins)
    _network(left, network, homes, np.bincount(rows.node.cat.codes, minlength=len(homes)))
    _matrix(right, network, homes)
    return make_legible(figure)


def ties(nodes: pd.DataFrame, by_strength: pd.DataFrame, removal: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(11, 8))
    margins = {"left": 0.07, "right": 0.98, "bottom": 0.07, "top": 0.95, "hspace": 0.3}
    (overlap, clustering), removals = figure.subplots(2, 2, gridspec_kw=margins)
    overlap.plot(by_strength.weight, by_strength.overlap, "o-", label="as observed")
    overlap.plot(by_strength.weight, by_strength.permuted, "C3s--", label="strengths permuted")
    is_wide = by_strength.weight.max() > 30 * by_strength.weight.min()
    overlap.set(title="Overlap against strength", xlabel="strength", ylabel="mean overlap")
    overlap.set(ylim=(0, None), xscale="log" if is_wide else "linear")
    overlap.legend(loc="lower right", frameon=False)
    linked = nodes[nodes.degree > 1]
    bins = np.floor(4 * np.log2(linked.degree.to_numpy()))
    means = linked[["degree", "clustering"]].groupby(bins).mean()
    clustering.plot(means.degree, means.clustering, "o-")
    clustering.set(title="Clustering against degree", xlabel="degree", ylabel="mean clustering")
    clustering.set(ylim=(0, None), xscale="log" if means.degree.max() > 60 else "linear")
    for axes, name in zip(removals, ("strength", "overlap"), strict=True):
        for end, style in (("low", "C3-"), ("high", "k--")):
            giant = removal[f"{end}_{name}_first"]
            axes.plot(removal.removed, giant, style, label=f"{end} {name} first")
        axes.set(title=f"The giant component, as edges go by {name}", ylim=(0, 1.02))
        axes.set(xlabel="share of edges removed", ylabel="share of nodes")
        axes.legend(loc="lower left", frameon=False)
    return figure
