"""JAX's Threefry generator with its rounds unrolled.

The numbers are those of `jax.random.key`. On a CPU JAX runs the rounds as a loop over whole
arrays, which compiles several times slower than the one fused kernel that this gives.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.random import define_prng_impl

_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_PARITY = np.uint32(0x1BD11BDA)


@jax.jit
def _threefry(key: Array, counter: Array) -> tuple[Array, Array]:
    """Threefry-2x32 with 20 rounds (Salmon et al. 2011), of the block (0, counter)."""
    schedule = (key[0], key[1], key[0] ^ key[1] ^ _PARITY)
    left, right = jnp.full(counter.shape, schedule[0]), counter + schedule[1]
    for group in range(1, 6):
        for rotation in _ROTATIONS[(group - 1) % 2]:
            left = lax.add(left, right)
            high = lax.shift_left(right, np.uint32(rotation))
            low = lax.shift_right_logical(right, np.uint32(32 - rotation))
            right = lax.bitwise_xor(lax.bitwise_or(high, low), left)
        left = lax.add(left, schedule[group % 3])
        right = lax.add(right, lax.add(schedule[(group + 1) % 3], np.uint32(group)))
    return left, right


def _fold_in(key: Array, data: Array | int) -> Array:
    counter = jnp.asarray(data, jnp.uint32)[..., None]
    is_left = jnp.arange(2) == 0
    words = jnp.where(is_left, *_threefry(key, jnp.broadcast_to(counter, (*jnp.shape(data), 2))))
    return lax.optimization_barrier(words)


def _counters(shape: tuple[int, ...]) -> Array:
    return lax.iota(jnp.uint32, math.prod(shape))


def _bits(key: Array, width: int, shape: tuple[int, ...]) -> Array:
    left, right = _threefry(key, _counters(shape))
    if width == 64:
        return (left.astype(jnp.uint64) << 32 | right).reshape(shape)
    # The barrier keeps the rounds out of their consumers, which may not vectorise.
    return lax.optimization_barrier(left ^ right).astype(f"uint{width}").reshape(shape)


def _seed(seed: Array) -> Array:
    return jax.random.key_data(jax.random.key(seed, impl="threefry2x32"))


def _split(key: Array, shape: tuple[int, ...]) -> Array:
    return _fold_in(key, _counters(shape).reshape(shape))


# Its functions have names, or no program with such a key could be stored.
_UNROLLED = define_prng_impl(
    key_shape=(2,),
    seed=_seed,
    split=_split,
    random_bits=_bits,
    fold_in=_fold_in,
    name="unrolled_threefry",
    tag="ufry",
)


def as_key(words: Any) -> Array:
    return jax.random.wrap_key_data(words, impl=_UNROLLED)


class Keys(NamedTuple):
    population: Array
    change: Array
    method: Array
    baseline: Array
    monitored: Array
    wander: Array


def replication_key(seed: Array | int, replication: Array | int) -> Array:
    """The root of all of one replication's randomness. The two numbers are its two words."""
    words = jnp.stack([jnp.asarray(seed, jnp.uint32), jnp.asarray(replication, jnp.uint32)])
    return as_key(words)


def replication_keys(seed: Array | int, replication: Array | int) -> Keys:
    """A study and a `Detector` with the same seed so give a method the same key."""
    return Keys._make(jax.random.split(replication_key(seed, replication), len(Keys._fields)))
