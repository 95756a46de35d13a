"""Training the network on tagged text: the sources' treebanks, or a few sentences of the language itself."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from bibletensor.corpus.text import NO_TAG, TaggedText
from bibletensor.taggers.protocol import Log, no_log
from bibletensor.taggers.stacked.evidence import Evidence
from bibletensor.taggers.stacked.inputs import Inputs, Row, lay_out, read_row
from bibletensor.taggers.stacked.network import REACH, Network

STEPS, BATCH_PLACES, RATE, DECAY = 1000, 1024, 6e-3, 0.3
RESPELLED, UNSEEN = 0.3, 0.1  # shares of the words in a harder lesson
LESSON_PLACES = 16_000  # from each teacher's treebank
FIRST_LAYER_WEIGHT = 0.3
LOGGED_EVERY = 25


class Lesson(NamedTuple):
    row: Row
    tags: Tensor  # [place] NO_TAG where there is nothing to learn

    @classmethod
    def of(cls, tagged: TaggedText) -> Self:
        row = lay_out(tagged.text, tagged.tagset)
        tags = torch.full_like(row.words, NO_TAG).index_copy_(0, row.places, tagged.tags)
        return cls(row, tags.masked_fill_(row.ruled[row.words] != NO_TAG, NO_TAG))

    @classmethod
    def sampled(cls, treebank: TaggedText) -> Self:
        chosen = treebank.select(treebank.text.within(treebank.text.scattered(), LESSON_PLACES))
        return cls.of(TaggedText(chosen.text.compact(), chosen.tags, chosen.tagset))

    def harder(self, generator: torch.Generator) -> "Lesson":
        """As if the Bible were older: some words are found there only by their sounds, and some not at all."""
        keys = self.row.hashed.keys
        draws = torch.rand(len(keys), 1, generator=generator, device=keys.device)
        lost = draws < draws.new_tensor([RESPELLED + UNSEEN, RESPELLED + UNSEEN, UNSEEN])
        return Lesson(self.row._replace(hashed=replace(self.row.hashed, keys=keys.masked_fill(lost, 0))), self.tags)


class Teacher(NamedTuple):
    """A source's treebank, and the evidence about its language that the other teachers give."""

    lesson: Lesson
    evidence: Evidence
    distant: Evidence  # from those least akin to it, as most targets have no near relative


def descend(groups: list[dict[str, Any]], loss_of: Callable[[], Tensor], steps: int, log: Log) -> None:
    """AdamW, with a rate that falls to 0."""
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
    rates, losses = [group["lr"] for group in groups], []
    for step in range(steps):
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * min((step + 1) / 10, 1 - step / steps)
        optimiser.zero_grad()
        (loss := loss_of()).backward()
        optimiser.step()
        losses.append(loss.detach())
    for number, part in enumerate(torch.stack(losses).split(LOGGED_EVERY), 1):
        log("loss", float(part.mean()), min(steps, number * LOGGED_EVERY))


def draw_places(places: int, count: int, generator: torch.Generator) -> Tensor:
    """A run of places that goes round the row's end, with a margin."""
    start = torch.randint(places, (1,), generator=generator, device=generator.device)
    return (start + torch.arange(count + 2 * REACH, device=start.device)) % places


def tagging_loss(scores: tuple[Tensor, Tensor], tags: Tensor) -> Tensor:
    wanted = tags[:, REACH:-REACH].flatten()
    first, second = (
        cross_entropy(own[:, REACH:-REACH].flatten(0, 1), wanted, ignore_index=NO_TAG, reduction="sum")
        for own in scores
    )
    return (FIRST_LAYER_WEIGHT * first + second) / len(wanted)


def teach(teachers: Sequence[Teacher], generator: torch.Generator, log: Log = no_log) -> Network:
    lessons = [
        pair for own in teachers for pair in ((own.lesson, own.evidence), (own.lesson.harder(generator), own.distant))
    ]
    length, parts, answers = min(LESSON_PLACES, max(len(lesson.tags) for lesson, _ in lessons)), [], []
    for lesson, evidence in lessons:
        repeated = torch.arange(length, device=generator.device) % len(lesson.tags)
        parts.append(read_row(lesson.row, evidence).at(repeated))
        answers.append(lesson.tags[repeated])
    inputs, tags = Inputs(*map(torch.cat, zip(*parts, strict=True))), torch.stack(answers)
    network = Network.untrained(inputs.opinions.shape[-1], generator)
    weights = [values.requires_grad_() for values in vars(network).values()]

    def loss_of() -> Tensor:
        places = draw_places(length, BATCH_PLACES // len(lessons), generator)
        return tagging_loss(network.scores(inputs.at(places), noise=generator), tags[:, places])

    # Fewer teachers get fewer steps, so that the network does not learn just their ways.
    steps = min(STEPS, 10 + tags.numel() // 500)
    descend([{"params": weights, "lr": RATE, "weight_decay": DECAY}], loss_of, steps, log)
    return Network(*(values.detach() for values in weights))
