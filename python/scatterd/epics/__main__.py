"""The entry point of scatter-epics."""

import logging
import os
import sys
from contextlib import ExitStack

import zmq

from .health import log
from .options import read_options


def main() -> int:
    options = read_options()
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.INFO)
    try:
        from .program import Program
    except ModuleNotFoundError as error:
        log.error("%s; install the package with its extra, as scatterd[epics]", error)
        return os.EX_CONFIG
    with ExitStack() as closing:
        try:
            program = Program(options, closing)
        except (OSError, ValueError, RuntimeError, zmq.ZMQError) as error:
            log.error("the bridge cannot start: %s", error)
            return os.EX_TEMPFAIL
        return program.run()


if __name__ == "__main__":
    sys.exit(main())
