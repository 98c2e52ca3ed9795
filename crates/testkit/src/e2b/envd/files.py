"""The `filesystem.Filesystem` service and `/files`. Permissions restrict neither."""

import errno
import os
import re
import stat
import time
import zlib

from wire import Refusal, without_zeros

ATTRIBUTE = "user.e2b."
HEADER = "x-metadata-"
TYPES = {stat.S_IFREG: "FILE_TYPE_FILE", stat.S_IFDIR: "FILE_TYPE_DIRECTORY"}


def attributes(path):
    names = os.listxattr(path) if os.path.exists(path) else []
    return [name for name in names if name.startswith(ATTRIBUTE)]


def entry(path):
    """For a link, the type and mode are its target's and the size is its own."""
    try:
        own = os.lstat(path)
    except FileNotFoundError as error:
        raise Refusal("not_found", f"file not found: {error}") from error
    exists = os.path.exists(path)
    mode = os.stat(path).st_mode if exists else 0
    seconds, nanoseconds = divmod(own.st_mtime_ns, 10**9)
    owner = "user" if own.st_uid == os.getuid() else "root"
    return without_zeros(
        name=os.path.basename(path),
        type=TYPES.get(stat.S_IFMT(mode)),
        path=path,
        size=own.st_size and str(own.st_size),
        mode=mode & 0o777,
        permissions=stat.filemode(own.st_mode).replace("l", "L"),
        owner=owner,
        group=owner,
        modifiedTime=time.strftime(f"%Y-%m-%dT%H:%M:%S.{nanoseconds:09}Z", time.gmtime(seconds)),
        symlinkTarget=os.path.islink(path) and (os.path.realpath(path) if exists else path),
        metadata={
            name.removeprefix(ATTRIBUTE): os.getxattr(path, name).decode()
            for name in attributes(path)
        },
    )


def path_of(call):
    return call.resolve(call.message({"path": str}).get("path"))


def stat_path(call):
    call.reply_json({"entry": entry(path_of(call))})


def walk(folder, depth):
    for name in sorted(os.listdir(folder)):
        path = os.path.join(folder, name)
        yield entry(path)
        if depth > 1 and stat.S_ISDIR(os.lstat(path).st_mode):
            yield from walk(path, depth - 1)


def list_dir(call):
    message = call.message({"path": str, "depth": int})
    folder = call.resolve(message.get("path"))
    if not os.path.exists(folder):
        raise Refusal("not_found", f"path not found: {folder}")
    if not os.path.isdir(folder):
        raise Refusal("invalid_argument", f"path is not a directory: {folder}")
    call.reply_json(without_zeros(entries=list(walk(folder, message.get("depth", 1)))))


def make_dir(call):
    path = path_of(call)
    if os.path.isdir(path):
        raise Refusal("already_exists", f"directory already exists: {path}")
    if os.path.exists(path):
        raise Refusal("invalid_argument", f"path already exists but it is not a directory: {path}")
    os.makedirs(path)
    call.reply_json({"entry": entry(path)})


def move(call):
    message = call.message({"source": str, "destination": str})
    source, destination = (call.resolve(message.get(name)) for name in ("source", "destination"))
    os.makedirs(os.path.dirname(destination), exist_ok=True)
    if not os.path.lexists(source):
        raise Refusal("not_found", f"source file not found: {source}")
    os.rename(source, destination)
    call.reply_json({"entry": entry(destination)})


def remove_all(path):
    if os.path.isdir(path) and not os.path.islink(path):
        for name in os.listdir(path):
            remove_all(os.path.join(path, name))
        os.rmdir(path)
    elif os.path.lexists(path):
        os.unlink(path)


def remove(call):
    remove_all(path_of(call))
    call.reply_json({})


def download(call):
    path = call.resolve(call.query.get("path"))
    try:
        with open(path, "rb") as file:
            content = file.read(os.fstat(file.fileno()).st_size or 1 << 20)
    except FileNotFoundError as error:
        raise Refusal(404, f"path '{path}' does not exist") from error
    except IsADirectoryError as error:
        raise Refusal(400, f"path '{path}' is a directory") from error
    headers, size = {"content-type": "application/octet-stream"}, len(content)
    wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", call.headers.get("range", ""))
    if wanted and content:
        first, last = int(wanted[1]), min(int(wanted[2] or size), size - 1)
        if first > last:
            return call.reply(416, {"content-range": f"bytes */{size}"}, b"invalid range\n")
        headers["content-range"] = f"bytes {first}-{last}/{size}"
        return call.reply(206, headers, content[first : last + 1])
    if "gzip" in call.headers.get("accept-encoding", ""):
        packer = zlib.compressobj(wbits=31)
        headers["content-encoding"], content = "gzip", packer.compress(content) + packer.flush()
    call.reply(200, headers, content)


def uploaded(call):
    """The path and content of each file in the request."""
    kind, body = call.headers.get("content-type", ""), call.body
    if call.headers.get("content-encoding") == "gzip":
        body = zlib.decompress(body, wbits=31)
    if kind == "application/octet-stream" and "path" in call.query:
        return [(call.query["path"], body)]
    boundary = re.fullmatch(r'multipart/form-data; *boundary="?([^"]+)"?', kind)
    if not boundary:
        raise Refusal(400, "send multipart/form-data, or application/octet-stream and a path")
    parts = (b"\r\n" + body).split(b"\r\n--" + boundary[1].encode())[1:-1]
    return [
        (call.query.get("path") or re.findall(rb'filename="(.*?)"', head)[0].decode(), content)
        for head, content in (part.split(b"\r\n\r\n", 1) for part in parts)
        if b' name="file"' in head
    ]


def upload(call):
    written = []
    for name, content in uploaded(call):
        path = call.resolve(name)
        if os.path.isdir(path):
            raise Refusal(400, f"path is a directory: {path}")
        os.makedirs(os.path.dirname(path), exist_ok=True)
        try:
            with open(path, "wb") as file:
                file.write(content)
        except OSError as error:
            raise Refusal(507 if error.errno == errno.ENOSPC else 500, str(error)) from error
        for attribute in attributes(path):
            os.removexattr(path, attribute)
        for header, value in call.headers.items():
            if header.startswith(HEADER):
                os.setxattr(path, ATTRIBUTE + header.removeprefix(HEADER), value.encode())
        written.append({"name": os.path.basename(path), "path": path, "type": "file"})
    call.reply_json(written)


ROUTES = {
    ("POST", "/filesystem.Filesystem/Stat"): stat_path,
    ("POST", "/filesystem.Filesystem/ListDir"): list_dir,
    ("POST", "/filesystem.Filesystem/MakeDir"): make_dir,
    ("POST", "/filesystem.Filesystem/Move"): move,
    ("POST", "/filesystem.Filesystem/Remove"): remove,
    ("GET", "/files"): download,
    ("POST", "/files"): upload,
}
