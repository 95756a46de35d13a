"""The weights of the three regressions. scripts/fit_lexicon.py writes this file."""

PAIR_WEIGHTS = {
    "meaning": 0.358,
    "specificity": -0.189,
    "frequency": 0.153,
    "shared_letters": 1.958,
    "is_contained": -1.17,
    "alternation": 0.415,
    "affix_meaning": 3.66,
    "productivity": 0.138,
    "both_verbs": 1.215,
    "one_verb": -0.535,
    "bias": -0.509,
}
UNSEEN_WEIGHTS = {
    "prefix": 0.109,
    "suffix": 0.051,
    "stem_length": 1.94,
    "support": 0.01,
    "share": 1.281,
    "coverage": 1.011,
    "forms": 0.218,
    "bias": -5.058,
}
PARTNER_WEIGHTS = {
    "is_link": 1.012,
    "is_beside_link": 0.921,
    "links_elsewhere": -1.167,
    "linked_by_others": -1.622,
    "short_jump": -0.836,
    "long_jump": -1.353,
    "is_between": -0.895,
    "share_of_lexeme": 0.326,
    "share_of_other_lexeme": 0.44,
    "share_of_other_word": 0.482,
    "rarity": 0.415,
    "frequency_gap": -0.326,
    "commoner_lexeme": 0.133,
    "other_mutual_share": 0.971,
    "mutual_share": 0.694,
    "posterior": 0.848,
    "bias": 3.274,
}
