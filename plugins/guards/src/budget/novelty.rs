//! Whether a call got anywhere: it changed something in a new way, or showed something new.
//!
//! Loops rarely repeat exactly, so counters, offsets, comments and timings are seen through.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use kernel::message::text_of;
use kernel::{Call, Effect, Output};
use services::{ShellResult, Snapshot};

use super::command::{looks_at, sleeps_long, without_comments, words, writes_and_goes_on};

const MAX_REMEMBERED: usize = 20_000;

/// A result is news if at least one of this many lines is.
const LINES_PER_NEW_ONE: usize = 10;

/// A result that is no longer than this says little more than "nothing here".
const TRIFLE_BYTES: usize = 40;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Yield {
    #[default]
    Nothing,
    /// It waits for work that goes on elsewhere, which is neither progress nor a loop.
    Waiting,
    Progress,
}

#[derive(Default)]
pub(super) struct Novelty {
    calls: Seen,
    lines: Seen,
}

impl Novelty {
    pub(super) fn judge(&mut self, call: &Call, output: &Output, has_live_job: bool) -> Yield {
        let shell = output.value::<ShellResult>();
        let text = text_of(&output.content);
        let command = match &call.effect {
            Effect::Shell { command, .. } => Some(without_comments(command)),
            _ => None,
        };
        let has_failed = shell.is_some_and(|shell| shell.exit_code != Some(0));
        let is_news = if output.error.is_some() {
            self.failure_is_news(&text)
        } else if let Some(command) = &command {
            let stdout = shell.map_or(&text, |shell| &shell.stdout.text);
            match looks_at(command) {
                Some(subject) => self.look_is_news(command, &subject, stdout, &text, has_failed),
                None if has_failed => {
                    let is_edit = writes_and_goes_on(command) && self.is_new_change(command);
                    is_edit | self.failure_is_news(&text)
                }
                None => self.command_is_news(command, stdout, &text),
            }
        } else if call.effect == Effect::Read {
            let subject = call
                .arguments
                .as_object()
                .into_iter()
                .flatten()
                .filter_map(|(_, value)| value.as_str());
            let subject = format!("{} {}", call.name, subject.collect::<String>());
            self.shows_news(
                &if text.len() <= TRIFLE_BYTES { without_digits(&subject) } else { subject },
                &text,
            )
        } else if call.name == services::ToolMode::RUN_CODE {
            // Its calls are judged one by one, and a reworded script is no change.
            self.shows_news(&call.name, &text)
        } else {
            self.is_new_change((&call.name, &call.arguments)) | self.shows_news(&call.name, &text)
        };
        let polls = match &command {
            Some(command) => {
                words(command).any(|word| word == "sleep") && (has_live_job || sleeps_long(command))
            }
            None => has_live_job && call.name.starts_with("job_"),
        };
        match (is_news, polls) {
            (true, _) => Yield::Progress,
            (false, true) => Yield::Waiting,
            (false, false) => Yield::Nothing,
        }
    }

    /// Files that are as they never were before are progress, whatever the call printed. The very
    /// same call is not, or a failing run that rewrites its own log would go on for ever.
    pub(super) fn judge_change(&mut self, call: &Call, files_after: &Snapshot) -> Yield {
        let is_new = self.calls.insert(files_after)
            & self.is_new_change(("changed", without_comments(&call.subject())));
        if is_new { Yield::Progress } else { Yield::Nothing }
    }

    pub(super) fn forget_results(&mut self) {
        self.lines.0.clear();
    }

    /// However it was asked for, the same failure is the same failure.
    fn failure_is_news(&mut self, text: &str) -> bool {
        self.shows_news("", &without_digits(text))
    }

    fn look_is_news(
        &mut self,
        command: &str,
        subject: &[&str],
        stdout: &str,
        text: &str,
        has_failed: bool,
    ) -> bool {
        // A pipe or `|| true` hides the exit code, but not the complaint.
        let complains =
            stdout.split_once(": ").is_some_and(|(who, _)| subject.first() == Some(&who));
        if has_failed || complains {
            let is_said = |word: &&str| !subject.contains(&word.trim_matches(['\'', ':']));
            let lines = text.lines().map(|line| line.split(' ').filter(is_said).collect());
            return self.failure_is_news(&lines.collect::<Vec<String>>().join("\n"));
        }
        let subject = without_ranges(subject.iter().copied());
        if subject.is_empty() {
            return self.shows_news("", &without_digits(text));
        }
        let is_echo = |line: &&str| command.contains("echo") && command.contains(line);
        let shown = stdout.lines().filter(|line| !is_echo(line)).collect::<Vec<_>>().join("\n");
        if shown.trim().is_empty() {
            return self.shows_news(&without_digits(&subject), "nothing");
        }
        self.output_is_news(command, &subject, &shown)
    }

    fn command_is_news(&mut self, command: &str, stdout: &str, text: &str) -> bool {
        if stdout.is_empty() {
            // Commands that change things are silent about it.
            self.is_new_change(command)
        } else {
            self.output_is_news(command, &without_ranges(words(command)), text)
        }
    }

    /// Run again, a command differs by its timings. Its first run is remembered both ways.
    fn output_is_news(&mut self, command: &str, subject: &str, text: &str) -> bool {
        let is_first = self.calls.insert(command);
        let is_new_exactly = is_first && self.shows_news(&format!("{subject} exactly"), text);
        self.shows_news(subject, &without_digits(text)) || is_new_exactly
    }

    /// After a change, looking at things again is in order.
    fn is_new_change(&mut self, change: impl Hash) -> bool {
        let is_new = self.calls.insert(change);
        if is_new {
            self.forget_results();
        }
        is_new
    }

    fn shows_news(&mut self, subject: &str, text: &str) -> bool {
        let subject = hash(subject);
        // The frame of a read, and its footer, change with any offset.
        let lines = text
            .lines()
            .filter(|line| !line.trim().is_empty() && !line.starts_with("(Showing lines"));
        let (new, all) = lines.fold((0, 0), |(new, all), line| {
            (new + usize::from(self.lines.insert((subject, line))), all + 1)
        });
        new > 0 && new * LINES_PER_NEW_ONE >= all
    }
}

/// Forgets all at once when it is full: a loop is soon seen again.
#[derive(Default)]
struct Seen(HashSet<u64>);

impl Seen {
    fn insert(&mut self, item: impl Hash) -> bool {
        if self.0.len() >= MAX_REMEMBERED {
            self.0.clear();
        }
        self.0.insert(hash(item))
    }
}

fn hash(item: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    item.hash(&mut hasher);
    hasher.finish()
}

fn without_digits(text: &str) -> String {
    text.replace(|c: char| c.is_ascii_digit(), "")
}

fn without_ranges<'a>(words: impl Iterator<Item = &'a str>) -> String {
    words.filter(|word| !word.chars().all(|c| c.is_ascii_digit() || "+-,p".contains(c))).collect()
}
