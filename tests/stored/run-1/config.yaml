out: stacked
overwrite: true
device: auto
seed: 1
data:
  bibles: bibles
  treebanks: treebanks
  raw: null
  labelled: treebanks/nld-dev.conllu
languages:
- nld
sources:
- eng
- deu
books: all
renumber: true
tagset: ud
rounds: 1
upper_bound: false
aligner:
  name: hmm
  iterations: 3
  null_probability: 0.35
  tension: 4.0
  longest_verse: 400
  ibm2_iterations: 3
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
  name: stacked
  backoff: true
  teachers: 17
cache: c
