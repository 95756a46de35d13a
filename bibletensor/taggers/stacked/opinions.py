"""What the evidence says of each word of a text: several opinions on its tag, and traits that say which to trust."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from einops import einsum
from jaxtyping import Bool, Float
from torch import Tensor

from bibletensor.corpus.text import Text
from bibletensor.taggers.stacked.affixes import guess
from bibletensor.taggers.stacked.attachment import MARKER_TAGS, tag_ids
from bibletensor.taggers.stacked.evidence import Evidence, PieceEvidence, Usage
from bibletensor.taggers.stacked.hashing import Form, HashedWords, hash_words
from bibletensor.taggers.stacked.profile import WordCounts
from bibletensor.taggers.stacked.shares import saturated, shares, sharpened

# These are the weights in the blend of the votes for each form, of each guess from affixes, and of a borrowed word.
FORM_WEIGHTS = (1, 0.3, 0.1)
GUESS_WEIGHT = 0.05
BORROWED_WEIGHT = 0.5
SMOOTHING = 3  # This many tokens of no tag are added to counts from the Bible or a treebank.
ATTACHMENT_SMOOTHING = 0.01
FREQUENCY_UNIT = 1e4  # Frequencies are in tokens for this many of the Bible's.
LOG_SCALE = 3  # Logarithms are divided by this, which brings them near 1.
LONGEST_COLLIDING_FORM = 8
CLITIC_MARKS = "_-"  # Treebanks write these on the side where a clitic was split off.


class Opinions(NamedTuple):
    """Each is [word, tag] shares, which are all 0 where there is nothing to go by."""

    blend: Tensor  # The network starts from this mixture of the next six.
    votes: Tensor
    romanised_votes: Tensor
    sound_votes: Tensor
    affix_guess: Tensor
    borrowed_word: Tensor
    borrowed_affix_guess: Tensor
    alike: Tensor
    attachment: Tensor
    stem_votes: Tensor
    stem_affix_guess: Tensor  # These affixes were learned from stems, so they suit a word that has lost its clitics.


class EvidenceTraits(NamedTuple):
    """Each is [word]. Mass is how many votes there are, and a link rate is how many there are for each token."""

    mass: Tensor
    romanised_mass: Tensor
    sound_mass: Tensor
    link_rate: Tensor
    romanised_link_rate: Tensor
    sound_link_rate: Tensor
    romanised_frequency: Tensor
    sound_frequency: Tensor
    capitalised_in_bible: Tensor
    lower_case_in_bible: Tensor
    borrowed_mass: Tensor
    stem_mass: Tensor
    stem_link_rate: Tensor
    stem_frequency: Tensor
    is_clitic: Tensor
    romanised_length: Tensor


class WordUsage(NamedTuple):
    """The rows of a `Usage` for some words."""

    neighbours: Float[Tensor, "word 2*(tag+1)"]
    alike: Float[Tensor, "word tag"]
    attachment: Float[Tensor, "word attachment"]


class WordEvidence(NamedTuple):
    """All that the evidence says of some words."""

    opinions: Opinions
    traits: EvidenceTraits
    neighbours: Float[Tensor, "word side tag+1"]  # These are the shares of the tags before the word, and after it.
    attachment: Float[Tensor, "word attachment"]


class _Entries(NamedTuple):
    votes: Float[Tensor, "word form tag"]
    counts: WordCounts  # Each is [word, form].
    usage: WordUsage


class _Stems(NamedTuple):
    votes: Float[Tensor, "word tag"]
    tokens: Float[Tensor, " word"]
    affix_guess: Float[Tensor, "word tag"]
    is_clitic: Bool[Tensor, " word"]
    usage: WordUsage


def _read_usage(usage: Usage, keys: Tensor, exact_keys: Tensor) -> WordUsage:
    return WordUsage(usage.neighbours.rows(keys), usage.alike.rows(keys), usage.attachment.rows(exact_keys))


def _read_entries(evidence: Evidence, hashed: HashedWords) -> _Entries:
    rows = torch.stack([evidence.lexicons[form].rows(hashed.keys[:, form]) for form in Form], 1)
    votes, counts = rows.split([evidence.votes.shape[1], len(WordCounts._fields)], -1)
    usage = _read_usage(evidence.usage, hashed.keys[:, Form.ROMANISED], hashed.keys[:, Form.LOWER_CASE])
    return _Entries(votes, WordCounts(*counts.unbind(-1)), usage)


def _read_stems(pieces: PieceEvidence, words: Sequence[str], hashed: HashedWords) -> _Stems:
    """Look up a split-off clitic as the piece that it is, and any other word by its stem."""
    device = hashed.keys.device
    bare = [word.lower().strip(CLITIC_MARKS) or word for word in words]
    keys = hash_words([pieces.clitics.get(word) or pieces.segmenter.cut(word).stem for word in bare], device)
    keys.masked_fill_(hashed.keys[:, Form.SOUNDS] == 0, 0)  # A lesson that hides a word hides its stem too.
    rows = pieces.votes.rows(keys)
    is_clitic = torch.tensor([word in pieces.clitics for word in bare], device=device) & (keys != 0)
    usage = _read_usage(pieces.usage, keys, keys)
    return _Stems(rows[:, :-1], rows[:, -1], guess(hashed.affixes, pieces.affixes), is_clitic, usage)


def _no_stems(entries: _Entries) -> _Stems:
    nothing = torch.zeros_like(entries.votes[:, Form.LOWER_CASE])
    return _Stems(nothing, nothing[:, 0], nothing, nothing[:, 0].bool(), entries.usage)


def _with_clitics(entries: _Entries, stems: _Stems) -> _Entries:
    """Give a clitic the entry of its piece, so that the network meets it as a known word."""
    is_clitic = stems.is_clitic[:, None]
    usage = [torch.where(is_clitic, piece, word) for piece, word in zip(stems.usage, entries.usage, strict=True)]
    return _Entries(
        votes=torch.where(is_clitic[..., None], stems.votes[:, None], entries.votes),
        counts=entries.counts._replace(tokens=torch.where(is_clitic, stems.tokens[:, None], entries.counts.tokens)),
        usage=WordUsage(*usage),
    )


def _with_parts(entries: _Entries, evidence: Evidence, words: Sequence[str]) -> _Entries:
    """Give a word with spaces in it, which no Bible has, the mean of one token of each of its parts."""
    spaced = [place for place, word in enumerate(words) if " " in word]
    if not spaced:
        return entries
    device = entries.votes.device
    parts = Text.from_sentences(words[place].lower().split() for place in spaced).to(device)
    rows = evidence.lexicons[Form.LOWER_CASE].rows(hash_words(parts.words, device))
    part_votes = shares(rows[:, : entries.votes.shape[-1]], 1)[parts.tokens]
    totals = part_votes.new_zeros(len(spaced), part_votes.shape[1]).index_add_(0, parts.sentence_ids(), part_votes)
    places = torch.tensor(spaced, device=device)
    votes = (totals / parts.lengths.clamp(min=1)[:, None])[:, None].expand(-1, len(Form), -1)
    tokens = entries.counts.tokens.index_add(0, places, votes.sum(-1).sign())
    return entries._replace(
        votes=entries.votes.index_add(0, places, votes), counts=entries.counts._replace(tokens=tokens)
    )


def _attachment_opinion(attachment: Tensor, tagset: tuple[str, ...]) -> Float[Tensor, "word tag"]:
    strengths = attachment[:, : len(MARKER_TAGS)].relu().square()
    by_tag = strengths.new_zeros(len(strengths), len(tagset))
    return shares(by_tag.index_add_(1, tag_ids(MARKER_TAGS, tagset, by_tag.device), strengths), ATTACHMENT_SMOOTHING)


def _form_opinions(
    evidence: Evidence, hashed: HashedWords, entries: _Entries, stems: _Stems, borrowed: Tensor, tagset: tuple[str, ...]
) -> Opinions:
    affix_guess = guess(hashed.affixes, evidence.affixes)
    borrowed_guess = guess(hashed.affixes, evidence.borrowed.affixes)
    trusted_votes = sharpened(entries.votes) * saturated(entries.votes.sum(-1, keepdim=True))
    blend = einsum(trusted_votes.new_tensor(FORM_WEIGHTS), trusted_votes, "form, word form tag -> word tag")
    blend = blend + GUESS_WEIGHT * (affix_guess + borrowed_guess) + BORROWED_WEIGHT * shares(borrowed, SMOOTHING)
    vote_shares = shares(entries.votes)
    return Opinions(
        blend=shares(blend),
        votes=vote_shares[:, Form.LOWER_CASE],
        romanised_votes=vote_shares[:, Form.ROMANISED],
        sound_votes=vote_shares[:, Form.SOUNDS],
        affix_guess=affix_guess,
        borrowed_word=shares(borrowed),
        borrowed_affix_guess=borrowed_guess,
        alike=shares(entries.usage.alike, SMOOTHING),
        attachment=_attachment_opinion(entries.usage.attachment, tagset),
        stem_votes=shares(stems.votes),
        stem_affix_guess=stems.affix_guess,
    )


def _form_traits(
    evidence: Evidence, hashed: HashedWords, entries: _Entries, stems: _Stems, borrowed: Tensor
) -> EvidenceTraits:
    def frequency(tokens: Tensor) -> Tensor:
        return (tokens / evidence.counts.tokens.sum() * FREQUENCY_UNIT).log1p() / LOG_SCALE

    def link_rate(mass: Tensor, tokens: Tensor) -> Tensor:
        return mass / (tokens + 0.1)

    mass = entries.votes.sum(-1)
    rates = link_rate(mass, entries.counts.tokens)
    after_word = entries.counts.after_word[:, Form.ROMANISED]
    capitalised = entries.counts.capitalised[:, Form.ROMANISED]
    return EvidenceTraits(
        mass=saturated(mass[:, Form.LOWER_CASE]),
        romanised_mass=saturated(mass[:, Form.ROMANISED]),
        sound_mass=saturated(mass[:, Form.SOUNDS]),
        link_rate=rates[:, Form.LOWER_CASE],
        romanised_link_rate=rates[:, Form.ROMANISED],
        sound_link_rate=rates[:, Form.SOUNDS],
        romanised_frequency=frequency(entries.counts.tokens[:, Form.ROMANISED]),
        sound_frequency=frequency(entries.counts.tokens[:, Form.SOUNDS]),
        capitalised_in_bible=capitalised / (after_word + 0.5),
        lower_case_in_bible=(after_word - capitalised) / (after_word + 0.5),
        borrowed_mass=(10 * borrowed.sum(1)).log1p() / LOG_SCALE,
        stem_mass=saturated(stems.votes.sum(1)),
        stem_link_rate=link_rate(stems.votes.sum(1), stems.tokens),
        stem_frequency=frequency(stems.tokens),
        is_clitic=stems.is_clitic.float(),
        romanised_length=hashed.romanised_lengths.clamp(max=LONGEST_COLLIDING_FORM) / LONGEST_COLLIDING_FORM,
    )


def consult(evidence: Evidence, words: Sequence[str], hashed: HashedWords, tagset: tuple[str, ...]) -> WordEvidence:
    """Look words up in the evidence."""
    entries = _read_entries(evidence, hashed)
    stems = _no_stems(entries)
    if evidence.pieces is not None:
        stems = _read_stems(evidence.pieces, words, hashed)
        entries = _with_parts(_with_clitics(entries, stems), evidence, words)
    borrowed = evidence.borrowed.words.rows(hashed.keys[:, Form.ROMANISED])
    return WordEvidence(
        opinions=_form_opinions(evidence, hashed, entries, stems, borrowed, tagset),
        traits=_form_traits(evidence, hashed, entries, stems, borrowed),
        neighbours=shares(entries.usage.neighbours.view(len(words), 2, -1), SMOOTHING),
        attachment=entries.usage.attachment,
    )


def with_hidden_words(hashed: HashedWords, is_hidden: Bool[Tensor, "word form"]) -> HashedWords:
    """Return words that will not be found in some of their forms, as if the Bible lacked those."""
    return replace(hashed, keys=hashed.keys.masked_fill(is_hidden, 0))
