"""Fitting an encoder to a language. The sources' features and their probe are cached, and shared by all the targets."""

from collections.abc import Mapping
from typing import Self

import torch
from torch.nn.functional import one_hot

from bibletensor.corpus.text import NO_TAG, TaggedText, Text
from bibletensor.runtime.cache import Key, digest_of, seeded, stage_key
from bibletensor.runtime.executor import Executor
from bibletensor.runtime.monitor import Monitor
from bibletensor.taggers.curves import prefixed
from bibletensor.taggers.encoder.frozen import Encoded, frozen_encoder, precision
from bibletensor.taggers.encoder.loading import EncoderName
from bibletensor.taggers.protocol import Log, SharedData
from bibletensor.taggers.stacked.network import OPINION_FLOOR
from bibletensor.taggers.stacked.probing.opinion import EncoderOpinion
from bibletensor.taggers.stacked.probing.probe import Probe, Schedule, trained
from bibletensor.taggers.stacked.probing.trust import Trust, measure_agreement
from bibletensor.taggers.stacked.shares import shares
from bibletensor.taggers.stacked.tagger import Stacked

SOURCE_TOKENS = 6000  # This many of each source's treebank are encoded.
BIBLE_TOKENS = 5000
SOURCE_SCHEDULE = Schedule(epochs=3.5, rate=3e-3, weight_decay=2.5)
BIBLE_SCHEDULE = Schedule(epochs=2, rate=1e-3, weight_decay=1)
LEAST_SPREAD = 1e-3
JOB_BYTES = 1 << 30  # Encoding a sample, or training a probe, takes about this much with the encoder itself.

Sources = tuple[str, ...]


def _text_digest(text: Text) -> str:
    return digest_of(text.words, text.tokens.tolist(), text.offsets.tolist())


class Prober:
    """Fits one encoder to the targets of a run, from a sample of each source's treebank."""

    def __init__(
        self, shared: SharedData, encoder: EncoderName, samples: Mapping[str, TaggedText], monitor: Monitor
    ) -> None:
        self._shared = shared
        self._encoder = encoder
        self._samples = samples
        self._digests = {
            name: digest_of(_text_digest(tagged.text), tagged.tags.tolist(), tagged.tagset)
            for name, tagged in samples.items()
        }
        self._monitor = monitor

    @classmethod
    def of_sources(cls, shared: SharedData, encoder: EncoderName, monitor: Monitor) -> Self:
        """Return a prober that learns from all the sources of a run."""
        samples = {name: source.treebank.sample(SOURCE_TOKENS) for name, source in shared.sources.items()}
        return cls(shared, encoder, samples, monitor)

    def prepare(self, executor: Executor) -> None:
        """Fill the cache with the sources' probes. What fails here is tried again by `fit`, and reported there."""
        cache = self._shared.cache
        groups = sorted(set(map(self._sources_of, self._shared.targets)))
        missing = executor.once(lambda: [group for group in groups if self._probe_key(group) not in cache])

        def encode(name: str) -> None:
            self.encode(self._samples[name].text)

        def train(sources: Sources) -> None:
            self._source_probe(sources)

        names = sorted({name for group in missing for name in group})
        executor.map("Encoding the sources", encode, dict.fromkeys(names, JOB_BYTES), len(self._samples))
        executor.map("Training the probe", train, dict.fromkeys(map(tuple, missing), JOB_BYTES), len(groups))

    def encode(self, text: Text) -> Encoded:
        """Return a text's features, from the cache if it has them."""
        cache = self._shared.cache
        key = self._key("features", _text_digest(text))
        stored = cache.get(key, dict, lambda: frozen_encoder(self._encoder, cache.device).encode(text)._asdict())
        return Encoded(**stored)

    def fit(self, name: str, light: Stacked, trust: Trust, generator: torch.Generator, log: Log) -> EncoderOpinion:
        """Compare the sources' probe with the light tagger on a sample of the Bible, and train it further there."""
        sample = self._shared.tensor.bibles[name].text.sample(BIBLE_TOKENS)
        features = self.encode(sample).features.float()
        centre = features.mean(0)
        centred = features - centre
        source_probe = self._source_probe(self._sources_of(name))
        probed = source_probe(centred).softmax(1)

        reading = light.read(sample)
        projected = light.weigh(reading)
        is_free = ~reading.features.is_ruled[sample.tokens]
        agreement = measure_agreement(projected[is_free], probed[is_free], light.tagset)
        labels = shares(projected * (probed + OPINION_FLOOR))
        bible_probe = trained(source_probe, centred, labels, BIBLE_SCHEDULE, generator, prefixed(log, "probe_"))
        return EncoderOpinion(self._encoder, centre, source_probe, bible_probe, agreement, trust)

    def _sources_of(self, name: str) -> Sources:
        """Return the sources that a target may learn from, none of which is in its own language."""
        languages = self._shared.languages
        return tuple(sorted(source for source in self._samples if languages[source] != languages[name]))

    def _key(self, stage: str, *inputs: object) -> Key:
        device = self._shared.cache.device
        return stage_key(stage, self._encoder.revision, device.type, str(precision(device)), *inputs)

    def _probe_key(self, sources: Sources) -> Key:
        return self._key("probes", self._key("features"), [self._digests[name] for name in sources], self._shared.seed)

    def _source_probe(self, sources: Sources) -> Probe:
        stored = self._shared.cache.get(self._probe_key(sources), dict, lambda: self._train(sources).to_stored())
        return Probe.from_stored(stored)

    def _train(self, sources: Sources) -> Probe:
        """Centre each source's features on their own mean, which takes out most of what marks the language."""
        samples = [self._samples[name] for name in sources]
        by_source = [self.encode(sample.text).features for sample in samples]
        tags = torch.cat([sample.tags for sample in samples])
        centred = torch.cat([features - features.mean(0) for features in by_source])[tags != NO_TAG]
        labels = one_hot(tags[tags != NO_TAG], len(samples[0].tagset)).float()
        absent = "_".join(sorted(set(self._samples) - set(sources)))

        def log(curve: str, value: float, step: int) -> None:
            self._monitor.scalar(f"probe_{curve}/{f'without_{absent}' if absent else 'all'}", value, step)

        generator = seeded(self._shared.cache.device, self._shared.seed, "probe")
        spread = centred.std(0, correction=0).float().clamp(min=LEAST_SPREAD)
        start = Probe.untaught(spread, labels.shape[1], generator)
        return trained(start, centred, labels, SOURCE_SCHEDULE, generator, log)
