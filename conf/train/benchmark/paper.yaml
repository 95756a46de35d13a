# @package _global_
# 23 of the paper's 25 test languages: all but Persian and Malagasy.
defaults:
  - sources

languages: [bul, ces, dan, deu, ell, eng, eus, fra, hin, hrv, hun, ind, isl, ita, mar, nor, pol, por, slv, spa,
            srp, swe, tur]
