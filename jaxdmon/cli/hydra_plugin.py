"""Hydra plugins: a sweeper that hands over all jobs at once, and the path to the named studies."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Transformer
from hydra.plugins.search_path_plugin import SearchPathPlugin
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, RunMode, TaskFunction
from omegaconf import DictConfig, OmegaConf

from jaxdmon.cli.simulate import Job, as_job, for_any_choice, hydras_folder
from jaxdmon.support.checks import MOST_CELLS, combinations, require
from jaxdmon.support.settings import config_folder


class NamedStudies(SearchPathPlugin):
    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        ours = f"{config_folder('conf')}"
        # Hydra loads plugins into every application, and the others must not see these.
        if any(entry.path.endswith(ours) for entry in search_path.get_path()):
            search_path.append("jaxdmon", f"file://{config_folder('sweeps')}")


class GatheringSweeper(Sweeper):
    """Hydra's own sweeper composes each job anew, which takes longer than a whole grid runs.

    This one composes once for each choice of config groups, and sets plain values on the result.
    """

    config: DictConfig

    def __init__(self, params: Any = None, cases: Any = None, **_: Any) -> None:
        """`cases` has lists of them by name. Each case is overrides, between spaces."""
        self.params = [f"{key}={value}" for key, value in (params or {}).items()]
        self.cases = {
            name: [str(case).split() for case in of] for name, of in (cases or {}).items()
        }

    def setup(
        self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig
    ) -> None:
        self.loader, self.config = hydra_context.config_loader, config
        self.task_function = task_function

    def sweep(self, arguments: list[str]) -> None:
        is_basic = self.config.hydra.runtime.choices["hydra/launcher"] == "basic"
        require(is_basic, "a launcher would run each cell by itself: use cluster=slurm or local")
        self.parser = OverridesParser.create(self.loader)
        # A choice on the command line replaces a list of cases that makes it.
        chosen = {line.partition("=")[0] for line in arguments} & {"method", "scenario"}
        lists = {
            name: cases
            for name, cases in self.cases.items()
            if not any(line.partition("=")[0] in chosen for case in cases for line in case)
        }
        jobs, out = [], hydras_folder(self.config.hydra)
        for cases in combinations(lists):
            jobs += self._jobs([*self.params, *chain(*cases.values()), *arguments])
            require(len(jobs) <= MOST_CELLS, f"a sweep may have at most {MOST_CELLS:,} cells")
        self.task_function([job | {"out": out} if job["out"] is None else job for job in jobs])

    def _parsed(self, line: str) -> Override:
        """Hydra reverses a range wrongly if its step does not divide it, so `sort` gets a list."""

        def listed(call: re.Match) -> str:
            values = self.parser.parse_override(f"key={call[0]}").sweep_string_iterator()
            return f"choice({','.join(islice(values, MOST_CELLS + 1))})"

        line = re.sub(r"range\([^()]*\)", listed, line) if "sort(" in line else line
        return self.parser.parse_override(for_any_choice(line))

    def _values(self, sweep: Override) -> Iterator[Any]:
        """As plain data. Hydra gives that only for a single value, so others are parsed again."""
        for value, text in sweep.sweep_iterator(lambda one: (one, Transformer.encode(one))):  # type: ignore
            is_number = isinstance(value, int | float)
            yield value if is_number else self.parser.parse_override(f"key={text}").value()

    def _jobs(self, lines: list[str]) -> list[Job]:
        # The command line comes last, and so replaces a named study's sweep of the same key.
        overrides = {override.get_key_element(): override for override in map(self._parsed, lines)}
        fixed = [one.input_line or "" for one in overrides.values() if not one.is_sweep_override()]
        swept = {key: item for key, item in overrides.items() if item.is_sweep_override()}
        for item in swept.values():
            require(item.is_discrete_sweep(), f"{item.input_line} is continuous: list its values")
        groups = [key for key in swept if self.loader.get_group_options(swept[key].key_or_group)]
        texts = {key: next(iter(item.sweep_string_iterator()), "") for key, item in swept.items()}
        jobs, composed = [], defaultdict[tuple, DictConfig]()
        for values in combinations({key: self._values(item) for key, item in swept.items()}):
            choices = tuple((key, values.pop(key)) for key in groups)
            if choices not in composed:
                # Composing with each key's first value lets Hydra check that the key exists.
                first = [f"{key}={value}" for key, value in (texts | dict(choices)).items()]
                name = self.config.hydra.job.config_name
                composed[choices] = self.loader.load_configuration(name, fixed + first, RunMode.RUN)
            for key, value in values.items():
                OmegaConf.update(composed[choices], swept[key].key_or_group, value, merge=False)
            jobs.append(as_job(composed[choices]))
        return jobs
