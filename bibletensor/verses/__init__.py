"""Bringing Bibles to one verse numbering.

`pivot` chooses the Bible whose numbers the others take. `scoring` says how likely two passages are to translate
each other, `matching` pairs the verses of two Bibles, and `renumbering` rebuilds a Bible in the pivot's numbers.
`losses` names the verses that go unused.
"""
