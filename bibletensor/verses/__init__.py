"""Bringing Bibles to one verse numbering.

`pivot` chooses the Bible whose numbers the others take. `scoring` says how likely two passages are to translate
each other, `matching` pairs the verses of two Bibles, `departures` says when a verse may leave its number, and
`renumbering` rebuilds a Bible in the pivot's numbers. `losses` names the verses that go unused.
"""
