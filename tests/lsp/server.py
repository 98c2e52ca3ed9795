"""A language server that publishes its diagnostics, and misbehaves as the hovered word says."""

import json
import os
import socket
import sys

texts = {}


def send(**message):
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
    sys.stdout.buffer.flush()


def receive():
    header = sys.stdin.buffer.readline() or sys.exit()
    sys.stdin.buffer.readline()
    return json.loads(sys.stdin.buffer.read(int(header.split(b":")[1])))


def ask(method, params):
    send(id="mine", method=method, params=params)
    reply = receive()
    return reply["result"] if "result" in reply else reply["error"]["code"]


def attempt(action):
    try:
        action()
        return "allowed"
    except OSError:
        return "refused"


def publish(uri, text):
    texts[uri] = text
    if "mute" in text:
        return
    lines = [number for number, line in enumerate(text.splitlines()) if "bad" in line]
    errors = [{"range": {"start": {"line": n, "character": 0}}, "message": "bad"} for n in lines]
    send(method="textDocument/publishDiagnostics", params={"uri": uri, "diagnostics": errors})


def hover(word):
    if word == "crash":
        sys.exit("out of cheese")
    if word == "babble":
        print("Welcome to the server!", flush=True)
    if word == "ask":
        return [
            ask("workspace/configuration", {"items": [{"section": "toy.depth"}, {"section": "x"}]}),
            ask("workspace/applyEdit", {"edit": {}}),
            ask("toy/unheardOf", {}),
        ]
    if word == "reach":
        return {
            "workspace": attempt(lambda: open("built.txt", "w")),
            "cache": attempt(lambda: os.makedirs(os.environ["XDG_CACHE_HOME"] + "/toy")),
            "network": attempt(lambda: socket.socket().bind(("127.0.0.1", 0))),
        }
    return os.getpid()


while True:
    message = receive()
    method, params = message["method"], message["params"]
    document = params.get("textDocument", {})
    if method == "initialize":
        send(id=message["id"], result={"capabilities": {}})
    elif method == "textDocument/didOpen":
        publish(document["uri"], document["text"])
    elif method == "textDocument/didChange":
        publish(document["uri"], params["contentChanges"][0]["text"])
    elif method == "textDocument/didClose":
        publish(document["uri"], "")
    elif method == "textDocument/hover":
        word = texts[document["uri"]].splitlines()[params["position"]["line"]]
        if word != "hang":
            send(id=message["id"], result={"contents": json.dumps(hover(word))})
    elif method == "textDocument/references":
        starts = ({"line": line, "character": 0} for line in range(5000))
        send(id=message["id"], result=[{**document, "range": {"start": at}} for at in starts])
    elif "id" in message:
        send(id=message["id"], error={"code": -32601, "message": method})
