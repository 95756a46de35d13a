"""The stages that cut Bibles' words into pieces, and align the pieces, so that clitics get votes of their own."""

from collections.abc import Iterable

from bibletensor.alignment.store import LinkStore
from bibletensor.features.vocabulary import Segmentation
from bibletensor.pipeline.context import Context
from bibletensor.pipeline.targets import SharedData
from bibletensor.runtime.cache import Results, stage_key
from bibletensor.runtime.sizes import cell_bytes
from bibletensor.taggers.protocol import Need

PIECE_VOTERS = 3  # Clitics are frequent, so a few sources give them votes enough.
PIECES_TO_A_WORD = 1.4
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
    sizes = {name: WORD_BYTES * shared.tensor.overlap.outline(name).words for name in keys}
    if not context.executor.fill_ahead(segmentations, sizes):
        context.executor.fill("Cutting words into pieces", segmentations, sizes, text=True)
    return segmentations


def align_pieces(context: Context, shared: SharedData, segmentations: Results[Segmentation] | None) -> None:
    """Fill the cache with the pieces' links. A Bible or a pair that fails is tried again by its target."""
    if segmentations is None:
        return
    bibles = shared.tensor.bibles
    partners: dict[str, set[str]] = {name: set() for name in segmentations}
    for name, voters in shared.voted_on():
        partners[name].update(piece_voters(name, voters, shared))

    def align(batch: list[str]) -> list[None]:
        in_pieces = {name: segmentations[name].in_pieces for name in batch}
        pairs = [
            (pieces, bibles[voter]) for name, pieces in in_pieces.items() if pieces for voter in sorted(partners[name])
        ]
        LinkStore(context.settings.aligner, context.cache).add(pairs)
        return [None] * len(batch)

    def size(name: str) -> int:
        cells = sum(shared.tensor.overlap.cells(name, voter) for voter in partners[name])
        return round(cell_bytes(context.cache.device.type) * PIECES_TO_A_WORD * cells)

    context.executor.map_batches("Aligning the pieces", align, {name: size(name) for name in partners}, len(partners))
