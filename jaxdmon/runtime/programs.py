"""Compiling a stage: for one series of snapshots, or for a batch of them sharded over devices."""

import math
import threading
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from operator import itemgetter
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxdmon.runtime import stored
from jaxdmon.runtime.constants import Constants, Lifted, lift
from jaxdmon.runtime.numbers import rejoined, separated

# Accelerators multiply in 10 bits or fewer by default: an error as large as modularity's noise.
PRECISION = jax.lax.Precision.HIGHEST

Options = tuple[tuple[str, Any], ...]

FAST_TO_RUN: Options = (
    ("xla_backend_optimization_level", 2),
    ("xla_disable_hlo_passes", "cse_barrier_expander"),  # barriers must hold during fusion
    ("xla_cpu_prefer_vector_width", 512),
    ("xla_cpu_use_fusion_emitters", True),
    # YNNPACK multiplies matrices faster than XLA, but is slower at short reductions.
    ("xla_cpu_experimental_ynn_fusion_type", "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT"),
)
# For many small operations. It compiles in a third of the time, and runs a quarter slower.
BALANCED: Options = (
    *FAST_TO_RUN,
    ("xla_cpu_use_fusion_emitters", False),
    (
        "xla_cpu_experimental_ynn_fusion_type",
        "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT,LIBRARY_FUSION_TYPE_REDUCE",
    ),
)
FAST_TO_COMPILE: Options = (
    ("xla_backend_optimization_level", 0),
    ("xla_cpu_use_fusion_emitters", False),
    ("xla_cpu_parallel_codegen_split_count", 1),
)
ONE_CORE: Options = (
    # Each core has a replication of its own.
    ("xla_disable_hlo_passes", "cpu-parallel-task-assigner,cse_barrier_expander"),
    ("xla_cpu_multi_thread_eigen", False),
    ("xla_cpu_parallel_codegen_split_count", 1),
)

_compilers = ThreadPoolExecutor(4, "jaxdmon-compile")
_lookup = threading.RLock()
_by_text = WeakValueDictionary[tuple, jax.stages.Compiled]()  # those that `_program` still holds


class Stage(NamedTuple):
    """A pure function. Its leading arguments are `settings`, and the rest are arrays."""

    function: Callable
    settings: tuple[Hashable, ...] = ()
    cpu_options: Options = FAST_TO_RUN
    is_lifted: bool = False  # other numbers in its settings then need no other program


@dataclass
class Pending:
    """An array that is computed when its value is first needed. Later stages compile meanwhile."""

    shape: tuple[int, ...]
    dtype: Any
    results: Callable[[], list[Any]]
    place: int

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self.results()[self.place], dtype)


def computed(tree: Any) -> Any:
    return jax.tree.map(lambda one: one.results()[one.place] if type(one) is Pending else one, tree)


def deferred(compute: Callable[[], Any], like: Any) -> Any:
    """`Pending` arrays of these shapes and types, which one call of `compute` gives."""
    results = cache(lambda: jax.tree.leaves(compute()))
    leaves, structure = jax.tree.flatten(like)
    each = [Pending(leaf.shape, leaf.dtype, results, at) for at, leaf in enumerate(leaves)]
    return jax.tree.unflatten(structure, each)


def inline(stage: Stage, *arrays: Any) -> Any:
    """In place of a `Runner`, within a larger program."""
    return stage.function(*stage.settings, *arrays)


class Disagreement(Exception):
    """The replications of a batch need different programs. Its arguments are their decisions."""


class TooLarge(MemoryError):
    """A compiled program needs `excess` times the memory that it may take."""

    def __init__(self, excess: float) -> None:
        self.excess = excess


@dataclass(frozen=True)
class Runner:
    """Given a mesh, every array has a leading axis over a batch of replications."""

    mesh: Mesh | None = None
    cpu_options: Options = ()
    room: float = field(default=math.inf, compare=False)  # in bytes, on each device

    def options(self, stage: Stage) -> dict[str, Any]:
        return dict(stage.cpu_options + self.cpu_options) if jax.default_backend() == "cpu" else {}

    def _fitting(self, program: jax.stages.Compiled) -> jax.stages.Compiled:
        if self.room < math.inf and (sizes := program.memory_analysis()):
            parts = (
                sizes.temp_size_in_bytes,
                sizes.argument_size_in_bytes,
                sizes.output_size_in_bytes,
            )
            if sum(parts) > self.room:
                raise TooLarge(sum(parts) / self.room)
        return program

    def __call__(self, stage: Stage, *arrays: Any) -> Any:
        """The stage's results, as `Pending` arrays."""
        batch = jax.tree.leaves(arrays)[0].shape[:1] if self.mesh else ()
        if stage.is_lifted:
            leaves, structure = jax.tree.flatten(arrays)
            recipe = stage, structure, tuple((one.shape[len(batch) :], one.dtype) for one in leaves)
            with _lookup:
                constants = _constants(*recipe)
            repeated = {kind: np.tile(one, (*batch, 1)) for kind, one in constants.items()}
            return self(Stage(_with_constants, (recipe,), stage.cpu_options), repeated, *arrays)
        settings, numbers = separated(stage.settings, batch)
        stage = Stage(rejoined, (stage.function, settings), stage.cpu_options)
        leaves, structure = jax.tree.flatten(arrays := (numbers, *arrays))
        shapes = tuple((leaf.shape, leaf.dtype) for leaf in leaves)
        with _lookup:
            program, outputs = _program(self, stage, structure, shapes)
        return deferred(lambda: self._fitting(program.result())(*computed(arrays)), outputs)

    def decide(self, rule: Callable[[Any], Hashable], results: Any) -> Any:
        """A setting for later stages, by a `rule` in plain Python on one replication's results."""
        results = jax.device_get(computed(results))
        if self.mesh is None:
            return rule(results)
        batch = range(len(jax.tree.leaves(results)[0]))
        decisions = [rule(jax.tree.map(itemgetter(place), results)) for place in batch]
        if len(set(decisions)) > 1:
            raise Disagreement(*decisions)
        return decisions[0]

    def lower(self, stage: Stage, *shapes: Any, platforms: Any = None) -> jax.stages.Lowered:
        function, placed = partial(stage.function, *stage.settings), dict[str, Any]()
        if self.mesh is not None:
            spec = PartitionSpec(*self.mesh.axis_names)
            shards: dict[str, Any] = {"mesh": self.mesh, "in_specs": spec, "out_specs": spec}
            function = partial(jax.shard_map(jax.vmap(function), check_vma=False, **shards))
            placed["in_shardings"] = placed["out_shardings"] = NamedSharding(self.mesh, spec)
        with _own_precision():
            # With all its arguments, a program's text tells which it reads, as the cache needs.
            traced = jax.jit(function, keep_unused=True, **placed).trace(*shapes)
            return traced.lower(lowering_platforms=platforms)


@contextmanager
def _own_precision() -> Iterator[None]:
    """A user's own program may have set it otherwise."""
    with jax.enable_x64(False), jax.default_matmul_precision("highest"):
        yield


def _described(structure: Any, shapes: Any) -> Any:
    return structure.unflatten(jax.ShapeDtypeStruct(*shape) for shape in shapes)


@lru_cache(maxsize=16)
def _lifted(stage: Stage, structure: Any, shapes: tuple) -> Lifted:
    with _own_precision():
        return lift(partial(inline, stage), *_described(structure, shapes))


@lru_cache(maxsize=256)
def _constants(*recipe: Any) -> Constants:
    file = stored.file_by_recipe(recipe, {}, jax.local_devices()[:1])
    if (constants := stored.read(file)) is None:
        stored.write(file, constants := _lifted(*recipe).constants)
    return constants


def _with_constants(recipe: tuple, *arrays: Any) -> Any:
    return _lifted(*recipe).function(*arrays)


def _compile(lowered: jax.stages.Lowered, options: dict[str, Any]) -> jax.stages.Compiled:
    """XLA's options come and go between releases. One that it refuses costs only speed."""
    while True:
        try:
            return lowered.compile(options)
        except jax.errors.JaxRuntimeError as error:
            # The loop of a tiny graph becomes one kernel, which cannot hold a barrier.
            cause = str(error).replace("opt-barrier", "xla_disable_hlo_passes")
            accepted = {name: value for name, value in options.items() if name not in cause}
            if accepted == options:
                raise
            options = accepted


@lru_cache(maxsize=256)
def _program(runner: Runner, stage: Stage, structure: Any, shapes: tuple) -> tuple[Future, Any]:
    lower = cache(lambda: runner.lower(stage, *_described(structure, shapes)))
    options = runner.options(stage)
    devices = [*runner.mesh.devices.flat] if runner.mesh else jax.local_devices()[:1]
    by_recipe = stored.file_by_recipe((runner, stage, structure, shapes), options, devices)
    known, form = stored.read(by_recipe) or (None, stored.Form.of(lower()))

    def load_or_compile() -> jax.stages.Compiled:
        """Recipes that differ in what the stage does not read share a program, by its text."""
        if program := stored.loaded(known, form, devices):
            return program
        text = stored.text_of(lower())
        file = stored.file_by_text(text, options, devices)
        same = text, runner, *form[:2], *options.items()
        if not (program := _by_text.get(same) or stored.loaded(file, form, devices)):
            stored.write(file, program := _compile(lower(), options))
        if text:
            _by_text[same] = program
        stored.write(by_recipe, (file, form))
        return program

    return _compilers.submit(load_or_compile), _described(form.results, form.shapes)
