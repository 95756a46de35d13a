"""Verse matching, renumbering and the choice of the pivot."""

import random
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import pytest
import torch
from hypothesis import given
from oracles import seeds

from bibletensor import DataSettings, TrainSettings, alignment_tensor
from bibletensor.corpus.bible import Bible
from bibletensor.corpus.references import Verse, book_number, book_of, format_reference, reference, select_books
from bibletensor.formats.bibles import BibleFiles
from bibletensor.verses.losses import long_verse_problems
from bibletensor.verses.matching import best_monotone_matching
from bibletensor.verses.pivot import choose_pivot
from bibletensor.verses.renumbering import find_renumbering, renumber
from bibletensor.verses.scoring import NO_MATCH

PSALMS = book_number("PSA")


def psalm(chapter, verse):
    return reference(PSALMS, chapter, verse)


def chapter_and_verse(place):
    return divmod(place % 1_000_000, 1000)


def make_bible(verses):
    return Bible.from_verses([Verse(place, text) for place, text in verses.items()], select_books("all"))


def verses_of(bible):
    return dict(zip(bible.references.tolist(), map(" ".join, bible.text.sentences()), strict=True))


@pytest.fixture
def english():
    """Thirty psalms of twenty verses, in made-up words."""
    chance = random.Random(0)
    words = [f"{number}e" for number in range(300)]
    weights = [1 / rank for rank in range(1, 301)]
    places = (psalm(chapter, verse) for chapter in range(1, 31) for verse in range(1, 21))
    return {place: " ".join(chance.choices(words, weights, k=chance.randint(8, 25))) for place in places}


def translate(text):
    return text.replace("e", "xy")


@pytest.fixture
def translation(english):
    return {place: translate(text) for place, text in english.items()}


@given(seeds)
def test_the_monotone_matching_is_the_best_enumerated(seed):
    books = torch.randn(2, 4, 3, generator=torch.Generator().manual_seed(seed))
    for gains, columns in zip(books, best_monotone_matching(books), strict=True):
        options = [
            float(gains[chosen_rows, chosen_columns].sum())
            for size in (1, 2, 3)
            for chosen_rows in combinations(range(4), size)
            for chosen_columns in combinations(range(3), size)
        ]
        is_matched = columns != NO_MATCH
        assert (columns[is_matched].diff() > 0).all()
        assert float(gains[is_matched, columns[is_matched]].sum()) == pytest.approx(max(0, *options))


def test_a_bible_that_agrees_is_left_as_it_is(english, translation):
    bible = make_bible(translation)
    result = renumber(bible, make_bible(english))
    assert result.digest == bible.digest
    assert result.problems == []


def test_a_bible_that_shares_few_verses_keeps_its_numbers(english, translation):
    bible = make_bible({place + 1: text for place, text in translation.items() if place < psalm(4, 1)})
    renumbering = find_renumbering(bible, make_bible(english))
    assert renumbering.first.tolist() == renumbering.last.tolist() == list(range(60))
    assert torch.equal(renumbering.references, bible.references)


def test_numbered_titles_and_shifted_chapters_are_undone(english, translation):
    shifted = {}
    for place, text in translation.items():
        chapter, verse = chapter_and_verse(place)
        chapter = chapter + 1 if chapter >= 10 else chapter
        shifted[psalm(chapter, 1)] = "a psalm of david to the chief musician upon the harp"
        shifted[psalm(chapter, verse + 1)] = text
    found = verses_of(renumber(make_bible(shifted), make_bible(english)))
    assert sum(found.get(place, "").endswith(text) for place, text in translation.items()) >= 0.98 * len(translation)


def test_merged_verses_are_bridged_split_ones_joined_and_strangers_dropped(english, translation):
    verses = dict(translation)
    verses[psalm(3, 5)] += f" {verses.pop(psalm(3, 6))} {verses.pop(psalm(3, 7))}"
    words = verses[psalm(5, 20)].split()
    verses[psalm(5, 20)] = " ".join(words[: len(words) // 2])
    verses[psalm(5, 21)] = " ".join(words[len(words) // 2 :])
    verses |= {psalm(20, verse): verses[psalm(8, verse)] for verse in range(1, 21)}
    verses[psalm(31, 1)] = "a chapter that the pivot lacks"
    pivot = make_bible(english)

    result = renumber(make_bible(verses), pivot)
    found = verses_of(result)
    assert result.ends[result.references == psalm(3, 5)].tolist() == [psalm(3, 7)]
    assert found[psalm(5, 20)] == translation[psalm(5, 20)]
    assert sum(psalm(20, verse) in found for verse in range(1, 21)) <= 4
    assert found[psalm(31, 1)] == verses[psalm(31, 1)]
    passages, pivot_passages = (shared.text.sentences() for shared in result.shared_passages(pivot))
    assert verses[psalm(3, 5)].split() in passages
    pairs = zip(passages, pivot_passages, strict=True)
    assert sum(" ".join(passage) != translate(" ".join(original)) for passage, original in pairs) <= 4


@pytest.mark.parametrize(("count", "length"), [(1, 80), (3, 2), (8, 15), (20, 80), (45, 15)])
def test_freely_translated_verses_keep_their_numbers(english, translation, count, length):
    chance = random.Random(count)
    free = list(translation)[207 : 207 + count]
    verses = translation | {place: " ".join(f"{chance.random():.6f}z"[2:] for _ in range(length)) for place in free}
    result = renumber(make_bible(verses), make_bible(english))
    assert verses_of(result) == verses
    assert result.renumbering == {}


def test_a_verse_that_the_pivot_lacks_keeps_its_number(english, translation):
    del english[psalm(4, 7)]
    assert verses_of(renumber(make_bible(translation), make_bible(english))) == translation


@pytest.mark.parametrize("kept", [5, 6, 7])
def test_a_declared_bridge_covers_its_verses_however_short_it_is(english, translation, kept):
    bridged = [psalm(3, 5), psalm(3, 6), psalm(3, 7)]
    verses = [Verse(place, text) for place, text in translation.items() if place not in bridged]
    verses.append(Verse(bridged[0], translation[psalm(3, kept)], len(bridged)))
    bible = Bible.from_verses(sorted(verses), [PSALMS])
    assert renumber(bible, make_bible(english)).digest == bible.digest


def test_a_renumbered_bible_keeps_its_casing(english, translation):
    moved = make_bible({place + (place > psalm(15, 1)): text for place, text in translation.items()})
    turkic = replace(moved, text=replace(moved.text, casing="turkic"))
    result = renumber(turkic, make_bible(english))
    assert result.renumbering
    assert result.text.key("Irmak") == "ırmak"


def test_every_verse_is_either_kept_or_reported_by_its_reference(english, translation):
    strangers = {psalm(20, verse): f"stranger{verse} {translation[psalm(8, verse)]}" for verse in range(1, 21)}
    verses = translation | strangers
    result = renumber(make_bible(verses), make_bible(english), file="xyz.usfm")
    kept = " ".join(verses_of(result).values())
    missing = ["PSA {}:{}".format(*chapter_and_verse(place)) for place, text in verses.items() if text not in kept]
    assert len(missing) >= 16
    assert result.problems == [
        {"reason": "verses dropped for want of a match", "file": "xyz.usfm", "references": missing}
    ]


def test_verses_too_long_to_align_are_reported_by_their_references():
    verses = [Verse(psalm(1, 1), "a b c"), Verse(psalm(1, 2), "a b c d", 3), Verse(psalm(2, 1), "a b c d e")]
    bible = Bible.from_verses(verses, [PSALMS])
    assert long_verse_problems(bible, 5) == []
    assert long_verse_problems(bible, 3, "xyz.usfm") == [
        {"reason": "verses too long to align", "file": "xyz.usfm", "references": ["PSA 1:2-4", "PSA 2:1"]}
    ]


def outline(**books):
    """Make a Bible that has only the last verse of each chapter."""
    places = (
        reference(book_number(book), chapter, last_verse)
        for book, last_verses in books.items()
        for chapter, last_verse in enumerate(last_verses, 1)
    )
    return make_bible(dict.fromkeys(places, "word"))


STANDARD = {"JON": [17, 10, 10, 11], "MAL": [14, 17, 18, 6]}
HEBREW = {"JON": [16, 11, 10, 11], "MAL": [14, 17, 24]}


def test_an_english_pivot_holds_whatever_sources_are_added():
    english = {"eng": outline(**STANDARD | {"MAL": HEBREW["MAL"]})}
    others = {name: outline(**HEBREW) for name in ("ces", "deu", "fra")}
    others |= {name: outline(**STANDARD) for name in ("afr", "eng-KJV")}
    for count in range(len(others) + 1):
        for added in combinations(others.items(), count):
            assert choose_pivot(dict(added) | english) == "eng"


def test_without_english_the_pivot_follows_the_standard_table_and_not_the_majority():
    bibles = {"ces": outline(**HEBREW), "deu": outline(**HEBREW), "spa": outline(**STANDARD)}
    assert choose_pivot(bibles) == "spa"
    assert choose_pivot(bibles | {"por": outline(**STANDARD)}) == "por"
    assert choose_pivot(bibles | {"eng-KJV": outline(**HEBREW)}) == "eng-KJV"


def test_a_bible_that_lacks_books_is_not_the_pivot():
    assert choose_pivot({"eng": outline(JON=STANDARD["JON"]), "deu": outline(**HEBREW)}) == "deu"


def test_adding_sources_renumbers_no_bible_and_aligns_no_pair_again(english, translation):
    def write(language, verses):
        lines = (f"{format_reference(place)}\t{text}\n" for place, text in verses.items() if place < psalm(8, 1))
        Path("bibles", f"{language}.tsv").write_text("".join(lines))

    def align_wolof_with_english(sources):
        settings = TrainSettings(data=DataSettings("bibles"), sources=sources, cache="cache")
        tensor = alignment_tensor(settings)
        assert tensor.verse_links("wol", "PSA 1:1", ["eng"])
        return {name: tensor.bibles[name].digest for name in ("eng", "wol")}, list(Path("cache/links").iterdir())

    shifted = {place + 1: text for place, text in translation.items()}
    Path("bibles").mkdir()
    write("eng", english)
    write("wol", shifted)
    before = align_wolof_with_english(["eng"])
    write("deu", shifted)
    write("fra", shifted)
    assert align_wolof_with_english(["deu", "eng", "fra"]) == before


# In the Hebrew, the title of each of these psalms counts as a verse.
TITLED_PSALMS = {
    *range(3, 10), 12, 13, *range(18, 23), 30, 31, 34, 36, *range(38, 43), *range(44, 50), *range(51, 66),
    *range(67, 71), 75, 76, 77, 80, 81, 83, 84, 85, 88, 89, 92, 102, 108, 140, 142,
}  # fmt: skip


def hebrew_number(chapter, verse):
    return chapter, verse + 1 if chapter in TITLED_PSALMS else verse


def septuagint_number(chapter, verse):
    """The Septuagint also joins Psalms 9 and 10, and 114 and 115, and it splits 116 and 147."""
    chapter, verse = hebrew_number(chapter, verse)
    if chapter == 10:
        return 9, verse + 21
    if chapter == 115:
        return 113, verse + 8
    if chapter == 116:
        return (114, verse) if verse < 10 else (115, verse - 9)
    if chapter == 147:
        return (146, verse) if verse < 12 else (147, verse - 11)
    return chapter - 1 if 10 < chapter < 147 else chapter, verse


def test_real_psalms_pair_as_before_when_renumbered(shared):
    def read_psalms(language):
        verses = BibleFiles.at(shared / f"bibles/{language}.xml.gz").verses()
        return {verse.reference: verse.text for verse in verses if book_of(verse.reference) == PSALMS}

    pivot = make_bible(read_psalms("eng"))
    spanish = read_psalms("spa")
    before = verses_of(renumber(make_bible(spanish), pivot))
    for number in (hebrew_number, septuagint_number):
        moved = {psalm(*number(*chapter_and_verse(place))): text for place, text in spanish.items()}
        after = verses_of(renumber(make_bible(moved), pivot))
        assert sum(after.get(place) == text for place, text in before.items()) >= 0.98 * len(spanish), number.__name__


@pytest.mark.parametrize("language", ["swh", "acu"])
def test_a_free_translation_of_real_books_loses_no_verse(shared, language):
    def read(name):
        (path,) = (shared / "bibles").glob(f"{name}.*")
        return BibleFiles.at(path).read(select_books(["MAT", "ACT"]))

    assert "verses dropped for want of a match" not in renumber(read(language), read("eng")).renumbering
