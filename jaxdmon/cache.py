"""JAX's persistent compilation cache, wherever the user has not set it up otherwise."""

import os

import jax
import platformdirs
from jax.experimental.compilation_cache import compilation_cache


def enable_compilation_cache() -> None:
    settings = jax.config.values
    if (
        not settings["jax_enable_compilation_cache"]
        or settings["jax_compilation_cache_dir"] is not None
    ):
        return
    folder = platformdirs.user_cache_path("jaxdmon") / "compiled"
    try:
        # Whoever can write to the cache can run code, so it is the user's alone.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return  # a read-only home costs only the compilation
    jax.config.update("jax_compilation_cache_dir", str(folder))
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
    compilation_cache.reset_cache()  # JAX looks for a cache only once, at its first compilation
