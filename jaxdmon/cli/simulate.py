"""`jaxdmon simulate`, a Hydra application."""

import argparse
import hashlib
import os
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from jaxdmon.cli.hydra_errors import explain
from jaxdmon.simulation.counts import check_counts
from jaxdmon.support.checks import InputError, require, require_known
from jaxdmon.support.plugins import load
from jaxdmon.support.settings import config_folder
from jaxdmon.support.wording import markdown

MOST_PRINTED_ROWS = 20
_FLAGS_WITH_VALUES = {
    *("-cn", "--config-name", "-cd", "--config-dir", "-cp", "--config-path"),
    *("-c", "--cfg", "-p", "--package", "-i", "--info", "-sc", "--shell-completion"),
}

Job = dict[str, Any]


def hydras_folder(settings: Any) -> str | None:
    """Whichever of Hydra's own two the user has set."""
    return next((str(one) for one in (settings.sweep.dir, settings.run.dir) if one != "."), None)


def as_job(config: DictConfig) -> Job:
    return {
        str(key): OmegaConf.to_container(value, resolve=True)
        if OmegaConf.is_config(value)
        else value
        for key, value in config.items()
        if key != "hydra"
    }


def flatten(job: Mapping[str, Any]) -> dict[str, Any]:
    """`{"chart": {"name": "ewma", "alpha": 0.2}}` as `{"chart": "ewma", "chart.alpha": 0.2}`."""
    flat: dict[str, Any] = {}
    for key, value in job.items():
        if isinstance(value, dict):
            flat |= {key if at == "name" else f"{key}.{at}": item for at, item in value.items()}
        else:
            flat[key] = value
    return flat


def _shared(jobs: Sequence[Job], key: str) -> Any:
    first, *others = (job.pop(key, None) for job in jobs)
    require(all(other == first for other in others), f"{key} is the same for a whole study")
    return first


def _run(jobs: Sequence[Job], out: str | None, plugins: Sequence[Any]) -> None:
    from jaxdmon import Cluster, run_study
    from jaxdmon.simulation.cells import make_cells
    from jaxdmon.simulation.engine.placement import Compute
    from jaxdmon.simulation.study.tables import PAPERS, measures

    configured, compute, cluster = (_shared(jobs, key) for key in ("out", "compute", "cluster"))
    require_known(flatten({"compute": compute}), flatten({"compute": vars(Compute())}))
    cells = make_cells([*map(flatten, jobs)], plugins)
    if out is None:
        digest = hashlib.sha256(repr([cell.flat() for cell in cells]).encode()).hexdigest()[:8]
        out = f"runs/{digest}" if configured is None else str(configured)
    if cluster:
        cluster = Cluster(cluster.pop("name", None), cluster.pop("jobs", None), cluster)
    study = run_study(cells, out, compute=Compute(**compute), cluster=cluster or None)
    if len(study.cells) <= MOST_PRINTED_ROWS:
        is_timed = "scenario.start" in study.labels.swept
        shown = (*PAPERS, *["false_alarm_rate"] * is_timed)
        print(markdown(*measures(study, "", range(len(study.cells)), shown)[1:]))
    made = sorted(path.name for path in study.path.iterdir() if not path.name.startswith("."))
    print(f"{study.path}: {', '.join(made)}")


def for_any_choice(override: str) -> str:
    """Hydra would refuse a key that some cells of a sweep lack. `make_cells` sorts those out."""
    return re.sub(r"^(method|chart|encoder|scenario|graph)\.", r"++\g<0>", override)


def _separate(arguments: Sequence[str]) -> tuple[list[str], str | None]:
    """Hydra's arguments, and `out`, which Hydra's grammar would refuse or misread."""
    flags, overrides, out = [], [], None
    for previous, argument in zip(["", *arguments], arguments, strict=False):
        if argument.startswith("-") or previous in _FLAGS_WITH_VALUES:
            flags.append(argument)
        elif given := re.fullmatch(r"\+{0,2}out=(.*)", argument, re.DOTALL):
            require(out is None, "out is given twice")
            out = given[1]
        else:
            require("=" in argument or argument[:1] == "~", f"{argument!r} is not key=value")
            overrides.append(argument)
    require("--out" not in flags, "give the folder as out=DIR")
    if {"-m", "--multirun", "-cn", "--config-name"} & {flag.partition("=")[0] for flag in flags}:
        overrides = [*map(for_any_choice, overrides)]
    # argparse takes overrides only in one run, and completion has its own after its flag.
    return [*flags, *overrides] if {"-sc", "--shell-completion"} & {*flags} else [
        *overrides,
        *flags,
    ], out


def simulate(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--plugins", "--scenarios", action="append")
    ours, others = parser.parse_known_args(arguments)
    for_hydra, out = _separate(others)
    if plugins := load(ours.plugins):
        from jaxdmon.cli.own_choices import offer

        offer(plugins)
    jobs: list[Job] = []

    @hydra.main(str(config_folder("conf")), "config", version_base="1.3")
    def collect(config: DictConfig | list[Job]) -> None:
        """A single run comes as a config, and a multirun as all of its jobs at once."""
        if isinstance(config, DictConfig):
            out = hydras_folder(HydraConfig.get()) if config.out is None else config.out
            config = [as_job(config) | {"out": out}]
        jobs.extend(config)

    sys.argv[1:] = for_hydra
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises, where it would print and exit
    try:
        collect()
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        raise InputError(explain(error, config_folder("sweeps"))) from None
    for job in jobs:
        check_counts(job)  # before JAX is imported
    if jobs:
        _run(jobs, out, plugins)
