//! The file of tasks, and a shard's part of it.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use kernel::{Fault, OrFault, Result};
use serde::{Deserialize, Deserializer, de};
use serde_json::{Value, json};

const CODE: &str = "USAGE";
const MAX_BYTES: u64 = 256 << 20;
const MAX_COMPLAINTS: usize = 20;
const BOM: &[u8] = b"\xEF\xBB\xBF";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Task {
    #[serde(deserialize_with = "id")]
    pub(crate) id: String,
    #[serde(rename = "task")]
    pub(crate) words: String,
    /// Absolute, once the line has been read.
    #[serde(default, alias = "directory", deserialize_with = "dir")]
    pub(crate) dir: PathBuf,
    pub(crate) check: Option<String>,
}

/// Exported tables number their rows.
fn id<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    match Value::deserialize(input)? {
        Value::String(text) => Ok(text),
        Value::Number(number) if !number.is_f64() => Ok(number.to_string()),
        _ => Err(de::Error::custom("`id` is neither text nor a whole number")),
    }
}

/// They also write `null` for an empty cell.
fn dir<'de, D: Deserializer<'de>>(input: D) -> Result<PathBuf, D::Error> {
    Option::deserialize(input).map(Option::unwrap_or_default)
}

impl Task {
    fn parse(line: &[u8], here: &Path) -> Result<Self, String> {
        if !line.trim_ascii_start().starts_with(b"{") {
            return Err("it is not a JSON object".into());
        }
        let task: Self = serde_json::from_slice(line)
            .map_err(|error| error.to_string().replace(" at line 1 column ", " at column "))?;
        let texts =
            [("id", Some(&task.id)), ("task", Some(&task.words)), ("check", task.check.as_ref())];
        if let Some((key, _)) = texts.iter().find(|it| it.1.is_some_and(|it| it.trim().is_empty()))
        {
            return Err(format!("`{key}` is blank"));
        }
        match here.join(&task.dir).canonicalize() {
            Ok(dir) if dir.is_dir() => Ok(Self { dir, ..task }),
            Ok(_) => Err(format!("{:?} is not a directory", task.dir)),
            Err(error) => Err(format!("cannot open the directory {:?}: {error}", task.dir)),
        }
    }

    /// Changes with what the line means, not with its spacing or its place.
    pub(crate) fn fingerprint(&self, standard: &Value) -> String {
        let meaning = json!([self.words, self.dir.to_string_lossy(), self.check, standard]);
        digest(meaning.to_string().as_bytes())
    }
}

pub(crate) fn digest(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..32].to_owned()
}

pub struct Tasks {
    /// Names the batch across runs.
    pub(crate) file: PathBuf,
    pub(crate) list: Vec<Task>,
}

impl Tasks {
    /// Checks every line, and keeps those of `shard`. Directories are relative to `here`.
    pub fn read(file: &Path, here: &Path, shard: Option<Shard>) -> Result<Self> {
        let (name, mut bytes) = (file.display(), Vec::new());
        File::open(file)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
            .or_fault(CODE, || format!("cannot read {name}"))?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(Fault::new(CODE, format!("{name} is over 256 MiB")).hint("Split it."));
        }
        let (mut list, mut complaints, mut numbers) = (Vec::new(), Vec::new(), HashMap::new());
        let lines = bytes.strip_prefix(BOM).unwrap_or(&bytes).split(|byte| *byte == b'\n');
        for (number, line) in (1..).zip(lines).filter(|(_, line)| !line.trim_ascii().is_empty()) {
            let task = Task::parse(line, here).and_then(|task| {
                match *numbers.entry(task.id.clone()).or_insert(number) {
                    first if first == number => Ok(task),
                    first => Err(format!("the id {:?} is taken by line {first}", task.id)),
                }
            });
            match task {
                Ok(task) => list.push(task),
                Err(why) => complaints.push(format!("line {number}: {why}")),
            }
            if complaints.len() == MAX_COMPLAINTS {
                break;
            }
        }
        if !complaints.is_empty() || list.is_empty() {
            let trouble = if complaints.is_empty() { "no tasks" } else { "bad lines:\n  " };
            let message = format!("{name} has {trouble}{}", complaints.join("\n  "));
            return Err(Fault::new(CODE, message).hint(
                r#"Each line is {"id": "…", "task": "…"}, with "dir" and "check" if you like. Nothing was run."#,
            ));
        }
        list.retain(|task| shard.is_none_or(|shard| shard.holds(&task.id)));
        // A pipe has no real path.
        Ok(Self { file: file.canonicalize().unwrap_or_else(|_| here.join(file)), list })
    }
}

/// One of several parts, counted from 1.
#[derive(Debug, Clone, Copy)]
pub struct Shard {
    index: u64,
    count: u64,
}

impl Shard {
    /// The same on every machine, whatever else the file holds.
    fn holds(self, id: &str) -> bool {
        let [a, b, c, d, e, f, g, h, ..] = *blake3::hash(id.as_bytes()).as_bytes();
        u64::from_le_bytes([a, b, c, d, e, f, g, h]) % self.count == self.index - 1
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.split_once('/')
            .and_then(|(index, count)| {
                Some(Self { index: index.parse().ok()?, count: count.parse().ok()? })
            })
            .filter(|shard| (1..=shard.count).contains(&shard.index))
            .ok_or("write I/N with I from 1 to N, such as 2/4")
    }
}
