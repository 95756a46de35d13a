"""IBM model 2 as in fast_align (Dyer, Chahuneau and Smith 2013), in both directions over one index of cells.

An emitted token f links to the given token e_i, or with probability p0 to the null word. Its posteriors are

    q(i) ∝ (1 - p0) prior(i) t(f | e_i)        q(null) ∝ p0 t(f | null)

`training` lists the passes and `expectation` is the E-step. The M-step is in `translation` for t(f | e), and in
`direction` for the null word and for the tension of the prior, which is in `diagonal`. The two directions share
their memory accesses, but learn nothing from each other.
"""

from bibletensor.alignment.ibm2.parameters import combine_ibm2, ibm2_translations
from bibletensor.alignment.ibm2.training import decode_ibm2, fit_ibm2, train_ibm2
from bibletensor.alignment.ibm2.translation import LEAST_PROBABILITY

__all__ = ["LEAST_PROBABILITY", "combine_ibm2", "decode_ibm2", "fit_ibm2", "ibm2_translations", "train_ibm2"]
