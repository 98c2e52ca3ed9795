//! The environment that commands get: the harness's own, without secrets and with nothing that
//! waits for a person.

use std::ffi::{OsStr, OsString};

use secrecy::{ExposeSecret, SecretString};

const SECRET_ANYWHERE: [&str; 7] =
    ["KEY", "PASSWORD", "PASSWD", "PASSPHRASE", "SECRET", "TOKEN", "CREDENTIAL"];

/// Too short to look for inside a name: `PATH` has `PAT` in it.
const SECRET_ENDINGS: [&str; 4] = ["_PASS", "_PWD", "_PAT", "_AUTH"];

const OUR_PREFIXES: [&str; 2] = ["DSH_", "JACKLINE_"];

/// Holds the name of a setting. Without it, `GIT_CONFIG_COUNT` makes every git command fail.
const NOT_A_SECRET: &str = "GIT_CONFIG_KEY_";

/// A shorter key is a stand-in such as `ollama`, which `PATH` may well contain.
const MIN_KEY_BYTES: usize = 12;

/// Variables that keep a command from waiting for a person.
pub const UNATTENDED: [(&str, &str); 12] = [
    ("NO_COLOR", "1"),
    ("TERM", "dumb"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    // Takes the prepared message, so `git rebase --continue` works; an empty one aborts a commit.
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("PIP_NO_INPUT", "1"),
];

pub struct Scrub {
    pub pass: Vec<String>,
    pub remove: Vec<String>,
    /// The harness's own keys, by name. Their rows load after this one.
    pub keys: Box<dyn Fn() -> Vec<Key> + Send + Sync>,
}

type Key = (String, SecretString);

impl Scrub {
    /// Of two entries with one name, the later counts.
    pub fn environment(
        &self,
        inherited: impl Iterator<Item = (OsString, OsString)>,
    ) -> impl Iterator<Item = (OsString, OsString)> {
        let (passed, others): (Vec<_>, Vec<_>) =
            inherited.partition(|(name, _)| self.pass.iter().any(|pass| name == pass.as_str()));
        let keys = (self.keys)();
        let harmless = others.into_iter().filter(move |(name, value)| {
            !self.removes(&name.to_string_lossy())
                && !keys.iter().any(|key| holds(name, value, key))
        });
        harmless.chain(UNATTENDED.map(|(name, value)| (name.into(), value.into()))).chain(passed)
    }

    fn removes(&self, name: &str) -> bool {
        let upper = name.to_ascii_uppercase();
        self.remove.iter().any(|remove| remove == name)
            || OUR_PREFIXES.iter().any(|prefix| upper.starts_with(prefix))
            || SECRET_ENDINGS.iter().any(|ending| upper.ends_with(ending))
            || SECRET_ANYWHERE.iter().any(|word| upper.contains(word))
                && !name.starts_with(NOT_A_SECRET)
    }
}

fn holds(name: &OsStr, value: &OsStr, (key_name, key): &Key) -> bool {
    let key = key.expose_secret();
    name == key_name.as_str() || key.len() >= MIN_KEY_BYTES && value.to_string_lossy().contains(key)
}
