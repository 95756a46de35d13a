"""The tables of docs/results/encoder.md, as Markdown."""

from argparse import Namespace
from time import perf_counter

import torch
from benchmarking import (
    FAR,
    PAPER,
    SCORE_TITLES,
    both_scores,
    column_means,
    load,
    parse_options,
    print_table,
    raw_text_folder,
    run,
    treebank,
)

from bibletensor import Model
from bibletensor.corpus.tagsets import UD, shape_tags
from bibletensor.corpus.text import NO_TAG, TaggedText
from bibletensor.evaluation.scores import score_model, score_tags
from bibletensor.taggers.encoder.frozen import frozen_encoder
from bibletensor.taggers.stacked.ensemble import Ensemble

XLM_R = "FacebookAI/xlm-roberta-base"
M_BERT = "google-bert/bert-base-multilingual-cased"
KNOWN_TO_XLM_R = ["ara", "gla", "hau", "heb", "hin", "jpn", "kir", "kor", "mar", "pes", "swh", "tam", "urd", "vie"]
SECOND_ENCODER_LANGUAGES = ["hau", "hin", "swh", "tam", "yor", "zul"]
RAW_TEXT_LANGUAGES = ["hau", "hin", "kor", "swh", "tam"]
TIMED_LANGUAGES = ["fra", "hin", "kor", "swh"]


def _encoder_alone(ensemble: Ensemble, model: Model, gold: TaggedText) -> list[float]:
    """Score the sources' probe with no Bible. It is centred on the scored text, and digits and marks go by shape."""
    text = gold.text.map_words(model.tokeniser.lookup_form).to(model.device)
    features = frozen_encoder(ensemble.encoder, model.device).encode(text).features.float()
    tags = ensemble.probes[0](features - features.mean(0)).argmax(1)
    ruled = shape_tags(text.words, UD, model.device)[text.tokens]
    return both_scores(score_tags(torch.where(ruled == NO_TAG, tags, ruled).cpu(), gold, {}))


def _three_ways(options: Namespace, name: str, languages: list[str]) -> dict[str, list[float]]:
    scores = run(options, f"{name}_encoder", languages, encoder=XLM_R)
    ensemble = None
    rows = {}
    for language in sorted(languages, key=lambda language: -scores[language]["encoder_agreement"]):
        model = load(options, f"{name}_encoder", language)
        ensemble = model.tagger.ensemble or ensemble  # The languages that are not sources all have the same probe.
        gold = treebank(options, language, "dev")
        columns = [both_scores(score_model(model.without_encoder(), gold)), _encoder_alone(ensemble, model, gold)]
        columns.append(both_scores(scores[language]))
        by_tagset = [value for values in zip(*columns, strict=True) for value in values]
        rows[language] = [100 * scores[language]["encoder_agreement"], *by_tagset]
    titles = [title for tagset in SCORE_TITLES for title in (f"{tagset}: projection", "encoder", "both")]
    print_table(["language", "agreement", *titles], rows)
    return rows


def far(options: Namespace) -> None:
    """Print the far benchmark by projection alone, the encoder alone and both, and the mean of its known languages."""
    rows = _three_ways(options, "far", FAR)
    known = column_means({language: rows[language] for language in KNOWN_TO_XLM_R})
    print_table([""] * (1 + len(known)), {"mean of the 14": known}, with_mean=False)


def paper(options: Namespace) -> None:
    """Print the paper's languages likewise."""
    _three_ways(options, "paper", PAPER)


def second_encoder(options: Namespace) -> None:
    """Compare multilingual BERT with XLM-R."""
    runs = [
        run(options, "far", FAR),
        run(options, "far_encoder", FAR, encoder=XLM_R),
        run(options, "second_encoder", SECOND_ENCODER_LANGUAGES, encoder=M_BERT),
    ]
    rows = {name: [scores[name]["accuracy_12_tags"] for scores in runs] for name in SECOND_ENCODER_LANGUAGES}
    print_table(["language", "no encoder", "XLM-R", "mBERT"], rows)


def with_raw_text(options: Namespace) -> None:
    """Print how much of the encoder's gain the light tagger keeps, when both have read some raw text."""
    folder = raw_text_folder(options, RAW_TEXT_LANGUAGES)
    light = run(options, "far", FAR)
    self_taught = run(options, "raw", RAW_TEXT_LANGUAGES, raw=folder)
    encoded = run(options, "far_encoder", FAR, encoder=XLM_R)
    both = run(options, "raw_encoder", RAW_TEXT_LANGUAGES, raw=folder, encoder=XLM_R)
    rows = {}
    for name in RAW_TEXT_LANGUAGES:
        taught = score_model(load(options, "raw_encoder", name).without_encoder(), treebank(options, name, "dev"))
        found = [light[name], self_taught[name], taught, encoded[name], both[name]]
        rows[name] = [scores["accuracy_12_tags"] for scores in found]
    titles = ["light", "light, with raw text", "light, taught by the encoder", "with the encoder", "and with raw text"]
    print_table(["language", *titles], rows)


def speed(options: Namespace) -> None:
    """Print the words that are tagged in a second, once the encoder is open."""
    rows = {}
    for name in TIMED_LANGUAGES:
        model = load(options, "far_encoder" if name in FAR else "paper_encoder", name)
        text = treebank(options, name, "dev").text
        model.tag(["open"])
        start = perf_counter()
        model.tag_ids(text)
        rows[name] = [round(len(text.tokens) / (perf_counter() - start))]
    print_table(["language", "words a second"], rows, with_mean=False)


if __name__ == "__main__":
    sections = {job.__name__: job for job in (far, paper, second_encoder, with_raw_text, speed)}
    chosen = parse_options(__doc__, list(sections))
    for section in chosen.only:
        sections[section](chosen)
