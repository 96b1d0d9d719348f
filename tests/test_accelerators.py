"""The accelerators' path, as far as a CPU can check it."""

import json
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh

from jaxdmon import InputError, Study, simulate
from jaxdmon.communities.affiliations import Affiliations, link_chances
from jaxdmon.detection.calibrated.roles import outline
from jaxdmon.graphs import Edges
from jaxdmon.runtime import programs
from jaxdmon.runtime.programs import FAST_TO_COMPILE, ONE_CORE, Runner
from jaxdmon.simulation import Compute
from jaxdmon.simulation.cells import make_cell
from jaxdmon.simulation.engine import placement, replications
from jaxdmon.simulation.engine.sharing import group_cells
from jaxdmon.simulation.engine.stages import scan_replication
from jaxdmon.simulation.generator.alias import alias_table
from tests.support import SMALL, SMALL_ARGUMENTS, assert_same_traces

LEVELS = range(2, 11)


def group(settings):
    settings = settings | {"scenario": "structural"}
    return group_cells([make_cell(settings | {"scenario.lambda_out": x}) for x in LEVELS])[0]


@pytest.mark.slow
def test_three_devices_give_the_numbers_of_one(command, tmp_path):
    sweep = ["-m", "scenario=structural", "scenario.lambda_out=range(2,11)", "replications=5"]
    command(
        "simulate",
        *sweep,
        *SMALL_ARGUMENTS,
        "compute.mode=batches",
        "out=o",
        JAX_NUM_CPU_DEVICES="3",
    )
    assert json.loads((tmp_path / "o/run.json").read_text())["device"]["count"] == 3
    alone = simulate(SMALL, scenario="structural", replications=5, progress=False)
    assert_same_traces(Study(tmp_path / "o").traces(1), alone.traces())


@pytest.mark.parametrize("method", ["paper", "calibrated", "scpd", "blocks"])
def test_every_stage_lowers_at_full_precision_and_without_cpu_loops(method):
    mesh, modules = Mesh(np.array(jax.devices()[:1]), ("replications",)), {}

    class Exporting(Runner):
        def __call__(self, stage, *arrays):
            shapes = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype), arrays)
            lowered = self.lower(stage, *shapes, platforms=("cuda", "tpu"))
            modules[stage.function.__name__] = lowered.as_text()
            if stage.function is outline or stage.cpu_options == FAST_TO_COMPILE:  # they set shapes
                return Runner(self.mesh)(stage, *arrays)
            return jax.tree.map(lambda one: jnp.zeros(one.shape, one.dtype), lowered.out_info)

    scan_replication([group(SMALL | {"method": method})], np.arange(2, dtype="u4"), Exporting(mesh))
    assert set(modules) >= {"populate", "plan_baseline", "plan_streams", "monitor"}
    assert modules.keys() & {"_init", "_calibrate"}
    text = "".join(modules.values())
    products = re.findall(r"stablehlo\.dot_general.*", text)
    assert products
    assert all("HIGHEST, HIGHEST" in product for product in products)
    assert "xla_cpu_small_call" not in text
    # The default method's state needs one barrier for its speed, and a tiny loop cannot hold that.
    widths = re.findall(r":(\d+) = stablehlo\.optimization_barrier", modules["monitor"])
    assert any(int(width) > 2 for width in widths) == (method == "calibrated")


@pytest.mark.parametrize(("gigabytes", "batch"), [(80, 100), (2, 13), (0.15, 1)])
def test_batches_fit_the_devices_memory(monkeypatch, gigabytes, batch):
    monkeypatch.setattr(placement, "_device_bytes", lambda: gigabytes * 1e9)
    assert (
        placement.place_work([group({"method": "paper"})], Compute("batches"), 100).batch == batch
    )


def test_a_replication_that_cannot_fit_is_refused(monkeypatch):
    monkeypatch.setattr(placement, "_device_bytes", lambda: 1e9)
    with pytest.raises(InputError, match="one replication needs about"):
        placement.place_work(
            [group({"method": "paper", "graph.nodes": 100_000})], Compute("batches"), 2
        )


@pytest.mark.slow
def test_a_batch_is_sized_by_its_compiled_program_and_halves_when_memory_runs_out(monkeypatch):
    sizes, scan = [], replications.scan_replication

    def failing(group, numbers, run):
        sizes.append(numbers.size)
        if numbers.size > 4:
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory allocating")
        return scan(group, numbers, run)

    options = {"replications": 8, "compute": Compute("batches"), "progress": False}
    monkeypatch.setattr(replications, "scan_replication", failing)
    monkeypatch.setattr(placement, "replication_bytes", lambda *_: 1)
    monkeypatch.setattr(placement, "_device_bytes", lambda: 1e5)
    batched = simulate(SMALL, **options)
    assert sizes[:2] == [8, 4]
    assert sizes[-1] < 4
    assert_same_traces(batched.traces(), simulate(SMALL, replications=8, progress=False).traces())


def test_no_loop_grows_with_the_graph():
    labels, edges = np.zeros(5000, np.int32), Edges(*np.zeros((2, 5000), np.int32), None, 0, 5000)
    model = Affiliations(np.ones((5000, 4), np.float32), np.float32(1))
    for traced in (
        jax.jit(alias_table, static_argnums=2).trace(labels, labels + 1.0, 4),
        link_chances.trace(model, edges),
    ):
        assert "while" not in traced.lower(lowering_platforms=("cuda",)).as_text()


@pytest.mark.slow
@pytest.mark.parametrize("method", ["paper", "calibrated"])
def test_the_memory_estimate_covers_what_xla_allocates(monkeypatch, method):
    chosen, needs, compile_stage = group({"method": method}), [], programs._program

    def measure(*arguments):
        program, outputs = compile_stage(*arguments)
        needs.append(program.result().memory_analysis().temp_size_in_bytes)
        return program, outputs

    monkeypatch.setattr(programs, "_program", measure)
    scan_replication([chosen], np.zeros((), np.uint32), Runner(None, ONE_CORE))
    assert max(needs) < placement.replication_bytes(chosen, False) < 4 * max(needs)
