"""Languages with a Bible and some tags teach a network, each playing a target for which the sources vote.

Nothing of a language that is left out reaches a network: it neither teaches nor votes on those that do.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import chain
from math import ceil
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from bibletensor.corpus.text import TaggedText
from bibletensor.projection.voters import eligible_voters
from bibletensor.runtime.cache import Key, seeded, stage_key
from bibletensor.runtime.devices import parallel_map
from bibletensor.runtime.monitor import Monitor
from bibletensor.taggers.protocol import Log, PreparationPlan, SharedData
from bibletensor.taggers.stacked.evidence import Evidence
from bibletensor.taggers.stacked.gathering import Gatherer, cut_bible
from bibletensor.taggers.stacked.lessons import LESSON_TOKENS, Lesson, TaggedRow, teach
from bibletensor.taggers.stacked.network import Network
from bibletensor.taggers.stacked.pooling import pool_words
from bibletensor.taggers.stacked.profile import Profile
from bibletensor.taggers.stacked.relatives import WordVotes, measure_kinship

DISTANT_SHARE = 0.6  # A teacher plays a second time, with only this share of its voters: those least akin to it.
TEACHER_BYTES = 150 << 20  # Each teacher takes this much at the peak of teaching a network.
NETWORK_WORK = 4e8  # Teaching one takes as long as aligning this many IBM-2 cells.

Teachers = tuple[str, ...]


class Played(NamedTuple):
    """What a teacher's voters say of it."""

    evidence: Evidence
    mean_votes: Float[Tensor, "token tag"]
    word_votes: WordVotes
    attachment: Float[Tensor, "word attachment"]


class Teaching:
    """Teaches networks from the tagged text of some of a run's Bibles. What several networks share is done once."""

    def __init__(self, shared: SharedData, treebanks: Mapping[str, TaggedText], gatherer: Gatherer) -> None:
        self._shared = shared
        self._gatherer = gatherer
        self._profile = cache(lambda name: Profile.of(shared.tensor.bibles[name].text))
        self._cut_bible = cache(lambda name: cut_bible(shared.tensor.bibles[name]))
        self._tagged = cache(lambda name: TaggedRow.of(treebanks[name].sample(LESSON_TOKENS)))

    def voters(self, name: str, teachers: Sequence[str]) -> list[str]:
        """Return the teachers that are sources, and that can vote for this one."""
        sources = [teacher for teacher in teachers if teacher in self._shared.sources]
        return eligible_voters(name, sources, self._shared.languages, self._shared.tensor)

    def play(self, name: str, teachers: Sequence[str]) -> Played:
        """Let the other teachers vote on this one's Bible."""
        gatherer = self._gatherer
        voters = {voter: self._shared.sources[voter] for voter in self.voters(name, teachers)}
        votes = gatherer.tag_votes(name, voters)
        attachment = gatherer.attachment(name, voters, votes)
        pieces = gatherer.pieces(name, self._cut_bible(name), voters)
        lexicons = gatherer.lexicons(list(voters), with_relatives=False)
        evidence = pool_words(self._profile(name), votes.by_word, attachment, lexicons, pieces)
        return Played(evidence, gatherer.mean_votes(votes, len(voters)), votes.by_word, attachment)

    def lessons(self, name: str, played: Played) -> list[Lesson]:
        """Return a teacher's lesson with all its voters, and a harder one, with distant voters and an older Bible."""
        evidence, _, votes, attachment = played
        profile = self._profile(name)
        kinship = measure_kinship(profile, votes, self._gatherer.lexicons(list(votes), with_relatives=False))
        distant = sorted(votes, key=lambda voter: float(kinship[voter]))[: ceil(DISTANT_SHARE * len(votes))]
        distant_votes = {voter: votes[voter] for voter in distant}
        distant_lexicons = self._gatherer.lexicons(distant, with_relatives=False)
        distant_evidence = pool_words(profile, distant_votes, attachment, distant_lexicons, evidence.pieces)

        tagged = self._tagged(name)
        older = tagged.with_older_bible(seeded(self._shared.cache.device, self._shared.seed, name))
        return [Lesson.of(tagged, evidence), Lesson.of(older, distant_evidence)]

    def teach(self, teachers: Sequence[str], log: Log) -> Network:
        """Teach a network. Each of the teachers must have a voter among the others."""
        device = self._shared.cache.device
        lessons = parallel_map(lambda name: self.lessons(name, self.play(name, teachers)), teachers, device)
        return teach(list(chain.from_iterable(lessons)), seeded(device, self._shared.seed), log)


class SourceNetworks:
    """The networks that a run's own sources teach: one for each target that is among them, and one for the rest."""

    def __init__(self, shared: SharedData, most_teachers: int, gatherer: Gatherer, monitor: Monitor) -> None:
        self._shared = shared
        self._monitor = monitor
        names = sorted(shared.sources)
        count = min(len(names), most_teachers)
        self._all_teachers = [names[place * len(names) // count] for place in range(count)]
        self._teaching = Teaching(shared, {name: shared.sources[name].treebank for name in names}, gatherer)

    def plan(self) -> PreparationPlan:
        """Return the pairs of teachers, and the cost of the networks that the cache lacks."""
        sizes = self.job_bytes()
        pairs = {(name, voter) for group in sizes for name in group for voter in self._teaching.voters(name, group)}
        untaught = [size for teachers, size in sizes.items() if self._key(teachers) not in self._shared.cache]
        return PreparationPlan(frozenset(pairs), untaught, NETWORK_WORK * len(untaught))

    def job_bytes(self) -> dict[Teachers, int]:
        """Return each network's teachers, with the memory that it takes."""
        groups = set(map(self._teachers_of, self._shared.targets)) - {()}
        return {teachers: TEACHER_BYTES * len(teachers) for teachers in sorted(groups)}

    def store(self, teachers: Teachers) -> None:
        """Put the network of these teachers in the cache."""
        self._network(teachers)

    def network_for(self, target: str) -> Network | None:
        """Return a target's network, or None if no two sources of other languages can teach one."""
        teachers = self._teachers_of(target)
        return self._network(teachers) if teachers else None

    def _teachers_of(self, target: str) -> Teachers:
        languages = self._shared.languages
        others = [name for name in self._all_teachers if languages[name] != languages[target]]
        return tuple(name for name in others if self._teaching.voters(name, others))

    def _key(self, teachers: Teachers) -> Key:
        shared = self._shared
        voters = [[teachers.index(voter) for voter in self._teaching.voters(name, teachers)] for name in teachers]
        links = stage_key("links", shared.aligner)
        counting = [shared.projection.links, shared.projection.vote]
        sources = [shared.sources[name].key for name in teachers]
        return stage_key("networks", sources, voters, links, counting, shared.seed, shared.cache.device.type)

    def _network(self, teachers: Teachers) -> Network:
        absent = "_".join(sorted(set(self._all_teachers) - set(teachers)))
        curve_name = f"without_{absent}" if absent else "all"

        def log(curve: str, value: float, step: int) -> None:
            self._monitor.scalar(f"network_{curve}/{curve_name}", value, step)

        def weights() -> dict[str, torch.Tensor]:
            return self._teaching.teach(teachers, log).to_stored()

        return Network.from_stored(self._shared.cache.get(self._key(teachers), dict, weights))
