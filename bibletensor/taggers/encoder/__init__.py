"""A frozen, pretrained encoder of words. Only `loading` imports transformers, and only when it is used."""
