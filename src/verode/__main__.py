import sys

from verode.cli import main

sys.exit(main())
