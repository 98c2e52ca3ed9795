//! Errors from rustc, tsc, go, gcc, clang, javac, kotlinc and linkers.

use super::Runner;
use crate::tally::{Case, Role, Tally};
use crate::text::{contains_any, is_number, starts_with_any};

enum Line {
    Error,
    /// An error of rustc's, if a place follows it.
    MaybeError,
    Place,
    /// Cargo's last word, which is all there is to go by after some errors.
    Failed,
}

fn recognize(line: &str) -> Option<Line> {
    if line.starts_with([' ', '\t']) {
        return line.trim_ascii_start().starts_with("--> ").then_some(Line::Place);
    }
    if let Some(message) = line.strip_prefix("error: ") {
        let has_failed = starts_with_any(
            message,
            &["could not compile", "failed to run custom build", "failed to parse manifest"],
        );
        return Some(if has_failed { Line::Failed } else { Line::MaybeError });
    }
    if starts_with_any(line, &["error[E", "error TS", "e: file:"]) {
        return Some(Line::Error);
    }
    let (file, rest) = line.split_at(memchr::memchr2(b':', b'(', line.as_bytes())?);
    let message = rest.trim_start_matches(|c: char| c.is_ascii_digit() || ":(),[]".contains(c));
    let has_position = rest.len() > message.len() + 1;
    let is_error = match file.rsplit_once('.')?.1 {
        "go" => rest.split(':').skip(1).take(2).filter(|part| is_number(part)).count() == 2,
        "java" if file.starts_with("[ERROR] ") => rest.starts_with(":["),
        _ if has_position
            && starts_with_any(
                message,
                &[" error: ", " fatal error: ", " error TS", " - error TS", " error CS"],
            ) =>
        {
            true
        }
        _ => contains_any(rest, &[": undefined reference to "]),
    };
    is_error.then_some(Line::Error)
}

pub(super) struct Compilers;

impl Runner for Compilers {
    fn hear(&mut self, line: &str, tally: &mut Tally) -> bool {
        match recognize(line) {
            Some(Line::Error) => {
                tally.build_failed = true;
                tally.begin(None, "");
                tally.add(Role::Message, line)
            }
            Some(Line::MaybeError) => {
                tally.begin(None, "");
                tally.current().into_iter().for_each(|case| case.failed = false);
                tally.add(Role::Message, line);
                false
            }
            Some(Line::Place) if tally.is_open() => {
                tally.build_failed = true;
                tally.fail("");
                tally.add(Role::Message, line)
            }
            Some(Line::Failed) => {
                tally.build_failed = true;
                tally.close();
                false
            }
            _ if tally.current().is_some_and(|case| case.failed && is_detail(line, case)) => {
                let is_telling = (line.contains("^ ") && line.contains('|'))
                    || line.trim_start().starts_with("symbol:");
                tally.add(if is_telling { Role::Message } else { Role::Context }, line)
            }
            _ => {
                tally.close();
                false
            }
        }
    }

    fn has_floor(&self, _: &Tally) -> bool {
        false
    }
}

fn is_detail(line: &str, case: &Case) -> bool {
    // javac quotes the source as it is.
    let follows_javac = matches!(&case.lines[..], [(_, error)] if error.contains(".java:") && !error.starts_with('['));
    follows_javac
        || line.starts_with([' ', '\t'])
        || crate::text::is_excerpt(line)
        || starts_with_any(line, &["help: ", "note: ", "..."])
}
