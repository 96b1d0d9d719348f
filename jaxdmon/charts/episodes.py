"""Several scan charts on one stream: when a change opens, and how it closes.

While a change is open, the references learn nothing. It ends when the charts that carried it are
back, and otherwise their latest values become the new normal.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxdmon.charts import recovery, scan
from jaxdmon.charts.readings import Reading
from jaxdmon.charts.recovery import RETURN_EVIDENCE, Recovery
from jaxdmon.charts.reference import (
    CLEAR,
    LARGE,
    LASTING,
    LIKELY,
    Cycles,
    Noise,
    Reference,
    errors_of,
    learn,
)
from jaxdmon.charts.scan import Verdict

# After so many calm snapshots, an alarm from elsewhere is not the return, and must not wait for it.
# A shift of two deviations that lasts looks calm for so long 2% of the time.
CALM_BEFORE_THE_NEXT = 3
# A step is unlike the snapshot before, so it needs just that one to have been calm, beside itself.
CALM_BEFORE_A_STEP = 2
# A change that is undone within so many snapshots of becoming normal was a brief one after all.
# None stays undecided for longer. It is a week of days and one more, so a holiday week is brief.
BRIEF = 8
# For so many snapshots after a lasting change, the past says little of how the network now moves.
# They are a third of the `MEMORY` of errors, and the least that show a slope.
UNREST = 20
# No filter is the truth about a network that moves, so their likelihoods count as their square
# root: the highest power at which a ratio to the true likelihood always has a finite variance.
TEMPERED = 0.5


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Rules:
    """What is fixed for a stream. Arrays have a row for each chart."""

    limit: Array  # in normal deviations
    is_relative: Any  # whether it compares with the ordinary snapshots before; only its falls count
    is_count: Any  # whether it counts events, which vary as sampling says if they are independent
    is_local: Any  # whether it watches a few nodes, whose change shows in its second snapshot
    cycles: Cycles = field(metadata={"static": True})
    frozen: bool = field(metadata={"static": True})


class Charts(NamedTuple):
    reference: Reference
    recovery: Recovery
    last: Array  # [charts, dimensions]: the last residuals of the open change
    age: Array  # of that change, in snapshots; 0 without one
    jump: Array  # [charts, dimensions]: of the last lasting change, in the readings' units
    since: Array  # snapshots since it became normal


class Course(NamedTuple):
    ordinary: Array  # if a change is over, for how many snapshots
    settled: Array  # the open change has become the new normal
    further: Array  # a new change has come on top of the open one
    carried: Array  # [charts]: those that alarmed during the open change


def begin(reference: Reference) -> Charts:
    zeros = jnp.zeros_like(reference.forecast.means.level[:, 0, 0])
    zero, never = zeros[:, 0], jnp.full((), 1e6)
    return Charts(
        reference, Recovery(zeros, zero, zeros, zero, zero), zeros, 0 * never, zeros, never
    )


def where(condition: Array, chosen: Any, other: Any) -> Any:
    """For all charts, or for each."""
    return jax.tree.map(lambda one, two: jnp.where(condition, one.T, two.T).T, chosen, other)


def _single(reference: Reference, verdict: Verdict, residuals: Array) -> Array:
    """The score of other residuals in place of the latest."""
    ratio = (residuals**2).sum(1) / reference.dimensions
    return verdict.known * scan.score_of(reference, ratio, verdict.below)


def _doubt(rules: Rules, noise: Noise, since: Array, moves: Any) -> Array:
    """The charts are of one network: if any shows it to move, none is presumed steady."""
    moves |= (noise.movement > CLEAR).any(where=~rules.is_relative) | (since < UNREST)
    moves |= (noise.width > CLEAR).any(where=rules.is_count)
    is_wide = noise.movement + noise.width > CLEAR
    return (moves | is_wide | rules.is_relative) * jnp.minimum((1 + since) / UNREST, TEMPERED)


def _teach(frozen: bool, places: Array, *chart: Any) -> Reference:
    """One chart. If it begins `anew`, the reading sets the level of its filters in use."""
    anew, held, reference, noise, errors, reading, is_relative, is_rise = chart
    placing = anew & (jnp.arange(len(noise.lack)) <= noise.row)[:, None]
    errors = errors._replace(counted=errors.counted & ~placing)
    taught = learn(reference.unplaced(placing), noise, errors, reading, places, held)
    if frozen:  # only the fading deviations move on
        tables = {"seasons": reference.forecast.seasons, "doubt": reference.forecast.doubt}
        return reference._replace(forecast=taught.forecast._replace(**tables))
    taught = taught._replace(outliers=jnp.where(is_rise, reference.outliers, taught.outliers))
    # One that compares with the ordinary snapshots before has just seen the change itself.
    return taught.unplaced(placing & is_relative)


class Turn(NamedTuple):
    """What a snapshot does to the open change."""

    recovery: Recovery
    calm: Array  # for how many snapshots all of its charts have seemed to be back
    is_step: Array  # [charts]: unlike both the forecast and the last snapshot
    unfolds: Array  # a step deepens it
    further: Array  # or is a new change
    ended: Array
    is_over: Array  # it has ended, or is nearly proven to have


def _turn(
    rules: Rules, charts: Charts, reference: Reference, verdict: Verdict, silent: Array
) -> Turn:
    residuals, followed = verdict.residual, charts.recovery.length > 0
    later = jax.vmap(recovery.follow)(charts.recovery, residuals, reference.dimensions)
    state = where(followed & verdict.known, later, charts.recovery)
    calm, was_open = state.calm.min(where=followed, initial=jnp.inf), followed.any()

    # The difference of two residuals has twice their variance.
    apart = _single(reference, verdict, (residuals - charts.last) / 2**0.5)
    is_step = jnp.minimum(verdict.scores[:, 0], apart) > rules.limit
    is_step &= ~(rules.is_local & (charts.age == 1))  # it shows the same change a snapshot later
    carries = followed | (_single(reference, verdict, charts.last) > rules.limit)
    is_along = (residuals * where(followed, charts.recovery.total, charts.last)).sum(1) > 0
    unfolds, turns = ((is_step & carries & way).any() for way in (is_along, ~is_along))
    is_calm = calm >= CALM_BEFORE_A_STEP
    further = was_open & ~is_calm & (turns | (is_step.any() & ~unfolds & (calm == 0)))

    is_next = (verdict.scores.max(1) > rules.limit).any(where=~followed)
    is_next = (is_next & (calm >= CALM_BEFORE_THE_NEXT)) | (is_step.any() & is_calm)
    evidence = state.evidence.min(where=followed, initial=jnp.inf)
    ended = was_open & ~further & ((evidence >= RETURN_EVIDENCE) | is_next)
    # A forecast that has lost all certainty may allow a silence, which is no return from a fall.
    ended &= ~(silent & (state.total[:, 0] < 0).any(where=followed & ~rules.is_relative))
    is_over = ended | (was_open & (evidence >= LIKELY))
    return Turn(state, calm, is_step, unfolds, further, ended, is_over)


def _undoing(rules: Rules, charts: Charts, reference: Reference, verdict: Verdict) -> tuple:
    """Whether an alarm is the return to what was normal before the last change, and its scores."""
    former = _single(
        reference, verdict, verdict.residual + charts.jump / verdict.deviation[:, None]
    )
    former *= ~rules.is_relative
    alarms = (verdict.scores.max(1) > rules.limit).any(where=~rules.is_relative)
    is_recent = (charts.since < BRIEF) & ~(charts.recovery.length > 0).any()
    return alarms & is_recent & (former < rules.limit).all(), former


def _carriers(rules: Rules, turn: Turn, ratios: Array, single: Array, shift: tuple) -> tuple:
    """Each chart's recovery from now on, and whether the open change goes on.

    A change opens with its strongest chart. Others join it, unless all seem to be returning: their
    alarm is then the return itself, or the next change.
    """
    followed = turn.recovery.length > 0
    goes_on = followed.any() & ~turn.ended & ~turn.further
    ranks = jnp.where(turn.further, turn.is_step * single / rules.limit, ratios)
    joins = (ratios > 1) & jnp.where(goes_on, ~followed & (turn.calm == 0), ranks == ranks.max())
    idle = jax.tree.map(jnp.zeros_like, turn.recovery)
    begun = idle._replace(total=shift[0], length=shift[1])
    return where(joins, begun, where(goes_on, turn.recovery, idle)), goes_on


@jax.jit  # so it is traced once for all methods whose charts have one shape
def step(
    rules: Rules, charts: Charts, reading: Reading, places: Array, silent: Array, moves: Any = False
) -> tuple[Charts, Verdict, Course]:
    """Silence never becomes normal. `moves` is true if the network is known not to be steady."""
    noise = scan.noises(charts.reference, rules.cycles, rules.frozen)
    errors = jax.vmap(errors_of, (0, 0, 0, None))(charts.reference, noise, reading, places)
    reference = jax.vmap(scan.pool)(charts.reference, noise, errors)
    doubt = _doubt(rules, noise, charts.since, moves)
    # The sampling variance of a share is only a bound, and may hide what the counts show.
    beyond = scan.beyond_sampling(noise).max(where=rules.is_count, initial=0) * ~rules.is_relative
    verdict = jax.vmap(scan.judge)(reference, noise, errors, doubt, beyond)
    is_rise = rules.is_relative & (verdict.residual[:, 0] > 0)
    verdict = verdict._replace(scores=verdict.scores * ~is_rise[:, None])

    turn, single = _turn(rules, charts, reference, verdict, silent), verdict.scores[:, 0]
    is_undone, former = _undoing(rules, charts, reference, verdict)
    # The averages still hold a change that is over.
    highest = jnp.where(is_undone, former, jnp.where(turn.is_over, single, verdict.scores.max(1)))
    shift = jax.vmap(scan.shift)(reference, noise, verdict)
    state, goes_on = _carriers(rules, turn, highest / rules.limit, single, shift)
    carried = state.length > 0
    age = carried.any() * (goes_on * charts.age + (verdict.known.any(where=carried) & ~silent))
    lasts = ((age >= LASTING) & (turn.calm == 0) & ~turn.unfolds) | (age >= BRIEF)
    settled = lasts & ~silent & (not rules.frozen)

    # During a change in a few nodes the other charts go on learning.
    is_wide, is_local = carried.any(where=~rules.is_local), rules.is_local
    held = jnp.where(is_local, carried.any(), is_wide & ~settled)
    held |= silent & (single > LARGE)  # or the first silent hours would excuse the next
    reference = where(settled | is_undone | turn.ended, reference.cleared(), reference)
    moved = settled & is_wide
    anew = (moved | is_undone) & ~is_local
    teach = jax.vmap(partial(_teach, rules.frozen, places))
    taught = teach(anew, held, reference, noise, errors, reading, rules.is_relative, is_rise)
    jump = jnp.where(moved, verdict.residual * verdict.deviation[:, None], charts.jump)
    taught = jax.vmap(Reference.shaken)(taught, moved * jump, verdict.deviation)
    # A lasting local one has moved their levels by about a deviation, or by what they last showed.
    shown = (verdict.residual**2).sum(1) / taught.dimensions
    slack = (settled & ~is_wide & ~is_local) * (1 + shown)
    taught = jax.vmap(Reference.loosened)(taught, slack)
    since = jnp.where(moved, 0, jnp.where(is_undone, UNREST, charts.since + 1))
    last = where(verdict.known, verdict.residual, charts.last)
    state = jax.tree.map(lambda leaf: leaf * ~settled, state)
    following = Charts(taught, state, last, age * ~settled, jump, since)
    course = Course(jnp.where(turn.ended, turn.calm, is_undone), settled, turn.further, carried)
    return following, verdict._replace(scores=highest), course
