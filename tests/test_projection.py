"""The alignment tensor, the one vote, and the labels that follow from it."""

import json
from pathlib import Path

import pytest
import torch
from meta_device import count_operations, integers

import bibletensor
from bibletensor.alignment.pairs import FULL_WEIGHT, PackedLinks, PairAlignment
from bibletensor.alignment.tensor import AlignmentTensor
from bibletensor.corpus.bible import Bible
from bibletensor.corpus.references import format_reference
from bibletensor.corpus.tagsets import UD
from bibletensor.corpus.text import Text
from bibletensor.projection.labels import choose_labels
from bibletensor.projection.settings import ProjectionSettings
from bibletensor.projection.voters import OneHot
from bibletensor.projection.voting import ballots, count_votes
from bibletensor.taggers.registry import DEFAULT_LEARNER

VOTERS = ["spa", "eng"]
COLUMNS = 4
COUNTINGS = [
    ProjectionSettings(links=links, vote=vote)
    for links in ("forward", "intersect")
    for vote in ("majority", "weighted")
]


@pytest.fixture
def tensor(data, tmp_path, device):
    """The sample's tensor, in which English lacks every other verse."""
    english = tmp_path / "bibles/eng.txt"
    english.write_text("".join(english.read_text().splitlines(keepends=True)[::2]))
    settings = bibletensor.TrainSettings(data=bibletensor.DataSettings("bibles"), device=str(device))
    return bibletensor.alignment_tensor(settings)


def votes_link_by_link(tensor, voter, dense_ballots, settings):
    """Count one voter's votes for the Dutch tokens with plain loops over verses and links."""
    dutch = tensor.bibles["nld"]
    other = tensor.bibles[voter]
    votes = torch.zeros(len(dutch.text.tokens), COLUMNS, dtype=torch.int64)
    for verse, reference in enumerate(dutch.references.tolist()):
        for link in tensor.verse_links("nld", format_reference(reference), [voter], settings.links == "intersect"):
            token = int(dutch.text.offsets[verse]) + link.position
            partner = int(other.text.offsets[other.references.tolist().index(reference)]) + link.other_position
            weight = round(link.weight * FULL_WEIGHT) if settings.vote == "weighted" else 1
            votes[token] += weight * dense_ballots[partner].cpu()
    return votes


def random_ballots(kind, tokens, device):
    """Return ballots of one kind, the same as a dense matrix, and the size of a whole ballot."""
    columns = torch.randint(COLUMNS, (tokens,), dtype=torch.int8, device=device)
    values = torch.randint(11, (tokens,), dtype=torch.uint8, device=device)
    one_hot = ballots(columns, COLUMNS).long()
    if kind == "one-hot":
        return OneHot(columns, COLUMNS), one_hot, 1
    if kind == "with values":
        return OneHot(columns, COLUMNS, values, 10), one_hot * values[:, None], 10
    dense = torch.randint(300, (tokens, COLUMNS), device=device)
    return dense, dense, 1


@pytest.mark.parametrize("kind", ["one-hot", "with values", "dense"])
@pytest.mark.parametrize("settings", COUNTINGS)
def test_the_vote_counts_each_verses_links(tensor, settings, kind, device):
    cast = {}
    expected = {}
    for voter in VOTERS:
        cast[voter], dense, full_ballot = random_ballots(kind, len(tensor.bibles[voter].text.tokens), device)
        expected[voter] = votes_link_by_link(tensor, voter, dense, settings)

    votes = count_votes(tensor, "nld", cast, settings)

    assert sum(expected.values()).sum() > 300
    assert torch.equal(votes.by_token.long().cpu(), sum(expected.values()))
    words = tensor.bibles["nld"].lower_case
    word_of_token = ballots(words.tokens, len(words.words)).long().cpu()
    full_vote = full_ballot * (FULL_WEIGHT if settings.vote == "weighted" else 1)
    for voter in VOTERS:
        assert torch.allclose(votes.by_word[voter].cpu(), word_of_token.T @ expected[voter] / full_vote)


@pytest.mark.parametrize("mutual", [False, True])
def test_the_vote_is_torchs_own_product_of_the_matrix_and_the_tags(tensor, mutual, device):
    tags = torch.randint(COLUMNS, (tensor.token_count,), device=device)
    cast = {
        voter: OneHot(tags[tensor.starts[voter] :][: len(tensor.bibles[voter].text.tokens)], COLUMNS)
        for voter in VOTERS
    }
    matrix = tensor.matrix("nld", VOTERS, mutual)
    assert matrix.layout == torch.sparse_csr
    assert matrix.col_indices().dtype == torch.int32
    assert matrix.values().all()
    votes = count_votes(tensor, "nld", cast, ProjectionSettings(links="intersect" if mutual else "forward"))
    assert torch.equal(matrix @ ballots(tags, COLUMNS), votes.by_token.float())


def test_a_block_is_a_valid_sparse_matrix(tensor):
    block = tensor.block("nld", "eng")
    parts = (block.crow_indices(), block.col_indices(), block.values())
    checked = torch.sparse_csr_tensor(*parts, block.shape, check_invariants=True)
    assert checked.shape == (len(tensor.bibles["nld"].text.tokens), len(tensor.bibles["eng"].text.tokens))


def vote_on_the_meta_device(verses, has_bridges):
    text = Text(["word"], integers(9 * verses), integers(verses + 1))
    bibles = {name: Bible(text, integers(verses), integers(verses), None, {}) for name in "ab"}
    for bible in bibles.values():
        vars(bible).update(_has_bridges=has_bridges, lower_case=text)
    bytes_of_links = integers(8 * verses, dtype=torch.uint8)
    packed = PackedLinks(bytes_of_links, integers(2, dtype=torch.int16), bytes_of_links)
    tensor = AlignmentTensor(bibles, lambda *_: PairAlignment(packed, packed, None, None))
    cast = OneHot(integers(9 * verses, dtype=torch.int8), 12, integers(9 * verses, dtype=torch.uint8))
    count_votes(tensor, "a", {"b": cast}, ProjectionSettings(), traced_tokens=integers(5))


@pytest.mark.parametrize("has_bridges", [False, True])
def test_the_vote_stays_on_the_device_and_launches_as_much_for_any_number_of_verses(has_bridges):
    few = count_operations(vote_on_the_meta_device, 3, has_bridges)
    assert count_operations(vote_on_the_meta_device, 3000, has_bridges) == few > 0


def test_the_report_and_the_dictionary_show_the_votes_that_the_default_tagger_was_given(monkeypatch):
    given = []
    fit = DEFAULT_LEARNER.fit
    monkeypatch.setattr(DEFAULT_LEARNER, "fit", lambda self, *rest: given.append(rest[0]) or fit(self, *rest))
    bibletensor.train(bibletensor.TrainSettings(languages=["nld"], sources=["eng", "spa"], out="run"), quiet=True)
    (target,) = given
    votes = target.projection.votes
    bible = target.bible

    # The tagger reads the votes by word. They are the sums of the votes by token, in which no one votes PUNCT.
    by_word = sum(votes.by_word.values())
    summed = torch.zeros_like(by_word).index_add_(0, bible.lower_case.tokens, votes.by_token.float())
    assert torch.allclose(by_word * summed.sum() / by_word.sum(), summed)
    assert not by_word[:, UD.index("PUNCT")].any()

    samples = json.loads(Path("run/samples/nld.json").read_text())
    assert len(samples) == 3
    verses = [format_reference(reference) for reference in bible.references.tolist()]
    for sample in samples:
        first = int(bible.text.offsets[verses.index(sample["reference"])])
        for shown, counted in zip(sample["votes"], votes.by_token[first:].tolist(), strict=False):
            shares = {tag: count / sum(counted) for tag, count in zip(UD, counted, strict=True) if count}
            assert shown == pytest.approx({tag: share for tag, share in shares.items() if share >= 0.05}, abs=0.0051)

    dictionary = bibletensor.load("run/models/nld.safetensors").dictionary
    tokens_of_zee = bible.text.tokens == bible.text.word_ids["zee"]
    assert dictionary.rows(["zee"]).amax() == votes.by_token[tokens_of_zee].sum(0).amax() > 0


def test_a_verse_shows_its_tokens_and_links(tensor):
    assert tensor.tokens("nld", "MRK 1:9") == ["Jezus", "kwam", "uit", "Nazaret", "."]
    assert tensor.tokens("nld", "REV 1:1") == tensor.verse_links("nld", "REV 1:1") == []
    links = tensor.verse_links("nld", "MRK 1:9", ["deu"])
    assert [link.other_word for link in links] == ["Jesus", "kam", "aus", "Nazareth", "."]


def test_mutual_links_are_the_same_from_both_sides(tensor):
    there = tensor.verse_links("deu", "MRK 4:37", ["spa"], mutual=True)
    back = tensor.verse_links("spa", "MRK 4:37", ["deu"], mutual=True)
    assert there
    assert {(link.position, link.other_position, link.weight) for link in there} == {
        (link.other_position, link.position, link.weight) for link in back
    }


def test_the_tensor_holds_a_bible_that_is_neither_a_source_nor_a_target():
    tensor = bibletensor.alignment_tensor(bibletensor.TrainSettings(languages=["nld"], sources=["eng"]))
    assert list(tensor.bibles) == ["deu", "eng", "ita", "nld", "spa"]
    assert tensor.verse_links("nld", "MRK 1:9", ["ita"])
    for ask in (lambda: tensor.verse_links("nld", "MRK 1:9", ["xyz"]), lambda: tensor.matrix("nld", ["xyz"])):
        with pytest.raises(bibletensor.UserError, match="'xyz' is not in this tensor"):
            ask()


def test_a_bible_that_is_added_to_a_tensor_is_aligned_when_it_is_voted_on(tensor):
    larger = tensor.with_bibles({"copy": tensor.bibles["nld"].to(tensor.bibles["nld"].text.device)})
    assert "copy" not in tensor.bibles
    assert torch.equal(larger.links("copy", "deu").partners, tensor.links("nld", "deu").partners)


def test_labels_ties_gaps_and_the_pruned_dictionary():
    text = Text.from_sentences([["a", "a", "a", "b", "c"]])
    votes = torch.tensor([[9.0, 0, 0], [1, 2, 0], [0, 0, 1], [0, 3, 3], [0, 0, 0]])
    plain = choose_labels(text, votes, ("X", "Y", "Z"), ProjectionSettings(dictionary_threshold=0))
    assert plain.labelled.tags.tolist() == [0, 1, 2, 1, -1]
    assert plain.agreement.tolist() == pytest.approx([1, 2 / 3, 1, 0.5, 0])
    assert plain.dictionary.entries() == {"a": {"X", "Y", "Z"}, "b": {"Y", "Z"}}
    pruned = choose_labels(text, votes, ("X", "Y", "Z"), ProjectionSettings(dictionary_threshold=0.3))
    assert pruned.labelled.tags.tolist() == [0, 0, -1, 1, -1]
    assert pruned.dictionary.entries() == {"a": {"X"}, "b": {"Y", "Z"}}


def test_only_the_most_agreed_verses_keep_their_labels():
    text = Text.from_sentences([["a"], ["b"], ["c"]])
    votes = torch.tensor([[2.0, 1], [0, 5], [1, 1]])
    labels = choose_labels(text, votes, ("X", "Y"), ProjectionSettings(kept_verses=0.5))
    assert labels.labelled.tags.tolist() == [0, 1, -1]


def labels_by_word(voted):
    """Label a text from (word, tag, size of the vote) triples."""
    text = Text.from_sentences([[word for word, _, _ in voted]])
    tags = torch.tensor([UD.index(tag) for _, tag, _ in voted])
    sizes = torch.tensor([size for _, _, size in voted])
    labels = choose_labels(text, ballots(tags, len(UD)) * sizes[:, None], UD, ProjectionSettings())
    return {word: UD[tag] for (word, _, _), tag in zip(voted, labels.labelled.tags, strict=True)}


def test_shapes_outvote_the_sources():
    voted = [("dog", "NOUN", 9), ("»", "NOUN", 9), ("12", "NOUN", 9), ("$", "NOUN", 9)]
    assert labels_by_word(voted) == {"dog": "NOUN", "»": "PUNCT", "12": "NUM", "$": "SYM"}


def test_a_symbol_that_is_clearly_voted_a_word_is_one():
    voted = [("dog", "NOUN", 9), ("+", "CCONJ", 8), ("=", "VERB", 1), ("%", "SYM", 9), (",", "CCONJ", 9)] * 3
    assert labels_by_word(voted) == {"dog": "NOUN", "+": "CCONJ", "=": "SYM", "%": "SYM", ",": "PUNCT"}
