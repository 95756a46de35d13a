"""The stage in which some sources pretrain a learner. Each is voted on by the others, as if it were a target."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import ceil

from bibletensor.corpus.text import TaggedText
from bibletensor.features.building import build_tables
from bibletensor.features.treebanks import lexical_similarity
from bibletensor.pipeline.context import Context
from bibletensor.pipeline.features import FeatureSources
from bibletensor.pipeline.targets import Group, SharedData, curve_name, group_for, training_languages
from bibletensor.runtime.cache import stage_key
from bibletensor.runtime.digests import seeded
from bibletensor.runtime.records import Stored
from bibletensor.taggers.protocol import TrainingLanguage
from bibletensor.taggers.registry import tagger_name

DISTANT_SHARE = 0.6  # This share of a language's voters, the least similar to it, are its distant ones.
JOB_BYTES = 1 << 30


def group_members(
    features: FeatureSources, group: Group, treebank_of: Callable[[str], TaggedText]
) -> Iterator[TrainingLanguage]:
    """Give each language of a group with its features. No language outside the group votes, or lends its words."""
    shared = features.shared
    for name in group:
        voters = shared.source_voters(name, group)
        votes = features.vote_on_tags(shared.tensor, name, voters)
        words = features.vote_on_markers(shared.tensor, name, votes)
        vocabulary = features.segmentations[name].vocabulary
        treebanks = {voter: features.treebanks[voter] for voter in voters}
        similarity = lexical_similarity(vocabulary, words.text.word_counts().float(), words.votes, treebanks)
        distant = sorted(voters, key=lambda voter: float(similarity[voter]))[: ceil(DISTANT_SHARE * len(voters))]

        clitics = features.vote_on_clitics(name, voters)
        lexemes = features.find_lexemes(name, votes)
        tables = []
        for chosen in (voters, distant):
            voted = words._replace(votes={voter: words.votes[voter] for voter in chosen})
            lenders = {voter: treebanks[voter] for voter in chosen}
            tables.append(build_tables(voted, vocabulary, features.context.tagset, lenders, clitics, lexemes))
        with_all, with_distant = tables
        yield TrainingLanguage(treebank_of(name), with_all, with_distant)


@dataclass(frozen=True, eq=False)
class Pretraining:
    """What each group of sources has taught the learner. It is read from the cache, or else trained."""

    features: FeatureSources

    def for_target(self, name: str) -> Stored | None:
        """Return what a target starts from, or None if no two sources of other languages can train anything."""
        group = group_for(self.features.context, name, self.features.shared)
        return self.of_group(group) if group else None

    def of_group(self, group: Group) -> Stored:
        """Return what the learner's `pretrain` makes of a group."""
        context = self.features.context
        shared = self.features.shared
        settings = context.settings
        name = curve_name(group, training_languages(context, shared))

        def log(curve: str, value: float, step: int) -> None:
            context.executor.monitor.scalar(f"network_{curve}/{name}", value, step)

        def train() -> Stored:
            languages = group_members(self.features, group, lambda member: shared.sources[member].treebank)
            return settings.tagger.pretrain(languages, seeded(context.cache.device, settings.seed), log)

        key = stage_key(
            "networks",
            [tagger_name(settings.tagger), settings.tagger],
            [shared.sources[member].key for member in group],
            [[group.index(voter) for voter in shared.source_voters(member, group)] for member in group],
            [stage_key("links", settings.aligner), stage_key("pieces"), stage_key("lexicons")],
            [settings.projection.links, settings.projection.vote, settings.seed, context.cache.device.type],
        )
        return context.cache.get(key, dict, train)


def pretrain(context: Context, shared: SharedData, features: FeatureSources | None) -> Pretraining | None:
    """Pretrain each group that the cache lacks. One that fails is tried again by its targets, and reported there."""
    if features is None or not shared.groups:
        return None
    pretraining = Pretraining(features)

    def store(group: Group) -> None:
        pretraining.of_group(group)

    context.executor.map("Pretraining", store, dict.fromkeys(shared.groups, JOB_BYTES))
    return pretraining
