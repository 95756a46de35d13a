"""What the votes, the treebanks and its own spelling say of a word, as named features."""
