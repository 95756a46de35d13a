"""A stacked tagger of model format 1, as today's tagger.

Its network lacks the later inputs. It gets weights of 0 for them, and so gives the scores that it gave.
"""

import torch
from torch import Tensor

from bibletensor.runtime.records import Stored
from bibletensor.taggers.stacked.attachment import ATTACHMENT_COLUMNS
from bibletensor.taggers.stacked.hashing import Table
from bibletensor.taggers.stacked.inputs import TRAITS
from bibletensor.taggers.stacked.network import Network
from bibletensor.taggers.stacked.opinions import Opinions

FORMAT_1_OPINIONS = (
    "blend", "votes", "romanised_votes", "sound_votes", "affix_guess", "borrowed_word", "borrowed_affix_guess", "alike",
)  # fmt: skip
FORMAT_1_TRAITS = (
    "mass", "romanised_mass", "sound_mass", "link_rate", "romanised_link_rate", "sound_link_rate",
    "romanised_frequency", "sound_frequency", "capitalised_in_bible", "lower_case_in_bible", "borrowed_mass",
    "capitalised", "several_capitals", "has_digit", "has_hyphen", "has_stop", "has_apostrophe", "length",
    "opens_clause", "capitalised_inside", "previous_capitalised", "next_capitalised",
    "root_kinship", "bible_has_capitals",
)  # fmt: skip


def _migrate_network(weights: dict[str, Tensor], tags: int) -> Stored:
    """Format 1 kept each layer's biases as the last column of its inward weights."""
    opinions = [Opinions._fields.index(name) for name in FORMAT_1_OPINIONS]
    columns = [opinion * tags + tag for opinion in opinions for tag in range(tags)]
    columns += [len(Opinions._fields) * tags + TRAITS.index(name) for name in FORMAT_1_TRAITS]
    rows = [*range(tags), *(tags + opinion for opinion in opinions)]

    shapes = Network(tags, weights["word_in"].device).to_stored()
    word_in = torch.zeros_like(shapes["word_in"])
    word_in[:, columns] = weights["word_in"][:, :-1]
    word_out = torch.zeros_like(shapes["word_out"])
    word_out[rows] = weights["word_out"]
    return {
        "word_in": word_in,
        "word_bias": weights["word_in"][:, -1],
        "word_out": word_out,
        "context_in": weights["context_in"][:, :-1],
        "context_bias": weights["context_in"][:, -1],
        "context_out": weights["context_out"],
    }


def migrate_format_1(stored: Stored) -> Stored:
    """Return what `Stacked.from_stored` reads, from what version 0.2.0 wrote."""
    evidence = stored["evidence"]
    no_attachment = Table.empty(ATTACHMENT_COLUMNS, evidence["bigrams"].device).to_stored()
    usage = {"neighbours": evidence["neighbours"], "alike": evidence["alike"], "attachment": no_attachment}
    return {
        "tagset": stored["tagset"],
        "evidence": evidence | {"usage": usage, "pieces": None, "capitalised_nouns": 0, "worded_symbols": []},
        "network": _migrate_network(stored["network"], len(stored["tagset"])),
        "bible_model": None,
        "lexical_weights": stored["own"],
        "correction": None,
        "encoder": None,
        "refines_capitals": False,
    }
