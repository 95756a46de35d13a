"""Which languages get a tagger, and who votes for each in each round."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice

from bibletensor.alignment.store import LinkStore
from bibletensor.alignment.tensor import AlignmentTensor
from bibletensor.corpus.bible import Bible
from bibletensor.errors import UserError
from bibletensor.pipeline.context import Context
from bibletensor.pipeline.sources import SupervisedSource
from bibletensor.pipeline.texts import Texts
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.projection.voters import eligible_voters
from bibletensor.runtime.failures import describe_failures
from bibletensor.taggers.protocol import SharedData

LONE_SOURCE = "The only source cannot be projected to itself. Add another Bible to languages, or another source."


def choose_targets(
    context: Context,
    bibles: Mapping[str, Bible],
    sources: Mapping[str, SupervisedSource],
    relatives: Mapping[str, TagDictionary],
    texts: Texts,
) -> SharedData:
    """Keep the targets that some source can vote for, and gather what they share. Nothing is aligned yet."""
    settings = context.settings
    shared = SharedData(
        sources=sources,
        targets=[name for name in context.inputs.targets if name in texts.added],
        languages={name: files.language for name, files in context.inputs.languages.items()},
        tensor=AlignmentTensor(bibles, LinkStore(settings.aligner, context.cache)),
        aligner=settings.aligner,
        projection=settings.projection,
        cache=context.cache,
        seed=settings.seed,
        relatives=relatives,
        encoder=context.encoder,
    )
    reachable = []
    for name in shared.targets:
        if voters_of(name, 1, shared, settings.partners):
            reachable.append(name)
        else:
            _explain_no_voters(context, name, shared)
    if not reachable:
        raise UserError(describe_failures(context.executor.failures) or LONE_SOURCE)
    return replace(shared, targets=reachable)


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
