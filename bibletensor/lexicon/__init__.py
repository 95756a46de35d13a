"""Lexemes and glosses, found from a Bible's links and from the spelling of its words. docs/lexemes.md has the method.

`induction` groups forms into `Lexemes`, by their `meanings` and their `affixes`. `glosses` glosses tokens and senses.
"""
