//! From the sandbox into the mirror. What the sandbox says is untrusted. All of this blocks.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use kernel::world::Node;

use super::mirror::Mirror;
use super::rules::{IGNORE_FILE, MARKERS, is_plain};

/// Takes the workspace, the last digest and tests for `find` to skip by. Prints find's exit code
/// and a digest, then the files if that is new.
pub(super) const LIST: &str = r#"cd "$1" && known=$2 && shift 2 && list=$(mktemp) || exit
trap 'rm -f "$list"' EXIT
find . -ignore_readdir_race -mindepth 1 \( -iname .git -o -type d \( -false "$@" \) \) -prune \
  -o \( -type f -o -type l \) -printf '%s,%m,%i,%C@ %P\0' > "$list"
head="$?,$(sha256sum < "$list")"
[ "$(wc -c < "$list")" -le 67108864 ] || { echo 'it has too many files' >&2; exit 1; }
printf '%s\0' "$head"
[ "$head" = "$known" ] || cat "$list""#;

/// Takes the workspace and the most bytes to send, and names on stdin.
pub(super) const FETCH: &str = r#"cd "$1" || exit
tar -cf - --no-recursion --hard-dereference --ignore-failed-read --null -T - | head -c "$2""#;

const MAX_SKIPPED_FOLDERS: usize = 200;

/// Room in an archive for a file's header and long names.
const HEADER_BYTES: u64 = 12 << 10;

#[derive(Default)]
pub(super) struct Seen {
    /// Of the last listing, if the mirror agrees with all of it.
    digest: String,
    /// Ignored folders, each with whether it is so for a marker in it.
    skipped: BTreeMap<PathBuf, bool>,
    /// What the mirror lacks, and why.
    pub(super) missed: BTreeMap<PathBuf, &'static str>,
}

/// The files to fetch.
#[derive(Default)]
pub(super) struct Wanted {
    stamps: BTreeMap<PathBuf, Vec<u8>>,
    digest: String,
    pub(super) bytes: u64,
}

impl Wanted {
    pub(super) fn names(&self) -> Vec<u8> {
        self.stamps
            .keys()
            .flat_map(|it| [b"./", it.as_os_str().as_bytes(), b"\0"].concat())
            .collect()
    }

    pub(super) fn room(&self) -> u64 {
        2 * self.bytes + (self.stamps.len() as u64 + 100) * HEADER_BYTES
    }
}

struct Listing<'a> {
    head: &'a str,
    files: BTreeMap<&'a Path, &'a [u8]>,
}

impl<'a> Listing<'a> {
    fn parse(output: &'a [u8]) -> io::Result<Self> {
        let garbled = || io::Error::other("the list of its files cannot be read");
        let mut records = output.strip_suffix(b"\0").ok_or_else(garbled)?.split(|it| *it == 0);
        let head = records.next().and_then(|it| str::from_utf8(it).ok()).ok_or_else(garbled)?;
        let entry = |record: &'a [u8]| {
            let (stamp, name) = record.split_at(record.iter().position(|it| *it == b' ')?);
            Some((Path::new(OsStr::from_bytes(&name[1..])), stamp)).filter(|it| is_plain(it.0))
        };
        Ok(Self { head, files: records.map(entry).collect::<Option<_>>().ok_or_else(garbled)? })
    }
}

impl Mirror {
    /// The arguments of [`LIST`] after the workspace.
    pub(super) fn listing_arguments(&mut self) -> Vec<String> {
        let mut ignoring = self.rules.within(&self.root);
        let mut skipped = std::mem::take(&mut self.seen.skipped);
        skipped.retain(|it, is_marked| {
            !self.has_files_in(it) && (*is_marked || ignoring.ignores(it, true))
        });
        let is_unused = |name: &&str| {
            let is_in = |path: &PathBuf| path.iter().any(|it| it == *name);
            self.rules.choice(name.as_ref(), true) != Some(false) && !self.files.keys().any(is_in)
        };
        let names = snapshots::generated_names().filter(is_unused).map(|it| ("-name", it.into()));
        let paths = skipped.keys().filter_map(|it| it.to_str());
        let paths =
            paths.filter(|it| !it.contains(['*', '?', '[', '\\'])).take(MAX_SKIPPED_FOLDERS);
        let tests = names.chain(paths.map(|it| ("-path", format!("./{it}"))));
        let tests = tests.flat_map(|(test, value)| ["-o".into(), test.into(), value]);
        let arguments = [self.seen.digest.clone()].into_iter().chain(tests).collect();
        self.seen.skipped = skipped;
        arguments
    }

    /// Learns the stamps of a sandbox that has just been given all that is here.
    pub(super) fn note_upload(&mut self, output: &[u8]) -> io::Result<()> {
        let listing = Listing::parse(output)?;
        for (path, stamp) in &mut self.files {
            *stamp = listing.files.get(&**path).map(|it| it.to_vec());
        }
        Ok(())
    }

    pub(super) fn doubt(&mut self) {
        self.seen.digest.clear();
    }

    /// Removes what the listing lacks, and says what to fetch.
    pub(super) fn compare(&mut self, output: &[u8]) -> io::Result<Wanted> {
        let Listing { head, files } = Listing::parse(output)?;
        let mut wanted = Wanted { digest: head.into(), ..Wanted::default() };
        if head == self.seen.digest {
            return Ok(wanted);
        }
        self.doubt();
        self.seen.missed.clear();
        if head.starts_with("0,") {
            let gone = self.files.keys().filter(|it| !files.contains_key(it.as_path()));
            gone.cloned().collect::<Vec<_>>().iter().try_for_each(|it| self.accept(it, None))?;
        } else {
            self.seen
                .missed
                .insert(".".into(), "a folder could not be read, so nothing was removed");
        }
        let is_changed = |(path, stamp): &(&Path, &[u8])| {
            self.files.get(*path).is_none_or(|known| known.as_deref() != Some(stamp))
        };
        let marked: BTreeSet<_> = (files.keys())
            .filter(|path| MARKERS.iter().any(|name| path.ends_with(name)))
            .filter_map(|path| path.parent())
            .collect();
        let mut changed: Vec<_> = files.iter().map(|(a, b)| (*a, *b)).filter(is_changed).collect();
        let (mut ignoring, mut verdicts) = (self.rules.within(&self.root), HashMap::new());
        let mut skipped = Vec::new();
        changed.retain(|(path, _)| {
            let above: Vec<_> = path.ancestors().skip(1).filter(|it| *it != "").collect();
            let ignored = above.into_iter().rev().find(|folder| {
                let is_ignored = || marked.contains(folder) || ignoring.ignores(folder, true);
                *verdicts.entry(*folder).or_insert_with(is_ignored)
            });
            skipped.extend(ignored);
            self.files.contains_key(*path) || (ignored.is_none() && !ignoring.ignores(path, false))
        });
        skipped.dedup();
        self.seen.skipped.extend(skipped.into_iter().map(|it| (it.into(), marked.contains(it))));
        // New rules come first, since they may leave out the rest.
        if changed.iter().any(|(path, _)| path.ends_with(IGNORE_FILE)) {
            changed.retain(|(path, _)| path.ends_with(IGNORE_FILE));
            wanted.digest.clear();
        }
        self.choose(changed, &files, &mut wanted);
        Ok(wanted)
    }

    /// Takes as many as keep the mirror within its limits, those that it has first.
    fn choose(
        &mut self,
        mut changed: Vec<(&Path, &[u8])>,
        all: &BTreeMap<&Path, &[u8]>,
        wanted: &mut Wanted,
    ) {
        let size = |stamp: &[u8]| {
            let digits =
                stamp.split(|it| *it == b',').next().and_then(|it| str::from_utf8(it).ok());
            digits.and_then(|it| it.parse().ok()).unwrap_or(u64::MAX)
        };
        let is_current = |(path, known): (&PathBuf, &Option<Vec<u8>>)| {
            known.as_deref().filter(|it| all.get(&**path) == Some(it)).map(size)
        };
        let held: Vec<_> = self.files.iter().filter_map(is_current).collect();
        let (mut count, mut bytes) = (held.len(), held.into_iter().fold(0, u64::saturating_add));
        changed.sort_by_key(|(path, stamp)| (!self.files.contains_key(*path), size(stamp)));
        for (path, stamp) in changed {
            if count >= self.config.max_files
                || bytes.saturating_add(size(stamp)) > self.config.max_bytes
            {
                self.seen.missed.insert(path.into(), "it is past the limit on size");
                continue;
            }
            (count, bytes) = (count + 1, bytes + size(stamp));
            wanted.bytes += size(stamp);
            wanted.stamps.insert(path.into(), stamp.into());
        }
    }

    /// Takes the wanted files from an archive, and nothing else. Returns whether that was all.
    pub(super) fn unpack(&mut self, mut wanted: Wanted, archive: &[u8]) -> io::Result<bool> {
        for entry in tar::Archive::new(archive).entries()? {
            let Ok(mut entry) = entry else { break };
            let name = entry.path()?.into_owned();
            let Some((path, _)) =
                name.strip_prefix(".").ok().and_then(|it| wanted.stamps.get_key_value(it))
            else {
                continue;
            };
            let node = match (entry.header().entry_type(), entry.link_name()?) {
                (tar::EntryType::Symlink, Some(target)) => Node::Link(target.into_owned()),
                (tar::EntryType::Regular, _) => {
                    let mut bytes = Vec::new();
                    if entry.read_to_end(&mut bytes)? as u64 != entry.size() {
                        break;
                    }
                    Node::File { bytes, mode: entry.header().mode()? & 0o777 | 0o400 }
                }
                _ => continue,
            };
            let path = path.clone();
            if self.accept(&path, Some(&node)).is_ok() {
                self.files.insert(path.clone(), wanted.stamps.remove(&path));
            }
        }
        let is_all = !wanted.digest.is_empty();
        if wanted.stamps.is_empty() {
            self.seen.digest = wanted.digest;
        }
        self.seen
            .missed
            .extend(wanted.stamps.into_keys().map(|it| (it, "it could not be fetched")));
        Ok(is_all)
    }
}
