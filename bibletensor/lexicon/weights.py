"""The weights of the three regressions. scripts/fit_lexicon.py writes this file."""

PAIR_WEIGHTS = {
    "meaning": 0.395,
    "specificity": -0.216,
    "frequency": 0.171,
    "shared_letters": 2.335,
    "is_contained": -1.308,
    "alternation": 0.375,
    "affix_meaning": 3.877,
    "productivity": 0.164,
    "both_verbs": 0.735,
    "one_verb": -0.581,
    "bias": -0.419,
}

UNSEEN_WEIGHTS = {
    "prefix": 0.036,
    "suffix": -0.124,
    "stem_length": 1.942,
    "share": 1.437,
    "coverage": 0.75,
    "forms": 0.115,
    "prefix_precision": 0.318,
    "suffix_precision": 1.828,
    "circumfix_precision": 0.263,
    "length_precision": -0.383,
    "bias": -4.517,
}

PARTNER_WEIGHTS = {
    "is_link": 0.976,
    "is_beside_link": 0.913,
    "links_elsewhere": -1.206,
    "linked_by_others": -1.617,
    "short_jump": -0.832,
    "long_jump": -1.364,
    "is_between": -0.92,
    "share_of_lexeme": 0.354,
    "share_of_other_lexeme": 0.442,
    "share_of_other_word": 0.107,
    "rarity": 0.422,
    "frequency_gap": -0.342,
    "commoner_lexeme": 0.165,
    "other_mutual_share": 0.954,
    "mutual_share": 0.607,
    "posterior": 0.825,
    "bias": 3.573,
}
