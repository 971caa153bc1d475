import sys

from looppool.cli import main

sys.exit(main())
