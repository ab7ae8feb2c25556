"""Run one stage: python -m verode.studies MODULE.FUNCTION [ARG...]"""

import sys

from verode.errors import InputError
from verode.studies.stages import run_stage

if __name__ == "__main__":
    try:
        run_stage(*sys.argv[1:])
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
