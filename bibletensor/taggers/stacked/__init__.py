"""The default tagger: evidence from the Bible, weighed by a network that other languages taught.

`gathering` turns votes into `evidence`, `opinions` and `inputs` read it for a text, and `network` weighs it.
docs/method.md has the equations and a picture of the whole.
"""
