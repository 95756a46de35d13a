"""Treebanks, tagged text, dictionaries and text to tag, as people really save them."""

import json
from pathlib import Path

import openpyxl
import pytest

from bibletensor import UserError
from bibletensor.corpus.paragraphs import unwrap
from bibletensor.corpus.tagsets import UD, UNIVERSAL
from bibletensor.corpus.tokeniser import Tokeniser
from bibletensor.data.streams import TextReader
from bibletensor.data.texts import given_tags, learn_splitting, read_to_tag
from bibletensor.formats.dictionaries import read_dictionary
from bibletensor.formats.labels import KnownTags
from bibletensor.formats.tagged import read_tagged
from bibletensor.formats.treebanks import read_treebank

SAVED = {
    "plain": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "excel": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "spaced": lambda text: ("\n" + text.replace("\n", " \n") + "\n\n").encode(),
}


def row(*columns):
    return "\t".join([*columns, *"_" * (10 - len(columns))]) + "\n"


def write(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(name)


def write_workbook(name, rows):
    workbook = openpyxl.Workbook()
    for cells in rows:
        workbook.active.append(cells)
    workbook.save(name)
    return Path(name)


def words_to_tag(path):
    return [" ".join(sentence.forms) for sentence in read_to_tag(path, Tokeniser())]


TREEBANK = (
    "# text = al # 1 000 _\n" + row("1-2", "al") + row("1", "a", "_", "ADP") + row("2", "el", "_", "DET")
    + row("2.1", "gone", "_", "VERB") + row("3", "#", "_", "SYM") + row("4", "1 000", "_", "NUM") + row("5", "_")
    + "\n" + row("1", "Ana", "_", "PROPN")
)  # fmt: skip

TAGGED = [[("Zoë", "PROPN"), ("zag", "VERB"), (",", "PUNCT")], [("De", "DET"), ("#", "SYM"), ('"', "PUNCT")]]
TSV = 'Zoë\tPROPN\nzag\tVERB\n,\tPUNCT\n\nDe\tDET\n#\tSYM\n"\tPUNCT\n'
CSV = 'Zoë,PROPN\nzag,VERB\n",",PUNCT\n,\nDe,DET\n#,SYM\n"""",PUNCT\n'
TAGGED_FILES = {
    "plain.tsv": TSV,
    "lower.tsv": TSV.replace("PROPN", "propn").replace("VERB", "Verb").replace("DET", "det"),
    "header.tsv": "Word\tPart of speech\n" + TSV,
    "language-header.tsv": "Wolof\tPOS\n" + TSV,
    "title.tsv": "My story\n\nword\ttag\n" + TSV.replace("\n\n", "\n\nword\ttag\n"),
    "comments.tsv": "# sentence 1\n" + TSV.replace("\n\n", "\n\n#next\n# text = De #\n"),
    "notes.tsv": "word\ttag\tnotes\n" + TSV.replace("VERB", "VERB\tpast tense, I think"),
    "glosses.tsv": "word\tEnglish\ttag\n" + TSV.replace("\t", "\tsome gloss\t"),
    "aligned.tsv": TSV.replace("zag\t", "zag\t\t"),
    "numbered.tsv": '1\tZoë\tPROPN\n2\tzag\tVERB\n3\t,\tPUNCT\n1\tDe\tDET\n2\t#\tSYM\n3\t"\tPUNCT\n',
    "sentence-ids.tsv": 's1\tZoë\tPROPN\ns1\tzag\tVERB\ns1\t,\tPUNCT\ns2\tDe\tDET\ns2\t#\tSYM\ns2\t"\tPUNCT\n',
    "tag-first.tsv": 'tag\tword\nPROPN\tZoë\nVERB\tzag\nPUNCT\t,\n\nDET\tDe\nSYM\t#\nPUNCT\t"\n',
    "spaces.txt": TSV.replace("\t", "   "),
    "commas.csv": CSV,
    "commas.txt": "word,tag\n" + CSV,
    "typed.csv": TSV.replace("\t", ","),
    "semicolons.csv": TSV.replace("\t", "; "),
    "slashes.txt": '# a comment here\nZoë/PROPN zag/VERB ,/PUNCT\nDe/DET #/SYM "/PUNCT\n',
    "bars.txt": 'Zoë|PROPN zag|VERB ,|PUNCT\nDe|DET #|SYM "|PUNCT\n',
    "underscores.pos": '<s>\nZoë_propn zag_verb ,_punct\n</s>\nDe_det #_sym "_punct\n',
}


@pytest.mark.parametrize("saved", SAVED)
def test_treebanks_keep_syntactic_words_only(saved):
    path = write("x.conllu", SAVED[saved](TREEBANK))
    treebank = read_treebank([path], UD)
    assert treebank.text.sentences() == [["a", "el", "#", "1 000", "_"], ["Ana"]]
    assert treebank.text.strings(treebank.tags, [*UD, None]) == [["ADP", "DET", "SYM", "NUM", None], ["PROPN"]]
    assert UNIVERSAL[read_treebank([path], UNIVERSAL).tags[-1]] == "NOUN"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no tagged sentences"),
        (TREEBANK[:-8], "line 10"),
        (TREEBANK.replace("DET", "DT"), "line 4: the tag 'DT'"),
        (TREEBANK.replace("\n\n", "\n"), "blank line"),
        (TREEBANK.replace("\t", "    "), "line 2: the tabs are missing"),
    ],
    ids=range(5),
)
def test_a_bad_treebank_is_named_with_its_fault(content, message):
    with pytest.raises(UserError, match=f"a.conllu.*{message}"):
        read_treebank([write("a.conllu", content)], UD)


@pytest.mark.parametrize("name", TAGGED_FILES)
def test_tagged_text_reads_the_same_however_it_is_kept(name):
    for save in SAVED.values():
        path = write(name, save(TAGGED_FILES[name]))
        assert read_tagged(path, expected=UD) == TAGGED
        assert given_tags(path, list(read_to_tag(path, Tokeniser())), KnownTags()) == TAGGED
        assert words_to_tag(path) == ["Zoë zag ,", 'De # "']


def test_tagged_text_in_a_workbook_or_a_named_encoding():
    rows = [["word", "notes", "tag"], *([word, "", tag] for word, tag in TAGGED[0]), [], [12, "", "num"]]
    assert read_tagged(write_workbook("a.xlsx", rows), expected=UD) == [TAGGED[0], [("12", "NUM")]]
    assert words_to_tag(Path("a.xlsx")) == ["Zoë zag ,", "12"]
    assert read_tagged(write("a.tsv", TSV.encode("cp1252")), encoding="cp1252") == TAGGED


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("John\tNNP\n's\tPOS\ndog\tNN\n", [("John", "NNP"), ("'s", "POS"), ("dog", "NN")]),
        ("de\nzee\tNOUN\nis\t_\nblauw\n", [("de", None), ("zee", "NOUN"), ("is", None), ("blauw", None)]),
        ("1\tde\td\n2\tzee\tn\n3\tman\tn\n", [("de", "d"), ("zee", "n"), ("man", "n")]),
        ("1\tNUM\n2\tNUM\n", [("1", "NUM"), ("2", "NUM")]),
    ],
)
def test_no_word_is_taken_for_a_header_or_a_number(content, expected):
    assert read_tagged(write("a.tsv", content)) == [expected]


def test_a_tag_without_its_word_is_refused():
    with pytest.raises(UserError, match="row 2: the tag 'VERB' has no word"):
        read_tagged(write("a.tsv", TSV.replace("zag", "")))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("wrapped.txt", "God zag de\nzee, en ging. De aarde was\ndonker.\n"),
        ("indented.txt", "\tGod zag de zee, en ging.\n\tDe aarde was donker.\n"),
        ("numbered.tsv", "1\tGod zag de zee, en ging.\n2\tDe aarde was donker.\n"),
        ("headed.tsv", "English\ttext\nGod saw it.\tGod zag de zee, en ging.\nIt was dark.\tDe aarde was donker.\n"),
        (
            "headed.csv",
            'nr,sentence,Engels\n1,"God zag de zee, en ging.",God saw it.\n2,De aarde was donker.,It was dark.',
        ),
        ("speakers.txt", "speaker\ttext\nA\tGod zag de zee, en ging.\nB\tDe aarde was donker.\n"),
        ("lines.csv", "God zag de zee, en ging.\nDe aarde was donker.\n"),
        (
            "a.usfm",
            "\\id GEN\n\\c 1\n\\s Kop\n\\v 1 God zag de zee, en ging.\\f + Noot\\f*\n\\v 2 De aarde was donker.",
        ),
        ("pbc.txt", "01001001\tGod zag de zee, en ging.\n01001002\tDe aarde was donker.\n"),
    ],
)
def test_only_the_text_of_a_file_is_tagged(name, content):
    assert words_to_tag(write(name, content)) == ["God zag de zee , en ging .", "De aarde was donker ."]


@pytest.mark.parametrize(
    "text",
    ["en/of", "Ja, OK", "Er det godt?", "Plan X", "God\tzag de zee", "1 man zag de zee en de man zag hem", "# 1"],
)
def test_a_line_of_raw_text_is_not_taken_for_another_layout(text):
    assert words_to_tag(write("a.txt", text)) == [" ".join(Tokeniser().tokenise(text))]


def test_a_piece_of_usfm_is_refused_and_not_tagged_with_its_markers():
    with pytest.raises(UserError, match=r"a\.txt.*--format text"):
        words_to_tag(write("a.txt", "\\p\n\\v 1 God zag de zee.\n"))


def test_conllu_with_spaces_for_tabs_is_refused_under_any_name():
    with pytest.raises(UserError, match="line 1: the tabs are missing"):
        words_to_tag(write("a.txt", row("1", "God", "_", "PROPN").replace("\t", "   ")))


@pytest.mark.parametrize(
    "paragraphs",
    [
        ["God zag de zee en de man gaf het brood aan|Petrus en aan de vrouw. De aarde was|donker."],
        ["De schepping", "God zag de zee en de man gaf het brood aan de vrouw."],
        ["god zag de zee en de man gaf het brood aan hem", "de aarde was donker en de man zag de zee niet"],
        ["वह नाव में बैठा और सब लोग उसके पास आए और वह उन्हें|सिखाने लगा।", "सब लोग घर गए।"],
    ],
)
def test_only_wrapped_lines_are_joined(paragraphs):
    lines = "|".join(paragraphs).split("|")
    assert list(unwrap(lines)) == [paragraph.replace("|", " ") for paragraph in paragraphs]


@pytest.mark.parametrize(
    "content", ["God zag\nde zee. De\naarde was donker.\n" * 40, TREEBANK + "\n" + TREEBANK], ids=range(2)
)
def test_the_size_of_a_read_changes_nothing(content, monkeypatch):
    path = write("a.txt", content)
    whole = list(map(str, read_to_tag(path, Tokeniser())))
    monkeypatch.setattr("bibletensor.runtime.files.CHUNK_BYTES", 50)
    monkeypatch.setattr("bibletensor.data.streams.BURST_CHARACTERS", 50)
    assert list(map(str, read_to_tag(path, Tokeniser()))) == whole


@pytest.mark.parametrize(
    ("input_format", "expected"),
    [
        ("lines", [["Ja", ".", "Hij", "kwam", ",", "toen"], ["ik"]]),
        ("tokens", [["Ja.", "Hij", "kwam,", "toen"], ["ik"]]),
    ],
)
def test_a_line_may_be_one_sentence_or_its_tokens(input_format, expected):
    batches = TextReader(Tokeniser()).batches(write("a.txt", "Ja. Hij kwam, toen\n\nik\n"), input_format)
    assert [sentence.forms for batch in batches for sentence in batch] == expected


def test_labelled_files_teach_multiword_tokens_and_rounds_add_up():
    tokeniser = learn_splitting(Tokeniser(), [write("a.conllu", TREEBANK), write("b.tsv", TSV)])
    tokeniser = learn_splitting(tokeniser, [write("c.conllu", row("1-2", "del") + row("1", "de") + row("2", "el"))])
    (sentence,) = read_to_tag(write("a.txt", "Al mar del."), tokeniser)
    assert [" ".join(columns[:2]) for columns in sentence.rows[2:]] == [
        *("1-2 Al", "1 A", "2 el", "3 mar"),
        *("4-5 del", "4 de", "5 el", "6 ."),
    ]
    assert learn_splitting(Tokeniser(), [Path("b.tsv")]) == Tokeniser()


@pytest.mark.parametrize(
    "content",
    [
        "zee\tNOUN\nwas\tAUX\nwas\tNOUN\n",
        "word\ttag\tshare\nzee\tNOUN\t1.000\nwas\tAUX\t0.9\nwas\tNOUN\t0.1\n",
        "# my list\nzee noun\nwas aux noun\n",
        "zee\tNOUN\t\t12\nwas\tAUX\tNOUN\n",
        'Word,POS,gloss\nzee,Noun,sea\nwas,"AUX, NOUN",wax\n',
    ],
)
def test_dictionaries_read_the_same_however_they_are_kept(content):
    assert read_dictionary(write("a.txt", content)) == {"zee": {"NOUN"}, "was": {"AUX", "NOUN"}}


def test_wiktextract_gives_the_words_of_one_language():
    entries = [{"word": "was", "pos": "noun", "lang_code": "nl"}, {"word": "was", "pos": "verb", "lang_code": "en"}]
    path = write("a.jsonl", "\n".join(map(json.dumps, entries)))
    assert read_dictionary(path, is_wanted="nl".__eq__) == {"was": {"NOUN"}}
    with pytest.raises(UserError, match="no word of the model's language, only lang_code nl, en"):
        read_dictionary(path, is_wanted="da".__eq__)
    with pytest.raises(UserError, match="several languages"):
        read_dictionary(path)
