"""The `process.Process` service."""

import base64
import fcntl
import json
import os
import signal
import struct
import subprocess
import sys
import termios
import time
from threading import Condition, Event, Lock, Thread, Timer

from wire import HOMES, Refusal, without_zeros

SANDBOX = json.loads(sys.argv[1])
EXIT_KEPT_SECONDS = 30
SIGNALS = {"SIGNAL_SIGTERM": signal.SIGTERM, "SIGNAL_SIGKILL": signal.SIGKILL}
SELECTOR = {"pid": int, "tag": str}
PTY = {"size": {"cols": int, "rows": int}}
CONFIG = {"cmd": str, "args": [str], "envs": {str: str}, "cwd": str}

table = Condition()
processes: dict[int, "Process"] = {}


class Process:
    def __init__(self, call, message):
        self.config, self.tag = message.get("process", {}), message.get("tag")
        self.listeners, self.sending, self.writing = [call], Lock(), Lock()
        self.exited, self.ended = Event(), Event()
        self.terminal = self.ended_at = None
        user = call.user()
        cwd = call.resolve(self.config.get("cwd"))
        if not os.path.isdir(cwd):
            raise Refusal("invalid_argument", f"cwd '{cwd}' does not exist")
        env = {"PATH": SANDBOX["path"], "HOME": HOMES[user], "USER": user, "LOGNAME": user}
        env |= (SANDBOX["env"] or {}) | self.config.get("envs", {})
        # Root is the same user, but keeps envd's power to ignore permissions.
        powers = [] if user == "root" else ["--ambient-caps=-all", "--inh-caps=-all"]
        argv = ["/usr/bin/setpriv", "--nnp", *powers, "--", self.config.get("cmd", "")]
        argv += self.config.get("args", [])
        if "pty" in message:
            self.terminal, inner = os.openpty()
            self.resize(message["pty"])
            argv = ["/usr/bin/setsid", "--ctty", *argv]
            stdin = output = inner
        else:
            stdin = subprocess.DEVNULL if message.get("stdin") is False else subprocess.PIPE
            output = subprocess.PIPE
        with table:
            self.child = subprocess.Popen(
                argv, bufsize=0, cwd=cwd, env=env, stdin=stdin, stdout=output, stderr=output
            )
            processes[self.child.pid] = self
            table.notify()
        if self.terminal:
            os.close(inner)

    def resize(self, pty):
        size = pty.get("size", {})
        packed = struct.pack("4H", size.get("rows", 0), size.get("cols", 0), 0, 0)
        assert self.terminal
        fcntl.ioctl(self.terminal, termios.TIOCSWINSZ, packed)

    def publish(self, event):
        """With no listener the event is lost, and a slow one stalls the process."""
        with self.sending:
            for call in list(self.listeners):
                try:
                    call.frame({"event": event})
                except OSError:
                    self.listeners.remove(call)

    def pump(self, name, descriptor, size):
        try:
            while chunk := os.read(descriptor, size):
                self.publish({"data": {name: base64.b64encode(chunk).decode()}})
        except OSError:
            pass  # That is how a terminal says that it was closed.

    def run(self):
        """The end waits for the output to close, whoever holds it."""
        if self.terminal:
            self.pump("pty", self.terminal, 16384)
        else:
            assert self.child.stdout and self.child.stderr
            stderr = Thread(target=self.pump, args=["stderr", self.child.stderr.fileno(), 32768])
            stderr.start()
            self.pump("stdout", self.child.stdout.fileno(), 32768)
            stderr.join()
        self.exited.wait()
        self.ended_at = time.monotonic()
        self.ended.set()
        with self.writing:
            if self.terminal:
                os.close(self.terminal)
            for pipe in filter(None, [self.child.stdin, self.child.stdout, self.child.stderr]):
                pipe.close()

    def end_event(self):
        code = self.child.returncode
        status = f"exit status {code}" if code >= 0 else f"signal: {signal.strsignal(-code)}".lower()
        return without_zeros(
            exitCode=max(code, -1), exited=code >= 0, status=status, error=code and status
        )

    def follow(self, call):
        """Keeps a listener's stream open until the end."""
        limit = int(call.headers.get("connect-timeout-ms", 0)) / 1000
        deadline = time.monotonic() + (limit or float("inf"))
        try:
            while not self.ended.wait(min(call.ping_interval(), deadline - time.monotonic())):
                if time.monotonic() >= deadline:
                    raise Refusal("deadline_exceeded", "context deadline exceeded")
                with self.sending:
                    call.frame({"event": {"keepalive": {}}})
        finally:
            with self.sending:
                self.listeners = [other for other in self.listeners if other is not call]
        call.frame({"event": {"end": self.end_event()}})
        call.frame({}, flag=2)

    def signal(self, number):
        with table:
            if self.exited.is_set():
                return False
            os.kill(self.child.pid, number)
            return True


def reap():
    """Collects every child, since orphans come to the first process too."""
    while True:
        with table:
            while not has_children():
                table.wait()
        try:
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)
            with table:
                pid, status = os.waitpid(-1, os.WNOHANG)
                if pid in processes and not processes[pid].exited.is_set():
                    processes[pid].child.returncode = os.waitstatus_to_exitcode(status)
                    processes[pid].exited.set()
        except ChildProcessError:
            pass  # `Popen` collects a child that it could not start.


def has_children():
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT | os.WNOHANG)
        return True
    except ChildProcessError:
        return False


def select(message, kept_seconds=0):
    selector = message.get("process", {})
    for pid, process in reversed(list(processes.items())):
        is_known = not process.ended_at or time.monotonic() < process.ended_at + kept_seconds
        if is_known and selector in ({"pid": pid}, {"tag": process.tag}):
            return process
    raise Refusal("not_found", f"process {selector} not found")


def start(call):
    shape = {"process": CONFIG, "pty": PTY, "tag": str, "stdin": bool}
    process = Process(call, call.message(shape, is_stream=True))
    if limit := int(call.headers.get("connect-timeout-ms", 0)):
        Timer(limit / 1000, process.signal, [signal.SIGKILL]).start()
    process.publish({"start": {"pid": process.child.pid}})
    Thread(target=process.run).start()
    process.follow(call)


def connect(call):
    process = select(call.message({"process": SELECTOR}, is_stream=True), EXIT_KEPT_SECONDS)
    with process.sending:
        call.frame({"event": {"start": {"pid": process.child.pid}}})
        process.listeners.append(call)
    process.follow(call)


def send_input(call):
    message = call.message({"process": SELECTOR, "input": {"stdin": str, "pty": str}})
    process = select(message)
    name = "pty" if process.terminal else "stdin"
    if list(message.get("input", {})) != [name]:
        raise Refusal("internal", f"this process takes its input as {name}")
    if not process.terminal and (not process.child.stdin or process.child.stdin.closed):
        raise Refusal("internal", "stdin not enabled or closed")
    if not process.writing.acquire(blocking=False):
        raise Refusal("internal", "concurrent inputs have no order", not process.ended_at)
    try:
        rest = memoryview(base64.b64decode(message["input"][name], validate=True))
        while rest:
            rest = rest[os.write(process.terminal or process.child.stdin.fileno(), rest) :]
    finally:
        process.writing.release()
    call.reply_json({})


def close_stdin(call):
    process = select(call.message({"process": SELECTOR}))
    if process.terminal:
        raise Refusal("internal", "cannot close stdin for PTY process, send Ctrl+D (0x04) instead")
    with process.writing:
        if process.child.stdin:
            process.child.stdin.close()
    call.reply_json({})


def send_signal(call):
    message = call.message({"process": SELECTOR, "signal": str})
    if message.get("signal") not in SIGNALS:
        raise Refusal("unimplemented", f"invalid signal: {message.get('signal')}", True)
    if not select(message).signal(SIGNALS[message["signal"]]):
        raise Refusal("internal", "error sending signal: os: process already finished")
    call.reply_json({})


def update(call):
    message = call.message({"process": SELECTOR, "pty": PTY})
    process = select(message)
    if "pty" in message:
        if not process.terminal:
            raise Refusal("internal", "error resizing tty: tty not assigned to process")
        process.resize(message["pty"])
    call.reply_json({})


def list_processes(call):
    call.message({})
    running = [
        without_zeros(config=process.config, pid=pid, tag=process.tag)
        for pid, process in list(processes.items())
        if not process.ended_at
    ]
    call.reply_json(without_zeros(processes=running))


ROUTES = {
    ("POST", "/process.Process/Start"): start,
    ("POST", "/process.Process/Connect"): connect,
    ("POST", "/process.Process/SendInput"): send_input,
    ("POST", "/process.Process/CloseStdin"): close_stdin,
    ("POST", "/process.Process/SendSignal"): send_signal,
    ("POST", "/process.Process/Update"): update,
    ("POST", "/process.Process/List"): list_processes,
}
