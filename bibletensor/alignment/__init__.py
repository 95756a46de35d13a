"""Word alignment. Start reading at `aligner`, which runs `hmm` or `ibm2` on the `cells` of a batch of bitexts.

`trained` keeps a model for other texts, and `kernels` has the steps that a GPU runs fused.

The words used throughout:

- A *bitext* is two texts whose sentences, here called verses, translate each other: the source and the target.
- A *batch* is several bitexts that share the device's operations but no parameter. Each is a *member* of it.
- In a *direction*, one language is *given* and the other is *emitted*: each emitted token picks one given token,
  or the null word.
- A *cell* is one source token and one target token of a verse, and a *pair* is a source word and a target word.
- A *block* holds the cells of verses of like length, padded, with a verse to a *column*.
- A *group* is consecutive blocks that take a step together.
- A *slot* is the place of a token, or of padding, along one side of a block.
"""
