# fast_align's IBM-2.
defaults:
  - ibm2_schema
