import random
from itertools import combinations

import pytest
import torch
from hypothesis import given
from oracles import seeds

from bibletensor.corpus.bible import Bible
from bibletensor.corpus.references import Verse, reference
from bibletensor.formats.bibles import read_verses
from bibletensor.verses.matching import best_monotone_matching
from bibletensor.verses.renumbering import choose_pivot, renumber

PSALMS = 19


def bible(verses):
    return Bible.from_verses([Verse(*verse) for verse in verses], range(1, 67))


def texts(own):
    return dict(zip(own.references.tolist(), map(" ".join, own.text.sentences()), strict=True))


@pytest.fixture
def english():
    chance, words = random.Random(0), [f"{number}e" for number in range(300)]
    weights = [1 / rank for rank in range(1, 301)]
    places = (reference(PSALMS, chapter, verse) for chapter in range(1, 31) for verse in range(1, 21))
    return {place: " ".join(chance.choices(words, weights, k=chance.randint(8, 25))) for place in places}


def translated(verses):
    return {place: text.replace("e", "xy") for place, text in verses.items()}


@given(seeds)
def test_the_monotone_matching_is_the_best_enumerated(seed):
    gains = torch.randn(2, 4, 3, generator=torch.Generator().manual_seed(seed))
    for own, found in zip(gains, best_monotone_matching(gains), strict=True):
        options = [
            own[r, c].sum()
            for size in (1, 2, 3)
            for r in combinations(range(4), size)
            for c in combinations(range(3), size)
        ]
        assert float(own[found >= 0, found[found >= 0]].sum()) == pytest.approx(float(max(0, *options)))


def test_a_bible_that_agrees_is_left_as_it_is(english):
    own = bible(translated(english).items())
    assert renumber(own, bible(english.items())).digest == own.digest


def test_numbered_titles_and_shifted_chapters_are_undone(english):
    own = translated(english)
    shifted = {place + 1 + 1000 * (place > 19010000): text for place, text in own.items()}
    shifted |= {
        place - 1: "a psalm of david to the chief musician upon the harp" for place in shifted if place % 1000 == 2
    }
    found = texts(renumber(bible(shifted.items()), bible(english.items())))
    assert sum(found.get(place, "").endswith(text) for place, text in own.items()) >= 0.98 * len(own)


def test_merged_verses_are_bridged_split_ones_joined_and_strangers_dropped(english):
    own, pivot = translated(english), bible(english.items())
    expected = dict(own)
    own[19003005] += f" {own.pop(19003006)} {own.pop(19003007)}"
    words = own[19005020].split()
    own[19005020], own[19005021] = " ".join(words[: len(words) // 2]), " ".join(words[len(words) // 2 :])
    own |= {19020000 + verse: own[19008021 - verse] for verse in range(1, 21)}
    own[19031001] = "a chapter that the pivot lacks"
    result = renumber(bible(own.items()), pivot)
    found = texts(result)
    assert result.ends[result.references == 19003005].tolist() == [19003007]
    assert found[19005020] == expected[19005020]
    assert sum(place // 1000 == 19020 for place in found) <= 4
    assert found[19031001] == own[19031001]
    left, right = (passages.text.sentences() for passages in result.shared_passages(pivot))
    assert own[19003005].split() in left
    assert sum(" ".join(a) == " ".join(b).replace("e", "xy") for a, b in zip(left, right, strict=True)) >= len(left) - 4


def test_the_pivot_is_the_most_typical_bible(english):
    odd = {place + 1: text for place, text in english.items()}
    assert choose_pivot({"a": bible(odd.items()), "b": bible(english.items()), "c": bible(english.items())}) == "b"


def renumbered_psalms(verses, scheme):
    """Titles count as verses in 62 psalms of the Hebrew; the Septuagint also joins 9 and 10, and 114 and 115."""
    titled = {
        *range(3, 10),
        12,
        13,
        *range(18, 23),
        30,
        31,
        34,
        36,
        *range(38, 43),
        *range(44, 50),
        *range(51, 66),
        *range(67, 71),
    }
    titled |= {75, 76, 77, 80, 81, 83, 84, 85, 88, 89, 92, 102, 108, 140, 142}
    for place, text in verses:
        chapter, verse = place // 1000 % 1000, place % 1000
        verse += chapter in titled
        if scheme == "septuagint":
            joined = {10: (9, 21), 114: (113, 0), 115: (113, 8), 116: (114, 0) if verse < 10 else (115, -9)}
            joined[147] = (146, 0) if verse < 12 else (147, -11)
            chapter, more = joined.get(chapter, (chapter - (10 < chapter < 147), 0))
            verse += more
        yield reference(PSALMS, chapter, verse), text


@pytest.mark.parametrize("scheme", ["hebrew", "septuagint"])
def test_real_psalms_pair_as_before_when_renumbered(shared, scheme):
    pivot, spanish = (
        [v[:2] for v in read_verses(shared / f"bibles/{name}.xml.gz") if v[0] // 10**6 == PSALMS]
        for name in ("eng", "spa")
    )
    before, after = (
        texts(renumber(bible(verses), bible(pivot))) for verses in (spanish, renumbered_psalms(spanish, scheme))
    )
    share = sum(after.get(place) == text for place, text in before.items()) / len(spanish)
    print(scheme, share)
    assert share >= 0.98
