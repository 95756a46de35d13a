# @package _global_
# 24 languages of Africa, Asia, America and Europe's edge that are unlike most of the sources.
defaults:
  - sources

books: NT
languages: [ara, ewe, gla, glv, hau, heb, hin, jpn, kir, kor, lug, mar, pes, quc, snd, swh, tam, tgl, twi, urd, vie,
            wol, yor, zul]
