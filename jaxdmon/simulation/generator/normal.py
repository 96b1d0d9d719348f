"""Standard normals, independent or in series."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

# Of erf⁻¹(x) / x in single precision (Giles 2010), in w = -log(1 - x²), from the highest power.
_BODY = (
    *(2.81022636e-08, 3.43273939e-07, -3.5233877e-06, -4.39150654e-06, 0.00021858087),
    *(-0.00125372503, -0.00417768164, 0.246640727, 1.50140941),
)
_TAILS = (
    *(-0.000200214257, 0.000100950558, 0.00134934322, -0.00367342844, 0.00573950773),
    *(-0.0076224613, 0.00943887047, 1.00167406, 2.83297682),
)


def normal(key: Array, shape: tuple[int, ...]) -> Array:
    """`jax.random.normal` up to rounding. Its `log1p` costs a CPU three times as much as `log`."""
    x = jax.random.uniform(key, shape, np.float32, np.nextafter(np.float32(-1), 0), 1)
    w = -jnp.log((1 - x) * (1 + x))
    is_body = w < 5
    w, total = jnp.where(is_body, w - 2.5, jnp.sqrt(w) - 3), jnp.zeros(shape, np.float32)
    for body, tail in zip(_BODY, _TAILS, strict=True):
        total = total * w + jnp.where(is_body, body, tail)
    return 2**0.5 * total * x


def autoregressive(noise: Array, memory: float) -> Array:
    """An AR(1) series of variance 1 from standard normals, of which the first only starts it."""
    kept, fresh = jnp.array([memory, (1 - memory**2) ** 0.5])  # outside the loop, to be lifted
    return lax.scan(lambda old, new: (kept * old + fresh * new,) * 2, noise[0], noise[1:])[1]
