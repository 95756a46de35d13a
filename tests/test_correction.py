"""The correction layer, on a made-up language whose tagger is known exactly."""

import random
from dataclasses import dataclass

import pytest
import torch

from bibletensor.commands.correct import cross_validate
from bibletensor.corpus.answers import Answers, OwnTag
from bibletensor.corpus.orthography import tokenise_verses
from bibletensor.corpus.tagsets import CONTENT_TAGS, FUNCTION_TAGS, UD
from bibletensor.corpus.text import TaggedText, Text
from bibletensor.errors import UserError
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.taggers.correction.contexts import LEAST_KEPT_COUNT, WordContexts
from bibletensor.taggers.correction.examples import Origin
from bibletensor.taggers.correction.objective import Batch, Loss
from bibletensor.taggers.model import Model

CHANCE = random.Random(0)
STEMS = CHANCE.sample([a + b + c + d for a in "bdklmst" for b in "aeiou" for c in "gnprz" for d in "aiu"], 400)
SMALL_TAGS = ("ADP", "AUX", "DET", "PRON", "CCONJ")
# Function words begin and end as content words do, so whatever their answers teach by affixes does harm.
TRUTH = (
    {f"mu{stem}o": "NOUN" for stem in STEMS[:150]}
    | {f"wa{stem}a": "VERB" for stem in STEMS[150:280]}
    | {f"mu{stem}i": "ADJ" for stem in STEMS[280:340]}
    | {
        f"{'wa' if n % 2 else 'mu'}{stem}{'a' if n % 2 else 'o'}": SMALL_TAGS[n % 5]
        for n, stem in enumerate(STEMS[340:])
    }
    | {".": "PUNCT"}
)
BY_TAG = {tag: [word for word in TRUTH if TRUTH[word] == tag] for tag in dict.fromkeys(TRUTH.values())}
FUNCTION_WORDS = [word for word, tag in TRUTH.items() if tag in FUNCTION_TAGS]
PATTERNS = ["DET NOUN ADJ VERB ADP NOUN PUNCT", "PRON AUX VERB NOUN CCONJ NOUN PUNCT"]
SENTENCES = [[(CHANCE.choice(BY_TAG[tag]), tag) for tag in CHANCE.choice(PATTERNS).split()] for _ in range(600)]
GOLD = TaggedText.from_sentences(SENTENCES, UD)
OWN = {"NOUN": "n", "VERB": "v", "AUX": "v", "ADJ": "a", "ADP": "p", "DET": "d", "PRON": "pro", "CCONJ": "c"}


@dataclass(frozen=True)
class NoisyTagger:
    """It takes half of the function words for nouns or verbs, and errs on a tenth of the content words."""

    kind = "noisy"

    def probabilities(self, text):
        rows = []
        for word in text.words:
            chance = random.Random(word.lower())
            tag = TRUTH.get(word.lower(), "NOUN")
            if chance.random() < (0.5 if tag in FUNCTION_TAGS else 0.1) and tag != "PUNCT":
                tag = chance.choice(["NOUN", "VERB"])
            confidence = chance.uniform(0.5, 0.99)
            rows.append([confidence if other == tag else (1 - confidence) / 16 for other in UD])
        return torch.tensor(rows, device=text.device)[text.tokens]


@pytest.fixture
def model(device):
    tokeniser = tokenise_verses([" ".join(word for word, _ in sentence) for sentence in SENTENCES]).tokeniser
    text = GOLD.text.to(torch.device(device))
    dictionary = TagDictionary.from_tagged(TaggedText(text, NoisyTagger().probabilities(text).argmax(1), UD))
    return Model("qaa", NoisyTagger(), tokeniser, dictionary, contexts=WordContexts.of(text, dictionary))


def right_answers(words, names=None):
    return Answers({word: ((names or {}).get(TRUTH[word], TRUTH[word]),) for word in words}, [])


def tags(model):
    return [model.tagset[tag] for tag in model.tag_ids(GOLD.text).tolist()]


def accuracy(model, names=None):
    gold = [(names or {}).get(tag, tag) for sentence in SENTENCES for _, tag in sentence]
    return 100 * sum(map(str.__eq__, tags(model), gold)) / len(gold)


MIXES = {
    "function words": FUNCTION_WORDS,
    "auxiliaries": BY_TAG["AUX"],
    "nouns": BY_TAG["NOUN"],
    "function words and two nouns": BY_TAG["NOUN"][:2] + FUNCTION_WORDS,
    "adjectives and verbs": CHANCE.sample(BY_TAG["ADJ"] + BY_TAG["VERB"][:10], 70),
    "any": CHANCE.sample(sorted(TRUTH), len(TRUTH)),
}


@pytest.mark.parametrize("count", [5, 30, 1000])
@pytest.mark.parametrize("mix", MIXES)
def test_right_answers_do_no_harm(model, mix, count):
    corrected = model.corrected(right_answers(MIXES[mix][:count]))
    assert accuracy(corrected) > accuracy(model) - 0.5
    gold = [tag for sentence in SENTENCES for _, tag in sentence]
    rows = zip(gold, tags(model), tags(corrected), strict=True)
    assert not any(tag == before in CONTENT_TAGS and after in FUNCTION_TAGS for tag, before, after in rows)


def test_answers_make_the_right_tag_likelier_for_like_words(model):
    answered = [word for tag in ("NOUN", "VERB", "ADJ") for word in BY_TAG[tag][::2]]
    others = [word for tag in ("NOUN", "VERB", "ADJ") for word in BY_TAG[tag][1::2]]
    mistagged = [word for word, tag in model.tag(others) if tag != TRUTH[word]]
    right = range(len(mistagged)), [UD.index(TRUTH[word]) for word in mistagged]
    text = Text.from_sentences([mistagged])
    assert (model.corrected(right_answers(answered)).probabilities(text) > 2 * model.probabilities(text))[right].all()


def test_a_later_sentence_counts_against_a_word_and_a_later_word_against_a_sentence(model):
    word = BY_TAG["NOUN"][0]
    sentence = [(BY_TAG["PRON"][0], "PRON"), (word, "ADV"), (".", "PUNCT")]
    forms = [form for form, _ in sentence]
    rounds = [Answers({word: ("NOUN",)}, []), Answers({}, [sentence])]
    assert model.corrected(rounds[0]).corrected(rounds[1]).tag(forms) == sentence
    assert model.corrected(rounds[1]).corrected(rounds[0]).tag(forms)[1] == (word, "NOUN")


def test_a_word_that_is_tagged_alone_in_its_sentences_is_learned(model):
    word = BY_TAG["NOUN"][0]
    corrected = model.corrected(Answers({}, [[(before, None), (word, "ADV")] for before in BY_TAG["DET"][:3]]))
    assert corrected.tag([BY_TAG["VERB"][0], word, "."])[1] == (word, "ADV")


def test_a_spelling_prefers_its_own_answer(model):
    corrected = model.corrected(Answers({"Bill": ("PROPN",), "bill": ("VERB",)}, []))
    assert [tag for _, tag in corrected.tag(["Bill", "bill"])] == ["PROPN", "VERB"]


@pytest.mark.parametrize("new_tags", [["ASSOC"] * 3, ["ASSOC"] * 6 + ["FOC"] * 6])
def test_a_tag_that_is_added_leaves_all_else_as_it_was(model, new_tags):
    answers = {word: (tag,) for word, tag in zip(FUNCTION_WORDS, new_tags, strict=False)}
    corrected = model.corrected(Answers(answers, []))
    assert set(corrected.tagset) == {*UD, *new_tags}
    words = [word for sentence in SENTENCES for word, _ in sentence]
    assert tags(corrected) == [answers.get(word, [tag])[0] for word, tag in zip(words, tags(model), strict=True)]


def test_a_whole_tagset_replaces_that_of_ud_and_survives_a_biased_round(model):
    first = model.corrected(right_answers(FUNCTION_WORDS + [w for tag in OWN for w in BY_TAG[tag][:15]], OWN))
    assert set(first.tagset) == {*OWN.values(), "PUNCT"}
    assert [first.upos_of[tag] for tag in ("n", "v", "a", "p")] == ["NOUN", "VERB", "ADJ", "ADP"]
    assert accuracy(first, OWN) > 95
    assert accuracy(first.corrected(right_answers(BY_TAG["NOUN"], OWN)), OWN) > accuracy(first, OWN) - 0.5


def test_punctuation_keeps_its_tag_when_one_mark_is_answered_as_a_word(model, monkeypatch):
    answers = right_answers(FUNCTION_WORDS + [word for tag in OWN for word in BY_TAG[tag][:15]], OWN)
    monkeypatch.setitem(TRUTH, "'", "PUNCT")
    corrected = model.corrected(Answers(answers.words | {"'": ("pro",)}, []))
    assert corrected.tag(["'", "."]) == [("'", "pro"), (".", "PUNCT")]


def test_only_the_tags_that_were_renamed_go(model):
    names = {"NOUN": "N", "VERB": "V"}
    corrected = model.corrected(right_answers(BY_TAG["NOUN"][:30] + BY_TAG["VERB"][:30], names))
    assert set(corrected.tagset) == {*UD, "N", "V"} - {"NOUN", "VERB"}
    assert accuracy(corrected, names) >= accuracy(model)


def test_a_table_gives_a_tag_its_ud_tag_and_its_description(model):
    word = BY_TAG["NOUN"][0]
    corrected = model.corrected(Answers({word: ("ASSOC",)}, [], {"ASSOC": OwnTag("ADP", "Joins two nouns.")}))
    (token,) = corrected.annotate([word])
    assert (token.tag, token.upos) == ("ASSOC", "ADP")
    assert corrected.describe_tags()["ASSOC"][:2] == ("adposition", "Joins two nouns.")
    assert "ADP" in corrected.tagset


def test_more_than_64_tags_are_refused(model):
    with pytest.raises(UserError, match="65 tags"):
        model.corrected(Answers({stem: (f"T{number}",) for number, stem in enumerate(STEMS[:65])}, []))


def test_cross_validation_tells_sense_from_noise(model):
    words = MIXES["any"][:120]
    sound = cross_validate(model.corrected(right_answers(words)))
    noise = cross_validate(
        model.corrected(Answers({word: (random.Random(word + "!").choice(UD),) for word in words}, []))
    )
    assert noise.held_out < 20 < 70 < sound.held_out
    assert sound.next_round > 0
    assert cross_validate(model.corrected(right_answers(words[:5]))) is None

    taught = model.corrected(Answers({}, SENTENCES[:40]))
    assert cross_validate(taught).accuracy == pytest.approx(accuracy(taught), abs=6)


def test_the_contexts_do_not_join_rare_words():
    sentences = [[(f"{number}{letter}", "NOUN") for letter in "abc"] for number in range(200)]
    sentences += [[("the", "DET"), ("sea", "NOUN")]] * LEAST_KEPT_COUNT
    tagged = TaggedText.from_sentences(sentences, UD)
    windows = WordContexts.of(tagged.text, TagDictionary.from_tagged(tagged)).windows.tolist()
    pairs = {(tagged.text.words[word], tagged.text.words[right]) for _, word, right in windows if right >= 0}
    assert ("the", "sea") in pairs
    assert sum(first[:-1] == second[:-1] for first, second in pairs) < 40  # The text has 400 such pairs.


def test_the_gradient_is_that_of_the_loss():
    generator = torch.Generator().manual_seed(0)
    is_right = torch.tensor([[1, 0, 0], [0, 1, 1], [0, 1, 0], [0, 0, 1]]).bool()
    batch = Batch(
        slots=torch.tensor([[1, 2], [2, 0], [3, 1], [0, 3], [1, 3], [2, 0]]).int(),
        dense=torch.rand(6, 2, generator=generator),
        priors=torch.rand(6, 3, generator=generator).softmax(1),
        weights=torch.rand(6, 1, generator=generator),
        is_right=is_right,
        origins=torch.tensor([Origin.WORD, Origin.WORD, Origin.CHOSEN_TOKEN, Origin.UNBIASED]),
    )
    loss = Loss(batch, torch.tensor([0, 1, 0.5, 2]))
    parameters = torch.randn(sum(loss.sizes), 3, generator=generator).requires_grad_()
    value, gradient = loss(parameters)
    assert torch.allclose(gradient, torch.autograd.grad(value, parameters)[0], atol=1e-5)


@pytest.mark.parametrize("sentences", [["De zee is groot.", "Ja."], ["de zee is groot", "ja"], ["海だ。", "山だ。"]])
def test_sentences_are_not_taken_for_tokens(model, sentences):
    for call in (model.tag, model.annotate):
        with pytest.raises(UserError, match="looks like a sentence"):
            call(sentences)


def test_tokens_may_hold_spaces_and_can_be_annotated(model):
    tokens = ["Hà Nội", "dr.", "", "."]
    annotated = model.annotate(tokens)
    assert [(token.text, token.tag) for token in annotated] == model.tag(tokens)
    assert [" ".join(tokens)[token.start : token.end] for token in annotated] == tokens
    assert model.annotate([tokens, []]) == [annotated, []]
    assert model.probabilities(Text.from_sentences([tokens])).sum(1).allclose(torch.ones(4))
