"""Opening a pretrained encoder, and the features that it gives words."""

import json
import os
import pickle
import shutil
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from bibletensor import UserError
from bibletensor.corpus.text import Text, offsets_of
from bibletensor.taggers.encoder.frozen import AVERAGED_LAYERS, FrozenEncoder
from bibletensor.taggers.encoder.loading import EncoderName, identify
from bibletensor.taggers.encoder.windows import MARGIN_SHARE, batch_windows, cut_windows

transformers = pytest.importorskip("transformers")
from encoders import POSITIONS, edit_json, save_encoder  # noqa: E402

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return save_encoder(tmp_path_factory.mktemp("encoder"), {"de": "DET", "zee": "NOUN", "zag": "VERB", ".": "PUNCT"})


@pytest.fixture
def folder(saved, tmp_path):
    return Path(shutil.copytree(saved, tmp_path / "encoder"))


def opened(folder, device=CPU):
    return FrozenEncoder(identify(str(folder)), device)


@given(st.lists(st.integers(0, 70), min_size=1, max_size=6), st.integers(8, 24), st.integers(1, 90))
def test_each_piece_is_read_once_with_context_from_its_own_sentence(lengths, longest, most_pieces):
    offsets = offsets_of(torch.tensor(lengths))
    sentences = torch.repeat_interleave(torch.tensor(lengths)).tolist()
    cores = []
    for batch in batch_windows(cut_windows(offsets, longest), most_pieces):
        for pieces, is_piece, is_core in zip(*batch, strict=True):
            read = pieces[is_piece].tolist()
            core = pieces[is_core].tolist()
            (sentence,) = {sentences[piece] for piece in read}
            start, end = offsets[sentence : sentence + 2].tolist()
            margin = longest // MARGIN_SHARE
            assert read == list(range(max(start, core[0] - margin), min(end, core[-1] + 1 + margin)))
            assert len(read) <= longest
            assert len(read) == end - start or end - start > longest
            cores += core
    assert sorted(cores) == list(range(sum(lengths)))


def test_features_are_those_that_transformers_gives_each_sentence_alone(folder, device):
    sentences = [["de", "zeeke", "zag", "de", "zee", "."], [], ["zagkeke"], ["zee", "zag"]]
    encoded = opened(folder, device).encode(Text.from_sentences(sentences).to(device))
    tokeniser = transformers.AutoTokenizer.from_pretrained(folder)
    network = transformers.AutoModel.from_pretrained(folder, num_hidden_layers=1)
    expected = []
    for words in filter(None, sentences):
        inputs = tokeniser(words, is_split_into_words=True, return_tensors="pt")
        layers = network(**inputs, output_hidden_states=True).hidden_states[-AVERAGED_LAYERS:]
        by_piece = torch.cat(layers).mean(0)
        expected += [by_piece[slice(*inputs.word_to_tokens(place))].mean(0) for place in range(len(words))]
    assert torch.allclose(encoded.features.float().cpu(), torch.stack(expected), atol=0.06)
    assert encoded.pieces.tolist() == [1, 2, 1, 1, 1, 1, 3, 1, 1]


def test_long_sentences_and_words_with_no_piece_keep_their_places(folder):
    words = ["de", "\x07", "zee", "[SEP]", "zag", "ᚠ", "zee" + "ke" * 40] * POSITIONS
    encoded = opened(folder).encode(Text.from_sentences([words]))
    assert encoded.pieces.tolist() == [1, 0, 1, 0, 1, 0, 16] * POSITIONS
    assert encoded.features.isfinite().all()
    strongest = encoded.features.argmax(1).view(POSITIONS, -1)[:, [0, 2, 4]]
    assert len(strongest.unique(dim=0)) == 1
    assert len(strongest[0].unique()) == 3


class Trap:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def test_a_pickle_is_never_opened(folder):
    for name in ("pytorch_model.bin", "adapter_model.bin"):
        (folder / name).write_bytes(pickle.dumps(Trap()))
    edit_json(folder / "config.json", transformers_weights="adapter_model.bin")
    index = {"metadata": {}, "weight_map": {"embeddings.word_embeddings.weight": "pytorch_model.bin"}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    assert opened(folder).encode(Text.from_sentences([["zee"]])).pieces.tolist() == [1]
    (folder / "model.safetensors").unlink()
    with pytest.raises(UserError, match="save_pretrained"):
        opened(folder)
    assert not Path("ran").exists()


def test_an_encoders_own_code_is_never_run(folder):
    (folder / "own.py").write_text("import os\nos.mkdir('ran')\n")
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    edit_json(folder / "config.json", auto_map=classes, attn_implementation="some/kernel")
    edit_json(folder / "tokenizer_config.json", auto_map={"AutoTokenizer": ["own.Slow", "own.Fast"]})
    assert opened(folder).encode(Text.from_sentences([["zee"]])).pieces.tolist() == [1]
    edit_json(folder / "config.json", model_type="its_own")
    with pytest.raises(UserError, match="no code of its own"):
        opened(folder)
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"quantization_config": {"quant_method": "fp8"}}, "quantised"),
        ({"num_hidden_layers": 24}, "lacks some weights"),
        ({"hidden_size": 64}, "cannot be opened"),
    ],
)
def test_settings_that_do_not_fit_the_weights_are_refused(folder, changes, message):
    edit_json(folder / "config.json", **changes)
    with pytest.raises(UserError, match=message):
        opened(folder)


def test_a_missing_extra_and_a_missing_network_are_named(folder, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", "hub")
    with pytest.raises(UserError, match=r"some/encoder is no folder.*network"):
        identify("some/encoder")
    with pytest.raises(UserError, match="network"):
        FrozenEncoder(EncoderName("some/encoder", "0" * 40), CPU)
    monkeypatch.setattr("bibletensor.taggers.encoder.loading.find_spec", lambda name: None)
    with pytest.raises(UserError, match=r"\[encoder\]"):
        identify(str(folder))
