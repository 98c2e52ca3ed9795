//! Output that someone asked to see, which is never filtered.

use kernel::Agent;
use kernel::message::Message;
use syntax::shell::{self, Command, Mode, Start, is_among};

/// These print what they were asked for, whatever feeds them.
const SHOWERS: &str = "ack ag awk bat column comm curl cut df diff du egrep env fd fgrep gawk grep \
    hexdump jq ls lsof man nm objdump od printenv ps psql readelf rg sort sqlite3 strings tree \
    uniq xxd yq zcat zgrep";
/// These show a file if they are given one, and otherwise pass a log along.
const PAGERS: &str = "cat head less more nl tac tail";
const GIT_SHOWERS: &str = "blame branch cat-file diff format-patch grep log ls-files ls-tree \
    range-diff reflog shortlog show status tag";
const SHOWING_SUBCOMMANDS: &str =
    "describe diff freeze help inspect list ls metadata show tree view";
const SHOWING_FLAGS: &str = "--collect-only --dry-run --help --json --list";

/// The user's latest words.
pub(super) fn request(agent: &Agent) -> String {
    agent.root().state(|state| {
        let latest = state.history.transcript().iter().rev().find_map(|message| match &**message {
            Message::User(message) if message.is_human() => Some(message.text()),
            _ => None,
        });
        latest.unwrap_or_default()
    })
}

/// As in "show me the full test output".
pub(super) fn wants_it_whole(request: &str) -> bool {
    let request = request.to_lowercase();
    let words: Vec<&str> = request.split(|c: char| !c.is_alphanumeric()).collect();
    let asks = |at: usize| {
        let whole = "complete entire full raw unabridged unfiltered untruncated verbatim whole";
        is_among(words[at], whole)
            && words[at + 1..].iter().take(2).any(|word| is_among(word, "log logs output"))
    };
    let chinese = ["完整输出", "完整的输出", "完整日志", "完整的日志", "全部输出", "原始输出"];
    (0..words.len()).any(asks) || chinese.iter().any(|phrase| request.contains(phrase))
}

/// Whether any part of a shell line prints a file, a diff, search hits or a listing.
pub(super) fn shows_content(line: &str) -> bool {
    let start = Start { folder: "/", home: None, root: "/", variable: &|_| None };
    shell::analyse(line, start).commands.iter().any(shows)
}

fn shows(command: &Command) -> bool {
    let files = || command.redirections.iter().filter(|it| !it.path.starts_with("/dev/"));
    if files().any(|it| it.mode != Mode::Read) {
        return false;
    }
    let has_flag = |flags| command.arguments().iter().any(|word| is_among(word, flags));
    let is_operand = |word: &&str| !word.starts_with(['-', '+']) && word.parse::<u64>().is_err();
    let mut operands = command.arguments().iter().map(String::as_str).filter(is_operand);
    let reads_file = files().next().is_some();
    match command.program() {
        "git" => operands.take(3).any(|word| is_among(word, GIT_SHOWERS)),
        "grep" if has_flag("-q --quiet") => false,
        "curl" if has_flag("-o -O --output") => false,
        "find" => !has_flag("-delete -exec"),
        "sed" => !has_flag("-i") && (has_flag("-n") || reads_file || operands.count() > 1),
        program if is_among(program, PAGERS) => reads_file || operands.next().is_some(),
        program => {
            is_among(program, SHOWERS)
                || has_flag(SHOWING_FLAGS)
                || operands.take(2).any(|word| is_among(word, SHOWING_SUBCOMMANDS))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_that_show_something_are_told_from_those_that_log() {
        let showing = "cat a.log|cd src && sed -n 1,900p a.c|tail -n 500 build.log 2>/dev/null|\
            git -C sub --no-pager log -p|make; cat out.txt|rg error|pip list|find . -name '*.c'|\
            bash -c 'head -900 < a'|cargo test -- --list";
        for line in showing.split('|').chain(["make 2>&1 | grep -n warning"]) {
            assert!(shows_content(line), "{line}");
        }
        for line in [
            "./ci.sh",
            "make -j8",
            "cargo test 2>&1 | tee x",
            "npm test | tail -n 300",
            "cat > a.c <<E\nint x;\nE\nmake",
            "sed -i s/a/b/ a.c && env CI=1 make",
            "git clone url && make",
        ] {
            assert!(!shows_content(line), "{line}");
        }
    }

    #[test]
    fn only_a_request_for_the_whole_output_counts() {
        assert!(wants_it_whole("Show me the FULL test output."));
        assert!(wants_it_whole("给我完整的日志"));
        assert!(!wants_it_whole("Run the full suite and fix the output of the parser."));
    }
}
