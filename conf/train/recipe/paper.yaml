# @package _global_
# Agić, Hovy and Søgaard (2015) as written. TrainSettings.paper() reads this file too.
defaults:
  - override /aligner: ibm2
  - override /tagger: tnt

renumber: false
tagset: universal
rounds: 2
aligner:
  learn_tension: false
source_tagger:
  backoff: false
projection:
  links: forward
  vote: majority
  dictionary_threshold: 0
  shapes: false
tagger:
  backoff: false
