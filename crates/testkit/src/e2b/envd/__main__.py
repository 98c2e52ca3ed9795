"""A stand-in for envd, as the first process of a sandbox.

Its stdin is the socket to accept calls on, and it ends when its stdout, a socket too, is closed.
"""

import os
import signal
import socket
import sys
from threading import Thread

import files
import processes
from wire import Call, Refusal

ROUTES = {**files.ROUTES, **processes.ROUTES}


def answer(connection):
    with connection:
        try:
            call = Call(connection)
            try:
                if (call.method, call.path) not in ROUTES:
                    raise Refusal("unimplemented", "the stand-in does not serve this", True)
                ROUTES[call.method, call.path](call)
            except Refusal as refusal:
                call.refuse(refusal)
            except (OSError, ValueError) as error:
                call.refuse(Refusal(500 if call.path == "/files" else "internal", str(error)))
        except ConnectionError:
            pass


def accept(listener):
    while True:
        Thread(target=answer, args=[listener.accept()[0]]).start()


# Its removals are recursive, so it must never run on the host.
if os.getpid() != 1 or sys.argv[0] != "/.envd":
    sys.exit("This runs only inside a sandbox of the stand-in.")
os.umask(0o022)
# Without a handler, no process in the sandbox can signal its first one. Nor may the commands
# inherit a signal that whoever ran the tests ignores.
for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTERM):
    signal.signal(number, signal.SIG_DFL)
Thread(target=processes.reap).start()
Thread(target=accept, args=[socket.socket(fileno=0)]).start()
try:
    os.write(1, b"\n")
    os.read(1, 1)
finally:
    os._exit(0)
