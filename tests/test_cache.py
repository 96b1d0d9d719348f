import jax
import numpy as np
import pytest

from jaxdmon.graphs.modularity import contrasts
from jaxdmon.runtime import programs, stored

pytestmark = pytest.mark.core
ONES, FACTOR = np.ones(5000, np.float32), 1


@pytest.fixture
def cache(monkeypatch, tmp_path):
    """Runs a new program, with an empty cache. Counts the compilations."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    compiler = programs._compile
    monkeypatch.setattr(
        programs, "_compile", lambda *given: run.compiled.append(1) or compiler(*given)
    )

    def run(last):
        constant = np.append(ONES[1:], np.float32(last))
        return np.asarray(programs.Runner()(programs.Stage(lambda x: (x * constant)[-2:]), ONES))[1]

    run.compiled, run.files = [], lambda: list(tmp_path.glob("jaxdmon/compiled/*"))
    return run


def test_a_program_is_compiled_once_and_jaxs_settings_stay(cache):
    before = dict(jax.config.values)
    assert [cache(2), cache(3), cache(2)] == [2, 3, 2]
    assert len(cache.compiled) == 2
    assert jax.config.values == before


def test_programs_that_read_different_arguments_are_kept_apart(cache):
    stages = programs.Stage(lambda x, y: -x), programs.Stage(lambda x, y: -y)
    assert [np.asarray(programs.Runner()(one, ONES, 2 * ONES))[0] for one in stages] == [-1, -2]


def test_our_own_stage_loads_without_being_traced(cache, monkeypatch):
    stage = programs.Stage(contrasts)
    first = np.asarray(programs.Runner()(stage, np.eye(3, dtype="f4")))
    programs._program.cache_clear()
    monkeypatch.setattr(programs.Runner, "lower", None)
    np.testing.assert_array_equal(programs.Runner()(stage, np.eye(3, dtype="f4")), first)
    assert len(cache.compiled) == 1


def test_recipes_of_one_program_share_it(cache):
    for options in ((), ()), (programs.FAST_TO_COMPILE, ()), ((), programs.FAST_TO_COMPILE):
        runner, stage = programs.Runner(None, options[0]), programs.Stage(contrasts, (), options[1])
        assert np.asarray(runner(stage, np.eye(2, dtype="f4"))) == pytest.approx(
            np.array([[1], [-1]]) / 2**0.5
        )
    assert (len(cache.compiled), len(cache.files())) == (1, 4)


def scaled(values):
    return FACTOR * values


def test_a_users_function_is_not_known_by_its_name(cache, monkeypatch):
    for factor in (2, 3):
        monkeypatch.setitem(globals(), "FACTOR", factor)
        programs._program.cache_clear()
        assert np.asarray(programs.Runner()(programs.Stage(scaled), ONES))[0] == factor


@pytest.mark.filterwarnings("error")
def test_a_truncated_entry_is_mended(cache):
    cache(2)
    (file,) = cache.files()
    file.write_bytes(file.read_bytes()[:-9])
    assert [cache(2), cache(2), len(cache.compiled)] == [2, 2, 2]


def test_the_cache_is_bounded(cache, monkeypatch):
    cache(2)
    monkeypatch.setattr(stored, "MOST_BYTES", 2.5 * cache.files()[0].stat().st_size)
    for last in (3, 4, 5):
        cache(last)
    assert len(cache.files()) == 2


@pytest.mark.parametrize(
    "setting", [("jax_enable_compilation_cache", False), ("jax_compilation_cache_dir", "own")]
)
def test_jaxs_own_settings_turn_it_off(cache, monkeypatch, setting):
    values = jax.config.values | dict([setting])
    monkeypatch.setattr(type(jax.config), "values", values)
    assert cache(2) == 2
    assert not cache.files()
