"""Computing the replications that a folder still lacks."""

from collections.abc import Callable, Sequence

from jaxdmon.io.study_folder import StudyFolder
from jaxdmon.simulation.engine import replicate
from jaxdmon.simulation.hardware import Compute, describe_devices, lay_out
from jaxdmon.simulation.sharing import Group
from jaxdmon.study.cache import enable_compilation_cache

Missing = dict[int, list[int]]  # replication numbers, by group


def find_missing(folder: StudyFolder, groups: Sequence[Group]) -> Missing:
    missing = {
        index: [number for number in range(group.replications) if not folder.has(index, number)]
        for index, group in enumerate(groups)
    }
    return {index: numbers for index, numbers in missing.items() if numbers}


def count(missing: Missing) -> int:
    return sum(map(len, missing.values()))


def compute_missing(
    folder: StudyFolder,
    groups: Sequence[Group],
    missing: Missing,
    compute: Compute,
    advance: Callable[[int], object] = lambda _: None,
) -> dict[str, object]:
    """Returns the devices that did the work."""
    enable_compilation_cache()
    for index, numbers in missing.items():
        layout = lay_out(groups[index], compute, len(numbers))
        for number, replication in replicate(groups[index], numbers, layout):
            folder.write(index, number, replication)
            advance(1)
    return describe_devices()
