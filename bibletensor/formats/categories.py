"""Tags as the grammatical categories of FieldWorks' catalogue, which its importers know by name."""

from collections.abc import Sequence

from bibletensor.corpus.tag_names import TagNames

# Each tag's first name is written. The others are finer categories of the catalogue, which are read as that tag.
_CATEGORIES = {
    "NOUN": ("Noun", "Nominal", "Substantive", "Gerund"),
    "PROPN": ("Proper Noun",),
    "VERB": ("Verb", "Transitive verb", "Intransitive verb", "Ditransitive verb"),
    "AUX": ("Auxiliary verb", "Copulative verb"),
    "ADJ": ("Adjective", "Ordinal numeral", "ordnum"),
    "ADV": ("Adverb", "Pro-adverb"),
    "PRON": ("Pronoun", "Personal pronoun", "pers", "Relative pronoun", "relpro", "Indefinite pronoun", "indfpro"),
    "DET": ("Determiner", "Definite article", "Indefinite article", "Demonstrative", "dem", "Quantifier", "quant"),
    "NUM": ("Numeral", "Cardinal numeral", "cardnum"),
    "ADP": ("Adposition", "post"),
    "CCONJ": ("Coordinating connective", "coordconn"),
    "SCONJ": ("Subordinating connective", "subordconn", "Complementizer", "comp", "Adverbializer", "advlizer"),
    "CONJ": ("Connective", "conn"),
    "PART": ("Particle", "Question particle", "Nominal particle", "Verbal particle"),
    "PRT": ("Particle",),
    "INTJ": ("Interjection",),
}
_TAGS = {name.casefold(): tag for tag, names in reversed(_CATEGORIES.items()) for name in names}
_NO_CATEGORY = ("X", "SYM", "PUNCT", ".")


def category_of(tag: str) -> str:
    """Name a tag's category. A user's own tag is its own name, and a tag that says nothing of grammar has none."""
    return "" if tag in _NO_CATEGORY else _CATEGORIES.get(tag, [tag])[0]


class CategoryNames:
    """Reads categories as the tags of one tagset."""

    def __init__(self, tagset: Sequence[str]) -> None:
        self._names = TagNames(tagset)

    def tag(self, category: str) -> str | None:
        """Return the tag that a category's name or abbreviation stands for, if it stands for just one."""
        tags = self._names.parse(category) or ()
        if len(tags) != 1 and category.casefold() in _TAGS:
            tags = self._names.parse(_TAGS[category.casefold()]) or ()
        return tags[0] if len(tags) == 1 else None
