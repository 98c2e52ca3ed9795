//! Looks up one name in a `.env` file. Other lines belong to other programs, and are not parsed.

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
    let last = (1..).zip(text.lines()).filter(|(_, line)| assigns(line, name)).last();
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

fn assigns(line: &str, name: &str) -> bool {
    line.split_once('=').is_some_and(|(left, _)| {
        let words = || left.split_whitespace();
        words().eq([name]) || words().eq(["export", name])
    })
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
