#!/usr/bin/env python
from inkover.cli import main

if __name__ == "__main__":
    main()
