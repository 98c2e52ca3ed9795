//! One file's change, in the form that `git apply` reads.

use std::io::{self, Write};
use std::path::Path;

use diffy::{Line, PatchFormatter};
use services::{Change, FilePatch};

use crate::log::Kind;
use crate::store::Store;
use crate::tree::{Body, Difference, Entry, as_bytes};

/// Comparing lines is quadratic at worst, so a larger file is given whole, like a binary one.
const MAX_TEXT_BYTES: usize = 2 << 20;
const LINK: u32 = 0o120_000;
const BASE85: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

struct Side {
    mode: u32,
    bytes: Vec<u8>,
}

pub(crate) fn of(store: &Store, change: Change, difference: &Difference) -> io::Result<FilePatch> {
    let mut patch = FilePatch { change, text: Vec::new(), lines: None };
    if difference.sides().any(|entry| entry.gap().is_some()) {
        return Ok(patch);
    }
    let side = |entry: &Entry| match &entry.body {
        Body::Link(target) => Ok(Side { mode: LINK, bytes: target.clone() }),
        _ => store.content(entry).map(|bytes| Side {
            mode: if entry.mode & 0o100 == 0 { 0o100_644 } else { 0o100_755 },
            bytes,
        }),
    };
    let (old, new) = (
        difference.old.as_ref().map(side).transpose()?,
        difference.new.as_ref().map(side).transpose()?,
    );
    let (out, path) = (&mut patch.text, &patch.change.path);
    patch.lines = match (&old, &new) {
        // Git has no way to say that a file became a link.
        (Some(old), Some(new)) if (old.mode == LINK) != (new.mode == LINK) => {
            let (removal, addition) =
                (write(out, path, Some(old), None)?, write(out, path, None, Some(new))?);
            addition.zip(removal).map(|((added, _), (_, removed))| (added, removed))
        }
        _ => write(out, path, old.as_ref(), new.as_ref())?,
    };
    Ok(patch)
}

/// Returns the lines added and removed, if it is text.
fn write(
    out: &mut Vec<u8>,
    path: &Path,
    old: Option<&Side>,
    new: Option<&Side>,
) -> io::Result<Option<(usize, usize)>> {
    let (a, b) = (quoted("a/", path), quoted("b/", path));
    let [old_bytes, new_bytes] = [old, new].map(|side| side.map_or(&[][..], |side| &side.bytes));
    let modes = match (old.map(|side| side.mode), new.map(|side| side.mode)) {
        (None, Some(mode)) => format!("new file mode {mode:o}\n"),
        (Some(mode), None) => format!("deleted file mode {mode:o}\n"),
        (Some(old), Some(new)) if old != new => format!("old mode {old:o}\nnew mode {new:o}\n"),
        _ => String::new(),
    };
    if modes.is_empty() && old_bytes == new_bytes {
        return Ok(Some((0, 0)));
    }
    write!(out, "diff --git {a} {b}\n{modes}")?;
    if old_bytes == new_bytes {
        return Ok(Some((0, 0)));
    }
    let [old_id, new_id] = [old, new].map(|side| {
        gix_hash::ObjectId::from(side.map_or([0; 20], |side| Kind::Content.id(&side.bytes).0))
    });
    let mode = old
        .filter(|_| modes.is_empty())
        .map(|side| format!(" {:o}", side.mode))
        .unwrap_or_default();
    if [old_bytes, new_bytes].iter().any(|bytes| bytes.len() > MAX_TEXT_BYTES || bytes.contains(&0))
    {
        writeln!(out, "index {old_id}..{new_id}{mode}\nGIT binary patch")?;
        return literal(out, new_bytes).and_then(|()| literal(out, old_bytes)).map(|()| None);
    }
    writeln!(out, "index {}..{}{mode}", old_id.to_hex_with_len(7), new_id.to_hex_with_len(7))?;
    for (sign, side, name) in [("---", old, &a), ("+++", new, &b)] {
        let name = side.map_or("/dev/null", |_| name);
        writeln!(out, "{sign} {name}{}", if name.contains(' ') { "\t" } else { "" })?;
    }
    let (patch, mut text) = (diffy::create_patch_bytes(old_bytes, new_bytes), Vec::new());
    PatchFormatter::new().suppress_blank_empty(false).write_patch_into(&patch, &mut text)?;
    // Its own two lines of names give way to those above.
    out.extend_from_slice(text.splitn(3, |byte| *byte == b'\n').last().unwrap_or_default());
    let lines = || patch.hunks().iter().flat_map(|hunk| hunk.lines());
    Ok(Some((
        lines().filter(|line| matches!(line, Line::Insert(_))).count(),
        lines().filter(|line| matches!(line, Line::Delete(_))).count(),
    )))
}

/// The bytes deflated, in git's base 85, each line after a letter for its length.
fn literal(out: &mut Vec<u8>, bytes: &[u8]) -> io::Result<()> {
    let mut deflater =
        gix_zlib::stream::deflate::Write::new(Vec::new(), gix_zlib::Compression::BEST_SPEED);
    deflater.write_all(bytes).and_then(|()| deflater.flush())?;
    writeln!(out, "literal {}", bytes.len())?;
    for line in deflater.into_inner().chunks(52) {
        out.push(BASE85[9 + line.len()]);
        for group in line.chunks(4) {
            let mut padded = [0; 4];
            padded[..group.len()].copy_from_slice(group);
            let number = u32::from_be_bytes(padded);
            out.extend(
                (0..5).rev().map(|place| BASE85[(number / 85_u32.pow(place) % 85) as usize]),
            );
        }
        out.push(b'\n');
    }
    writeln!(out)
}

fn quoted(prefix: &str, path: &Path) -> String {
    if let Some(plain) = path
        .to_str()
        .filter(|name| !name.contains(|c: char| c.is_control() || c == '"' || c == '\\'))
    {
        return format!("{prefix}{plain}");
    }
    let escaped = as_bytes(path).iter().map(|&byte| match byte {
        b'"' | b'\\' | ..0x20 | 0x7F.. => format!("\\{byte:03o}"),
        _ => char::from(byte).to_string(),
    });
    format!("\"{prefix}{}\"", escaped.collect::<String>())
}
