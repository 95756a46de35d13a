"""`python -m bibletensor`, which is also how `torchrun` starts it."""

from bibletensor.cli.main import main

main()
