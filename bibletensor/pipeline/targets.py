"""Which languages get a tagger, and who votes for each in each round."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from math import inf

from bibletensor.alignment.store import LinkStore
from bibletensor.alignment.tensor import AlignmentTensor
from bibletensor.corpus.bible import Bible
from bibletensor.errors import UserError
from bibletensor.pipeline.context import Context
from bibletensor.pipeline.sources import SupervisedSource
from bibletensor.pipeline.texts import Texts
from bibletensor.projection.voters import eligible_voters
from bibletensor.runtime.failures import describe_failures

LONE_SOURCE = "The only source cannot be projected to itself. Add another Bible to languages, or another source."

Group = tuple[str, ...]  # These languages pretrain a model together. Those that are sources vote on the others.


@dataclass(frozen=True, eq=False)
class SharedData:
    """A run's languages, and the links among their Bibles."""

    sources: Mapping[str, SupervisedSource]
    targets: Sequence[str]
    languages: Mapping[str, str]  # Each Bible's language is here, for `eligible_voters`.
    tensor: AlignmentTensor
    groups: Sequence[Group] = field(default_factory=list)

    def source_voters(self, name: str, group: Group | None = None) -> list[str]:
        """Return the sources that can vote on a Bible: all of them, or those of a group."""
        candidates = [source for source in self.sources if group is None or source in group]
        return eligible_voters(name, candidates, self.languages, self.tensor)

    def turn(self, name: str) -> tuple[float, str]:
        """Rank a language for a GPU: the sources, and then the others by falling size, so no long fit comes last."""
        return (-inf, "") if name in self.sources else (-self.tensor.overlap.outline(name).tokens, name)

    def voted_on(self) -> list[tuple[str, list[str]]]:
        """Return each target with its voters among the sources, and each member of a group with those in the group."""
        members = [(name, self.source_voters(name, group)) for group in self.groups for name in group]
        return [(name, self.source_voters(name)) for name in self.targets] + members


def choose_targets(
    context: Context, bibles: Mapping[str, Bible], sources: Mapping[str, SupervisedSource], texts: Texts
) -> SharedData:
    """Keep the targets that some source can vote for, and choose who pretrains for them. Nothing is aligned yet."""
    settings = context.settings
    shared = SharedData(
        sources=sources,
        targets=[name for name in context.inputs.targets if name in texts.added],
        languages={name: files.language for name, files in context.inputs.languages.items()},
        tensor=AlignmentTensor(bibles, LinkStore(settings.aligner, context.cache)),
    )
    reachable = []
    for name in shared.targets:
        if shared.source_voters(name):
            reachable.append(name)
        else:
            _explain_no_voters(context, name, shared)
    if not reachable:
        raise UserError(describe_failures(context.executor.failures) or LONE_SOURCE)
    groups = {group_for(context, name, shared) for name in reachable} - {()}
    return replace(shared, targets=reachable, groups=sorted(groups))


def training_languages(context: Context, shared: SharedData) -> list[str]:
    """Return as many sources as the learner asks for, evenly spaced in order of name."""
    names = sorted(shared.sources)
    count = min(len(names), context.settings.tagger.training_language_count(context.tagset))
    return [names[index * len(names) // count] for index in range(count)]


def group_for(context: Context, target: str, shared: SharedData) -> Group:
    """Return the languages that pretrain for a target. Its own language neither trains nor votes among them."""
    languages = shared.languages
    others = tuple(name for name in training_languages(context, shared) if languages[name] != languages[target])
    return tuple(name for name in others if shared.source_voters(name, others))


def curve_name(group: Collection[str], everyone: Iterable[str]) -> str:
    """Name a group by the languages that it lacks."""
    absent = "_".join(sorted(name for name in everyone if name not in group))
    return f"without_{absent}" if absent else "all"


def _explain_no_voters(context: Context, name: str, shared: SharedData) -> None:
    """If the other sources could not be read, their own messages are the explanation."""
    others = [source for source in context.inputs.sources if shared.languages[source] != shared.languages[name]]
    usable = [source for source in others if source in shared.sources]
    if not others:
        context.note(f"{name} is the only source language, so no tagger is projected for it.")
    elif usable:
        message = (
            f"{context.inputs.languages[name].bible} shares no verse with the sources ({', '.join(usable)}) in "
            f"books={context.settings.books}. Choose sources and books that overlap with it."
        )
        context.executor.record_failures({name: message})


def voters_of(name: str, round_number: int, shared: SharedData, partners: int | None) -> list[str]:
    """Return a target's voters: the sources, and in the second round also its partners among the other targets."""
    candidates = list(shared.sources)
    if round_number == 2:
        candidates += _partners_of(name, shared, partners)
    return eligible_voters(name, candidates, shared.languages, shared.tensor)


def _partners_of(name: str, shared: SharedData, count: int | None) -> list[str]:
    """Stand the targets in a ring, and take the nearest. Most choices are then mutual, and share one alignment."""
    places = {target: place for place, target in enumerate(shared.targets)}

    def distance(other: str) -> int:
        steps = abs(places[other] - places[name])
        return min(steps, len(places) - steps)

    others = (
        other
        for other in sorted(shared.targets, key=distance)
        if other not in shared.sources
        and shared.languages[other] != shared.languages[name]
        and shared.tensor.overlap.verses(name, other)
    )
    return sorted(islice(others, count))
