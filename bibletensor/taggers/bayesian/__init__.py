"""The Bayesian HMM of Goldwater and Griffiths (2007), with the extensions of Hasan and Ng (2009)."""
