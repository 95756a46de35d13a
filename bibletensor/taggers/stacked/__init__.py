"""The default tagger: a network from a language's named features to tags, which other languages have trained.

`inputs` lays a text out, `network` gives its logits, and `self_training` adds what only the language's Bible shows.
docs/method.md has the equations and a picture of the whole.
"""
