"""The default tagger: evidence from the Bible, weighed by a network that the other languages trained."""
