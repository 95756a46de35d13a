"""A default tagger of model format 1, as one of format 2."""

import torch
from torch.nn.functional import pad

from bibletensor.features.hashing import HashTable
from bibletensor.features.names import ATTACHMENT
from bibletensor.runtime.records import Stored
from bibletensor.taggers.legacy.features import FORMAT_2_NAMES, SPELLING

_DISTRIBUTIONS = FORMAT_2_NAMES.distributions[:8]
_SCALARS = (
    "vote_mass", "romanised_vote_mass", "sound_vote_mass", "link_rate", "romanised_link_rate", "sound_link_rate",
    "romanised_frequency", "sound_frequency", "capitalised_in_bible", "lower_case_in_bible", "treebank_mass",
    *SPELLING, "length", "opens_clause", "capitalised_inside", "previous_capitalised", "next_capitalised",
    "root_similarity", "bible_has_capitals",
)  # fmt: skip


def migrate_format_1(stored: Stored) -> Stored:
    """Format 1 had fewer features, and kept each layer's biases as the last column of its first weights."""
    evidence = stored["evidence"]
    weights = stored["network"]
    bigrams: torch.Tensor = evidence["bigrams"]
    no_attachment = HashTable.empty(len(ATTACHMENT), bigrams.device).to_stored()
    usage = {"neighbours": evidence["neighbours"], "alike": evidence["alike"], "attachment": no_attachment}
    return {
        "tagset": stored["tagset"],
        "evidence": evidence | {"usage": usage, "pieces": None, "capitalised_nouns": 0, "worded_symbols": []},
        "names": [_DISTRIBUTIONS, _SCALARS],
        "network": {
            "word_in": pad(weights["word_in"][:, :-1], (0, 2 * len(bigrams))),  # It did not read a word's neighbours.
            "word_bias": weights["word_in"][:, -1],
            "word_out": weights["word_out"],
            "context_in": weights["context_in"][:, :-1],
            "context_bias": weights["context_in"][:, -1],
            "context_out": weights["context_out"],
        },
        "bible_model": None,
        "lexical_weights": stored["own"],
        "correction": None,
        "encoder": None,
        "refines_capitals": False,
    }
