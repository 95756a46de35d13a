"""The spaCy component's own tokens, sentences, tags and lemmas."""

import pickle
import shutil

import pytest

import bibletensor
from bibletensor.corpus.answers import Answers

spacy = pytest.importorskip("spacy")
pytest.importorskip("bibletensor.spacy_component")  # Only an installed package has the entry point.

STORY = " Ọmọ náà rí ìyá rẹ̀.  God zag ruk' de zee.\n\nDe zee\n\nልጁ፡ወደ፡ቤት፡ሄደ። \u200e Hij kwam. "


@pytest.fixture
def model(sample_run):
    return sample_run / "models/nld.safetensors"


def pipeline(model, **settings):
    nlp = spacy.blank("xx")
    nlp.add_pipe("bibletensor", config={"model": str(model), **settings})
    return nlp


def test_the_models_own_tokens_and_sentences_survive_saving(model, tmp_path):
    expected = [
        [(token.text, token.start, token.tag, token.lemma or "") for token in sentence]
        for sentence in bibletensor.load(model).annotate(STORY)
    ]
    assert {"rẹ̀", "ruk'", "ወደ"} <= {token[0] for sentence in expected for token in sentence}
    moved = shutil.copy(model, tmp_path / "moved.safetensors")
    nlp = pipeline(moved, tokens=True)
    nlp.to_disk(tmp_path / "pipeline")
    moved.unlink()
    from_bytes = pipeline(moved, tokens=True).from_bytes(nlp.to_bytes())
    for loaded in (nlp, spacy.load(tmp_path / "pipeline"), from_bytes, pickle.loads(pickle.dumps(nlp))):
        (doc,) = loaded.pipe([STORY])
        assert doc.text == STORY
        found = [[(t.text, t.idx, t.tag_, t.lemma_) for t in sentence if t.pos_ != "SPACE"] for sentence in doc.sents]
        assert found == expected
    assert spacy.load(tmp_path / "pipeline", exclude=["bibletensor"])(STORY).text == STORY


@pytest.mark.parametrize("text", ["", " ", "\n\n", "\u200b", "zee", "zee ", "a  b\t\u200e"])
@pytest.mark.parametrize("setting", ["tokens", "sentences"])
def test_a_doc_keeps_any_text(model, text, setting):
    doc = pipeline(model, **{setting: True})(text)
    assert doc.text == text
    assert all(token.tag_ for token in doc)


def test_sentences_are_set_on_spacys_tokens_only_when_asked_for(model):
    text = "Dr. Smit zag de zee. Hij kwam.\n\nDe zee\n\nGod zag het."
    sentences = [sentence.text.strip() for sentence in pipeline(model, sentences=True)(text).sents]
    assert sentences == ["Dr. Smit zag de zee.", "Hij kwam.", "De zee", "God zag het."]
    assert not pipeline(model)(text).has_annotation("SENT_START")


def test_a_users_own_tag_is_the_tag_and_the_universal_one_is_the_pos(model, tmp_path):
    bibletensor.load(model).corrected(Answers({"de": ("ART",)}, [])).save(tmp_path / "own.safetensors")
    article = pipeline(tmp_path / "own.safetensors")("God zag de zee.")[2]
    assert (article.tag_, article.pos_) == ("ART", "DET")
