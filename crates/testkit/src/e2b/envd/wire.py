"""One call to envd: its checks, Connect's framing, and the two shapes of an error."""

import base64
import json
import os
from typing import Any

HOMES = {"user": "/home/user", "root": "/root"}
STATUSES = {
    "invalid_argument": 400,
    "failed_precondition": 400,
    "unauthenticated": 401,
    "not_found": 404,
    "already_exists": 409,
    "internal": 500,
    "unimplemented": 501,
}


class Refusal(Exception):
    """Its code is a string in Connect, and a number elsewhere."""

    def __init__(self, code, message, is_violation=False):
        self.code, self.message, self.is_violation = code, message, is_violation


def without_zeros(**fields):
    return {name: value for name, value in fields.items() if value}


def check(value: Any, shape: Any, name: str = "request") -> None:
    """Stricter than envd, which ignores a misspelt field."""
    kind: Any = shape if isinstance(shape, type) else type(shape)
    if type(value) is not kind:
        raise Refusal("invalid_argument", f"{name} must be a {kind.__name__}", True)
    if isinstance(shape, list):
        for item in value:
            check(item, shape[0], name)
    if isinstance(shape, dict):
        for field, item in value.items():
            if field not in shape and str not in shape:
                raise Refusal("invalid_argument", f"{name} has no field {field}", True)
            if item is not None:
                check(item, shape.get(field, shape.get(str)), field)


class Call:
    def __init__(self, connection):
        self.connection = connection
        with connection.makefile("rb") as reader:
            head = json.loads(reader.readline())
            self.body = reader.read()
        self.method, self.path = head["method"], head["path"]
        self.query, self.headers = head["query"], head["headers"]
        self.is_stream = self.has_replied = False

    def message(self, shape, is_stream=False):
        kind = "application/connect+json" if is_stream else "application/json"
        if self.headers.get("content-type") != kind:
            raise Refusal(415, f"Content-Type must be {kind}", True)
        if self.headers.get("connect-protocol-version") != "1":
            raise Refusal(400, "Connect-Protocol-Version must be 1", True)
        self.is_stream, body = is_stream, self.body
        if is_stream:
            header, body = body[:5], body[5:]
            if header != b"\0" + len(body).to_bytes(4, "big"):
                raise Refusal("invalid_argument", "the body must be one plain frame", True)
            if self.ping_interval() <= 0:
                raise Refusal("internal", "Keepalive-Ping-Interval must be positive", True)
        message = json.loads(body)
        check(message, shape)
        return message

    def ping_interval(self):
        return int(self.headers.get("keepalive-ping-interval", 90))

    def user(self):
        code: int | str
        if self.path == "/files":
            name, code = self.query.get("username", "user"), 401
        else:
            basic = self.headers.get("authorization", "").removeprefix("Basic ")
            name, code = base64.b64decode(basic).decode().split(":")[0] or "user", "unauthenticated"
        if name not in HOMES:
            raise Refusal(code, f"invalid username: '{name}'")
        return name

    def resolve(self, path):
        path = path or ""
        if path == "~" or path.startswith("~/"):
            path = path[2:]
        return os.path.normpath(os.path.join(HOMES[self.user()], path))

    def reply(self, status, headers, body=b""):
        self.has_replied = True
        self.connection.sendall(json.dumps([status, headers]).encode() + b"\n" + body)

    def reply_json(self, value, status=200, **headers):
        headers["content-type"] = "application/json"
        self.reply(status, headers, json.dumps(value).encode())

    def frame(self, value, flag=0, **headers):
        if not self.has_replied:
            self.reply(200, {"content-type": "application/connect+json", **headers})
        text = json.dumps(value).encode()
        self.connection.sendall(bytes([flag]) + len(text).to_bytes(4, "big") + text)

    def refuse(self, refusal):
        error = {"code": refusal.code, "message": refusal.message}
        headers = {"violation": f"{self.path}: {refusal.message}"} if refusal.is_violation else {}
        if self.is_stream:
            self.frame({"error": error}, flag=2, **headers)
        else:
            self.reply_json(error, STATUSES.get(refusal.code, refusal.code), **headers)
