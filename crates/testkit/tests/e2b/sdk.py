"""The life of one sandbox, through the official SDK."""

from datetime import datetime, timezone
from unittest import TestCase

from e2b import CommandExitException, FileType, PtySize, Sandbox, SandboxQuery

check = TestCase()
sandbox = Sandbox.create(metadata={"session": "a b&c"}, envs={"GREETING": "hello"})
commands, pty, files = sandbox.commands, sandbox.pty, sandbox.files
check.assertTrue(sandbox.is_running())

ran = commands.run('echo "$GREETING $NAME from $PWD"; echo oops >&2', envs={"NAME": "you"})
check.assertEqual((ran.stdout, ran.stderr), ("hello you from /home/user\n", "oops\n"))
with check.assertRaises(CommandExitException) as failed:
    commands.run("exit 3")
check.assertEqual(failed.exception.exit_code, 3)

reader = commands.run("tr a-z A-Z", background=True, stdin=True)
commands.send_stdin(reader.pid, "typed\n")
reader.close_stdin()
check.assertEqual(reader.wait().stdout, "TYPED\n")

sleeper = commands.run("exec sleep 600", background=True)
check.assertEqual([process.pid for process in commands.list()], [sleeper.pid])
check.assertTrue(commands.kill(sleeper.pid))
with check.assertRaises(CommandExitException) as killed:
    sleeper.wait()
check.assertEqual(killed.exception.exit_code, -1)
check.assertFalse(commands.kill(sleeper.pid))

terminal, screen = pty.create(PtySize(rows=24, cols=80)), []
pty.resize(terminal.pid, PtySize(rows=31, cols=101))
pty.send_stdin(terminal.pid, b"stty size; exit\n")
terminal.wait(on_pty=screen.append)
check.assertIn(b"31 101\r\n", b"".join(screen))

every_byte = bytes(range(256)) * 1000
check.assertEqual(files.write("notes/a.txt", "héllo").path, "/home/user/notes/a.txt")
files.write("/tmp/draft", every_byte)
files.rename("/tmp/draft", "notes/deep/b.bin")
check.assertEqual(files.read("~/notes/a.txt"), "héllo")
check.assertEqual(files.read("notes/deep/b.bin", format="bytes"), every_byte)
check.assertEqual(commands.run("cat notes/a.txt").stdout, "héllo")
info = files.get_info("notes/a.txt")
check.assertEqual((info.type, info.size, info.mode, info.owner), (FileType.FILE, 6, 0o644, "user"))
check.assertEqual([it.name for it in files.list("notes", depth=2)], ["a.txt", "deep", "b.bin"])
check.assertEqual([files.make_dir("notes/new"), files.make_dir("notes/new")], [True, False])
files.remove("notes/deep")
check.assertFalse(files.exists("notes/deep"))

sandbox.set_timeout(1000)
left = sandbox.get_info().end_at - datetime.now(timezone.utc)
check.assertTrue(300 < left.total_seconds() <= 1000, left)
for session, found in [("a b&c", [sandbox.sandbox_id]), ("another", [])]:
    listed = Sandbox.list(SandboxQuery(metadata={"session": session})).next_items()
    check.assertEqual([it.sandbox_id for it in listed], found)
check.assertEqual(Sandbox.connect(sandbox.sandbox_id).files.read("notes/a.txt"), "héllo")

check.assertEqual([sandbox.kill(), sandbox.kill(), sandbox.is_running()], [True, False, False])
