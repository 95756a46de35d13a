"""The table of features, and the name of each. A network stores the names that it was trained on."""

from torch import Tensor

Features = dict[str, Tensor]  # Each has a row for each word, or for each position in some windows of text.

# Each of these is a distribution over the tags, which is all 0 where there is nothing to go by.
DISTRIBUTIONS = (
    "mixture",  # This is a fixed mixture of the next six.
    "votes",  # These are the votes for the word in the Bible.
    "romanised_votes",  # These are the votes for all the words that are romanised as it is.
    "sound_votes",  # These are the votes for all the words that sound like it.
    "affixes",  # This is predicted from its affixes, as the Bible's words have them.
    "treebank_word",  # These are its tags in the treebanks of similar languages.
    "treebank_affixes",
    "lexeme",  # These are the tags of the other forms of its lexeme.
    "similar_words",  # These are the tags of the words that have the same neighbours in the Bible.
    "same_contexts",  # These are the tags that the other words have beside each of its neighbours.
    "attachment",  # These are the markers of its stronger attachments.
)

# A word's attachment to each of these, on its stronger side and on its weaker, says what kind of function word it is.
MARKER_TAGS = ("ADP", "DET", "AUX", "PRON", "PART", "SCONJ", "CCONJ")
ATTACHMENT = tuple(f"{side}_attachment_{marker}" for side in ("stronger", "weaker") for marker in MARKER_TAGS)

# Each of these is one number, near the range from 0 to 1.
SCALARS = (
    "vote_mass",  # This says whether the word has many votes.
    "romanised_vote_mass",
    "sound_vote_mass",
    "link_rate",  # These are its votes for each of its tokens.
    "romanised_link_rate",
    "sound_link_rate",
    "romanised_frequency",
    "sound_frequency",
    "treebank_mass",
    "similarity",  # This is the same for all words: how similar the nearest treebank is.
    "lexeme_mass",  # This grows with the number of those other forms.
    "is_clitic",  # The Bible writes it as part of other words.
    "capitalised",
    "length",
    "romanised_length",
    *ATTACHMENT,
)

# Each of these is log P(tag | beside the word) / P(tag), with the boundary of a sentence as one more tag.
NEIGHBOURS = ("tags_before", "tags_after")

WORD_FEATURES = (*DISTRIBUTIONS, *SCALARS, *NEIGHBOURS)
