"""Aligning two texts, by either model."""

import torch
from torch import Tensor

from bibletensor.alignment.cells import index_cells
from bibletensor.alignment.hmm import train_hmm
from bibletensor.alignment.ibm2 import train_ibm2
from bibletensor.alignment.links import Alignment, no_links
from bibletensor.alignment.settings import AlignerSettings, HmmSettings, Ibm2Settings
from bibletensor.alignment.stems import stemmed
from bibletensor.corpus.text import Text


def align_texts(source: Text, target: Text, settings: AlignerSettings, usable: Tensor | None = None) -> Alignment:
    """Align sentence i of `source` with sentence i of `target`, wherever `usable` and neither is empty."""
    device, filled = source.device, (source.lengths > 0) & (target.lengths > 0)
    verses = (filled if usable is None else filled & usable).nonzero().squeeze(1)
    if len(verses) == 0:
        trace = torch.zeros(2, 0, device=device)
        return Alignment(no_links(len(target.tokens), device), no_links(len(source.tokens), device), trace, trace)
    texts = source.select(verses), target.select(verses)
    if isinstance(settings, HmmSettings):
        found = train_hmm(index_cells(*(stemmed(text, settings.stem_count) for text in texts)), settings)
    elif isinstance(settings, Ibm2Settings):
        found = train_ibm2(*texts, settings)
    else:
        raise TypeError("Give HmmSettings or Ibm2Settings.")
    return found._replace(
        forward=found.forward.spread(target.token_ids(verses), len(target.tokens)),
        reverse=found.reverse.spread(source.token_ids(verses), len(source.tokens)),
    )
