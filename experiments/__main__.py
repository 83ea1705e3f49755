"""``python -m erclab.experiments`` is the ``erclab`` command."""

from erclab.experiments.command import main

if __name__ == "__main__":
    main()
