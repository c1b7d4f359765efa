#!/usr/bin/env python3
from tsuzuki.cli import main

if __name__ == "__main__":
    main()
