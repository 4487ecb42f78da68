"""A daemon's HTTP routes."""

import json
import urllib.error
import urllib.parse
import urllib.request
from typing import Any

Json = dict[str, Any]


class Refused(RuntimeError):
    """The daemon said no; `status` is HTTP's."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class SeriesIncomplete(RuntimeError):
    """A series' verdict is not "whole"; `series` has the daemon's report."""

    def __init__(self, series: Json) -> None:
        cause = series["write_error"] or f"{series['totals']['done']} of {series['length']} frames are done"
        super().__init__(f"series {series['series']!r}: {cause} ({series.get('verdict') or 'not whole'})")
        self.series = series


class Control:
    """`address` is the daemon's `stats.listen`, or a URL, which may have a path such as /detectors/saxs.

    Whatever changes something needs the `token`.
    """

    def __init__(self, address: str = "127.0.0.1:8080", token: str | None = None) -> None:
        self._base = (address if "://" in address else f"http://{address}").rstrip("/")
        self._headers = {"Authorization": f"Bearer {token.strip()}"} if token else {}
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def stats(self) -> Json:
        return dict(self._ask("GET", "/stats"))

    def config(self) -> Json:
        return dict(self._ask("GET", "/config"))

    def replace_config(self, config: Json) -> Json:
        """Gives `revision`, `changed` and `warnings` once it is in use."""
        return dict(self._ask("PUT", "/config", config, seconds=600))

    def reload(self) -> Json:
        """The same for the config's own file, and the files that it names."""
        return dict(self._ask("POST", "/reload", seconds=600))

    def finished(self, limit: int = 100) -> list[Json]:
        """The latest first."""
        return list(self._ask("GET", f"/series?limit={limit}"))

    def name_next_file(self, file: str) -> None:
        """A path inside the daemon's output folder, for the next series that opens."""
        self._ask("PUT", "/next_file", {"file": file})

    def forget_next_file(self) -> None:
        """Takes that name back."""
        self._ask("DELETE", "/next_file")

    def next_file(self, wait: float = 0) -> Json:
        """Gives that name as `file`, and the `series` that has taken it. It can `wait` for that to close."""
        return dict(self._ask("GET", f"/next_file?wait={wait}", seconds=wait))

    def wait_for_file(self, timeout: float = 3600, *, whole: bool = True) -> Json:
        """The series that took that name, once its file is closed. Otherwise like `wait_for_series`."""
        named = self.next_file(timeout)
        if named["file"] is None:
            raise LookupError("no file has been named, or the daemon has restarted since")
        return _checked(named["series"], whole)

    def wait_for_series(self, name: str, timeout: float = 3600, *, whole: bool = True) -> Json:
        """Raises TimeoutError, and SeriesIncomplete if it must be `whole` and is not."""
        try:
            series = self._ask(
                "GET", f"/series/{urllib.parse.quote(name, safe='')}?wait={timeout}", seconds=timeout
            )
        except Refused as refusal:
            if refusal.status != 404:
                raise
            series = None
        return _checked(series, whole)

    def _ask(self, method: str, route: str, body: Json | None = None, seconds: float = 0) -> Any:
        data = None if body is None else json.dumps(body).encode()
        headers = {"Content-Type": "application/json"} | (self._headers if method != "GET" else {})
        request = urllib.request.Request(self._base + route, data, headers, method=method)
        try:
            with self._opener.open(request, timeout=seconds + 30) as reply:
                return json.load(reply)
        except urllib.error.HTTPError as error:
            with error:
                raise Refused(error.code, error.read().decode(errors="replace").strip()) from None


def _checked(series: Json | None, whole: bool) -> Json:
    if series is None or series["state"] != "closed":
        raise TimeoutError("the series has not begun" if series is None else "the series is still open")
    # A daemon of release 0.1 gives no verdict.
    lacks_frames = series["write_error"] or series["totals"]["done"] < series["length"]
    if whole and (lacks_frames or series.get("verdict", "whole") != "whole"):
        raise SeriesIncomplete(series)
    return series
