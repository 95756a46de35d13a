# Evidence from the Bible and the treebanks, weighed by a network that other languages taught.
defaults:
  - stacked_schema
