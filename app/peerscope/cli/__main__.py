"""The entry point of `python -m peerscope.cli`."""

from peerscope.cli import main

main()
