"""The features of 0.3.0, looked up in the `evidence` of its model files. Their arithmetic must never change."""

from collections.abc import Sequence

import regex
import torch
from torch import Tensor

from bibletensor.corpus.pieces import Segmenter
from bibletensor.features.affixes import predict_from_affixes
from bibletensor.features.distributions import normalise, saturate, sharpen
from bibletensor.features.extraction import attached_tags, link_rate, log_frequency, log_lift, votes_of_parts
from bibletensor.features.hashing import HashedWords, HashTable, hash_words
from bibletensor.features.names import ATTACHMENT, Features
from bibletensor.runtime.records import Stored
from bibletensor.taggers.stacked.network import FeatureNames

SPELLING = {
    "capitalised": regex.compile(r"^\p{Lu}"),
    "several_capitals": regex.compile(r"^\p{Lu}.*\p{Lu}"),
    "has_digit": regex.compile(r"\d"),
    "has_hyphen": regex.compile(r"\w-"),
    "has_stop": regex.compile(r"\w[.]"),
    "has_apostrophe": regex.compile(r"['’]"),
}
PREFIXED_CAPITAL = regex.compile(r"\p{Ll}[\p{Ll}'-]{0,5}\p{Lu}")
FORMAT_2_NAMES = FeatureNames(
    distributions=(
        "mixture", "votes", "romanised_votes", "sound_votes", "affixes", "treebank_word", "treebank_affixes",
        "similar_words", "attachment", "stem_votes", "stem_affixes",
    ),
    scalars=(
        "vote_mass", "romanised_vote_mass", "sound_vote_mass", "link_rate", "romanised_link_rate", "sound_link_rate",
        "romanised_frequency", "sound_frequency", "capitalised_in_bible", "lower_case_in_bible", "treebank_mass",
        "stem_vote_mass", "stem_link_rate", "stem_frequency", "is_clitic", "romanised_length", *SPELLING, "length",
        "root_similarity", "bible_has_capitals", "opens_clause", "capitalised_inside", "previous_capitalised",
        "next_capitalised", *ATTACHMENT,
    ),
)  # fmt: skip

# A word has three forms: in lower case, romanised, and with like-sounding letters merged. They prefix features' names.
_FORMS = ("", "romanised_", "sound_")
_FORM_WEIGHTS = (1, 0.3, 0.1)


def _usage(stored: Stored, hashes: Tensor, exact_hashes: Tensor) -> Tensor:
    """Return the tags before a word, those after it, those of similar words, and its attachment, side by side."""
    parts = {"neighbours": hashes, "alike": hashes, "attachment": exact_hashes}
    return torch.cat([HashTable.from_stored(stored[name]).rows(found) for name, found in parts.items()], 1)


class Evidence:
    """The tables of one model."""

    def __init__(self, stored: Stored, tagset: tuple[str, ...]) -> None:
        self._stored = stored
        self._tagset = tagset
        # The counts are of a word's tokens, of those that follow a word, and of the capitals among those.
        values = torch.cat([stored["votes"] * stored["counts"][:, :1], stored["counts"]], 1)
        self._tables = [HashTable.summed(hashes, values) for hashes in stored["keys"].unbind(1)]
        if pieces := stored["pieces"]:
            counts = dict(zip(pieces["words"], pieces["word_counts"], strict=True))
            self._segmenter = Segmenter(tuple(pieces["prefixes"]), tuple(pieces["suffixes"]), counts)
            self._clitics = {piece.strip(): piece for piece in pieces["clitics"]}

    def extract(self, words: Sequence[str], hashed: HashedWords) -> Features:
        """Return the features of some words."""
        stored = self._stored
        tags = len(self._tagset)
        rows = torch.stack([table.rows(hashed.hashes[:, form]) for form, table in enumerate(self._tables)], 1)
        votes = rows[..., :tags]
        counts, after_word, capitals = rows[..., tags:].unbind(-1)
        usage = _usage(stored["usage"], hashed.hashes[:, 1], hashed.hashes[:, 0])
        total = stored["counts"][:, 0].sum()

        features: Features = {"is_clitic": torch.zeros_like(counts[:, 0])}
        stem_rows = rows.new_zeros(len(words), tags + 1)
        features["stem_affixes"] = stem_rows[:, :tags]
        if pieces := stored["pieces"]:
            bare = [word.lower().strip("_-") or word for word in words]
            stems = hash_words(
                [self._clitics.get(word) or self._segmenter.cut(word).stem for word in bare], rows.device
            )
            stem_rows = HashTable.from_stored(pieces["votes"]).rows(stems)
            is_clitic = torch.tensor([word in self._clitics for word in bare], device=rows.device)[:, None]
            part_votes = votes_of_parts(self._tables[0], [word.lower() for word in words], tags)[:, None]
            votes = torch.where(is_clitic[..., None], stem_rows[:, None, :tags], votes) + part_votes
            counts = torch.where(is_clitic, stem_rows[:, tags:], counts) + part_votes.sum(-1).sign()
            usage = torch.where(is_clitic, _usage(pieces["usage"], stems, stems), usage)
            features["is_clitic"] = is_clitic[:, 0].float()
            features["stem_affixes"] = predict_from_affixes(hashed.affixes, pieces["affixes"])

        mixture = torch.zeros_like(votes[:, 0])
        by_form = [*zip(_FORMS, votes.unbind(1), counts.unbind(1), _FORM_WEIGHTS, strict=True)]
        for prefix, form_votes, form_counts, weight in [
            *by_form,
            ("stem_", stem_rows[:, :tags], stem_rows[:, tags], 0),
        ]:
            mass = form_votes.sum(1)
            features[f"{prefix}votes"] = normalise(form_votes)
            features[f"{prefix}vote_mass"] = saturate(mass)
            features[f"{prefix}link_rate"] = link_rate(mass, form_counts)
            features[f"{prefix}frequency"] = log_frequency(form_counts, total)
            mixture += weight * sharpen(form_votes) * saturate(mass)[:, None]

        treebank_word = HashTable.from_stored(stored["borrowed_words"]).rows(hashed.hashes[:, 1])
        features["affixes"] = predict_from_affixes(hashed.affixes, stored["affixes"])
        features["treebank_affixes"] = predict_from_affixes(hashed.affixes, stored["borrowed_affixes"])
        mixture += 0.05 * (features["affixes"] + features["treebank_affixes"]) + 0.5 * normalise(treebank_word, 3)
        features["mixture"] = normalise(mixture)
        features["treebank_word"] = normalise(treebank_word)
        features["treebank_mass"] = (10 * treebank_word.sum(1)).log1p() / 3
        features["capitalised_in_bible"] = capitals[:, 1] / (after_word[:, 1] + 0.5)
        features["lower_case_in_bible"] = (after_word[:, 1] - capitals[:, 1]) / (after_word[:, 1] + 0.5)
        features["bible_has_capitals"] = stored["counts"][:, 2].any().float().expand(len(words))
        features["root_similarity"] = stored["kinship"].sqrt().expand(len(words))
        return features | self._usage_features(usage) | _spelling_features(words, hashed)

    def _usage_features(self, usage: Tensor) -> Features:
        tags = len(self._tagset)
        before, after, similar, attachment = usage.split([tags + 1, tags + 1, tags, len(ATTACHMENT)], 1)
        return dict(zip(ATTACHMENT, (3 * attachment).unbind(1), strict=True)) | {
            "attachment": attached_tags(attachment, self._tagset),
            "similar_words": normalise(similar, 3),
            "tags_before": log_lift(before, self._stored["bigrams"]),
            "tags_after": log_lift(after, self._stored["bigrams"]),
        }


def _spelling_features(words: Sequence[str], hashed: HashedWords) -> Features:
    device = hashed.hashes.device
    features = {
        name: torch.tensor([pattern.search(word) is not None for word in words], device=device).float()
        for name, pattern in SPELLING.items()
    }
    features["length"] = torch.tensor(list(map(len, words)), device=device).clamp(max=15).log() - 1.5
    features["romanised_length"] = hashed.romanised_lengths.clamp(max=8) / 8
    return features
