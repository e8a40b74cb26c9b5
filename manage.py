#!/usr/bin/env python
"""Facespace's command line. Installed, the same program is `facespace`."""

from webapp.cli import main

if __name__ == "__main__":
    main()
