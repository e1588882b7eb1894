"""For ``python -m mmdg_cli``, which torchrun needs."""

from . import main

main()
