"""The sources teach the stacked tagger's network, each playing a language without a treebank.

A target's teachers never include its own language, and only they vote for one another. So nothing in a
source's own treebank reaches its tagger.
"""

from collections.abc import Mapping
from functools import cache

from torch import Tensor

from bibletensor.alignment.store import links_key
from bibletensor.projection.voters import eligible_voters
from bibletensor.projection.voting import count_votes
from bibletensor.runtime.cache import Key, seeded, stage_key
from bibletensor.runtime.devices import parallel_map
from bibletensor.runtime.monitor import Monitor
from bibletensor.taggers.protocol import PreparationPlan, SharedData
from bibletensor.taggers.stacked.evidence import Evidence, Profile, Relative, Voter, most_distant
from bibletensor.taggers.stacked.learning import Lesson, Teacher, teach
from bibletensor.taggers.stacked.network import Network

TEACHER_BYTES = 150 << 20  # Each teacher takes this much at the peak of teaching a network.
NETWORK_WORK = 4e8  # Teaching one takes as long as aligning this many IBM-2 cells.

Teachers = tuple[str, ...]


class Teaching:
    """The state that a run's stacked taggers share: the networks, and what is computed once for each source."""

    def __init__(self, shared: SharedData, most_teachers: int, monitor: Monitor | None = None) -> None:
        self._shared = shared
        self._monitor = monitor or Monitor()
        names = sorted(shared.sources)
        count = min(len(names), most_teachers)
        self._all_teachers = [names[place * len(names) // count] for place in range(count)]
        self._teacher_profile = cache(lambda name: Profile.of(shared.tensor.bibles[name].text))
        self._lexicon = cache(lambda name: Relative.of(shared.sources[name].dictionary))
        self._lesson = cache(lambda name: Lesson.sampled(shared.sources[name].treebank))

    def plan(self) -> PreparationPlan:
        """Return the pairs of teachers, and the cost of the networks that the cache lacks."""
        sizes = self.job_bytes()
        pairs = {(name, voter) for teachers in sizes for name in teachers for voter in self._voters(name, teachers)}
        untaught = [size for teachers, size in sizes.items() if self._network_key(teachers) not in self._shared.cache]
        return PreparationPlan(frozenset(pairs), untaught, NETWORK_WORK * len(untaught))

    def job_bytes(self) -> dict[Teachers, int]:
        """Return each network's teachers, with the memory that it takes. Targets that are not sources share one."""
        groups = set(map(self._teachers_of, self._shared.targets)) - {()}
        return {teachers: TEACHER_BYTES * len(teachers) for teachers in sorted(groups)}

    def teach(self, teachers: Teachers) -> None:
        """Put the network of these teachers in the cache."""
        self._network(teachers)

    def network_for(self, target: str) -> Network | None:
        """Return a target's network, or None if no two sources of other languages can teach one."""
        teachers = self._teachers_of(target)
        return self._network(teachers) if teachers else None

    def profile(self, name: str) -> Profile:
        """Return what a Bible shows of its words without any tag."""
        if name in self._all_teachers:
            return self._teacher_profile(name)
        return Profile.of(self._shared.tensor.bibles[name].text)

    def with_lexicons(self, word_votes: Mapping[str, Tensor]) -> list[Voter]:
        """Join each voter's votes by word with its treebank's lexicon, if it is a source."""
        sources = self._shared.sources
        return [Voter(votes, self._lexicon(name) if name in sources else None) for name, votes in word_votes.items()]

    def _voters(self, name: str, teachers: Teachers) -> list[str]:
        return eligible_voters(name, teachers, self._shared.languages, self._shared.tensor)

    def _teachers_of(self, target: str) -> Teachers:
        languages = self._shared.languages
        others = tuple(name for name in self._all_teachers if languages[name] != languages[target])
        return tuple(name for name in others if self._voters(name, others))

    def _votes_key(self, name: str, voter: str) -> Key:
        shared = self._shared
        bible = shared.tensor.bibles[name]
        links = links_key(bible, shared.tensor.bibles[voter], shared.aligner)
        counting = [shared.projection.links, shared.projection.vote]
        return stage_key("votes", bible.digest, links, shared.sources[voter].key, counting)

    def _word_votes(self, name: str, voter: str) -> Tensor:
        """Return one teacher's votes for the words of another. They are cached, since many networks read them."""
        shared = self._shared

        def count() -> Tensor:
            ballots = {voter: shared.sources[voter].ballots(screened=True)}
            return count_votes(shared.tensor, name, ballots, shared.projection, by_token=False).by_word[voter]

        return shared.cache.get(self._votes_key(name, voter), Tensor, count)

    def _network_key(self, teachers: Teachers) -> Key:
        shared = self._shared
        treebanks = [shared.sources[name].key for name in teachers]
        votes = [[self._votes_key(name, voter) for voter in self._voters(name, teachers)] for name in teachers]
        return stage_key("networks", treebanks, votes, shared.seed, shared.cache.device.type)

    def _network(self, teachers: Teachers) -> Network:
        device = self._shared.cache.device
        absent = "_".join(sorted(set(self._all_teachers) - set(teachers)))
        curve_name = f"without_{absent}" if absent else "all"

        def play_target(name: str) -> Teacher:
            votes = {voter: self._word_votes(name, voter) for voter in self._voters(name, teachers)}
            voters = self.with_lexicons(votes)
            profile = self.profile(name)
            distant = Evidence.gather(profile, most_distant(profile, voters))
            return Teacher(self._lesson(name), Evidence.gather(profile, voters), distant)

        def log(curve: str, value: float, step: int) -> None:
            self._monitor.scalar(f"network_{curve}/{curve_name}", value, step)

        def train() -> Network:
            return teach(list(parallel_map(play_target, teachers, device)), seeded(device, self._shared.seed), log)

        return self._shared.cache.get(self._network_key(teachers), Network, train)
