"""The stage that cuts Bibles' words into pieces, which are aligned too, so that clitics get votes of their own."""

from collections.abc import Iterable

from bibletensor.features.vocabulary import Segmentation
from bibletensor.pipeline.context import Context
from bibletensor.pipeline.targets import SharedData
from bibletensor.runtime.cache import Results, stage_key
from bibletensor.taggers.protocol import Need

PIECE_VOTERS = 3  # Clitics are frequent, so a few sources give them votes enough.
WORD_BYTES = 3000  # Cutting a Bible takes this much for each of its distinct words.


def piece_voters(name: str, voters: Iterable[str], shared: SharedData) -> list[str]:
    """Choose the sources that write most function words apart, in the verses that they share with a Bible."""

    def function_words(voter: str) -> float:
        overlap = shared.tensor.overlap
        return shared.sources[voter].function_words * overlap.verses(name, voter) / len(overlap.outline(voter).lengths)

    return sorted(filter(shared.sources.__contains__, voters), key=function_words, reverse=True)[:PIECE_VOTERS]


def segment(context: Context, shared: SharedData) -> Results[Segmentation] | None:
    """Hash the words of each Bible that is voted on, and cut them. A GPU's workers go on with it as it aligns."""
    if Need.FEATURES not in context.settings.tagger.needs:
        return None
    bibles = shared.tensor.bibles
    keys = {name: stage_key("pieces", shared.tensor.overlap.outline(name).digest) for name, _ in shared.voted_on()}
    segmentations = Results(context.cache, Segmentation, keys, lambda name: Segmentation.of(bibles[name]), False)
    sizes = {name: WORD_BYTES * shared.tensor.overlap.outline(name).words for name in sorted(keys, key=shared.turn)}
    if not context.executor.fill_ahead(segmentations, sizes):
        context.executor.fill("Cutting words into pieces", segmentations, sizes, text=True)
    return segmentations
