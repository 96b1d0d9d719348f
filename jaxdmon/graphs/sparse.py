"""Products with the adjacency matrix, in time and memory linear in nodes plus edges."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import custom_vmap

from jaxdmon.graphs import bundles, cpu_loops
from jaxdmon.graphs.cpu_loops import Kernel
from jaxdmon.graphs.edges import Edges


def lookup(table: Array, index: Array) -> Array:
    """`table[index]` without the cost of bounds checks."""
    return table.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _add_rows(total: Array, nodes: Array, rows: Array) -> Array:
    return total.at[nodes].add(rows, mode="promise_in_bounds", wrap_negative_indices=False)


def _scatter_product(edges: Edges, values: Array, ways: int = 2) -> Array:
    total = jnp.zeros_like(values)
    ends = edges.senders, edges.receivers
    for source, target in (ends, ends[::-1])[:ways]:
        total = _add_rows(total, target, edges.weigh(lookup(values, source)))
    return total


def _gather_agreement(edges: Edges, values: Array) -> Array:
    return edges.weigh(lookup(values, edges.senders) * lookup(values, edges.receivers)).sum(0)


def _for_this_device(loop: Callable, parallel: Callable) -> Callable:
    """A CPU loops over the edges. Accelerators, and `vmap` over graphs, get the parallel form."""

    @custom_vmap
    def chosen(*arrays: Any) -> Any:
        def looped(*arrays: Any) -> Any:
            return loop(*arrays).reshape(jax.eval_shape(parallel, *arrays).shape)

        return lax.platform_dependent(*arrays, cpu=looped, default=parallel)

    @chosen.def_vmap
    def _(size: int, batched: list[Any], edges: Edges, values: Array, *rest: Any) -> tuple:
        if any(jax.tree.leaves((batched[0], batched[2:]))):
            axes = jax.tree.map(lambda is_batched: 0 if is_batched else None, tuple(batched))
            return jax.vmap(parallel, axes)(edges, values, *rest), True
        # Many sets of values on one graph are just more columns.
        _, nodes, columns, *variants = values.shape
        wide = values.swapaxes(0, 1).reshape(nodes, size * columns, *variants)
        result = chosen(edges, wide, *rest)
        axis = result.ndim - len(variants) - 1
        result = result.reshape(*result.shape[:axis], size, columns, *result.shape[axis + 1 :])
        return jnp.moveaxis(result, axis, 0), True

    def kernel(edges: Edges, values: Array, *rest: Any) -> Any:
        return (chosen if len(edges.senders) * values.size else parallel)(edges, values, *rest)

    return kernel


_fill = _for_this_device(bundles.fill_in_a_loop, bundles.fill_by_sorting)
_bundled_product = _for_this_device(bundles.product_in_a_loop, bundles.product_in_parallel)
_listed_product = _for_this_device(cpu_loops.product, _scatter_product)
_one_way = _for_this_device(cpu_loops.one_way_product, partial(_scatter_product, ways=1))
_agreement = _for_this_device(cpu_loops.agreement, _gather_agreement)


def bundled(edges: Edges, nodes: int) -> Edges:
    """Ready for many products. Their weights may still change, and they may be `narrowed`."""
    if edges.bundles is not None or not bundles.pays(edges, nodes):
        return edges
    return edges._replace(bundles=_fill(lax.stop_gradient(edges), jnp.zeros(nodes)))


def narrowed(edges: Edges, start: Array, stop: Array) -> Edges:
    """To other windows. A single graph's products read every slot of its bundles, so those go."""
    kept = edges.bundles if edges.start.ndim and start.ndim else None
    return edges._replace(start=start, stop=stop, bundles=kept)


def _product(edges: Edges, values: Array) -> Array:
    return (_listed_product if edges.bundles is None else _bundled_product)(edges, values)


def scaled_product(edges: Edges, values: Array, scale: Array) -> Array:
    """A @ (scale x values). Values that all variants share are not first spread over them."""
    if edges.bundles is not None and edges.start.ndim and values.shape[-1] == 1:
        return _bundled_product(edges, values, scale)
    return product(edges, scale[:, None] * values)


def _edge_cotangent(edges: Edges, left: Array, right: Array) -> Edges:
    """The gradient of Σ left · (A right) with respect to the weights."""
    gradient = None
    if edges.weights is not None:
        pairs = lookup(left, edges.senders) * lookup(right, edges.receivers)
        pairs += lookup(left, edges.receivers) * lookup(right, edges.senders)
        gradient = edges._replace(weights=None).weigh(pairs).sum(tuple(range(1, pairs.ndim)))
    return Edges(None, None, gradient, None, None)  # type: ignore[arg-type]


def _with_gradient(forward: Callable, backward: Callable) -> Callable[[Kernel], Kernel]:
    def attach(kernel: Kernel) -> Kernel:
        differentiable = jax.custom_vjp(kernel)
        differentiable.defvjp(forward, backward)
        return differentiable

    return attach


def _product_forward(edges: Edges, values: Array) -> tuple[Array, tuple[Edges, Array]]:
    return product(edges, values), (edges, values)


def _product_backward(saved: tuple[Edges, Array], upstream: Array) -> tuple[Edges, Array]:
    edges, values = saved
    return _edge_cotangent(edges, upstream, values), product(edges, upstream)


@_with_gradient(_product_forward, _product_backward)
def product(edges: Edges, values: Array) -> Array:
    """A @ values. A is symmetric, so the gradient is the same product."""
    return _product(edges, values)


def _quadratic_forward(edges: Edges, values: Array) -> tuple[Array, tuple[Edges, Array, Array]]:
    spread = product(edges, values)
    return (values * spread).sum(0), (edges, values, spread)


def _quadratic_backward(saved: tuple[Edges, Array, Array], upstream: Array) -> tuple[Edges, Array]:
    edges, values, spread = saved
    return _edge_cotangent(edges, upstream * values, values), 2 * upstream * spread


@_with_gradient(_quadratic_forward, _quadratic_backward)
def quadratic(edges: Edges, values: Array) -> Array:
    """The diagonal of valuesᵀ A values. One product serves both its value and its gradient."""
    return 2 * _agreement(edges, values)


def _sent_backward(edges: Edges, upstream: Array) -> tuple[None, Array]:
    turned = edges._replace(senders=edges.receivers, receivers=edges.senders)
    return None, _one_way(turned, upstream)


@_with_gradient(lambda edges, values: (_one_way(edges, values), edges), _sent_backward)
def _sent(edges: Edges, values: Array) -> Array:
    """What each receiver gets from its senders."""
    return _one_way(edges, values)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SparseMatrix:
    """Attributes that are mostly zero."""

    entries: Edges  # from its column to its row
    shape: tuple[int, int] = field(metadata={"static": True})

    def __matmul__(self, dense: Array) -> Array:
        rows = self.shape[0]
        return _sent(self.entries, jnp.pad(dense, ((0, max(rows - len(dense), 0)), (0, 0))))[:rows]


def degrees(edges: Edges, nodes: int) -> Array:
    return product(edges, jnp.ones((nodes, 1, *edges.start.shape)))[:, 0]


def binned(edges: Edges, bins: Array, count: int) -> Array:
    """[count, *variants]: the weight of the edges in each of their `bins`."""
    ones = jnp.ones((count, 1, *edges.start.shape))
    return _one_way(edges._replace(senders=0 * bins, receivers=bins), ones)[:, 0]


def prefix_degrees(edges: Edges, nodes: int, cuts: Array) -> Array:
    """[cuts, nodes]: degrees from the edges before each of the `cuts`, in one pass.

    The degrees of any window between two cuts are then a difference of two rows.
    """
    ordered, method = jnp.sort(cuts), search_method(len(cuts))
    segment = jnp.searchsorted(ordered, jnp.arange(len(edges.senders)), "right", method=method)
    weights = jnp.ones(segment.shape) if edges.weights is None else edges.weights
    counts = jnp.zeros((len(cuts) + 1) * nodes)
    for ends in (edges.senders, edges.receivers):
        counts = _add_rows(counts, segment * nodes + ends, weights)

    def row_by_row(rows: Array) -> Array:
        return lax.scan(lambda total, row: (total + row,) * 2, jnp.zeros(nodes), rows)[1]

    running = lax.platform_dependent(counts.reshape(-1, nodes), cpu=row_by_row, default=lax.cumsum)
    return lookup(running, jnp.searchsorted(ordered, cuts, "left", method=method))


def first_places(chosen: Array, size: int) -> Array:
    """Of the first `size` that are chosen, and then the length of the list."""

    def parallel(chosen: Array) -> Array:
        return jnp.searchsorted(chosen.cumsum(), 1 + jnp.arange(size), method="scan_unrolled")

    @custom_vmap
    def find(chosen: Array) -> Array:
        loop = partial(cpu_loops.first_places, size=size)
        return lax.platform_dependent(chosen, cpu=loop, default=parallel)

    find.def_vmap(lambda _, __, chosen: (jax.vmap(parallel)(chosen), True))
    return find(chosen)


def search_method(length: int) -> str:
    """The fastest way for `jnp.searchsorted` to look through a table of this length."""
    return "compare_all" if length <= 32 else "scan_unrolled"
