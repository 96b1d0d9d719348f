"""What this process may use: cores, memory, and the user's cache folder."""

import os
from pathlib import Path

import platformdirs
import psutil

CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def cores() -> int:
    """Within the affinity and a container's quota."""
    import loky

    return loky.cpu_count()


def usable_bytes() -> int:
    """The machine's, or less in a container or a Slurm job, by any enclosing group."""
    limits = [psutil.virtual_memory().total]
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        group = Path(line.split(":", 2)[2].lstrip("/"))
        for folder in (group, *group.parents):
            newer, older = CGROUPS / folder, CGROUPS / "memory" / folder
            for file in (newer / "memory.max", older / "memory.limit_in_bytes"):
                if file.exists() and (limit := file.read_text().strip()).isdigit():
                    limits.append(int(limit))
    return min(limits)


def cache_folder(name: str) -> Path | None:
    """None for a read-only home, which costs only time."""
    folder = platformdirs.user_cache_path("jaxdmon") / name
    try:
        # Whoever can write to the cache can run code, so it is the user's alone.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return None
    return folder


def enable_compilation_cache() -> None:
    import jax
    from jax.experimental.compilation_cache import compilation_cache

    settings = jax.config.values
    is_ours = settings["jax_enable_compilation_cache"] and not settings["jax_compilation_cache_dir"]
    if not is_ours or (folder := cache_folder("compiled")) is None:
        return
    jax.config.update("jax_compilation_cache_dir", str(folder))
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
    compilation_cache.reset_cache()  # JAX looks for a cache only once, at its first compilation
