# Collins (2002), under the token and type constraints of Täckström et al. (2013).
defaults:
  - perceptron_schema
