"""morphdb from a checkout: `python cli.py --help`."""

from morphdb.cli import main

if __name__ == "__main__":
    main()
