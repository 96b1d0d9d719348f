"""The communities of one graph."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from jaxdmon.communities import partitions
from jaxdmon.communities.louvain import louvain
from jaxdmon.communities.options import METHODS, MethodOptions
from jaxdmon.communities.results import write_results
from jaxdmon.data.named import NamedGraph
from jaxdmon.data.selection import Selection, read_selection
from jaxdmon.support.checks import one_of, positive, require, whole
from jaxdmon.support.wording import counted, listing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_COMMUNITIES, MOST_CHOSEN_FOR_DMON, MOST_ENTRIES = 1024, 16, 400_000_000
MOST_DESCRIBED, FEWEST_EDGES_TO_HOLD_OUT = 1000, 10


@dataclass
class Communities:
    network: NamedGraph
    memberships: pd.DataFrame  # `node`, `community` and, unless from Louvain, `strength`
    summary: dict[str, Any]
    notes: list[str] = field(default_factory=list)
    levels: pd.DataFrame | None = None  # Louvain's: each node's community, from fine to coarse

    @property
    def modularity(self) -> float | None:
        """None where communities overlap."""
        return self.summary.get("modularity")

    def __str__(self) -> str:
        summary, sizes = self.summary, self.memberships.community.value_counts()
        found = counted(summary["communities"], "community", "communities")
        among = f"{counted(summary['nodes'], 'node')} and {counted(summary['edges'], 'edge')}"
        fit = "Modularity {modularity:.4f}"
        if self.modularity is None:
            fit = "{in_several:,} nodes are in several, and {in_none:,} in none"
        told = listing((f"{size:,}" for size in sizes), 12) or "none"
        return f"{found} among {among}. {fit.format(**summary)}.\nSizes: {told}."

    def figure(self) -> "Figure":
        from jaxdmon.communities.figures import communities

        return communities(self.network, self.memberships)

    def to_networkx(self) -> Any:
        """Each node has its strongest `community` or -1, and if they overlap, all `communities`."""
        import networkx

        rows, ids = self.memberships, self.network.ids
        rows = rows.sort_values("strength", ascending=False) if "strength" in rows else rows
        own: dict[str, list[int]] = {node: [] for node in ids}
        for node, community in zip(rows.node.tolist(), rows.community.tolist(), strict=True):
            own[node].append(community)
        graph = networkx.Graph()
        for node, homes in own.items():
            several = {"communities": " ".join(map(str, homes))} if self.modularity is None else {}
            graph.add_node(node, community=[*homes, -1][0], **several)
        graph.add_weighted_edges_from(self.network.edges.itertuples(index=False))
        return graph

    def write(self, folder: str | Path, graphml: bool = False) -> None:
        tables = {"communities.csv": self.memberships, "levels.csv": self.levels}
        figures = {"communities.png": self.figure()}
        graphs = {"communities.graphml": self.to_networkx() if graphml else None}
        write_results(folder, "summary.json", self.summary, tables, figures, graphs)


def _described(network: NamedGraph, matrix: csr_array, member: csr_array) -> list[dict[str, Any]]:
    """The largest communities: how much weight stays inside each, and its best linked nodes."""
    member = member[:, :MOST_DESCRIBED]
    inside, volumes = (member * (matrix @ member)).tocsc(), matrix.sum(1) @ member
    described = []
    for community, (size, volume) in enumerate(zip(member.sum(0), volumes, strict=True)):
        own = slice(*inside.indptr[community : community + 2])
        central = inside.indices[own][np.argsort(-inside.data[own], kind="stable")[:5]]
        share = float(inside.data[own].sum() / volume) if volume else None
        facts = {"community": community, "nodes": int(size), "share_inside": share}
        described.append(facts | {"central_nodes": network.ids[central].tolist()})
    return described


def _by_dmon(
    selection: Selection, matrix: csr_array, k: int | None, seed: int
) -> tuple[csr_array, dict]:
    from jaxdmon.communities.dmon import dmon

    if k is None:
        found = (np.bincount(louvain(matrix, seed=seed)[-1]) > 2).sum()
        k = int(np.clip(found, 2, MOST_CHOSEN_FOR_DMON))
    shares = dmon(matrix, selection.features(), k, seed)
    soft = partitions.modularity(matrix, csr_array(shares, dtype=float))
    strengths = partitions.members(shares.argmax(1)) * shares.max(1)[:, None]
    return csr_array(strengths), {"k": k, "soft_modularity": soft}


def _by_bigclam(
    selection: Selection, matrix: csr_array, k: int | None, seed: int
) -> tuple[csr_array, dict]:
    from jaxdmon.communities.bigclam import bigclam, memberships

    edges = len(partitions.simple_edges(matrix)[0])
    require(edges, "there are no edges but loops")
    can_choose = edges >= FEWEST_EDGES_TO_HOLD_OUT
    require(k or can_choose, "too few edges to hold any out: give --communities")
    if np.ptp(selection.network.weights):
        selection.notes.append("BigCLAM reads only whether two nodes are linked, not the weight.")
    (strengths, background), tried = bigclam(matrix, k, seed)
    held_out = [{"k": k, "mean_log_chance": score} for k, score in sorted(tried.items())]
    facts = {"k": strengths.shape[1], "background": float(background), "held_out": held_out}
    return memberships(np.asarray(strengths)), facts


def find_communities(
    graph: Any,
    method: str = MethodOptions.method,
    *,
    communities: int | None = None,
    resolution: float | None = None,
    seed: int = MethodOptions.seed,
    **reading: Any,
) -> Communities:
    """What `jaxdmon communities` does. `graph` is whatever `as_network` takes."""
    one_of("--method", method, METHODS)
    own = "Louvain finds its own number of communities: give --resolution, or another --method"
    require(method != "louvain" or communities is None, own)
    require(method == "louvain" or resolution is None, "--resolution is for --method louvain")
    is_read = method == "dmon" or reading.get("attributes") is None
    require(is_read, "only --method dmon reads --attributes")
    resolution = MethodOptions.resolution if resolution is None else resolution
    resolution, seed = positive("--resolution", resolution, 1e6), whole("--seed", seed, 0)
    selection = read_selection(graph, **reading)
    network, matrix, levels = selection.network, selection.network.adjacency, None
    nodes = pd.Categorical.from_codes(np.arange(len(network.ids)), network.ids)
    if method == "louvain":
        labels = louvain(matrix, resolution, seed)
        levels = pd.DataFrame({"node": nodes} | {f"level_{at}": of for at, of in enumerate(labels)})
        strengths = partitions.members(labels[-1])
        scores = [partitions.modularity(matrix, partitions.members(of)) for of in labels]
        each = zip(labels, scores, strict=True)
        steps = [{"communities": int(of.max()) + 1, "modularity": score} for of, score in each]
        facts = {"resolution": resolution, "levels": steps}
    else:
        if communities is not None:
            most = min(len(nodes), MOST_COMMUNITIES, MOST_ENTRIES // len(nodes))
            communities = whole("--communities", communities, 2 if method == "dmon" else 1, most)
        finder = _by_dmon if method == "dmon" else _by_bigclam
        strengths, facts = finder(selection, matrix, communities, seed)
    sizes = (strengths > 0).sum(0)
    strengths = strengths[:, np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]]
    member, entries = (strengths > 0).astype(float), strengths.sorted_indices().tocoo()
    table = pd.DataFrame({"node": nodes[entries.row], "community": entries.col})
    summary = {"method": method, "seed": seed, "nodes": len(nodes), "edges": len(network.weights)}
    summary["communities"] = member.shape[1]
    if ((counts := member.sum(1)) == 1).all():
        summary["modularity"] = partitions.modularity(matrix, member)
    else:
        summary |= {"in_several": int((counts > 1).sum()), "in_none": int((counts == 0).sum())}
    summary |= facts | {"largest": _described(network, matrix, member)}
    if method != "louvain":
        table["strength"] = entries.data.astype(float).round(5)
    return Communities(network, table, summary, selection.notes, levels)
