"""A layer on top of any tagger, which learns from a person's answers, in UD's tags or in their own."""
