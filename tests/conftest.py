import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from jaxdmon.__main__ import TUNABLES
from jaxdmon.cli.main import tune_process

# Tests and the processes that they start share compiled programs, away from the user's cache.
if "JAXDMON_TEST_CACHE" not in os.environ:
    os.environ["JAXDMON_TEST_CACHE"] = tempfile.mkdtemp(prefix="jaxdmon-tests-")
os.environ["XDG_CACHE_HOME"] = os.environ["JAXDMON_TEST_CACHE"]
os.environ.setdefault("JAX_PLATFORMS", "cpu")
os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "true"  # stages still ask for their own
os.environ["GLIBC_TUNABLES"] = TUNABLES  # for the workers
tune_process()

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_sessionstart():
    """What tests compile themselves takes a third less time with JAX 0.10's older emitters."""
    import jax

    with pytest.MonkeyPatch.context() as patch:  # XLA reads its flags once
        if jax.__version_info__ < (0, 11):
            patch.setenv("XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false")
        jax.numpy.ones(2) + 1


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests share their traced programs within a worker, so files with the same ones go to one."""
    kin = {"test_local": "test_moving", "test_report": "test_moving", "test_saved": "test_monitor"}
    # The slowest go first, so that the workers end together.
    slow = "protocol monitor docs command calibrated_studies moving accelerators scan detector"
    order = {f"test_{name}": place for place, name in enumerate(slow.split())}
    groups = {item: kin.get(item.path.stem, item.path.stem) for item in items}
    items.sort(key=lambda item: order.get(groups[item], len(order)))
    for item in items:
        item.add_marker(pytest.mark.xdist_group(groups[item]))


def pytest_unconfigure(config):
    if not hasattr(config, "workerinput"):
        import shutil

        shutil.rmtree(os.environ["JAXDMON_TEST_CACHE"], ignore_errors=True)


@pytest.fixture
def command(tmp_path):
    """Runs `jaxdmon` in an empty folder."""

    def run(*arguments, check=True, wait=True, **environment):
        line = [Path(sys.executable).with_name("jaxdmon"), *map(str, arguments)]
        options = {"cwd": tmp_path, "env": os.environ | environment, "text": True}
        del options["env"]["GLIBC_TUNABLES"]  # it starts as a user's does
        if not wait:
            return subprocess.Popen(line, stderr=subprocess.PIPE, **options)
        finished = subprocess.run(line, capture_output=True, **options)
        assert not check or finished.returncode == 0, finished.stderr
        return finished

    return run


class BagOfWords:
    """Stands in for a sentence model."""

    max_seq_length, revision = 128, "a" * 40

    def __init__(self):
        self.seen = []

    def encode(self, texts, normalize_embeddings):
        self.seen += texts

        def vector(word):
            return np.random.default_rng(list(word.encode())).normal(size=24)

        sums = np.array([sum(map(vector, text.split())) for text in texts])
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)


@pytest.fixture
def text_model(monkeypatch, tmp_path):
    model = BagOfWords()
    monkeypatch.setattr("jaxdmon.data.embeddings._load", lambda name: model)
    monkeypatch.setattr("jaxdmon.data.embeddings._revision", lambda name: model.revision)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return model


@pytest.fixture(scope="session", autouse=True)
def unoptimised():
    """Tests compile many programs and run each a few times. Commands in a process of their own,
    and tests that ask for `optimised`, keep each stage's own compiler options."""
    from jaxdmon.runtime import programs

    own, quick = programs.Runner.options, dict(programs.FAST_TO_COMPILE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(programs.Runner, "options", lambda *given: own(*given) | quick)
        yield own


@pytest.fixture
def optimised(unoptimised, monkeypatch):
    from jaxdmon.runtime import programs

    programs._program.cache_clear()
    monkeypatch.setattr(programs.Runner, "options", unoptimised)


@pytest.fixture
def main(monkeypatch, tmp_path):
    """Runs `jaxdmon` in an empty folder and in this process. Returns its exit status."""
    from jaxdmon.cli import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HYDRA_FULL_ERROR", "1")
    # Hydra resets logging, whereupon absl closes the stream that pytest lent it.
    monkeypatch.setattr("logging.config.dictConfig", lambda _: None)
    monkeypatch.setattr(main, "tune_process", lambda: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["jaxdmon", *map(str, arguments)])
        return main.main()

    return run


@pytest.fixture
def file(tmp_path):
    """Writes one. The usual name would be a glob, if it were taken for one."""

    def write(content, name="events [1].csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.fixture(autouse=True)
def undrawn(request, monkeypatch):
    """A study's figures are built in every test, but rendered only in those marked `drawn`."""
    if not request.node.get_closest_marker("drawn"):
        name = "jaxdmon.simulation.study.outputs.write_figure"
        monkeypatch.setattr(name, lambda path, **_: path.touch())
