"""Puts the parts of the bridge together, and runs them until a signal comes."""

import argparse
import signal
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import ExitStack

from ..control import Control
from ..keys import Keys
from ..sender import Sender
from .arrays import ArrayReader
from .bridge import Bridge, Values
from .health import Health, log
from .position import PositionFile
from .results import HealthServer, LedgerServer, PatternServer
from .scalars import Acquisitions, ScalarReader, Timeline
from .series import Rules
from .served import Served

SEND_TIMEOUT_S = 2


class Program:
    def __init__(self, options: argparse.Namespace, closing: ExitStack) -> None:
        self._options, self._closing = options, closing
        self._keys = Keys(options.key, options.server_key) if options.key else None
        self._health = Health()
        self._is_stopping = self._has_failed = False
        self._steps: list[Callable[[], None]] = []
        self._bridge = self._make_bridge() if options.camera else None
        if options.prefix is not None:
            self._serve()

    def run(self) -> int:
        """Gives the exit status."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: self._stop())
        threads = [threading.Thread(target=self._repeat, args=(step,), daemon=True) for step in self._steps]
        for thread in threads:
            thread.start()
        log.info("ready")
        try:
            if self._bridge:
                self._bridge.run()
            while not self._is_stopping:
                time.sleep(0.1)
        except TimeoutError as error:
            log.warning("the frames that still wait are lost: %s", error)
        finally:
            self._stop()
            for thread in threads:
                thread.join(2)
        return int(self._has_failed)

    def _stop(self) -> None:
        self._is_stopping = True
        if self._bridge:
            self._bridge.is_stopping = True

    def _repeat(self, step: Callable[[], None]) -> None:
        """A thread that fails stops the program, since it would otherwise go on with stale numbers."""
        try:
            while not self._is_stopping:
                step()
        except Exception:
            log.exception("the bridge has failed")
            self._has_failed = True
            self._stop()

    def _make_bridge(self) -> Bridge:
        options = self._options
        timelines = {name: Timeline() for name, _ in options.value}
        timelines |= {name: Timeline(options.delay) for name, _ in options.interpolate}
        pvs = {timelines[name]: pv for name, pv in options.value + options.interpolate}
        acquisitions = counter = None
        if options.acquire:
            pvs[acquisitions := Acquisitions()] = options.acquire
        if options.counter:
            pvs[counter := Timeline()] = options.counter
        file = PositionFile(options.state)
        address = options.connect or options.bind
        sender = Sender(address, connect=bool(options.connect), keys=self._keys, timeout=SEND_TIMEOUT_S)
        self._closing.enter_context(sender)
        if pvs:
            self._steps.append(ScalarReader(pvs, self._health).step)
        return Bridge(
            Rules(options.camera, options.name, options.pause, options.outage, acquisitions, counter),
            ArrayReader(options.attribute, options.dtype),
            Values(timelines, options.monitor, options.delay if timelines or acquisitions else 0),
            options.queue,
            sender,
            file,
            self._health,
        )

    def _serve(self) -> None:
        options = self._options
        warnings.filterwarnings("ignore", "missed .* messages")  # Only the latest pattern is shown.
        served = Served(options.prefix)
        self._closing.callback(served.close)
        self._steps.append(PatternServer(served, options.subscribe, options.topics, self._keys).step)
        self._steps.append(LedgerServer(served, Control(options.stats), self._health).step)
        if self._bridge:
            self._steps.append(HealthServer(served, self._health).step)
            served.add_switch(
                "Capture", ("Done", "Capture"), self._bridge.series.is_captured, self._bridge.capture
            )
