"""Affixes that are learned from a vocabulary, and the tagger's use of them."""

import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import bibletensor
from bibletensor.corpus.pieces import Segmenter


def invented_stems(count, chance):
    return sorted({"".join(chance.choices("bcdfgklmnprst", k=5)) for _ in range(count)})


@pytest.fixture(scope="module")
def segmenter():
    stems = invented_stems(60, random.Random(0))
    counts = dict.fromkeys([*stems, "bdfgk"], 30)
    counts |= {f"{prefix}{stem}{suffix}": 2 for stem in stems for prefix in ("", "wa", "e") for suffix in ("", "yu")}
    counts |= dict.fromkeys(stems, 30) | {"ebdfgk": 90}
    return Segmenter.learn(counts)


def test_the_affixes_of_a_vocabulary_are_found(segmenter):
    assert (set(segmenter.prefixes), segmenter.suffixes) == ({"wa", "e"}, ("yu",))


def test_a_new_word_is_cut_down_to_a_known_stem(segmenter):
    assert segmenter.split("wabdfgk") == ["wa ", "bdfgk"]
    assert segmenter.split("bdfgkyu") == ["bdfgk", " yu"]


def test_a_word_that_is_commoner_than_its_stem_stays_whole(segmenter):
    assert segmenter.split("ebdfgk") == ["ebdfgk"]


@given(st.text("waeyubdfgḱ", min_size=1))
def test_the_pieces_spell_the_word(segmenter, word):
    assert "".join(segmenter.split(word)).replace(" ", "") == word


def test_a_vocabulary_of_unrelated_words_has_no_affixes():
    segmenter = Segmenter.learn(dict.fromkeys(invented_stems(500, random.Random(1)), 3))
    assert segmenter.prefixes == segmenter.suffixes == ()


@pytest.fixture(scope="module")
def joining_language(tmp_path_factory):
    """A tagger for a language that writes "and" onto the next word, and "in" onto the end of its noun."""
    chance = random.Random(2)
    folder = tmp_path_factory.mktemp("joining")
    nouns = {
        f"thing{chr(97 + place // 26)}{chr(97 + place % 26)}": stem
        for place, stem in enumerate(invented_stems(60, chance))
    }
    verbs = {"sees": "ooo", "takes": "iii", "likes": "aaa"}
    english = []
    other = []
    treebank = []
    for verse in range(400):
        first, second, third, place = chance.sample(sorted(nouns), 4)
        verb = chance.choice(sorted(verbs))
        tagged = [(first, "NOUN"), (verb, "VERB"), (second, "NOUN")]
        words = [nouns[first], verbs[verb], nouns[second]]
        if chance.random() < 0.5:
            tagged += [("and", "CCONJ"), (third, "NOUN")]
            words.append(f"wa{nouns[third]}")
        if chance.random() < 0.5:
            tagged += [("in", "ADP"), (place, "NOUN")]
            words.append(f"{nouns[place]}yu")
        reference = f"MRK {1 + verse // 40}:{1 + verse % 40}"
        english.append(f"{reference}\t{' '.join(word for word, _ in tagged)} .\n")
        other.append(f"{reference}\t{' '.join(words)} .\n")
        rows = enumerate([*tagged, (".", "PUNCT")], 1)
        treebank.append("".join(f"{number}\t{word}\t_\t{tag}\t_\t_\t_\t_\t_\t_\n" for number, (word, tag) in rows))
    for path, content in {"bibles/eng.tsv": english, "bibles/qaa.tsv": other}.items():
        Path(folder, path).parent.mkdir(exist_ok=True)
        Path(folder, path).write_text("".join(content))
    Path(folder, "treebanks").mkdir()
    Path(folder, "treebanks/eng-train.conllu").write_text("\n".join(treebank))
    data = bibletensor.DataSettings(str(folder / "bibles"), str(folder / "treebanks"))
    places = {"out": str(folder / "run"), "cache": str(folder / "cache")}
    bibletensor.train(bibletensor.TrainSettings(data=data, languages=["qaa"], renumber=False, **places), quiet=True)
    return bibletensor.load(folder / "run/models/qaa.safetensors"), list(nouns.values())


def test_clitics_that_a_text_splits_off_are_known_words(joining_language):
    model, nouns = joining_language
    tagged = model.tag([nouns[0], "ooo", nouns[1], "wa", nouns[2], nouns[3], "yu", "."])
    assert [tag for _, tag in tagged] == ["NOUN", "VERB", "NOUN", "CCONJ", "NOUN", "NOUN", "ADP", "PUNCT"]


def test_a_word_with_a_space_is_read_through_its_parts(joining_language):
    model, nouns = joining_language
    assert model.tag([nouns[0], "ooo iii", nouns[1], "."])[1] == ("ooo iii", "VERB")
