"""What the SDK would hide, through plain HTTP."""

import base64
import json
import os
import unittest
from datetime import datetime
from http.client import HTTPConnection

KEY = {"X-API-Key": os.environ["E2B_API_KEY"]}
JSON = {"Content-Type": "application/json"}


def send(method, path, body, headers):
    connection = HTTPConnection(os.environ["E2B_API_URL"].removeprefix("http://"), timeout=60)
    connection.request(method, path, body, headers)
    return connection.getresponse()


def parsed(response):
    return response.status, json.loads(response.read() or "null")


def control(method, path, body=None, headers={}):
    return parsed(send(method, path, body and json.dumps(body), KEY | JSON | headers))


def frames(response):
    while header := response.read(5):
        frame = json.loads(response.read(int.from_bytes(header[1:], "big")))
        yield frame.get("event", frame)


def output(events):
    return b"".join(base64.b64decode(it["data"].get("stdout", "")) for it in events if "data" in it)


class InSandbox(unittest.TestCase):
    def setUp(self):
        made = control("POST", "/v2/sandboxes", {"templateID": "base"})[1]
        self.url = f"/sandboxes/{made['sandboxID']}"
        self.headers = {
            "E2b-Sandbox-Id": made["sandboxID"],
            "E2b-Sandbox-Port": "49983",
            "X-Access-Token": made["envdAccessToken"],
            "Connect-Protocol-Version": "1",
        }

    def call(self, method, headers={}, **message):
        is_process = method in ("SendSignal", "CloseStdin")
        path = f"/{'process.Process' if is_process else 'filesystem.Filesystem'}/{method}"
        return parsed(send("POST", path, json.dumps(message), self.headers | JSON | headers))

    def stream(self, method, message, headers={}):
        text = json.dumps(message).encode()
        headers = self.headers | {"Content-Type": "application/connect+json"} | headers
        body = b"\0" + len(text).to_bytes(4, "big") + text
        return frames(send("POST", f"/process.Process/{method}", body, headers))

    def start(self, script, headers={}, **more):
        return self.stream("Start", {"process": {"cmd": "sh", "args": ["-c", script]}, **more}, headers)

    def upload(self, path, content):
        headers = self.headers | {"Content-Type": "application/octet-stream"}
        return send("POST", f"/files?path={path}", content, headers).status


class Quirks(InSandbox):
    def test_a_repeated_idempotency_key_makes_one_sandbox(self):
        def create(key):
            return control("POST", "/v2/sandboxes", {"templateID": "base"}, {"Idempotency-Key": key})

        self.assertEqual(create("once-1"), create("once-1"))
        self.assertEqual(create("Not_Valid")[0], 400)

    def test_a_long_life_is_refused_at_first_and_clamped_later(self):
        asked = {"templateID": "base", "timeout": 3601}
        self.assertEqual(control("POST", "/v2/sandboxes", asked)[0], 400)
        self.assertEqual(control("POST", f"{self.url}/timeout", {"timeout": 9999})[0], 204)
        control("POST", f"{self.url}/refreshes", {"duration": 1})
        details = control("GET", self.url)[1]
        start, end = (datetime.fromisoformat(details[name]) for name in ("startedAt", "endAt"))
        self.assertEqual((end - start).total_seconds(), 3600)

    def test_expiry_cuts_streams_short_and_then_the_proxy_says_502(self):
        events = self.start("sleep 600")
        next(events)
        control("POST", f"{self.url}/timeout", {"timeout": 0})
        self.assertEqual(list(events), [])
        self.assertEqual(self.call("Stat", path="/")[1]["code"], 502)
        self.assertEqual(control("DELETE", self.url)[0], 404)

    def test_errors_have_two_shapes(self):
        self.assertEqual(self.call("Stat", path="/none")[1]["code"], "not_found")
        self.assertEqual(parsed(send("GET", "/files?path=/none", None, self.headers))[1]["code"], 404)
        self.assertEqual(self.call("Stat", {"X-Access-Token": "wrong"}, path="/")[1]["code"], 401)
        self.assertEqual(control("GET", self.url, None, {"X-API-Key": "wrong"})[0], 401)
        [last] = self.stream("Start", {"process": {"cmd": "true", "cwd": "/none"}})
        self.assertEqual(last["error"]["code"], "invalid_argument")

    def test_zero_values_are_left_out(self):
        *_, end, last = self.start("true")
        self.assertEqual((end, last), ({"end": {"exited": True, "status": "exit status 0"}}, {}))
        *_, end, _ = self.start("kill -KILL $$")
        killed = {"exitCode": -1, "status": "signal: killed", "error": "signal: killed"}
        self.assertEqual(end["end"], killed)
        *_, end, _ = self.stream("Start", {"process": {"cmd": "no-such-program"}})
        self.assertEqual(end["end"]["exitCode"], 127)

    def test_stdin_is_open_by_default_and_silence_brings_keepalives(self):
        events = self.start("cat", {"Keepalive-Ping-Interval": "1"}, tag="reader")
        self.assertEqual([list(next(events)), next(events)], [["start"], {"keepalive": {}}])
        self.call("CloseStdin", process={"tag": "reader"})
        self.assertTrue(list(events)[-2]["end"]["exited"])

    def test_the_timeout_of_a_start_kills_the_process(self):
        list(self.start("exec sleep 600", {"Connect-Timeout-Ms": "50"}, tag="late"))
        *_, end, _ = self.stream("Connect", {"process": {"tag": "late"}})
        self.assertEqual(end["end"]["status"], "signal: killed")

    def test_connecting_again_gives_the_exit_but_no_output(self):
        events = self.start("cat; echo lost; exit 4", tag="away")
        next(events)
        events.close()
        self.call("CloseStdin", process={"tag": "away"})
        list(self.stream("Connect", {"process": {"tag": "away"}}))
        _, end, _ = self.stream("Connect", {"process": {"tag": "away"}})
        self.assertEqual(end["end"]["exitCode"], 4)

    def test_a_signal_hits_one_process_and_the_end_waits_for_its_children(self):
        child = "while kill -0 $$ 2>/dev/null; do :; done; echo survived"
        events = self.start(f"({child}) & echo ready; wait")
        pid = next(events)["start"]["pid"]
        next(events)
        self.call("SendSignal", process={"pid": pid}, signal="SIGNAL_SIGTERM")
        *data, end, _ = events
        self.assertEqual((output(data), end["end"]["status"]), (b"survived\n", "signal: terminated"))

    def test_an_upload_truncates_in_place_and_ignores_permissions(self):
        list(self.start("echo the old content >a; ln a twin; ln -s a link; chmod 400 a"))
        self.assertEqual(output(self.start("echo x >a || echo refused")), b"refused\n")
        self.assertEqual(self.upload("a", b"new"), 200)
        self.assertEqual(output(self.start("cat twin")), b"new")
        link = self.call("Stat", path="link")[1]["entry"]
        self.assertEqual((link["type"], link["mode"], link["size"]), ("FILE_TYPE_FILE", 0o400, "1"))


class Seal(InSandbox):
    def test_the_same_path_is_another_file(self):
        private, shared = os.environ["PRIVATE"], os.environ["SHARED"]
        self.assertEqual(self.call("Stat", path=f"{private}/file")[0], 404)
        self.assertEqual(self.upload(f"{private}/file", b"its own, "), 200)
        seen = output(self.start(f"cat '{private}/file' '{shared}/file'"))
        self.assertEqual(seen, b"its own, the host's")
        self.assertEqual(self.call("Remove", path=private)[0], 200)
        self.assertEqual(self.call("Stat", path=private)[0], 404)
        self.assertEqual(self.upload(f"{shared}/file", b"changed"), 500)
        self.assertEqual(self.call("Remove", path=shared)[0], 500)

        writable = output(self.start("""awk '$6 ~ /^rw/ { print $5 }' /proc/self/mountinfo"""))
        self.assertEqual(writable.split(), [b"/", b"/dev", b"/dev/pts", b"/proc"])
        self.assertEqual(output(self.start("find /proc/[a-z]* -type f -writable")), b"")
        self.assertEqual(output(self.start("awk 'NR > 2 { print $1 }' /proc/net/dev")), b"lo:\n")
        list(self.start("exec 9>/tmp/lock; flock 9; setsid sleep 600 >/dev/null 2>&1 &"))


unittest.main()
