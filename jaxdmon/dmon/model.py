"""DMoN: a graph network that assigns nodes to communities (the paper's Eq 3)."""

from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxdmon.graphs import Graph, Snapshot, as_snapshot
from jaxdmon.graphs.sparse import SparseMatrix
from jaxdmon.runtime.programs import PRECISION

Parameters = Any


@jax.custom_vjp
def _mix(values: Array, weights: Array) -> Array:
    """Weights are [outputs, inputs], the order whose gradient is fastest on a CPU."""
    return jnp.einsum("ni...,oi->no...", values, weights, precision=PRECISION)


def _mix_backward(saved: tuple[Array, Array], upstream: Array) -> tuple[Array, Array]:
    # XLA would fold the transposition into the product, which its fast library then refuses.
    (values, weights), turned = saved, jax.lax.optimization_barrier(upstream.swapaxes(0, 1))
    gradient = jnp.einsum("on...,ni...->oi", turned, values, precision=PRECISION)
    return _mix(upstream, weights.T), gradient


_mix.defvjp(lambda *given: (_mix(*given), given), _mix_backward)


def _selu(x: Array) -> Array:
    """`nn.selu` with exp - 1 for expm1, which takes twice as long on a CPU."""
    negative = 1.6732632423543772 * (jnp.exp(jnp.where(x > 0, 0, x)) - 1)
    return 1.0507009873554805 * jnp.where(x > 0, x, negative)


class Convolution(nn.Module):
    """SELU(ÃXW + XW' + b)."""

    width: int

    @nn.compact
    def __call__(
        self, snapshot: Snapshot, values: Array, smoothed: Array | None = None, prior: Any = None
    ) -> Array:
        """A `prior` is added to both XW and XW'."""
        shape = (self.width, values.shape[1])
        neighbours = self.param("neighbours", nn.initializers.xavier_uniform(), shape)
        own = self.param("own", nn.initializers.xavier_uniform(), shape)
        bias = self.param("bias", nn.initializers.zeros, (1, self.width))

        def per_variant(array: Array) -> Array:
            return jnp.expand_dims(array, range(array.ndim, snapshot.degree.ndim + 1))

        if smoothed is not None:
            return _selu(_mix(smoothed, neighbours) + _mix(values, own) + bias)
        # Mixing first leaves fewer columns to move along the edges, and one pass serves both.
        both = jnp.vstack([neighbours, own])
        mixed = values @ both.T if isinstance(values, SparseMatrix) else _mix(values, both)
        sent, kept = jnp.split(per_variant(mixed), 2, axis=1)
        sent, kept = (sent, kept) if prior is None else (sent + prior, kept + prior)
        return _selu(snapshot.propagate(sent) + kept + per_variant(bias))


class DMoN(nn.Module):
    """Maps a jraph graph to a soft assignment of its nodes to `k` communities."""

    k: int = 4
    hidden: Sequence[int] = ()
    dropout: float = 0.5
    encoder: Any = None  # a Flax module that gives each node a row, in place of the convolutions

    def __call__(self, graph: Graph, train: bool = False) -> Array:
        return nn.softmax(self.logits(graph, train), axis=1)

    @nn.compact
    def logits(
        self,
        graph: Graph,
        train: bool = False,
        dropout: Any = None,
        used: Any = None,
        prior: Any = None,
    ) -> Array:
        """`dropout` and the communities that are `used` may be traced, for `vmap` to try several.

        A `prior` is what else is known of each node's community, for a model of one layer.
        """
        snapshot = as_snapshot(graph)
        values, smoothed = snapshot.attributes, snapshot.smoothed
        if self.encoder is not None:
            values = nn.Dense(self.k, name="head")(self.encoder(snapshot, train))
        else:
            for depth, width in enumerate((*self.hidden, self.k)):
                values = Convolution(width, name=f"layer_{depth}")(
                    snapshot, values, smoothed, prior
                )
                smoothed = None
        if train and (dropout is not None or self.dropout):
            keep = 1 - (self.dropout if dropout is None else dropout)
            kept = jax.random.bernoulli(self.make_rng("dropout"), keep, values.shape)
            values = jnp.where(kept, values / keep, 0)
        if used is not None:
            values = jnp.where(jnp.expand_dims(used, range(1, values.ndim - 1)), values, -1e4)
        return values


def attribute_basis(parameters: Parameters) -> tuple[Array, Parameters]:
    """An orthonormal basis B of all that the model sees of the attributes, and parameters that
    give on X @ B what the original ones give on X."""
    layers = parameters["params"]
    first = layers["layer_0"]
    basis, reduced = jnp.linalg.qr(jnp.concatenate([first["neighbours"], first["own"]]).T)
    neighbours, own = jnp.split(reduced.T, 2)
    return basis, {"params": {**layers, "layer_0": {**first, "neighbours": neighbours, "own": own}}}
