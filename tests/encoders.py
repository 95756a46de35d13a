"""A tiny encoder that knows the sample's languages, made without any training."""

import json

import torch
from transformers import BertConfig, BertModel, BertTokenizer

from bibletensor.corpus.tagsets import UD
from bibletensor.data.discovery import SAMPLE
from bibletensor.formats.treebanks import read_treebank

SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
POSITIONS = 30
NEW_WORDS = {"blorft": "VERB", "zwoeg": "ADJ", "prak": "ADV"}  # No Bible or treebank has these.


def sample_tags(model):
    """Give each word of the sample's treebanks its tag there, and each other word of a model the model's."""
    tags = {
        word.lower(): tag for sentence in model.tag([[w] for w in model.dictionary.words]) for word, tag in sentence
    }
    for path in sorted(SAMPLE.glob("treebanks/*")):
        tagged = read_treebank([path], UD)
        usual = tagged.word_tag_counts().argmax(1).tolist()
        tags |= {word.lower(): UD[tag] for word, tag in zip(tagged.text.words, usual, strict=True)}
    return tags | NEW_WORDS


def save_encoder(folder, tags):
    """Save an encoder in which a word's vector shows its tag, and its context only a little."""
    vocabulary = [*SPECIAL, "##ke", *sorted(tags)]
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=32,
        num_hidden_layers=3,
        num_attention_heads=2,
        intermediate_size=32,
        max_position_embeddings=POSITIONS,
        initializer_range=0.05,
    )
    encoder = BertModel(config)
    with torch.no_grad():
        for word, tag in tags.items():
            encoder.embeddings.word_embeddings.weight[vocabulary.index(word), UD.index(tag)] = 3
    encoder.save_pretrained(folder)
    pieces = {piece: number for number, piece in enumerate(vocabulary)}
    BertTokenizer(vocab=pieces, strip_accents=False).save_pretrained(folder)
    return folder


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
