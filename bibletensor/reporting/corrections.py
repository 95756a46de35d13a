"""What `correct` prints."""

from bibletensor.commands.changes import Changes
from bibletensor.reporting.tables import print_table
from bibletensor.taggers.correction.validation import ROUND_WORDS, Validation
from bibletensor.taggers.model import Model

SHOWN_ANSWERS = 100
SHOWN_KINDS_OF_CHANGE = 8
SHOWN_EXAMPLES = 4


def print_changes(changes: Changes) -> None:
    """List the answers that differ from the model's tags, and examples of the other words that changed."""
    print(f"New answers: {changes.new_words:,} words and {changes.new_sentences:,} sentences.")
    if changes.answered:
        print_table(["word", "was", "now"], changes.answered[:SHOWN_ANSWERS])
    if len(changes.answered) > SHOWN_ANSWERS:
        print(f"{len(changes.answered) - SHOWN_ANSWERS:,} more answers differ from the model's tags.")
    changed = sum(map(len, changes.others.values()))
    print(f"Other words of the Bible that changed with them: {changed:,} of {changes.compared:,}.")
    for (before, after), words in list(changes.others.items())[:SHOWN_KINDS_OF_CHANGE]:
        print(f"  {len(words):,} {before} to {after}, such as {', '.join(words[:SHOWN_EXAMPLES])}")


def print_own_tags(model: Model) -> None:
    """Say how the user's tags were understood."""
    own = [f"{tag} ({upos})" for tag, upos in model.upos_of.items() if tag not in model.upos_tagset]
    kept = [tag for tag in model.tagset if tag in model.upos_tagset]
    print(f"Your tags, with UD's nearest: {', '.join(own)}.")
    if len(kept) == len(model.upos_tagset):
        print("They are added to UD's tags. To have one replace a tag of UD's, answer more words, or give a tag table.")
    elif unused := [tag for tag in kept if tag not in model.given.used_tags()]:
        print(f"The model also still writes these tags of UD's: {' '.join(unused)}.")


def print_validation(validation: Validation | None) -> None:
    """Say what accuracy the answers themselves suggest."""
    if validation is None:
        return
    held_out = "tokens of your sentences" if validation.is_of_tokens else "answered words"
    print(
        f"By cross-validation, {validation.held_out:.0f}% of the {held_out} are tagged rightly when they are held out."
    )
    print(
        f"That suggests about {validation.accuracy:.0f}% on running text. "
        f"Another {ROUND_WORDS} words are likely to add about {validation.next_round:.1f} points."
    )
