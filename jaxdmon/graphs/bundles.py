"""Each node's edges in bundles, for a graph that many products visit.

A product sums a bundle in registers and writes one row for it, where a list writes one for each
end of each edge. A bundle is a row of a table: its owner, the other node of each of its slots, and,
if weights or windows need them, their places in the list. What is empty holds the largest number.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxdmon.graphs.cpu_loops import one_kernel, slice_of, update
from jaxdmon.graphs.edges import Edges

# With fewer, LLVM unrolls a row of eight numbers into scalar code.
SIZE = 12
# In sums of so few slots, each window is tested once for all columns, and stays in a register.
RUN = 4
_OTHERS, _PLACES = 1, 1 + SIZE  # their first columns
_STRIDE = 16  # between the numbers of two bundles' first slots, which makes dividing a shift
_IS_FULL: Any = (np.arange(_STRIDE) % SIZE == 0).astype(np.uint32)
_ZERO: Any = np.uint32(0)


def pays(edges: Edges, nodes: int) -> bool:
    """With fewer edges a node, most slots would be empty."""
    return 2 * len(edges.senders) >= SIZE * nodes > 0


def _empty(edges: Edges, nodes: int) -> Array:
    """Its last bundle is never used."""
    count, has_places = len(edges.senders), edges.weights is not None or edges.start.ndim > 0
    kind: Any = np.uint16 if max(nodes, count * has_places) < 2**16 - 1 else np.int32
    shape = (2 * count + (SIZE - 1) * nodes) // SIZE + 1, _PLACES + SIZE * has_places
    return jnp.full(shape, np.iinfo(kind).max, kind)


@one_kernel
def fill_in_a_loop(edges: Edges, nodes: Array) -> Array:
    """A node takes the next free bundle whenever its last is full. `nodes` has a row for each."""
    columns = (empty := _empty(edges, len(nodes))).shape[1]

    def add_end(end: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        cursors, free, table = state
        sender, receiver = (slice_of(ends, end >> 1, 1).astype(np.uint32) for ends in edges[:2])
        owner, other = jnp.where(end & 1, receiver, sender), jnp.where(end & 1, sender, receiver)
        cursor = slice_of(cursors, owner[0], 1)
        # From a comparison, LLVM would make a branch that no processor can predict.
        own = cursor[0] % _STRIDE
        is_full = slice_of(_IS_FULL, own, 1)
        cursor += is_full * (free - cursor)
        # The slot is read after the update, or XLA would copy all cursors first.
        slot = slice_of(cursors := update(cursors, cursor + 1, (owner[0],)), owner[0], 1)[0] - 1
        row, own = slot // _STRIDE * columns, slot % _STRIDE
        entries = (0, owner), (_OTHERS + own, other), (_PLACES + own, end[None] >> 1)
        for column, value in entries[: 2 + (columns > _PLACES)]:
            table = update(table, value.astype(table.dtype), (row + column,))
        return cursors, free + _STRIDE * (own == 0).astype(np.uint32), table

    first, last = (2 * end.astype(np.uint32) for end in (edges.start.min(), edges.stop.max()))
    start = jnp.zeros(len(nodes), np.uint32), _ZERO, empty.ravel()
    return lax.fori_loop(first, last, add_end, start)[2]


def fill_by_sorting(edges: Edges, nodes: Array) -> Array:
    empty, count = _empty(edges, len(nodes)), len(edges.senders)
    places = jnp.arange(2 * count) % count
    is_used = (edges.start.min() <= places) & (places < edges.stop.max())
    owners, others = (jnp.concatenate(ends) for ends in (edges[:2], edges[1::-1]))
    # A GPU sorts by radix if there is one key, a short one at best, and one value.
    owners = jnp.where(is_used, owners, len(nodes)).astype(np.min_scalar_type(len(nodes)))
    owners, ends = lax.sort_key_val(owners, jnp.arange(2 * count))
    firsts = jnp.searchsorted(owners, jnp.arange(len(nodes) + 1), method="scan_unrolled")
    before, bundle = jnp.append(0, (-(-jnp.diff(firsts) // SIZE)).cumsum()), jnp.arange(len(empty))
    owner = jnp.searchsorted(before[1:-1], bundle, "right", method="scan_unrolled")
    source = (firsts[owner] + SIZE * (bundle - before[owner]))[:, None] + jnp.arange(SIZE)
    is_filled = source < firsts[owner + 1, None]
    table = jnp.column_stack([owner, others[ends[source]], ends[source] % count])
    table = table.astype(empty.dtype)
    is_filled = jnp.column_stack([is_filled[:, 0], is_filled, is_filled])
    return jnp.where(is_filled[:, : empty.shape[1]], table[:, : empty.shape[1]], empty)


def _weighed(edges: Edges, places: Any, weights: Any, rows: Array) -> Array:
    if edges.start.ndim:  # one comparison of unsigned numbers tests both ends of a window
        start, stop = (end.astype(np.uint32) for end in (edges.start, edges.stop))
        rows = jnp.where(places - start < stop - start, rows, 0)
    return rows if weights is None else weights * rows


def product_in_parallel(edges: Edges, values: Array, scale: Array | None = None) -> Array:
    table = edges.bundles.astype(np.uint32)
    values = values if scale is None else values * scale[:, None]
    rows = values.at[table[:, _OTHERS:_PLACES]].get(mode="fill", fill_value=0)
    places = jnp.expand_dims(table[:, _PLACES:], range(2, rows.ndim))
    weights = None if edges.weights is None else edges.weights.at[places].get(mode="clip")
    sums = _weighed(edges, places, weights, rows).sum(1)
    return jax.ops.segment_sum(sums, table[:, 0], len(values))


def _sum_bundles(
    edges: Edges, shape: tuple, row_of: Callable, count: Any = None, run: int = SIZE
) -> Array:
    """`row_of(other, place, weight)` is what one slot adds to its owner, in sums of a `run`."""
    columns, table = edges.bundles.shape[1], edges.bundles.ravel()

    def bundle_at(index: Array) -> Array:
        return slice_of(table, index * columns, columns).astype(np.uint32)

    def add_bundle(state: tuple[Array, Array]) -> tuple[Array, Array]:
        (index, total), rows = state, []
        bundle = bundle_at(index)
        for slot in range(SIZE):
            place: Any = bundle[_PLACES + slot] if columns > _PLACES else None
            weight = None if edges.weights is None else slice_of(edges.weights, place, 1)
            rows.append(row_of(bundle[_OTHERS + slot], place, weight))
        at = bundle[0], *(_ZERO,) * (len(shape) - 1)
        for part in (rows[first : first + run] for first in range(0, SIZE, run)):
            old = lax.dynamic_slice(total, at, (1, *shape[1:]), allow_negative_indices=False)
            total = update(total, old + (sum(part[2::2], part[0]) + sum(part[3::2], part[1])), at)
        return index + 1, total

    def goes_on(state: tuple[Array, Array]) -> Array:
        return bundle_at(state[0])[0] < shape[0] if count is None else state[0] < count

    return lax.while_loop(goes_on, add_bundle, (_ZERO, jnp.zeros(shape)))[1]


@one_kernel
def _of_one_graph(edges: Edges, values: Array) -> Array:
    """A narrow row is read with what follows it, since only whole registers are vectorised."""
    nodes, width = values.shape
    read = width if width < 3 else 8 * math.ceil(width / 8)
    # Empty slots read the last row, and no read needs a check. A constant 0 would give slow code.
    last, zero = (1 << nodes.bit_length()) - 1, edges.start.clip(max=0)
    flat = update(jnp.zeros(last * width + read), values.ravel(), (zero,))

    def row_of(other: Array, place: Any, weight: Any) -> Array:
        return _weighed(edges, place, weight, slice_of(flat, (other & last) * width, read))

    return _sum_bundles(edges, (nodes, read), row_of)


@one_kernel
def _of_variants(edges: Edges, count: Array, values: Array, scale: Array | None) -> Array:
    def at(table: Array, node: Array) -> Array:
        return lax.dynamic_index_in_dim(table, node, 0, False, allow_negative_indices=False)

    def row_of(other: Array, place: Any, weight: Any) -> Array:
        if scale is None:
            return _weighed(edges, place, weight, at(values, other))
        return at(values, other) * _weighed(edges, place, weight, at(scale, other))

    return _sum_bundles(edges, (*values.shape[:2], len(edges.start)), row_of, count, RUN)


def product_in_a_loop(edges: Edges, values: Array, scale: Array | None = None) -> Array:
    if not edges.start.ndim:
        rows = (values if scale is None else values * scale[:, None]).reshape(len(values), -1)
        return _of_one_graph(edges, rows)[:, : rows.shape[1]]
    # Bundles were begun in the order of the list, so those after all windows can be left out.
    is_needed = edges.bundles[:, _PLACES] < edges.stop.max()
    count = (is_needed * jnp.arange(1, 1 + len(is_needed), dtype=np.uint32)).max()
    return _of_variants(edges, count, values, scale)
