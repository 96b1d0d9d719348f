"""Compiled programs in the user's cache folder.

JAX's own cache is one setting for the whole process, which belongs to the user's program. It also
needs a program to be traced first, which takes as long as compiling a small one.
"""

import hashlib
import io
import os
import pickle
import sys
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.experimental.serialize_executable import deserialize_and_load, serialize
from jax.stages import Compiled, Lowered
from jaxlib import xla_client

from jaxdmon.runtime.machine import cache_folder
from jaxdmon.support.files import write_whole

MOST_BYTES = 1 << 28
_LIBRARIES = "jax", "jaxlib", "flax", "optax", "jraph", "numpy", "scipy"
_KNOWN_CODE = "jaxdmon", "jax", "jaxlib", "numpy", "builtins", "collections", "copyreg"
# What goes wrong with the cache costs only time.
_UNSTORABLE = pickle.PicklingError, AttributeError, TypeError, ValueError, NotImplementedError


def _digest(parts: Iterable[bytes]) -> str:
    key = hashlib.blake2b(digest_size=20)
    for part in parts:
        key.update(part)
    return key.hexdigest()


# Read as the code is imported, since it may be edited or upgraded while this process runs.
_SOURCE = _digest(map(Path.read_bytes, sorted(Path(__file__).parents[1].rglob("*.py"))))


class _Recipe(pickle.Pickler):
    """Refuses a user's code, which may do something else under the same name."""

    def reducer_override(self, part: Any) -> Any:
        is_code = isinstance(part, type | FunctionType)
        if is_code and str(part.__module__).partition(".")[0] not in _KNOWN_CODE:
            raise pickle.PicklingError
        return NotImplemented


def _file(parts: list[bytes], options: dict[str, Any], devices: list) -> Path | None:
    settings = jax.config.values
    is_ours = settings["jax_enable_compilation_cache"] and not settings["jax_compilation_cache_dir"]
    if not is_ours or (folder := cache_folder("compiled")) is None:
        return None
    hardware = xla_client.get_topology_for_devices(devices).fingerprint(), [d.id for d in devices]
    versions = jax.__version__, jax.lib.__version__, devices[0].client.platform_version
    flags = [os.environ.get(name) for name in ("XLA_FLAGS", "LIBTPU_INIT_ARGS")]
    setting = repr((options, hardware, sorted(settings.items()), versions, flags, _SOURCE))
    return folder / _digest([setting.encode(), *parts])


def file_by_recipe(recipe: Any, options: dict[str, Any], devices: list) -> Path | None:
    """It names the file and the form of a program that this package alone makes."""
    pickler = _Recipe(content := io.BytesIO())
    pickler.fast = True  # equal values give equal bytes, whether or not they are one object
    versions = [getattr(sys.modules.get(name), "__version__", None) for name in _LIBRARIES]
    with suppress(*_UNSTORABLE):
        pickler.dump((recipe, versions))
        return _file([content.getvalue()], options, devices)
    return None


def text_of(lowered: Lowered) -> str | None:
    """A digest of all that the program does."""
    if "callback" in (text := lowered.as_text()):  # its address in Python holds for one process
        return None
    leaves = jax.tree.leaves((lowered.args_info, lowered.out_info))
    parts = [text.encode(), repr([(one.shape, one.dtype) for one in leaves]).encode()]
    constants: Any = lowered._lowering.const_args  # JAX 0.12 keeps large ones out of the text
    for constant in constants:
        if jax.dtypes.issubdtype(constant.dtype, jax.dtypes.prng_key):
            constant = jax.random.key_data(constant)
        parts.append(np.asarray(constant).tobytes())
    return _digest(parts)


def file_by_text(text: str | None, options: dict[str, Any], devices: list) -> Path | None:
    return _file([text.encode()], options, devices) if text else None


class Form(NamedTuple):
    """Of a program's arguments and results."""

    arguments: Any
    results: Any
    shapes: list[tuple]  # of the results, with their types

    @classmethod
    def of(cls, lowered: Lowered) -> "Form":
        shapes = [(one.shape, one.dtype) for one in jax.tree.leaves(lowered.out_info)]
        return cls(lowered.in_tree, lowered.out_tree, shapes)


def read(file: Path | None) -> Any:
    with suppress(OSError, zlib.error):
        if file:
            entry = pickle.loads(zlib.decompress(file.read_bytes()))  # which checks a sum
            os.utime(file)
            return entry
    return None


@cache
def _bind_lapack() -> None:
    """JAX does so when it first lowers a call to it. A loaded program would crash without."""
    jax.jit(jax.lax.linalg.eigh).lower(np.eye(2, dtype=np.float32))


def loaded(file: Path | None, form: Form, devices: list) -> Compiled | None:
    with suppress(pickle.UnpicklingError, jax.errors.JaxRuntimeError):
        if content := read(file):
            _bind_lapack()
            return deserialize_and_load(content, *form[:2], devices[0].client, devices)
    return None


def _trim(folder: Path) -> None:
    """Those that were used longest ago go first."""
    files, total = [(file.stat(), file) for file in folder.iterdir()], 0
    for facts, file in sorted(files, key=lambda one: -one[0].st_mtime):
        if (total := total + facts.st_size) > MOST_BYTES:
            file.unlink()


def write(file: Path | None, entry: Any) -> None:
    with suppress(OSError, *_UNSTORABLE):
        if file:
            content = serialize(entry)[0] if isinstance(entry, Compiled) else entry
            write_whole(file, zlib.compress(pickle.dumps(content), 1))
            _trim(file.parent)
