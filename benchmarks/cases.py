"""The studies that are timed."""

from typing import NamedTuple


class Case(NamedTuple):
    scenario: str
    replications: int
    nodes: int = 1000
    grid: bool = False
    method: str = "paper"  # jaxdmon's; PyTorch always runs the paper's
    headline: bool = False  # timed as the best of several interleaved rounds

    def sample(self, usual: int) -> int:
        """Replications to time in place of all: `usual` at 1,000 nodes, and fewer for more."""
        return min(self.replications, max(2, usual * 1000 // max(self.nodes, 1000)))


CASES = {
    "figure1": Case("structural", 100, grid=True, headline=True),
    "figure1_calibrated": Case("structural", 100, grid=True, method="calibrated"),
    "one_cell": Case("structural", 1000, headline=True),
    **{
        scenario: Case(scenario, 1000)
        for scenario in ("none", "split", "merge", "new_community", "attribute_drift")
    },
    **{
        f"nodes_{nodes}": Case("structural", replications, nodes)
        for nodes, replications in ((100, 200), (1000, 200), (10_000, 20), (100_000, 2))
    },
}
