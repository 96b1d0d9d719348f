"""Loops over edges, for a CPU, where a scatter would first copy edges x width numbers.

XLA compiles these to the vector code that one would write in C, on three conditions: rows are
slices of a flat array, an update reads and writes the same slice, and the loop is one kernel.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental.xla_metadata import set_xla_metadata

from jaxdmon.graphs.edges import Edges

# Sums restart every block, or float32 would lose the small terms of a long list.
BLOCK = 256
# A loop stores its whole state at every turn, which costs as much as one edge of a sum.
EDGES_PER_TURN = 4
# Rows of these widths are unrolled into scalar code, and take twice as long as wider ones.
SLOW_WIDTHS = range(10, 24)
LANES = 16  # numbers in the widest vector register

Kernel = Callable[[Edges, Array], Array]
update = partial(lax.dynamic_update_slice, allow_negative_indices=False)


def one_kernel(loop: Callable) -> Callable:
    """Ask XLA to compile `loop` whole. Left alone, it dispatches each operation of each edge.

    It must give one array. As a closure it gets only what it reads: XLA aborts on anything else.
    """

    @jax.jit
    def kernel(*arrays: Any) -> Array:
        result = jax.jit(lambda: loop(*arrays))()
        return set_xla_metadata(result, xla_cpu_small_call="true", inlineable="false")

    return kernel


def _over_edges(loop: Kernel) -> Kernel:
    @one_kernel
    def call(edges: Edges, values: Array) -> Array:
        # Flattened in here, the operations that make `values` keep their axes, and vectorise.
        return loop(edges, values.ravel())

    def kernel(edges: Edges, values: Array) -> Array:
        start, stop = (jnp.broadcast_to(end, values.shape[1:]).ravel() for end in edges[3:5])
        return call(edges._replace(start=start, stop=stop), values)

    return kernel


def slice_of(flat: Array, offset: Array, size: int) -> Array:
    return lax.dynamic_slice(flat, (offset,), (size,), allow_negative_indices=False)


def _edge(edges: Edges, index: Array) -> tuple[Array, Array, Array | int]:
    """Where an edge's two rows begin, and its weight."""
    sender, receiver = (
        slice_of(ends, index, 1)[0].astype(jnp.uint32) * edges.start.size
        for ends in (edges.senders, edges.receivers)
    )
    return sender, receiver, 1 if edges.weights is None else slice_of(edges.weights, index, 1)[0]


def _by_block(edges: Edges, add_block: Callable[..., Array], total: Array) -> Array:
    """Call `add_block(begin, end, present, total)` on runs of edges that no window cuts."""
    last = edges.stop.max()

    def advance(state: tuple[Array, Array]) -> tuple[Array, Array]:
        begin, total = state
        cut = jnp.where(begin < edges.start, edges.start, edges.stop)
        end = jnp.minimum(jnp.where(begin < cut, cut, last).min(), begin + BLOCK)
        present = ((edges.start <= begin) & (begin < edges.stop)).astype(total.dtype)
        return end, add_block(begin.astype(jnp.uint32), end.astype(jnp.uint32), present, total)

    return lax.while_loop(lambda state: state[0] < last, advance, (edges.start.min(), total))[1]


def _spread(edges: Edges, rows: Array, ways: int) -> Array:
    width = edges.start.size

    def add_block(begin: Array, end: Array, present: Array, total: Array) -> Array:
        def add_edge(index: Array, total: Array) -> Array:
            sender, receiver, weight = _edge(edges, index)
            for source, target in ((sender, receiver), (receiver, sender))[:ways]:
                added = weight * present * slice_of(rows, source, width)
                total = update(total, slice_of(total, target, width) + added, (target,))
            return total

        return lax.fori_loop(begin, end, add_edge, total)

    return _by_block(edges, add_block, jnp.zeros_like(rows))


def _widened(loop: Kernel) -> Kernel:
    def kernel(edges: Edges, values: Array) -> Array:
        if (width := values[0].size) not in SLOW_WIDTHS:
            return loop(edges, values)
        more = SLOW_WIDTHS.stop - width
        start, stop = (jnp.broadcast_to(end, values.shape[1:]).ravel() for end in edges[3:5])
        edges = edges._replace(
            start=jnp.pad(start, (0, more), "edge"), stop=jnp.pad(stop, (0, more), "edge")
        )
        wide = loop(edges, jnp.pad(values.reshape(-1, width), ((0, 0), (0, more))))
        return wide.reshape(len(values), -1)[:, :width]

    return kernel


product, one_way_product = (_widened(_over_edges(partial(_spread, ways=ways))) for ways in (2, 1))


@_over_edges
def agreement(edges: Edges, rows: Array) -> Array:
    width = edges.start.size
    zero = jnp.zeros(width, rows.dtype)

    def add_block(begin: Array, end: Array, present: Array, total: Array) -> Array:
        def add_edges(state: tuple[Array, Array]) -> tuple[Array, Array]:
            first, block = state
            for index in (first + offset for offset in range(EDGES_PER_TURN)):
                sender, receiver, weight = _edge(edges, index)
                pair = slice_of(rows, sender, width) * slice_of(rows, receiver, width)
                block += (index < end).astype(rows.dtype) * weight * pair
            return first + EDGES_PER_TURN, block

        _, block = lax.while_loop(lambda state: state[0] < end, add_edges, (begin, zero))
        return total + present * block

    return _by_block(edges, add_block, zero)


def first_places(chosen: Array, size: int) -> Array:
    @one_kernel
    def loop(chosen: Array) -> Array:
        def take(index: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            found, places = state
            places = update(places, index[None], (found,))  # the next overwrites it, unless chosen
            return found + slice_of(chosen, index, 1)[0], places

        start = jnp.uint32(0), jnp.full(size + 1, len(chosen), jnp.uint32)
        found, places = lax.fori_loop(jnp.uint32(0), jnp.uint32(len(chosen)), take, start)
        return update(places, jnp.full(1, len(chosen), jnp.uint32), (found,))

    return loop(chosen.astype(jnp.uint8))[:size].astype(jnp.int32)
