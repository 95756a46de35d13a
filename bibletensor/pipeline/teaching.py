"""The sources teach the stacked tagger's network, each playing a language without a treebank.

A target's teachers never include its own language, and only they vote for one another. So nothing in a
source's own treebank reaches its tagger.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from torch import Tensor

from bibletensor.alignment.pairs import FULL_WEIGHT
from bibletensor.alignment.tensor import AlignmentTensor
from bibletensor.corpus.tagsets import TAGSETS, conversion
from bibletensor.pipeline.plan import Plan
from bibletensor.pipeline.settings import TrainSettings
from bibletensor.pipeline.sources import Source
from bibletensor.runtime.cache import Cache, seeded
from bibletensor.runtime.devices import parallel_map
from bibletensor.runtime.monitor import Monitor
from bibletensor.taggers.stacked.evidence import Evidence, Profile, Voter, most_distant
from bibletensor.taggers.stacked.learning import Teacher, teach
from bibletensor.taggers.stacked.network import Network
from bibletensor.taggers.stacked.tagger import StackedSettings

TEACHER_BYTES = 150 << 20  # for each, at the peak of teaching a network
UNIT = 10  # a link's weight times its word's sureness is a whole number of these parts


@dataclass(frozen=True)
class WordVotes:
    """One language's votes for another's lower-case words."""

    cells: Tensor  # [voted] places in a [word, tag] matrix
    votes: Tensor  # [voted]


class School:
    def __init__(
        self,
        tensor: AlignmentTensor,
        sources: Mapping[str, Source],
        plan: Plan,
        settings: TrainSettings,
        store: Cache,
        monitor: Monitor,
    ) -> None:
        self.tensor, self.sources, self.plan, self.settings, self.store = tensor, sources, plan, settings, store
        assert isinstance(settings.tagger, StackedSettings)
        names, count = sorted(sources), min(len(sources), settings.tagger.teachers)
        self.staff = [names[place * len(names) // count] for place in range(count)]
        self.monitor = monitor
        self._staff_profile = cache(self._profile)
        self._link_settings = settings.aligner, settings.projection.links, settings.projection.vote

    def _profile(self, name: str) -> Profile:
        return Profile.of(self.tensor.bibles[name].text)

    def teachers(self, target: str) -> tuple[str, ...]:
        others = self.plan.others(target, self.staff)
        return tuple(name for name in others if self.plan.voters(name, others, self.tensor))

    def groups(self, targets: Sequence[str]) -> dict[tuple[str, ...], int]:
        """Each network's teachers, and the bytes that teaching takes. The targets that are not sources share one."""
        return {group: TEACHER_BYTES * len(group) for group in sorted(set(map(self.teachers, targets)) - {()})}

    def pairs(self, targets: Sequence[str]) -> set[tuple[str, str]]:
        """Those that teaching needs aligned."""
        return {
            (name, other)
            for group in self.groups(targets)
            for name in group
            for other in self.plan.voters(name, group, self.tensor)
        }

    def _count(self, name: str, voter: str, tags: Tensor) -> WordVotes:
        projection = self.settings.projection
        partners, weights = self.tensor.links(name, voter, mutual=projection.links == "intersect")
        weights = weights if projection.vote == "weighted" else FULL_WEIGHT * weights.sign()
        source, partners = self.sources.get(voter), partners.clamp(min=0)
        sureness = source.sureness[source.bible.text.tokens[partners]] if source else 1
        lower, tagset = self.tensor.bibles[name].lower_case, TAGSETS[self.settings.tagset]
        totals = lower.tokens.new_zeros(len(lower.words) * len(tagset))
        totals.index_add_(0, lower.tokens * len(tagset) + tags[partners], (weights * sureness * UNIT).round().long())
        totals.view(-1, len(tagset))[:, tagset.index(conversion(tagset)["PUNCT"])] = 0  # which is tagged by rule
        return WordVotes(totals.nonzero()[:, 0].int(), totals[totals > 0] / (UNIT * FULL_WEIGHT))

    def _voter(self, name: str, voter: str, tags: Tensor) -> Voter:
        bible, source = self.tensor.bibles[name], self.sources.get(voter)
        if source:
            key = bible.digest, source.digest, self._link_settings
            counted = self.store.get("votes", key, WordVotes, lambda: self._count(name, voter, tags))
        else:
            counted = self._count(name, voter, tags)
        votes = counted.votes.new_zeros(len(bible.lower_case.words), len(TAGSETS[self.settings.tagset]))
        return Voter(votes.put_(counted.cells.long(), counted.votes), source.relative if source else None)

    def evidence(self, name: str, tags: Mapping[str, Tensor]) -> Evidence:
        """From the voters' Bibles' `tags`."""
        profile = self._staff_profile(name) if name in self.staff else self._profile(name)
        return Evidence.gather(profile, [self._voter(name, voter, own) for voter, own in tags.items()])

    def network(self, teachers: tuple[str, ...]) -> Network | None:
        def played(name: str) -> Teacher:
            voters = [
                self._voter(name, voter, self.sources[voter].tags)
                for voter in self.plan.voters(name, teachers, self.tensor)
            ]
            profile = self._staff_profile(name)
            views = (Evidence.gather(profile, own) for own in (voters, most_distant(profile, voters)))
            return Teacher(self.sources[name].lesson, *views)

        def train() -> Network:
            lessons = list(parallel_map(played, teachers, self.store.device))
            absent = "_".join(sorted(set(self.staff) - set(teachers)))
            line = f"without_{absent}" if absent else "all"
            generator = seeded(self.store.device, self.settings.seed)
            return teach(
                lessons,
                generator,
                lambda curve, value, step: self.monitor.scalar(f"network_{curve}/{line}", value, step),
            )

        return self.store.get("networks", self._network_key(teachers), Network, train) if teachers else None

    def _network_key(self, teachers: tuple[str, ...]) -> tuple[object, ...]:
        digests = [self.sources[name].digest for name in teachers]
        unaligned = sorted(sorted(pair) for pair in self.tensor.failed if pair <= set(teachers))
        return digests, unaligned, self._link_settings, self.settings.seed, self.store.device.type

    def untaught(self, targets: Sequence[str]) -> list[int]:
        """The bytes that it takes to teach each of their networks that the cache lacks."""
        sizes = self.groups(targets).items()
        return [size for group, size in sizes if not self.store.path("networks", self._network_key(group)).exists()]
