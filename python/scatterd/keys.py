"""CURVE keys, for a daemon whose config has `access.secret_key`."""

import os
from dataclasses import dataclass

import zmq
import zmq.auth


@dataclass(frozen=True)
class Keys:
    """Your .key_secret file and the daemon's .key file, as `scatter keygen` writes them."""

    own: str | os.PathLike[str]
    server: str | os.PathLike[str]


def open_socket(
    kind: int, address: str, keys: Keys | None, context: zmq.Context[zmq.Socket[bytes]] | None = None
) -> zmq.Socket[bytes]:
    """A socket that is ready to bind or connect."""
    socket: zmq.Socket[bytes] = (context or zmq.Context.instance()).socket(kind)
    socket.linger = 0
    socket.ipv6 = "[" in address
    socket.tcp_keepalive = 1
    if keys is not None:
        public, secret = zmq.auth.load_certificate(os.fspath(keys.own))
        if secret is None:
            socket.close()
            raise ValueError(f"{keys.own} has no secret key; give the .key_secret file")
        socket.curve_publickey, socket.curve_secretkey = public, secret
        socket.curve_serverkey = zmq.auth.load_certificate(os.fspath(keys.server))[0]
    return socket
