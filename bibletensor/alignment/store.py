"""The links of pairs of Bibles, kept in the cache so that each pair is aligned once."""

from collections.abc import Sequence
from contextlib import ExitStack

from bibletensor.alignment.overlap import Outline
from bibletensor.alignment.pairs import PairAlignment, align_bibles, on_host
from bibletensor.alignment.settings import AlignerSettings
from bibletensor.corpus.bible import Bible
from bibletensor.runtime.cache import Cache, Key, stage_key
from bibletensor.runtime.memo import Memo


def links_key(first: Bible | Outline, second: Bible | Outline, settings: AlignerSettings) -> Key:
    """Return the cache key of two Bibles' links. It depends on their content, and not on their names or order."""
    return stage_key("links", sorted([first.digest, second.digest]), settings)


def _in_stored_order(first: Bible, second: Bible) -> tuple[Bible, Bible]:
    return (first, second) if first.digest <= second.digest else (second, first)


class LinkStore:
    """Gives an alignment tensor its pairs: from the memo, else from the cache, else by aligning them."""

    def __init__(self, settings: AlignerSettings, cache: Cache, memo: Memo | None = None) -> None:
        self._settings = settings
        self._cache = cache
        self._memo = memo or Memo()

    def __call__(self, first: Bible, second: Bible) -> PairAlignment:
        """Return the links of two Bibles, with the sides in the order given."""
        key = links_key(first, second, self._settings)
        stored_order = _in_stored_order(first, second)
        pair = self._memo.get(key)
        if pair is None:
            pair = self._cache.get(key, PairAlignment, lambda: align_bibles([stored_order], self._settings)[0])
            self._memo.put(key, pair)
        return pair if stored_order[0] is first else pair.swapped()

    def stored(self, first: Bible | Outline, second: Bible | Outline) -> PairAlignment | None:
        """Return two Bibles' links, with the sides in their stored order, if the cache has them whole."""
        key = links_key(first, second, self._settings)
        pair = self._cache.read(key, PairAlignment)
        self._memo.put(key, pair)
        return pair

    def has(self, first: Bible | Outline, second: Bible | Outline) -> bool:
        """Say whether the cache has an entry for two Bibles."""
        return links_key(first, second, self._settings) in self._cache

    def add(self, pairs: Sequence[tuple[Bible, Bible]]) -> list[PairAlignment | None]:
        """Align pairs as one batch, and store them. Those that another job on this cache has taken are passed over.

        Returns:
            Each pair's links on the host, with the sides in their stored order, or None if it was passed over.
        """
        keys = [links_key(first, second, self._settings) for first, second in pairs]
        by_key = {key: _in_stored_order(*pair) for key, pair in zip(keys, pairs, strict=True)}
        with ExitStack() as claims:
            claimed = [key for key in by_key if claims.enter_context(self._cache.claim(key, wait=False))]
            missing = [key for key in claimed if key not in self._cache]
            aligned = align_bibles([by_key[key] for key in missing], self._settings)
            stored = dict(zip(missing, on_host(aligned), strict=True))
            for key, pair in zip(missing, aligned, strict=True):
                self._cache.put(key, stored[key])
                self._memo.put(key, pair)
        return list(map(stored.get, keys))
