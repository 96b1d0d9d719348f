"""Compiled programs in the user's cache folder.

JAX's own cache is one setting for the whole process, which belongs to the user's program.
"""

import hashlib
import os
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental.serialize_executable import deserialize_and_load, serialize
from jax.stages import Compiled, Lowered
from jaxlib import xla_client

from jaxdmon.runtime.machine import cache_folder
from jaxdmon.support.files import write_whole

MOST_BYTES = 1 << 28


def _file(lowered: Lowered, options: dict[str, Any], devices: list) -> Path | None:
    settings, text = jax.config.values, lowered.as_text()
    is_ours = settings["jax_enable_compilation_cache"] and not settings["jax_compilation_cache_dir"]
    # A callback's address in Python holds for one process.
    if not is_ours or "callback" in text or (folder := cache_folder("compiled")) is None:
        return None
    hardware = xla_client.get_topology_for_devices(devices).fingerprint(), [d.id for d in devices]
    effort = [item for item in sorted(settings.items()) if "optimization" in item[0]]
    versions = jax.__version__, jax.lib.__version__, devices[0].client.platform_version
    flags = [os.environ.get(name) for name in ("XLA_FLAGS", "LIBTPU_INIT_ARGS")]
    types = [
        (one.shape, one.dtype) for one in jax.tree.leaves((lowered.args_info, lowered.out_info))
    ]
    key = hashlib.blake2b(repr((options, hardware, effort, versions, flags, types)).encode())
    key.update(text.encode())
    constants: Any = lowered._lowering.const_args  # JAX 0.12 keeps large ones out of the text
    for constant in constants:
        if jax.dtypes.issubdtype(constant.dtype, jax.dtypes.prng_key):
            constant = jax.random.key_data(constant)
        key.update(np.asarray(constant).tobytes())
    return folder / key.hexdigest()[:40]


def _trim(folder: Path) -> None:
    """Those that were used longest ago go first."""
    files, total = [(file.stat(), file) for file in folder.iterdir()], 0
    for facts, file in sorted(files, key=lambda one: -one[0].st_mtime):
        if (total := total + facts.st_size) > MOST_BYTES:
            file.unlink()


def stored(
    compiler: Callable[..., Compiled], lowered: Lowered, options: dict[str, Any], devices: list
) -> Compiled:
    """Whatever goes wrong with the cache costs only time, and a damaged entry is replaced."""
    if (file := _file(lowered, options, devices)) is None:
        return compiler(lowered, options)
    with suppress(OSError, zlib.error, pickle.UnpicklingError, jax.errors.JaxRuntimeError):
        content = zlib.decompress(file.read_bytes())  # which checks a sum
        os.utime(file)
        trees = lowered.in_tree, lowered.out_tree
        return deserialize_and_load(content, *trees, devices[0].client, devices)
    program = compiler(lowered, options)
    with suppress(OSError, ValueError, NotImplementedError, pickle.PicklingError):
        write_whole(file, zlib.compress(serialize(program)[0], 1))
        _trim(file.parent)
    return program
