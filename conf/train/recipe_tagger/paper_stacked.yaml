# @package tagger
# The paper's recipe has no back-off, but the stacked tagger cannot do without it.
backoff: true
