"""Teaching the network on the treebanks of languages that play targets, made harder in the ways that real ones are."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from bibletensor.corpus.text import NO_TAG, TaggedText, offsets_of
from bibletensor.runtime.devices import with_gradients
from bibletensor.taggers.protocol import Log, no_log
from bibletensor.taggers.stacked.descent import descend, draw_runs, tagging_loss
from bibletensor.taggers.stacked.evidence import Evidence
from bibletensor.taggers.stacked.inputs import WORD_TRAITS, Inputs, WordFeatures, place_inputs, word_features
from bibletensor.taggers.stacked.network import Network
from bibletensor.taggers.stacked.opinions import Opinions, with_hidden_words
from bibletensor.taggers.stacked.row import Row, lay_out

LESSON_TOKENS = 14_000  # This many are taken from each teacher's treebank.
MOST_STEPS = 800
LEAST_STEPS = 10
PLACES_FOR_A_STEP = 500  # Fewer lessons get fewer steps, so that the network does not learn just their ways.
HELD_OUT_PARTS = 25  # The last of this many parts of each lesson is only scored, for a held-out curve.
HELD_OUT_RUNS = 200
RUNS = 40
RUN_PLACES = 24
RATE = 6e-3
WEIGHT_DECAY = 0.4
LABEL_SMOOTHING = 0.1
KINSHIP_DISCOUNT = 8  # A lesson is drawn 1 + 8 κ times less often, as most targets have no near relative.

# These shares of an older Bible's words are not found in lower case, romanised, and as sounds.
HIDDEN_SHARES = (0.4, 0.4, 0.1)
MIRRORED_SHARE = 0.3
UNCASED_SHARE = 0.3
MISLINKED_SHARE = 0.3
FREQUENT = 1.0  # A frequent word has more than this `romanised_frequency`, which is about one token in 500.
POOR_LINK_RATE = 0.15

_VOTED_OPINIONS = ("blend", "votes", "romanised_votes", "sound_votes", "stem_votes")
_SPELLED_OPINIONS = ("affix_guess", "borrowed_word", "borrowed_affix_guess", "stem_affix_guess")
_LINK_TRAITS = ("link_rate", "romanised_link_rate", "sound_link_rate", "stem_link_rate")


class TaggedRow(NamedTuple):
    """Tagged text, laid out."""

    row: Row
    tags: Int[Tensor, " place"]  # It has NO_TAG where there is nothing to learn.
    tagset: tuple[str, ...]

    @classmethod
    def of(cls, tagged: TaggedText, worded_symbols: Sequence[str] = ()) -> Self:
        """Lay out a text. Words whose shape gives their tag teach nothing."""
        row = lay_out(tagged.text, tagged.tagset, worded_symbols)
        tags = row.spread(tagged.tags, NO_TAG).masked_fill_(row.ruled[row.place_words] != NO_TAG, NO_TAG)
        return cls(row, tags, tagged.tagset)

    def with_older_bible(self, generator: torch.Generator) -> Self:
        """Let some words be found in the Bible only by their sounds, and some not at all."""
        draws = torch.rand(len(self.row.words), 1, generator=generator, device=generator.device)
        hashed = with_hidden_words(self.row.hashed, draws < draws.new_tensor(HIDDEN_SHARES))
        return self._replace(row=self.row._replace(hashed=hashed))


class Lesson(NamedTuple):
    """A teacher's tagged text, with what other languages' votes say of its words."""

    tagged: TaggedRow
    features: WordFeatures
    bigrams: Float[Tensor, "tag+1 tag+1"]
    weight: Float[Tensor, ""]

    @classmethod
    def of(cls, tagged: TaggedRow, evidence: Evidence) -> Self:
        """Read the evidence, which is not needed after that."""
        size = min(1, len(tagged.tags) / LESSON_TOKENS)
        weight = size**0.5 / (1 + KINSHIP_DISCOUNT * evidence.borrowed.nearest_kinship)
        return cls(tagged, word_features(tagged.row, evidence, tagged.tagset), evidence.bigrams, weight)


def _is_named(names: Sequence[str], chosen: Sequence[str], device: torch.device) -> Bool[Tensor, " name"]:
    return torch.tensor([name in chosen for name in names], device=device)


def mislinked(features: WordFeatures, strangers: WordFeatures, generator: torch.Generator) -> WordFeatures:
    """Give some frequent words the opinions and link rates of other, poorly linked words.

    The teachers' function words mostly have good votes, and those of far languages do not. This makes the network learn
    to tell such words by what they attach to.
    """
    device = generator.device
    shape = features.is_ruled.shape
    is_frequent = features.traits[..., WORD_TRAITS.index("romanised_frequency")] > FREQUENT
    is_chosen = is_frequent & (torch.rand(shape, generator=generator, device=device) < MISLINKED_SHARE)
    # At least half of the votes are the stranger's.
    voted_part = 1 - torch.rand(*shape, 1, generator=generator, device=device) / 2
    part = torch.where(_is_named(Opinions._fields, _VOTED_OPINIONS, device), voted_part, 0)
    part = part.masked_fill(_is_named(Opinions._fields, _SPELLED_OPINIONS, device), 1)
    part = part.masked_fill(~is_chosen[..., None], 0)
    takes_trait = is_chosen[..., None] & _is_named(WORD_TRAITS, _LINK_TRAITS, device)
    return features._replace(
        opinions=features.opinions.lerp(strangers.opinions, part[..., None]),
        traits=torch.where(takes_trait, strangers.traits, features.traits),
    )


def mirrored(inputs: Inputs) -> Inputs:
    """Reverse the word order of both the text and the Bible. Prepositions become postpositions."""
    return Inputs(
        opinions=inputs.opinions.flip(1),
        traits=inputs.traits.flip(1),
        attachment=inputs.attachment.flip(1),
        lifts=inputs.lifts.flip(1, 2),
        allowed=inputs.allowed.flip(1),
        bigrams=inputs.bigrams.mT,
    )


class _Batch(NamedTuple):
    inputs: Inputs
    tags: Int[Tensor, "run place"]


class _Curriculum:
    """All the lessons as one row over one table of words, from which batches are drawn."""

    def __init__(self, lessons: Sequence[Lesson]) -> None:
        rows = [lesson.tagged.row for lesson in lessons]
        self._tags = torch.cat([lesson.tagged.tags for lesson in lessons])
        self._features = WordFeatures(*map(torch.cat, zip(*(lesson.features for lesson in lessons), strict=True)))
        first_words = offsets_of(self._tags.new_tensor([len(row.ruled) for row in rows]))
        self._words = torch.cat([row.place_words + first for row, first in zip(rows, first_words, strict=False)])
        self._has_mixed_case = torch.cat([row.has_mixed_case for row in rows])
        self._offsets = offsets_of(self._tags.new_tensor([len(row.place_words) for row in rows]))
        self._held_out_lengths = (self._offsets.diff() // HELD_OUT_PARTS).clamp(min=1)
        self._taught_lengths = self._offsets.diff() - self._held_out_lengths
        self._bigrams = torch.stack([lesson.bigrams for lesson in lessons])
        self._weights = torch.stack([lesson.weight for lesson in lessons])
        traits = dict(zip(WORD_TRAITS, self._features.traits.unbind(1), strict=True))
        is_poorly_linked = (traits["link_rate"] > 0) & (traits["link_rate"] < POOR_LINK_RATE)
        self._strangers = (is_poorly_linked & (traits["romanised_frequency"] > FREQUENT)).nonzero().squeeze(1)

    def draw(self, generator: torch.Generator) -> _Batch:
        """Draw runs from the lessons, and make some of them harder."""
        device = generator.device
        lessons = torch.multinomial(self._weights, RUNS, replacement=True, generator=generator)
        places = self._offsets[lessons, None] + draw_runs(self._taught_lengths[lessons], RUN_PLACES, generator)
        features = self._features.at(self._words[places])
        if len(self._strangers):
            chosen = torch.randint(len(self._strangers), places.shape, generator=generator, device=device)
            features = mislinked(features, self._features.at(self._strangers[chosen]), generator)
        keeps_case = torch.rand(RUNS, 1, generator=generator, device=device) > UNCASED_SHARE
        inputs = place_inputs(features, self._has_mixed_case[places] & keeps_case, self._bigrams[lessons])
        tags = self._tags[places]

        # The runs are in random order, so the first of them are a random choice.
        turned = round(MIRRORED_SHARE * RUNS)
        for values, turned_values in zip(inputs, mirrored(Inputs(*(part[:turned] for part in inputs))), strict=True):
            values[:turned] = turned_values.clone()
        tags[:turned] = tags[:turned].flip(1)
        return _Batch(inputs, tags)

    def held_out(self, generator: torch.Generator) -> _Batch:
        """Draw runs, as they are, from the parts of the lessons that `draw` leaves alone."""
        lessons = torch.multinomial(self._weights, HELD_OUT_RUNS, replacement=True, generator=generator)
        starts = self._offsets[lessons] + self._taught_lengths[lessons]
        places = starts[:, None] + draw_runs(self._held_out_lengths[lessons], RUN_PLACES, generator)
        features = self._features.at(self._words[places])
        return _Batch(place_inputs(features, self._has_mixed_case[places], self._bigrams[lessons]), self._tags[places])


@with_gradients()
def teach(lessons: Sequence[Lesson], generator: torch.Generator, log: Log = no_log) -> Network:
    """Train a network to give the lessons' tags from their evidence."""
    curriculum = _Curriculum(lessons)
    held_out = curriculum.held_out(generator)
    network = Network.untaught(len(lessons[0].tagged.tagset), generator)

    def next_loss() -> Tensor:
        batch = curriculum.draw(generator)
        return tagging_loss(network(batch.inputs, noise=generator), batch.tags, LABEL_SMOOTHING)

    def check(step: int) -> None:
        log("held_out_loss", float(tagging_loss(network(held_out.inputs), held_out.tags, LABEL_SMOOTHING)), step)

    places = sum(len(lesson.tagged.tags) for lesson in lessons)
    steps = min(MOST_STEPS, LEAST_STEPS + places // PLACES_FOR_A_STEP)
    groups = [{"params": network.parameters(), "lr": RATE, "weight_decay": WEIGHT_DECAY}]
    descend(groups, next_loss, steps, log, check)
    return network
