"""Counts what is slow on any accelerator in a replication's programs. It needs none."""

import math
from collections import Counter
from functools import partial

import jax
import numpy as np
from jax.extend.core import Jaxpr, jaxprs_in_params
from jax.sharding import Mesh

from jaxdmon.runtime.programs import FAST_TO_COMPILE, Runner
from jaxdmon.simulation.cells import make_cell
from jaxdmon.simulation.engine.sharing import group_cells
from jaxdmon.simulation.engine.stages import scan_replication
from jaxdmon.support.wording import markdown

BATCH = 2
GRID = [(inside, outside) for inside in range(10, 19) for outside in range(2, 11)]


def count(program: Jaxpr, turns: int = 1) -> Counter[str]:
    """A loop whose length the data decides counts as one turn, and as `open`."""
    totals: Counter[str] = Counter()
    for equation in program.eqns:
        name, keys = equation.primitive.name, equation.params
        inner, length = [*jaxprs_in_params(keys)], keys.get("length", 1)
        if name == "scan" and keys["unroll"] not in (0, length):
            totals["turns"] += turns * length // keys["unroll"]
        elif name == "while":
            totals["open"] += turns
        elif name.startswith("scatter"):
            totals["rows"] += turns * math.prod(equation.invars[1].aval.shape[:-1]) // BATCH
        elif keys.get("branches_platforms"):  # the last is that of all but a CPU
            inner = inner[-1:]
        for part in inner:
            totals += count(part, turns * length)
    return totals


def _of_study(method: str, levels: list[tuple[int, int]]) -> Counter[str]:
    mesh, totals = Mesh(np.array(jax.devices()[:1]), ("replications",)), Counter[str]()

    class Counting(Runner):
        def __call__(self, stage, *arrays):
            shapes = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype), arrays)
            batched = jax.vmap(partial(stage.function, *stage.settings))
            totals.update(count(jax.make_jaxpr(batched)(*shapes).jaxpr))
            return Runner(mesh, FAST_TO_COMPILE)(stage, *arrays)

    fixed = {"method": method, "method.k": 4, "scenario": "structural"}
    cells = [
        make_cell(fixed | {"scenario.lambda_in": inside, "scenario.lambda_out": outside})
        for inside, outside in levels
    ]
    scan_replication(group_cells(cells), np.arange(BATCH, dtype=np.uint32), Counting(mesh))
    return totals


def measure() -> str:
    rows = []
    for method in ("paper", "calibrated"):
        for name, levels in {"one cell": [(17, 3)], "81 cells": GRID}.items():
            totals = _of_study(method, levels)
            counts = (f"{totals[kind]:,}" for kind in ("turns", "open", "rows"))
            rows.append([f"`{method}`, {name}", *counts])
    return markdown(["Study", "Loop turns", "Loops of open length", "Scattered rows"], rows)


if __name__ == "__main__":
    print(measure(), end="")
