# @package _global_
# The 17 languages whose treebanks Agić, Hovy and Søgaard (2015) project.
sources: [bul, ces, dan, deu, ell, eng, eus, fra, hun, ind, ita, nor, pol, por, spa, swe, tur]
