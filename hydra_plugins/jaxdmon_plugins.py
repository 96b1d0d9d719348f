"""Hydra takes plugins only from this namespace."""

from jaxdmon.cli import hydra_plugin


class GatheringSweeper(hydra_plugin.GatheringSweeper):
    pass


class NamedStudies(hydra_plugin.NamedStudies):
    pass
