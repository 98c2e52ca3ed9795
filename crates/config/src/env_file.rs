//! Looks up names in a `.env` file. Other lines belong to other programs, and are not parsed.

use std::collections::{BTreeMap, BTreeSet};

pub const ENV_FILE: &str = ".env";

/// Stands in for `$` while dotenvy parses, which would fill `$NAME` from the real environment.
const DOLLAR: &str = "\u{FFFF}";

/// Why the line that sets a name cannot be used. It never holds the value.
#[derive(Debug, PartialEq, Eq)]
pub struct Unusable {
    pub line: usize,
    pub reason: &'static str,
}

/// The last assignment wins, as in a shell.
pub fn lookup(text: &str, name: &str) -> Result<Option<String>, Unusable> {
    let last = (1..).zip(text.lines()).filter(|(_, line)| assigned(line) == Some(name)).last();
    let Some((line, assignment)) = last else { return Ok(None) };
    // After two spaces, dotenvy takes an apostrophe in a comment for a quote.
    let assignment = assignment.split_whitespace().collect::<Vec<_>>().join(" ");
    let parsed = dotenvy::from_read_iter(assignment.replace('$', DOLLAR).as_bytes()).next();
    let Some(Ok((_, value))) = parsed else {
        return Err(Unusable { line, reason: "its quotes or spaces cannot be parsed" });
    };
    let value = value.replace(DOLLAR, "$");
    if value.starts_with('$') || value.contains("${") {
        return Err(Unusable { line, reason: "it refers to a variable, and none is expanded" });
    }
    Ok(Some(value))
}

/// The variables that say where a provider is. Trust covers no others.
pub fn endpoints(text: &str) -> BTreeMap<String, String> {
    let names = text.lines().filter_map(assigned);
    let names = names.filter(|name| name.ends_with("_BASE_URL") || *name == "OLLAMA_HOST");
    let names: BTreeSet<&str> = names.collect();
    let entry = |name: &str| Some((name.into(), lookup(text, name).ok()??.trim().into()));
    names.into_iter().filter_map(entry).collect()
}

fn assigned(line: &str) -> Option<&str> {
    let mut words = line.split_once('=')?.0.split_whitespace();
    match (words.next()?, words.next(), words.next()) {
        (name, None, _) | ("export", Some(name), None) => Some(name),
        _ => None,
    }
    .filter(|name| !name.starts_with('#'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_found_however_it_is_written() {
        for text in [
            "KEY=a$b",
            "KEY=a$b\r\nOTHER=1\r\n",
            "  export\tKEY = 'a$b'  # it's the key",
            "KEY=\"a$b\" ",
            "KEY=old\nKEY=a$b\n# KEY=older\nMY_KEY=x\nKEY_2=y",
            "NOTE=it's broken\nnot an assignment\nKEY=a$b",
        ] {
            assert_eq!(lookup(text, "KEY"), Ok(Some("a$b".into())), "{text:?}");
        }
    }

    #[test]
    fn the_real_environment_is_never_consulted() {
        assert_eq!(lookup("KEY=x$PATH", "KEY"), Ok(Some("x$PATH".into())));
        for text in ["\nKEY=$PATH", "\nKEY=\"x${PATH}\""] {
            assert_eq!(lookup(text, "KEY").unwrap_err().line, 2);
        }
    }
}
