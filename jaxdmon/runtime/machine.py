"""What this process may use: cores, memory, and the user's cache folder."""

import os
from pathlib import Path

import platformdirs
import psutil

CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
SHARERS = "JAXDMON_JOBS_HERE"  # how many jobs divide this machine's memory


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
    return min(limits) // int(os.environ.get(SHARERS, 1))


def cache_folder(name: str) -> Path | None:
    """None for a read-only home, which costs only time."""
    folder = platformdirs.user_cache_path("jaxdmon") / name
    try:
        # Whoever can write to the cache can run code, so it is the user's alone.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return None
    return folder
