import pytest
import torch

import bibletensor
from bibletensor.corpus.references import format_reference
from bibletensor.corpus.tagsets import UD
from bibletensor.corpus.text import Text
from bibletensor.projection.voting import ProjectionSettings, add_votes, ballots, count_votes, project


@pytest.fixture
def tensor(data, tmp_path, device):
    english = tmp_path / "bibles/eng.txt"
    english.write_text("".join(english.read_text().splitlines(keepends=True)[::2]))
    settings = bibletensor.TrainSettings(data=bibletensor.DataSettings("bibles"), device=str(device))
    return bibletensor.alignment_tensor(settings)


@pytest.mark.parametrize("mutual", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_sparse_product_and_the_tally_count_each_verses_links(tensor, mutual, weighted, device):
    tags, others = torch.randint(4, (tensor.token_count,)), ["spa", "eng"]
    matrix = tensor.matrix("nld", others, mutual)
    assert matrix.layout == torch.sparse_csr
    assert matrix.col_indices().dtype == torch.int32
    expected, dutch = torch.zeros(len(matrix), 4), tensor.bibles["nld"]
    for verse, reference in enumerate(dutch.references.tolist()):
        for link in tensor.verse_links("nld", format_reference(reference), others, mutual):
            other = tensor.bibles[link.language]
            start = other.text.offsets[other.references.tolist().index(reference)]
            tag = tags[tensor.starts[link.language] + int(start) + link.other_position]
            expected[int(dutch.text.offsets[verse]) + link.position, tag] += round(link.weight * 255) if weighted else 1
    assert expected.sum() > 300
    assert torch.equal(count_votes(matrix, ballots(tags.to(device), 4), weighted).cpu(), expected)
    votes = torch.zeros_like(expected, dtype=torch.int32, device=device)
    for other in others:
        own_tags = tags[tensor.starts[other] :].char().to(device)
        add_votes(votes, tensor.shared_links("nld", other, mutual), own_tags, weighted)
    assert torch.equal(votes.cpu(), expected)


def test_a_verse_shows_its_tokens_and_links(tensor):
    assert tensor.tokens("nld", "MRK 1:9") == ["Jezus", "kwam", "uit", "Nazaret", "."]
    assert tensor.tokens("nld", "REV 1:1") == tensor.verse_links("nld", "REV 1:1") == []
    links = tensor.verse_links("nld", "MRK 1:9", ["deu"])
    assert [link.other_word for link in links] == ["Jesus", "kam", "aus", "Nazareth", "."]


def test_mutual_links_are_the_same_from_both_sides(tensor):
    there = {
        (link.position, link.other_position, link.weight)
        for link in tensor.verse_links("deu", "MRK 4:37", ["spa"], True)
    }
    back = {
        (link.other_position, link.position, link.weight)
        for link in tensor.verse_links("spa", "MRK 4:37", ["deu"], True)
    }
    assert there == back != set()


def test_labels_ties_gaps_and_the_pruned_dictionary():
    text = Text.from_sentences([["a", "a", "a", "b", "c"]])
    votes = torch.tensor([[9.0, 0, 0], [1, 2, 0], [0, 0, 1], [0, 3, 3], [0, 0, 0]])
    plain = project(text, votes, ("X", "Y", "Z"), ProjectionSettings(dictionary_threshold=0))
    assert plain.labelled.tags.tolist() == [0, 1, 2, 1, -1]
    assert plain.agreement.tolist() == pytest.approx([1, 2 / 3, 1, 0.5, 0])
    assert plain.dictionary.entries() == {"a": {"X", "Y", "Z"}, "b": {"Y", "Z"}}
    pruned = project(text, votes, ("X", "Y", "Z"), ProjectionSettings(dictionary_threshold=0.3))
    assert pruned.labelled.tags.tolist() == [0, 0, -1, 1, -1]
    assert pruned.dictionary.entries() == {"a": {"X"}, "b": {"Y", "Z"}}


def test_shapes_outvote_the_sources():
    votes = ballots(torch.tensor([UD.index("NOUN")] * 3), len(UD))
    labels = project(Text.from_sentences([["dog", "»", "12"]]), votes, UD, ProjectionSettings()).labelled.tags
    assert [UD[tag] for tag in labels] == ["NOUN", "PUNCT", "NUM"]
