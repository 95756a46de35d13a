# Evidence from the Bible and related treebanks, weighed by a network that the other sources train.
defaults:
  - stacked_schema
