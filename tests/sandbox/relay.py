"""Pass connections from a listening socket on to a port on loopback."""

import socket
import threading
from contextlib import suppress


class Relay:
    def __init__(self, listener, port):
        self.listener, self.port = listener, port
        self.flowing = threading.Event()  # Cleared, it drops nothing and passes nothing, like a network that has gone.
        self.flowing.set()
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self.join, args=(self.listener.accept()[0],), daemon=True).start()

    def join(self, near):
        with near, suppress(OSError), socket.create_connection(("127.0.0.1", self.port)) as far:
            back = threading.Thread(target=self.copy, args=(far, near), daemon=True)
            back.start()
            self.copy(near, far)
            back.join()

    def copy(self, source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                self.flowing.wait()
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
