"""`python -m whichfacts`."""

from whichfacts.cli import main

raise SystemExit(main())
