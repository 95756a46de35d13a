out: run
overwrite: false
device: auto
seed: 1
data:
  bibles: bibles
  treebanks: treebanks
  raw: null
  labelled: null
  encoding: null
languages:
- nld
sources:
- eng
books: all
renumber: true
tagset: ud
rounds: 1
upper_bound: false
aligner:
  name: hmm
  iterations: 2
  null_probability: 0.25
  tension: 4.0
  longest_verse: 400
  ibm2_iterations: 2
  stem_count: 100
source_tagger:
  backoff: true
  constrained: false
  rare_count: 10
  suffix_length: 10
projection:
  links: intersect
  vote: weighted
  dictionary_threshold: 0.3
  shapes: true
  kept_verses: 1.0
tagger:
  name: tnt
  backoff: true
  constrained: false
  rare_count: 10
  suffix_length: 10
encoder: null
cache: c
partners: null
memory: null
