# @package _global_
# The most accurate settings. They are the schema's defaults.
