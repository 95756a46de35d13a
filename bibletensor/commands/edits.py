"""What `correct` learns from the files that come back: tags, and also headwords and glosses."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from bibletensor.commands.messages import tell
from bibletensor.corpus.answers import Answers
from bibletensor.corpus.edits import ANY, EditedGloss, Edits
from bibletensor.errors import UserError
from bibletensor.formats.answers import read_answers
from bibletensor.formats.categories import CategoryNames
from bibletensor.formats.edits import HandedBack
from bibletensor.formats.edits_sheet import read_sheet_edits
from bibletensor.formats.flextext_reading import read_flextext_edits
from bibletensor.formats.lift_edits import read_lift_edits
from bibletensor.formats.sheets import ANSWER
from bibletensor.runtime.files import describe, format_suffix
from bibletensor.taggers.model import Model

_FIELDWORKS_READERS = {".lift": read_lift_edits, ".flextext": read_flextext_edits}
_LISTED_CATEGORIES = 10


class Corrections(NamedTuple):
    """What some files say."""

    answers: Answers
    edits: Edits  # These include the model's earlier ones.


def read_corrections(
    paths: Sequence[Path], model: Model, encoding: str | None = None, own_tags: bool = False
) -> Corrections:
    """Read files in turn, each of which overrules those before it. Together they must say something."""
    key = model.tokeniser.key
    answers = Answers({}, [])
    edits = model.edits
    has_edits = False
    for path in paths:
        read_fieldworks = _FIELDWORKS_READERS.get(format_suffix(path))
        if read_fieldworks:
            found = read_fieldworks(path, encoding)
        else:
            answers = answers.followed_by(read_answers([path], model.tagset, encoding, key=key, own_tags=own_tags), key)
            found = read_sheet_edits(path, encoding) if path.is_file() else HandedBack()  # A pipe is used up by now.
        tags = _tags_of_categories(found, model, own_tags)
        for note in found.notes:
            tell(f"{path}: {note}")
        answers = answers.followed_by(_as_answers(found, tags), key)
        headwords = {key(word): headword for word, headword in found.headwords.items()}
        edits = edits.followed_by(Edits(headwords, _new_glosses(found, tags, edits, key)), key)
        has_edits = has_edits or bool(found.headwords or found.glosses)
    if not any(answers) and not has_edits:
        raise UserError(
            f"{', '.join(map(describe, paths))} has no answers. In a sheet, put the right tags in the column "
            f"'{ANSWER}', or change a gloss or a headword. From FieldWorks, only what you changed or approved is read."
        )
    return Corrections(answers, edits)


def describe_edits(before: Edits, after: Edits) -> str | None:
    """Say how many words have a new gloss or headword, if any has."""
    glosses = sum(before.glosses.get(word) != found for word, found in after.glosses.items())
    headwords = sum(before.headwords.get(word) != found for word, found in after.headwords.items())
    if not glosses and not headwords:
        return None
    return f"Words with a new gloss: {glosses:,}. With a new headword: {headwords:,}. Export with --model to see them."


def _as_answers(found: HandedBack, tags: dict[str, str]) -> Answers:
    """A word's categories count only if all have tags, since an answer rules out the tags that it lacks."""
    words = {
        word: tuple(dict.fromkeys(map(tags.__getitem__, categories)))
        for word, categories in found.categories.items()
        if all(map(tags.__contains__, categories))
    }
    sentences = [[(word, tags.get(category or "")) for word, category in sentence] for sentence in found.sentences]
    return Answers(words, [sentence for sentence in sentences if any(tag for _, tag in sentence)])


def _tags_of_categories(found: HandedBack, model: Model, own_tags: bool) -> dict[str, str]:
    """Find the tag of each category that has one. With `own_tags`, any other becomes a new tag."""
    of_words = [category for categories in found.categories.values() for category in categories]
    of_tokens = [category for sentence in found.sentences for _, category in sentence if category]
    of_senses = [gloss.tag for glosses in found.glosses.values() for gloss in glosses if gloss.tag]
    names = CategoryNames(model.tagset)
    tags = {}
    for category in {*of_words, *of_tokens, *of_senses}:
        as_own_tag = category.replace(" ", "_")
        if tag := names.tag(category) or (as_own_tag if own_tags or as_own_tag in model.tagset else None):
            tags[category] = tag
    if unknown := sorted({*of_words, *of_tokens} - tags.keys()):
        listed = ", ".join(unknown[:_LISTED_CATEGORIES]) + (" and more" if len(unknown) > _LISTED_CATEGORIES else "")
        cure = "Add --own-tags to make them tags."
        found.notes.append(f"these categories are none of the model's tags, and were left out: {listed}. {cure}")
    return tags


def _new_glosses(
    found: HandedBack, tags: dict[str, str], earlier: Edits, key: Callable[[str], str]
) -> dict[str, list[EditedGloss]]:
    """Join a word's glosses for one language and tag. A cell that only repeats the earlier ones leaves them be."""
    texts: dict[tuple[str, str, str], list[str]] = {}
    for word, glosses in found.glosses.items():
        for gloss in glosses:
            texts.setdefault((key(word), gloss.language, tags.get(gloss.tag, ANY)), []).append(gloss.text)
    new: dict[str, list[EditedGloss]] = {}
    for (word, language, tag), given in texts.items():
        text = "; ".join(dict.fromkeys(filter(None, given)))
        before = earlier.gloss_texts(word, language)
        if tag or before is None or text != ", ".join(before):
            new.setdefault(word, []).append(EditedGloss(text, language, tag))
    return {word: sorted(glosses, key=lambda gloss: gloss.tag == ANY) for word, glosses in new.items()}
