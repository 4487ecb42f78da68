"""Subscriptions to PVs."""

import time
from collections.abc import Callable
from functools import partial

from p4p import Value
from p4p.client.raw import Context, Disconnected

#: 1990 in Unix seconds. An IOC gives this time to what it has not stamped.
EPICS_EPOCH = 631_152_000
NO_ALARM, MAJOR_ALARM, INVALID_ALARM = 0, 2, 3
RETRY_S = 1


def stamp_of(update: Value, field: str = "timeStamp") -> float:
    """The update's time in Unix seconds, or 0 if it has none."""
    seconds = update.get(f"{field}.secondsPastEpoch", 0)
    return float(seconds + 1e-9 * update[f"{field}.nanoseconds"]) if seconds > EPICS_EPOCH else 0.0


def client_context() -> Context:
    """Without `useenv`, this class of p4p passes over EPICS_PVA_ADDR_LIST and the like, and broadcasts."""
    return Context("pva", useenv=True, nt=False)


class Monitor:
    """A queue of up to `depth` updates of a PV. In a full queue, each new one replaces the latest.

    Another thread calls `wake` when the queue is no longer empty. pipeline=true is not asked for, since
    pvaPy's server then repeats its updates.
    """

    def __init__(self, context: Context, name: str, depth: int, wake: Callable[[], None]) -> None:
        self.name = name
        self._subscribe = partial(context.monitor, name, wake, f"record[queueSize={depth}]field()")
        self._subscription = self._subscribe()
        self._retry_at: float | None = None

    def pop(self) -> Value | Exception | None:
        """The oldest update, or why the updates have stopped, or None if nothing waits."""
        if self._retry_at is not None:
            if time.monotonic() < self._retry_at:
                return None
            self._subscription, self._retry_at = self._subscribe(), None
        update = self._subscription.pop()
        # p4p connects again by itself, but not once the server has refused or finished the subscription.
        if isinstance(update, Exception) and not isinstance(update, Disconnected):
            self._subscription.close()
            self._retry_at = time.monotonic() + RETRY_S
        return update
