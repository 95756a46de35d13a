"""Running a stage's jobs within the budget and among the team, where a failure costs only its own language."""

from collections.abc import Callable, Iterator, Mapping
from math import ceil
from typing import Any

import torch

from bibletensor.pipeline.settings import TrainSettings
from bibletensor.runtime.devices import resolve_device
from bibletensor.runtime.memory import Budget, Failed, Item, Result, default_budget
from bibletensor.runtime.monitor import Monitor
from bibletensor.runtime.team import Team


def describe_failures(messages: dict[str, list[str]]) -> str:
    return "\n".join(f"{name}: {message}" for name, own in sorted(messages.items()) for message in own)


class Scheduler:
    def __init__(self, settings: TrainSettings, team: Team, monitor: Monitor) -> None:
        self.team, self.monitor, self.device = team, monitor, resolve_device(team.device_name(settings.device))
        sharers = ceil(team.local_size / (torch.cuda.device_count() if self.device.type == "cuda" else 1))
        self.budget = Budget(settings.memory or default_budget(self.device) / sharers, self.device)
        self.failures: dict[str, list[str]] = {}  # messages, by language

    def fail(self, name: str, message: str) -> None:
        if message not in self.failures.setdefault(name, []):
            self.failures[name].append(message)

    def pool_failures(self) -> None:
        """Wait for the other processes, and learn of theirs."""
        for failures in self.team.gather(self.failures):
            for name, messages in failures.items():
                for message in messages:
                    self.fail(name, message)

    def run(
        self,
        stage: str,
        function: Callable[[list[Item]], Result],
        sizes: Mapping[Item, int],
        crowd: int,
        together: bool = False,
    ) -> Iterator[tuple[Item, Result | Failed]]:
        """As `Budget.map`, item by item, with progress shown."""
        finished = self.budget.map(function, sizes, crowd, together)
        yield from self.monitor.track(
            stage, ((item, result) for batch, result in finished for item in batch), len(sizes)
        )

    def own_share(self, sizes: Mapping[Any, int]) -> dict[Any, int]:
        """This process's jobs, the largest first."""
        return {item: sizes[item] for item in self.team.share(sorted(sizes, key=lambda item: -sizes[item]))}

    def each(self, stage: str, sizes: Mapping[str, int], function: Callable[[str], Result]) -> dict[str, Result]:
        """Results that every process needs, for the languages that give one in all of them.

        A process starts with its own share, and then finds the others' in the cache.
        """
        results, failed = {}, []
        for name, result in self.run(
            stage, lambda batch: function(batch[0]), self.own_share(sizes) | dict(sizes), len(sizes)
        ):
            if isinstance(result, Failed):
                self.fail(name, result.message)
                failed.append(name)
            else:
                results[name] = result
        self.pool_failures()
        anywhere = set().union(*self.team.gather(failed))
        return {name: results[name] for name in sizes if name not in anywhere}
