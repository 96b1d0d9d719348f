"""The protocol of every method: `init` on a baseline, then `step` on each snapshot."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import Any, ClassVar, NamedTuple

import jax
import numpy as np

from jaxdmon.graphs import Snapshot
from jaxdmon.runtime.numbers import Tunable
from jaxdmon.runtime.programs import Runner, Stage, computed, deferred, inline
from jaxdmon.support.checks import require
from jaxdmon.support.settings import Settings


class Part(NamedTuple):
    """One value of a statistic."""

    subject: str  # of a sentence
    communities: tuple[int, ...] = ()
    part: str | int | None = None


@dataclass(frozen=True)
class Statistic:
    name: str
    # For `Calibrated`: from a `Summary` to a number, a vector, or a list of each chart's `Reading`.
    read: Callable[[Any], Any] | None = None
    description: str = ""  # such as "how large the communities are"
    # From a chart, a place in its vector and the shifts of all statistics, to what moved there.
    locate: Callable[[int, int, Mapping[str, np.ndarray]], Part] | None = None
    # From the facts of a change in a monitor to sentences in the data's own units.
    tell: tuple[Callable[[Mapping[str, Any]], Iterator[str]], ...] = ()
    overall: tuple[int, ...] = ()  # its charts that owe nothing to the model's communities
    # Those that fall when a snapshot is unlike the ordinary ones before. Their rises do not count.
    relative: tuple[int, ...] = ()
    counts: tuple[int, ...] = ()  # those that count events
    share: float = 1.0  # of the chance of a false alarm, beside the others
    shared_shocks: bool = False  # the parts may all move with the whole, as topics do
    lag: int = 0  # it shows a change so many snapshots after that began


def _static(**options: Any) -> Any:
    return field(metadata={"static": True}, **options)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Baseline:
    items: Any  # along a leading axis over the `span`: snapshots, or what `draw` makes them from
    span: range = _static()
    times: tuple[int, ...] = _static()  # of its snapshots: the span, less those excluded
    nodes: int = _static()  # their ids are below this
    lasting: bool = _static(default=True)  # whether an id is the same node in each
    directed: bool = _static(default=False)  # whether its snapshots have `sent`
    draw: Stage | None = _static(default=None)
    shared: Any = None  # the first array of `draw`
    run: Runner = _static(default=None)  # for a `staged` method

    def __len__(self) -> int:
        return len(self.times)

    def only(self, times: Iterable[int]) -> "Baseline":
        return replace(self, times=tuple(times))

    def scan(self, function: Callable[[Any, Snapshot], tuple[Any, Any]], carry: Any) -> Any:
        """`lax.scan` over the snapshots."""

        def advance(carry: Any, place: Any) -> tuple[Any, Any]:
            item = jax.tree.map(itemgetter(place), self.items)
            return function(carry, inline(self.draw, self.shared, item) if self.draw else item)

        return jax.lax.scan(advance, carry, np.array(self.times, np.uint32) - self.span.start)

    def loop(self, function: Callable[[Any, Snapshot], tuple[Any, Any]], carry: Any) -> Any:
        """`scan` in Python, over snapshots as they are, for a function that runs stages."""

        def at(time: int) -> Snapshot:
            return jax.tree.map(itemgetter(time - self.span.start), self.items)

        def compute() -> tuple[Any, Any]:
            state, results = carry, []
            for time in self.times:
                state, result = computed(function(state, at(time)))
                results.append(result)
            return state, jax.tree.map(lambda *leaves: np.stack(leaves), *results)

        def stacked(leaf: Any) -> jax.ShapeDtypeStruct:
            return jax.ShapeDtypeStruct((len(self), *leaf.shape), leaf.dtype)

        state, result = function(carry, at(self.times[0]))
        return deferred(compute, (state, jax.tree.map(stacked, result)))

    def map(self, function: Callable[[Snapshot], Any] = lambda snapshot: snapshot) -> Any:
        """Its results along a leading axis; by default the snapshots themselves."""
        return self.scan(lambda _, snapshot: (None, function(snapshot)), None)[1]


class Scores(NamedTuple):
    """What a method makes of a snapshot. Only the ratios are needed."""

    # By statistic, as a share of its limit: above 1 is an alarm, and NaN is no reading.
    # A statistic with several charts gives a vector.
    ratios: Mapping[str, Any]
    modularity: Any = None
    communities: Any = None  # [nodes]
    columns: Mapping[str, Any] | None = None  # of a monitor's chart, in place of the ratios
    residuals: Mapping[str, Any] | None = None  # [charts, dimensions] from the usual, in deviations
    # If a change is over, for how many snapshots, and else 0. By default, it ends with its alarms.
    ordinary: Any = None
    settled: Any = None  # the open change has become the new normal
    further: Any = None  # a new change has come on top of the open one
    stale: Any = None  # the model may no longer fit: after three such, or if `settled`, see `renew`


class Fitted(NamedTuple):
    """What `init` may return in place of the state, if it has scored the baseline on its way."""

    state: Any
    scores: Scores | None = None  # along a leading axis
    training: tuple[int, ...] = ()  # baseline snapshots that the model fits too well to be usual


class Shortcuts(NamedTuple):
    """Ways to save work. A method that asks for none gets whole snapshots."""

    # `step` takes several cells at once: a snapshot's variants, and a state with a leading axis
    # over them in all but its `model`.
    lanes: bool = False
    # From `state.model` to an orthonormal basis of the attributes it sees, and a model for those.
    project: Callable[[Any], tuple[Any, Any]] | None = None
    edges_only: bool = False  # it reads no attributes, so none are drawn beforehand for it
    # The one score is the `chart` of its column, so cells that differ in the chart share a run.
    rechart: bool = False
    # Its fields that may be arrays. Their values share a program, and run side by side in a sweep.
    numbers: tuple[str, ...] = ()
    # `step` with a `Runner` as a third argument, whose stages `init` has compiled for the baseline.
    staged_step: Callable[[Any, Snapshot, Runner], tuple[Any, Scores]] | None = None


@dataclass(frozen=True)
class Method(Settings, Tunable):
    """Subclass it as a frozen dataclass, whose fields are its settings."""

    traced: ClassVar[bool] = False  # JAX compiles it. Otherwise it gets NumPy arrays
    staged: ClassVar[bool] = False  # `init` compiles its own parts, with `baseline.run`
    revision: ClassVar[int] = 1  # a study never mixes the results of two

    def init(self, key: Any, baseline: Any) -> Any:
        """The state after the baseline: a `Baseline` if `traced`, and else a list of snapshots."""
        raise NotImplementedError(f"{self.name} needs init(self, key, baseline)")

    def step(self, state: Any, snapshot: Snapshot) -> tuple[Any, Any]:
        """The next state, and `Scores` or just their ratios."""
        raise NotImplementedError(f"{self.name} needs step(self, state, snapshot)")

    def grown(self, state: Any, nodes: int) -> Any:
        """A traced state with rows for ids below `nodes`, if it has any for them."""
        return state

    def renew(self, key: Any, state: Any, recent: Baseline) -> Any:
        """A state whose model is trained again on the last snapshots, or None to keep this one."""

    def check(self, baseline: Sequence[int], attributes: int) -> None:
        """Refuse a baseline of these snapshots before any work."""

    def statistic(self, name: str) -> Statistic:
        return Statistic(name)

    @property
    def follows(self) -> bool:
        """Whether it compares a snapshot with the recent past, and not with the baseline."""
        return False

    @property
    def promise(self) -> str:
        """What its limits mean, for a report."""
        return f"The limits are those of the method {self.name}."

    @property
    def shortcuts(self) -> Shortcuts:
        return Shortcuts()

    @property
    def traced_numbers(self) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in self.shortcuts.numbers if self.traced}
        return {name: value for name, value in given.items() if value is not None}

    def footprint(self, baseline: int) -> tuple[int, int, int]:
        """To size a study: the snapshots that `init` holds, and its and `step`'s numbers a node."""
        return baseline, 100, 100


def _init(method: Method, key: Any, baseline: Any) -> Fitted:
    fitted = method.init(key, baseline)
    return fitted if isinstance(fitted, Fitted) else Fitted(fitted)


def start(method: Method, key: Any, baseline: Baseline | list[Snapshot], run: Runner) -> Fitted:
    """How drivers call `init`."""
    if not isinstance(baseline, Baseline):
        return _init(method, key, baseline)
    if method.staged:
        return _init(method, key, replace(baseline, run=run))
    return run(Stage(_init, (method,)), key, baseline)


def advance(method: Method, state: Any, snapshot: Snapshot) -> tuple[Any, Scores]:
    """How drivers call `step`."""
    result = method.step(state, snapshot)
    is_pair = isinstance(result, tuple) and len(result) == 2
    form = f"the step of {method.name} must return its state, and a dict of scores or Scores"
    require(is_pair and isinstance(result[1], Scores | Mapping), form)
    scores = result[1] if isinstance(result[1], Scores) else Scores(result[1])
    # JAX sorts the keys of any other mapping.
    columns = scores.columns and OrderedDict(scores.columns)
    return result[0], scores._replace(ratios=OrderedDict(scores.ratios), columns=columns)


def require_limits(method: Method, is_scored: object) -> None:
    causes = "too few have edges, or its training diverged"
    require(is_scored, f"the method {method.name} scores no baseline snapshot: {causes}")
