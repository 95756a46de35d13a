"""The commands that work on files. Each module imports torch only when its command runs."""
