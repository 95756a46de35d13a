"""HMM alignment (Vogel, Ney and Tillmann 1996), its two directions trained to agree (Liang, Taskar and Klein 2006).

`training` lists the passes, `expectation` is the E-step and `parameters` is the M-step. The two models of word
order are `diagonal`, for the opening passes, and `jumps`, whose forward-backward algorithm is `scan`.
"""

from bibletensor.alignment.hmm.parameters import LEAST_COUNT, combine_hmm, hmm_translations
from bibletensor.alignment.hmm.training import decode_hmm, fit_hmm, train_hmm

__all__ = ["LEAST_COUNT", "combine_hmm", "decode_hmm", "fit_hmm", "hmm_translations", "train_hmm"]
