"""Keeps EPICS, which would search and send beacons by broadcast, to this machine. The tests use it too."""

from collections.abc import Sequence

LOOPBACK = "127.0.0.1"


def epics_variables(port: int, searched: Sequence[int]) -> dict[str, str]:
    """The environment of a process whose server, if it has one, takes `port` for both TCP and UDP.

    Its clients look for the servers at the ports that are `searched`. Nothing uses Channel Access, but pvaPy
    has it built in, and pvAccess takes some defaults from its variables.
    """
    variables = {"EPICS_CA_REPEATER_PORT": str(port), "EPICS_CAS_BEACON_PORT": str(port)}
    for protocol in ("PVA", "CA"):
        variables |= {
            f"EPICS_{protocol}_ADDR_LIST": " ".join(f"{LOOPBACK}:{other}" for other in searched or [port]),
            f"EPICS_{protocol}_AUTO_ADDR_LIST": "NO",
            f"EPICS_{protocol}_NAME_SERVERS": "",
            f"EPICS_{protocol}_INTF_ADDR_LIST": LOOPBACK,
            f"EPICS_{protocol}_SERVER_PORT": str(port),
            f"EPICS_{protocol}_BROADCAST_PORT": str(port),
            f"EPICS_{protocol}S_INTF_ADDR_LIST": LOOPBACK,
            f"EPICS_{protocol}S_BEACON_ADDR_LIST": LOOPBACK,
            f"EPICS_{protocol}S_AUTO_BEACON_ADDR_LIST": "NO",
            f"EPICS_{protocol}S_SERVER_PORT": str(port),
            f"EPICS_{protocol}S_BROADCAST_PORT": str(port),
        }
    return variables
