//! A rough reading of a command line. It only tells work from a loop, and grants nothing.

/// These show nothing but what the command itself says.
const IDLE: &str = ": echo printf sleep true";
const LOOKERS: &str =
    "[ cat cd cut date file find grep head ls pwd rg sed sort stat tail test wc which";
const GIT_LOOKERS: &str = "diff grep log ls-files show status";

/// The words of each command in the line, without the variables that are set before it.
fn parts(command: &str) -> impl Iterator<Item = Vec<&str>> {
    let parts = command
        .split([';', '|', '&', '\n'])
        .map(|part| words(part).skip_while(|word| word.contains('=')).collect::<Vec<_>>());
    // The `1` is what remains of `2>&1`.
    parts.filter(|words| !matches!(words[..], [] | ["1" | "2"]))
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// Whether it visibly writes a file.
fn writes(command: &str) -> bool {
    let is_file = |after: &str| {
        !after.starts_with('&') && !after.trim_start_matches(['>', ' ']).starts_with("/dev/")
    };
    let is_in_place =
        |word: &&str| ["-i", "-pi", "--in-place"].iter().any(|it| word.starts_with(it));
    command.contains("<<")
        || command.match_indices('>').any(|(at, _)| is_file(&command[at + 1..]))
        || parts(command).any(|it| is_among("perl sed", it[0]) && it.iter().any(is_in_place))
}

/// Whether it writes a file and runs more, so that a failure need not be that of the writing.
pub(super) fn writes_and_goes_on(command: &str) -> bool {
    writes(command) && parts(command).nth(1).is_some()
}

/// The words that say what it looks at, if it does nothing else.
pub(super) fn looks_at(command: &str) -> Option<Vec<&str>> {
    if writes(command) || command.contains(['$', '`']) {
        return None;
    }
    let only_looks = |words: &Vec<&str>| match words[..] {
        ["git", verb, ..] => is_among(GIT_LOOKERS, verb),
        _ => {
            let acts = |word: &&str| word.starts_with("-exec") || *word == "-delete";
            is_among(LOOKERS, words[0]) && !words.iter().any(acts)
        }
    };
    let parts: Vec<_> = parts(command).filter(|words| !is_among(IDLE, words[0])).collect();
    parts.iter().all(only_looks).then(|| parts.concat())
}

pub(super) fn without_comments(command: &str) -> String {
    // A heredoc's lines are content, whatever they start with.
    if command.contains("<<") {
        return command.into();
    }
    let code = command.lines().filter(|line| !line.trim_start().starts_with('#')).map(|line| {
        let is_unquoted =
            |(at, _): &(usize, &str)| line[..*at].matches(['\'', '"']).count() % 2 == 0;
        line.match_indices(" #").find(is_unquoted).map_or(line, |(at, _)| line[..at].trim_end())
    });
    code.collect::<Vec<_>>().join("\n")
}

pub(super) fn words(command: &str) -> impl Iterator<Item = &str> {
    command
        .split(|c: char| c.is_whitespace() || ";&|'\"".contains(c))
        .filter(|word| !word.is_empty())
}

pub(super) fn sleeps_long(command: &str) -> bool {
    let mut after_sleep =
        words(command).zip(words(command).skip(1)).filter(|(word, _)| *word == "sleep");
    after_sleep.any(|(_, time)| time.parse::<f64>().ok().is_none_or(|seconds| seconds >= 1.0))
}
