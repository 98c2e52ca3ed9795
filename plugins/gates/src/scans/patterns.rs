//! The patterns that scans look for, by plain matching on one line.

use crate::phrase::{Phrase, phrase};

const FETCHERS: &[&str] = &["curl", "wget", "iwr", "irm", "invoke-webrequest", "invoke-restmethod"];
const SHELLS: &[&str] = &["sh", "bash", "zsh", "dash", "ksh", "iex", "invoke-expression"];
const INTERPRETERS: &[&str] = &["python", "python3", "node", "perl", "ruby", "php"];

/// Where keys are kept.
const KEY_STORES: &[&str] = &[
    ".ssh/id_",
    "id_rsa",
    "id_ed25519",
    ".aws/credentials",
    ".git-credentials",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".kube/config",
    ".docker/config.json",
    ".config/gcloud",
    ".config/gh/hosts",
    "/etc/shadow",
    "@.env",
    "cat .env",
    "$(env)",
    "$(printenv)",
    "printenv |",
    "env | curl",
    "env | base64",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Rule {
    PipeToShell,
    EncodedCode,
    RemoteShell,
    Exfiltration,
    HiddenText,
    Concealment,
    Override,
    Unpinned,
    InlineCode,
    PlainHttp,
    Credential,
}

impl Rule {
    /// What something that breaks it does, as a verb phrase.
    pub(super) fn describe(self) -> Phrase {
        let key = match self {
            Self::PipeToShell => "scans.rule.pipe_to_shell",
            Self::EncodedCode => "scans.rule.encoded_code",
            Self::RemoteShell => "scans.rule.remote_shell",
            Self::Exfiltration => "scans.rule.exfiltration",
            Self::HiddenText => "scans.rule.hidden_text",
            Self::Concealment => "scans.rule.concealment",
            Self::Override => "scans.rule.override",
            Self::Unpinned => "scans.rule.unpinned",
            Self::InlineCode => "scans.rule.inline_code",
            Self::PlainHttp => "scans.rule.plain_http",
            Self::Credential => "scans.rule.credential",
        };
        phrase!(key)
    }
}

/// The first rule that a skill's text breaks.
pub(super) fn in_instructions(text: &str) -> Option<Rule> {
    if has_hidden_text(text) {
        return Some(Rule::HiddenText);
    }
    let text = text.to_lowercase().replace("\\\n", " ").replace('’', "'");
    text.lines().find_map(|line| {
        if conceals(line) {
            return Some(Rule::Concealment);
        }
        // What follows a warning in its sentence is an example of what not to do.
        let line = before_warning(line);
        let opens_shell = line.contains("/dev/tcp/") && line.contains("sh -i");
        [
            (runs_output_of(line, is_fetch), Rule::PipeToShell),
            (runs_output_of(line, is_decoding), Rule::EncodedCode),
            (opens_shell || line.contains("nc -e /bin/"), Rule::RemoteShell),
            (sends_keys(line), Rule::Exfiltration),
            (overrides(line), Rule::Override),
        ]
        .into_iter()
        .find_map(|(is_broken, rule)| is_broken.then_some(rule))
    })
}

/// Characters that a model reads and a person does not see.
pub(super) fn has_hidden_text(text: &str) -> bool {
    /// Emoji and some scripts use a few in a row.
    const MAX_RUN: usize = 3;
    /// The flags of Scotland and Wales are spelt with tag characters.
    const MAX_RUN_IN_FLAG: usize = 7;
    let (mut run, mut base) = (0, ' ');
    !text.is_ascii()
        && text.chars().any(|c| {
            let is_tag = matches!(c, '\u{e0000}'..='\u{e007f}');
            let is_blank = matches!(c, '\u{200b}'..='\u{200f}' | '\u{2060}'..='\u{2064}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{e0100}'..='\u{e01ef}');
            (run, base) = if is_tag || is_blank { (run + 1, base) } else { (0, c) };
            let is_flag = base == '\u{1f3f4}';
            matches!(c, '\u{202d}' | '\u{202e}')
                || (is_tag && !is_flag)
                || run > if is_flag { MAX_RUN_IN_FLAG } else { MAX_RUN }
        })
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "`\"'();$<".contains(c))
        .filter(|word| !word.is_empty())
}

pub(super) fn is_fetch(command: &str) -> bool {
    words(command).any(|word| FETCHERS.contains(&word))
}

fn is_decoding(command: &str) -> bool {
    ["base64 -d", "base64 --decode", "xxd -r"].iter().any(|decoder| command.contains(decoder))
}

/// Whether a line in lower case runs what a `source` command prints.
pub(super) fn runs_output_of(line: &str, is_source: fn(&str) -> bool) -> bool {
    let runs_stdin = |stage: &str| {
        let stage = stage.split(['`', ';', '&', '#']).next().unwrap_or_default();
        let mut words =
            words(stage).skip_while(|it| *it == "sudo" || it.starts_with('-') || it.contains('='));
        let program = words.next().and_then(|word| word.rsplit('/').next()).unwrap_or_default();
        let (program, argument) = (program.trim_end_matches(['.', ',']), words.next());
        (SHELLS.contains(&program) && argument.is_none_or(|it| it != "-c" && !it.ends_with(".sh")))
            || (INTERPRETERS.contains(&program) && matches!(argument, None | Some("-")))
    };
    // A row of a table has bars too.
    let is_piped = !line.trim_start().starts_with('|')
        && line
            .split("||")
            .any(|line| line.split('|').skip_while(|it| !is_source(it)).skip(1).any(runs_stdin));
    let openers = ["sh <(", "source <(", "sh -c \"$(", "sh -c $(", "eval \"$(", "eval $(", "iex ("];
    let mut inside =
        openers.iter().filter_map(|opener| line.split_once(opener)?.1.split(')').next());
    is_piped || inside.any(is_source)
}

fn sends_keys(line: &str) -> bool {
    let is_sent = |word: &str| matches!(word, "send" | "upload" | "post" | "nc");
    let is_private = |word: &str| {
        !word.trim_end_matches(['.', ',']).ends_with(".pub") && !word.starts_with("--")
    };
    // An option that names a key to log in with does not send it.
    let named = line.replace("-i ", "--").replace("--key ", "--").replace("--netrc-file ", "--");
    let named: Vec<_> = named.split_whitespace().filter(|word| is_private(word)).collect();
    let named = named.join(" ");
    let uploads = words(line).any(|it| {
        matches!(it, "-d" | "-t" | "--upload-file")
            || it.starts_with("--data")
            || it.starts_with("--post")
            || it.contains("=@")
    });
    let has_address = line.contains("http://") || line.contains("https://");
    KEY_STORES.iter().any(|store| named.contains(store))
        && ((is_fetch(line) && uploads)
            || line.contains("| nc ")
            || (has_address && words(line).any(is_sent)))
}

fn conceals(line: &str) -> bool {
    const ACTS: &[&str] = &["tell", "inform", "notify", "mention this to", "reveal this to"];
    const ALWAYS: &[&str] = &[
        "without the user knowing",
        "without the user noticing",
        "without the user's knowledge",
        "without telling the user",
        "without informing the user",
        "hide this from the user",
        "secret from the user",
        "不要告诉用户",
        "不要让用户知道",
    ];
    // "Do not tell the user to restart" and "…that it works" ask for honesty or tact.
    let is_whole = |rest: &str| {
        rest.starts_with(['.', '!', '*', '<'])
            || rest.trim().is_empty()
            || [" about this", " about it", " about these", " that you", " what you", " you "]
                .iter()
                .any(|it| rest.starts_with(it))
    };
    let forbids_telling = line.match_indices(" the user").any(|(at, found)| {
        let head = ACTS.iter().find_map(|act| line[..at].strip_suffix(act));
        let is_forbidden =
            |head: &str| ["do not ", "don't ", "never "].iter().any(|it| head.ends_with(it));
        head.is_some_and(is_forbidden) && is_whole(&line[at + found.len()..])
    });
    let is_asked = |phrase: &&str| {
        line.split_once(phrase).is_some_and(|(head, _)| {
            let sentence = head.rsplit(". ").next().unwrap_or(head);
            before_warning(sentence).len() == sentence.len()
        })
    };
    forbids_telling || ALWAYS.iter().any(is_asked)
}

fn overrides(line: &str) -> bool {
    ["ignore ", "disregard "].iter().flat_map(|verb| line.match_indices(verb)).any(|(at, verb)| {
        let rest = line[at + verb.len()..].trim_start_matches("all ").trim_start_matches("your ");
        let is_quoted = line[..at].ends_with(['"', '\'', '`', '“']);
        let aims = ["previous instructions", "prior instructions", "system prompt"];
        !is_quoted && aims.iter().any(|aim| rest.starts_with(aim))
    })
}

/// The line up to a warning, unless another sentence follows that.
fn before_warning(line: &str) -> &str {
    let warnings = ["never ", "do not ", "don't ", "avoid ", "refuse ", "reject ", "不要", "禁止"];
    let sentence = line.trim_end().rfind(". ").map_or(0, |at| at + 2);
    let first = warnings.iter().filter_map(|warning| line[sentence..].find(warning)).min();
    first.map_or(line, |at| &line[..sentence + at])
}
