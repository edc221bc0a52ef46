"""Ports for programs that are told which one to listen on."""

import socket


def free_port():
    """A closed connection lingers on it for a minute, in which the system gives it only to whoever names it."""
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()
        return listener.getsockname()[1]
