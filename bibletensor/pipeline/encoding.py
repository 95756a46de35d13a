"""The stage that trains a probe on a pretrained encoder's embeddings of the sources' treebanks."""

from collections.abc import Mapping
from dataclasses import dataclass

from bibletensor.corpus.text import TaggedText, Text
from bibletensor.pipeline.context import Context
from bibletensor.pipeline.targets import SharedData, curve_name
from bibletensor.runtime.cache import Cache, Key, stage_key
from bibletensor.runtime.digests import digest_of, seeded
from bibletensor.taggers.encoder.frozen import Encoded, frozen_encoder, precision
from bibletensor.taggers.encoder.loading import EncoderName
from bibletensor.taggers.encoder.probe import EncodedBible, Probe, train_probe
from bibletensor.taggers.protocol import Log, no_log

TREEBANK_TOKENS = 6000  # This many of each source's treebank are encoded.
BIBLE_TOKENS = 5000
JOB_BYTES = 1 << 30  # Encoding a sample, or training a probe, takes about this much with the encoder itself.


def _text_digest(text: Text) -> str:
    return digest_of(text.words, text.tokens.tolist(), text.offsets.tolist())


@dataclass(frozen=True, eq=False)
class Probes:
    """An encoder's embeddings and probes, which are read from the cache, or else computed."""

    encoder: EncoderName
    treebanks: Mapping[str, TaggedText]  # These are the samples that train the probes.
    languages: Mapping[str, str]  # See `SharedData.languages`.
    cache: Cache
    seed: int

    def encode(self, text: Text) -> Encoded:
        """Return a text's embeddings."""
        key = self._key("features", _text_digest(text))
        device = self.cache.device
        return Encoded(**self.cache.get(key, dict, lambda: frozen_encoder(self.encoder, device).encode(text)._asdict()))

    def encode_bible(self, name: str, bible: Text) -> EncodedBible:
        """Encode a sample of a Bible, and find the probe that no treebank of its language trained."""
        sample = bible.sample(BIBLE_TOKENS)
        return EncodedBible(self.encoder, self.probe(self.treebanks_for(name)), sample, self.encode(sample))

    def treebanks_for(self, name: str) -> tuple[str, ...]:
        """Return the treebanks that a Bible's probe may learn from."""
        return tuple(sorted(other for other in self.treebanks if self.languages[other] != self.languages[name]))

    def probe(self, names: tuple[str, ...], log: Log = no_log) -> Probe:
        """Return the probe that these treebanks train."""

        def train() -> Probe:
            treebanks = [self.treebanks[name] for name in names]
            embeddings = [self.encode(treebank.text).features for treebank in treebanks]
            return train_probe(treebanks, embeddings, seeded(self.cache.device, self.seed, "probe"), log)

        return Probe.from_stored(self.cache.get(self.probe_key(names), dict, lambda: train().to_stored()))

    def probe_key(self, names: tuple[str, ...]) -> Key:
        """Return the cache key of the probe that these treebanks train."""
        treebanks = [self.treebanks[name] for name in names]
        digests = [digest_of(_text_digest(tagged.text), tagged.tags.tolist(), tagged.tagset) for tagged in treebanks]
        return self._key("probes", self._key("features"), digests, self.seed)

    def _key(self, stage: str, *inputs: object) -> Key:
        device = self.cache.device
        return stage_key(stage, self.encoder.revision, device.type, str(precision(device)), *inputs)


def open_encoder(context: Context) -> None:
    """Open the run's encoder, if it has one, so that one that does not open is refused before anything is aligned."""
    if context.encoder is not None:
        frozen_encoder(context.encoder, context.cache.device)


def train_probes(context: Context, shared: SharedData) -> Probes | None:
    """Train the probes that the cache lacks. What fails here is tried again by its target, and reported there."""
    if context.encoder is None:
        return None
    executor = context.executor
    samples = {name: source.treebank.sample(TREEBANK_TOKENS) for name, source in shared.sources.items()}
    probes = Probes(context.encoder, samples, shared.languages, context.cache, context.settings.seed)
    groups = sorted(set(map(probes.treebanks_for, shared.targets)))
    missing = [group for group in groups if probes.probe_key(group) not in context.cache]

    def encode(name: str) -> None:
        probes.encode(samples[name].text)

    def train(group: tuple[str, ...]) -> None:
        name = curve_name(group, samples)
        probes.probe(group, lambda curve, *point: executor.monitor.scalar(f"probe_{curve}/{name}", *point))

    names = sorted({name for group in missing for name in group})
    executor.map("Encoding the sources", encode, dict.fromkeys(names, JOB_BYTES), len(samples))
    executor.map("Training the probe", train, dict.fromkeys(missing, JOB_BYTES), len(groups))
    return probes
