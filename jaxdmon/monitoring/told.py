"""What earlier calls into a folder have told, so that each alarm and each change is new once."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jaxdmon.monitoring.outcome import Outcome
from jaxdmon.support.checks import InputError
from jaxdmon.support.files import replacing


def _name(movement: dict[str, Any]) -> str:
    """What stays the same as a change goes on: which value of a vector moves most does not."""
    is_named = isinstance(movement["part"], str)
    return movement["statistic"] + f" {movement['part']} {movement['direction']}" * is_named


class Told:
    def __init__(self, file: Path, alarms: Iterable[int] = ()) -> None:
        """`alarms` were raised before there was a file. Whatever changed there has been told."""
        self.file = file
        try:
            self.alarms: list[int] = [*alarms]
            self.changes: list[Any] = [[snapshot, []] for snapshot in self.alarms]
            if file.exists():
                self.alarms, self.changes = map(
                    json.loads(file.read_bytes()).__getitem__, ("alarms", "changes")
                )
        except (ValueError, LookupError, TypeError, AttributeError):
            raise InputError(
                f"{file} is damaged: delete it, and all changes are told again"
            ) from None

    def mark_new(self, outcome: Outcome) -> None:
        """Late rows may put another change in the place of a told one: then another chart leads."""
        outcome.new_alarms = sorted({*outcome.new_alarms} - {*self.alarms})
        self.alarms = sorted({*self.alarms, *outcome.new_alarms})
        outcome.new_changes, before = [], self.changes
        current = {facts["snapshot"] for facts in outcome.facts}
        for facts in outcome.facts:
            moved = [_name(one) for one in facts["movements"][:1]]
            # They may also move a change by a snapshot.
            places = {facts["snapshot"]} | (
                {facts["snapshot"] - 1, facts["snapshot"] + 1} - current
            )
            if not any(at in places and old in ([], moved) for at, old in before):
                outcome.new_changes.append(facts["snapshot"])
                self.changes = [*self.changes, [facts["snapshot"], moved]]

    def write(self) -> None:
        with replacing(self.file, durable=True) as file:
            file.write_text(json.dumps({"alarms": sorted(self.alarms), "changes": self.changes}))
