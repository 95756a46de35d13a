"""The weights of the three regressions. scripts/fit_lexicon.py writes this file."""

PAIR_WEIGHTS = {
    "meaning": 0.302,
    "specificity": -0.195,
    "frequency": 0.201,
    "shared_letters": 1.523,
    "is_contained": -1.107,
    "differs_at_both_ends": -0.936,
    "alternation": 0.275,
    "affix_meaning": 4.646,
    "productivity": 0.122,
    "both_verbs": 0.569,
    "one_verb": -0.572,
    "bias": -1.096,
}

UNSEEN_WEIGHTS = {
    "prefix": 0.014,
    "suffix": -0.124,
    "stem_length": 1.901,
    "share": 1.533,
    "coverage": 0.725,
    "forms": 0.088,
    "prefix_precision": 0.415,
    "suffix_precision": 1.818,
    "circumfix_precision": 0.295,
    "length_precision": -0.4,
    "bias": -4.52,
}

PARTNER_WEIGHTS = {
    "is_link": 0.929,
    "is_beside_link": 0.896,
    "links_elsewhere": -1.19,
    "linked_by_others": -1.571,
    "short_jump": -0.835,
    "long_jump": -1.367,
    "is_between": -0.904,
    "share_of_lexeme": 0.332,
    "share_of_other_lexeme": 0.434,
    "share_of_other_word": 0.316,
    "root": 1.006,
    "rarity": 0.408,
    "frequency_gap": -0.334,
    "commoner_lexeme": 0.154,
    "other_mutual_share": 0.8,
    "mutual_share": 0.598,
    "posterior": 0.823,
    "bias": 3.55,
}
