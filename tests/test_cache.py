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
    programs._by_text.clear()
    compiler = programs._compile
    monkeypatch.setattr(
        programs, "_compile", lambda *given: run.compiled.append(1) or compiler(*given)
    )

    def run(last):
        programs._program.cache_clear()
        programs._by_text.clear()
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


@pytest.mark.parametrize("is_lifted", [False, True])
def test_our_own_stage_loads_without_being_traced(cache, monkeypatch, is_lifted):
    stage = programs.Stage(contrasts, is_lifted=is_lifted)
    first = np.asarray(programs.Runner()(stage, np.eye(3, dtype="f4")))
    for memory in (programs._program, programs._constants, programs._lifted):
        memory.cache_clear()
    monkeypatch.setattr(programs.Runner, "lower", None)
    monkeypatch.setattr(programs, "lift", None)
    np.testing.assert_array_equal(programs.Runner()(stage, np.eye(3, dtype="f4")), first)
    assert len(cache.compiled) == 1


def test_recipes_of_one_program_share_it(cache):
    for options in ((), ()), (programs.FAST_TO_COMPILE, ()), ((), programs.FAST_TO_COMPILE):
        runner, stage = programs.Runner(None, options[0]), programs.Stage(contrasts, (), options[1])
        assert np.asarray(runner(stage, np.eye(2, dtype="f4"))) == pytest.approx(
            np.array([[1], [-1]]) / 2**0.5
        )
    assert (len(cache.compiled), len(cache.files())) == (1, 4)


def test_a_lifted_stage_has_one_program_for_all_numbers_and_another_for_a_branch(
    cache, monkeypatch
):
    monkeypatch.setattr(stored, "cache_folder", lambda _: None)
    key = jax.random.key(0)
    noise = jax.random.normal(key, (5000,))

    def stage(number, x):
        if number < 0:
            return -x, 0.0
        inner = jax.jit(lambda x: x[np.array([1, 0])] + number * (number > 5))
        drawn = jax.random.normal(key, x.shape) - noise
        return inner(np.sqrt(number) * x * np.arange(5000) + drawn + np.full(5000, number)), number

    for number, expected, programs_so_far in (
        (1.0, [2, 1], 1),
        (4.0, [6, 4], 1),
        (9.0, [21, 18], 2),
        (-1.0, [-1, -1], 3),
    ):
        lifted = programs.Stage(stage, (number,), is_lifted=True)
        values, echo = map(np.asarray, programs.Runner()(lifted, ONES))
        assert values[:2] == pytest.approx(expected, abs=1e-5)
        assert (echo, len(cache.compiled)) == (max(number, 0), programs_so_far)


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
