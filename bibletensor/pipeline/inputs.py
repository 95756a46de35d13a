"""Reading a run's files, where one bad file costs only its own language."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from bibletensor.corpus.bible import Bible
from bibletensor.devices import parallel_map
from bibletensor.errors import UserError
from bibletensor.formats.bibles import BibleFiles
from bibletensor.pipeline.cache import Cache, file_digest
from bibletensor.pipeline.monitor import Monitor

Result = TypeVar("Result")


class Failures:
    """The messages of what went wrong, by language."""

    def __init__(self) -> None:
        self.messages: dict[str, list[str]] = {}

    def add(self, name: str, message: str) -> None:
        if message not in self.messages.setdefault(name, []):
            self.messages[name].append(message)

    def attempt(self, name: str, function: Callable[[str], Result]) -> Result | None:
        try:
            return function(name)
        except UserError as error:
            self.add(name, str(error))
            return None

    def each(
        self, stage: str, names: Sequence[str], function: Callable[[str], Result], cache: Cache, monitor: Monitor
    ) -> dict[str, Result]:
        """The results of the languages for which `function` succeeds."""
        results = parallel_map(lambda name: self.attempt(name, function), names, cache.device)
        finished = zip(monitor.track(stage, results, len(names)), names, strict=True)
        return {name: result for result, name in finished if result is not None}


def describe_failures(messages: dict[str, list[str]]) -> str:
    return "\n".join(f"{name}: {message}" for name, own in sorted(messages.items()) for message in own)


def load_bible(files: BibleFiles, books: list[int], cache: Cache) -> Bible:
    key = list(map(file_digest, files.inputs())), books
    return cache.get(
        "bibles", key, Bible, lambda: Bible.from_verses(files.in_usual_numbering(), set(books)).to(cache.device)
    )
