//! Reading plain prohibitions by rule: "do not edit `vendor/`", "never run `git push`", "不要修改 a.py".
//!
//! A false alarm costs more than a miss. So a sentence counts only if it is an order, the path or
//! command is the whole object of its verb, and it has no condition or exception.

use std::path::Path;

use crate::evidence::prose;

// Words are separated by `|`, and one that starts another comes after it.
const NEGATIONS: &str =
    "do not|don't|don’t|never|must not|mustn't|不要|不得|不许|不准|不能|禁止|严禁|请勿|切勿|别";
const OPENERS: &str =
    "please|you|and|but|also|so|just|请|你|千万|绝对|永远|并且|而且|但是|但|也|且";
const SUBJECTS: &str = "the|these|those|this|they|it|we|i|our|all";
const EDITS: &str =
    "edit|modify|change|touch|alter|overwrite|write to|修改|改动|更改|编辑|改|动|碰";
const DELETES: &str = "delete|remove|删除|删掉";
const RUNS: &str = "run|use|execute|运行|执行|使用|用";
const JOINERS: &str = ",|or|and|nor|ever|、|或者|或|和|以及|去";
const FILLERS: &str = "the|anything|any|files|file|in|under|inside|command|任何|文件|命令";
const FOLDERS: &str = "folders|folder|directories|directory|目录|文件夹";
const TAILS: &str = "files|file|command|at all|again|下面|下|里面|里|中|的|任何|文件|内容|命令";
const CONDITIONS: &str = "if|unless|until|except|without|when|whenever|while|before|after|only|\
    other than|apart from|by hand|manually|directly|yet|如果|若|除非|除了|除外|之前|之后|时|未经|手动|直接";
/// A sentence that opens with one of these holds only somewhere: "On Windows, never run `make`".
const SETTINGS: &str = "for|in|on|during|inside|within|outside|as|once|在|对于";
const PAUSES: &str = ".,;:!—–(。，；：！（";

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Ban {
    /// A path that ends in `/` is a folder.
    Edit(String),
    Delete(String),
    Run(String),
}

impl Ban {
    fn target(&self) -> &str {
        let (Self::Edit(target) | Self::Delete(target) | Self::Run(target)) = self;
        target
    }

    /// As "never run `pytest`" is by "use `uv run pytest`".
    fn is_qualified_by(&self, code: &str) -> bool {
        let target = self.target();
        code != target
            && match self {
                Self::Run(_) => format!(" {code} ").contains(&format!(" {target} ")),
                Self::Edit(_) | Self::Delete(_) => Path::new(code).starts_with(target),
            }
    }

    /// "The tests" does not name `tests/`, but "the tests folder" does.
    pub(super) fn is_named_in(&self, words: &str) -> bool {
        let target = self.target();
        let name = target.trim_end_matches('/');
        words.match_indices(name).any(|(at, _)| {
            let mut rest = &words[at + name.len()..];
            name == target || rest.starts_with(['/', '`']) || take(&mut rest, FOLDERS)
        })
    }
}

pub(super) fn bans(paragraph: &str) -> Vec<Ban> {
    let plain = paragraph.replace("**", "");
    let mut bans = Vec::new();
    for sentence in prose::sentences(&plain).into_iter().filter(|it| !is_conditional(it)) {
        for at in word_starts(sentence) {
            let (before, mut rest) = sentence.split_at(at);
            if take(&mut rest, NEGATIONS) && opens_an_order(before) {
                bans.extend(order(rest).unwrap_or_default());
            }
        }
    }
    let mut others: Vec<_> = plain.split('`').skip(1).step_by(2).map(str::trim).collect();
    others.retain(|code| bans.iter().all(|ban| ban.target() != *code));
    bans.retain(|ban| !others.iter().any(|code| ban.is_qualified_by(code)));
    bans
}

pub(super) fn is_conditional(sentence: &str) -> bool {
    sentence.ends_with(['?', '？'])
        || take(&mut sentence.trim_start_matches('*'), SETTINGS)
        || word_starts(sentence).any(|at| take(&mut &sentence[at..], CONDITIONS))
}

/// Outside code and quotation marks.
fn word_starts(sentence: &str) -> impl Iterator<Item = usize> {
    let (mut is_code, mut is_quoted, mut last) = (false, false, ' ');
    sentence.char_indices().filter_map(move |(at, c)| {
        is_code ^= c == '`';
        is_quoted ^= !is_code && "\"“”「」".contains(c);
        let is_inside = is_in_path(std::mem::replace(&mut last, c)) && c.is_ascii();
        (c.is_alphabetic() && !is_inside && !is_code && !is_quoted).then_some(at)
    })
}

fn is_in_path(c: char) -> bool {
    c.is_ascii_alphanumeric() || "/._-".contains(c)
}

/// Takes one of `words` off the front.
fn take(text: &mut &str, words: &str) -> bool {
    let start = text.trim_start();
    let rest = words.split('|').find_map(|word| {
        let (head, rest) = start.split_at_checked(word.len())?;
        let goes_on = rest.strip_prefix('.').unwrap_or(rest).starts_with(is_in_path)
            && word.ends_with(is_in_path)
            && !rest.starts_with("./");
        (head.eq_ignore_ascii_case(word) && !goes_on).then_some(rest)
    });
    rest.inspect(|rest| *text = rest).is_some()
}

/// "The tests don't touch `db/`" has a subject, and only describes.
fn opens_an_order(before: &str) -> bool {
    let mut clause = before.rsplit(|c| ",;:—，；：".contains(c)).next().unwrap_or_default();
    let last_word = clause.split_whitespace().next_back().unwrap_or_default();
    while take(&mut clause, OPENERS) {}
    let shares_a_subject = matches!(last_word, "and" | "but") && take(&mut { before }, SUBJECTS);
    (clause.trim().is_empty() || last_word == "but") && !shares_a_subject
}

fn order(mut rest: &str) -> Option<Vec<Ban>> {
    let (mut edits, mut deletes, mut runs) = (false, false, false);
    loop {
        match () {
            () if take(&mut rest, EDITS) => edits = true,
            () if take(&mut rest, DELETES) => deletes = true,
            () if take(&mut rest, RUNS) => runs = true,
            () if take(&mut rest, JOINERS) => {}
            () => break,
        }
    }
    let (mut bans, mut after) = (Vec::new(), rest);
    while let Some((mut target, is_code)) = target(&mut rest) {
        if take(&mut rest, FOLDERS) && !target.ends_with('/') {
            target.push('/');
        }
        while take(&mut rest, TAILS) {}
        let is_path = !target.contains(' ') && (is_code || target.contains(['/', '.']));
        bans.push(match () {
            () if edits && is_path => Ban::Edit(target),
            () if deletes && is_path => Ban::Delete(target),
            () if runs && is_code => Ban::Run(target),
            () => {
                break;
            }
        });
        after = rest;
        if !take(&mut rest, JOINERS) {
            break;
        }
        take(&mut rest, JOINERS);
    }
    let is_whole = after.trim_start().chars().next().is_none_or(|next| PAUSES.contains(next));
    is_whole.then_some(bans)
}

/// The next path or command, and whether it is marked as code.
fn target(rest: &mut &str) -> Option<(String, bool)> {
    while take(rest, FILLERS) {}
    let text = rest.trim_start();
    if let Some((code, after)) = text.strip_prefix('`').and_then(|code| code.split_once('`')) {
        *rest = after;
        return (!code.trim().is_empty()).then(|| (code.trim().into(), true));
    }
    let word = text[..text.find(|c| !is_in_path(c)).unwrap_or(text.len())].trim_end_matches('.');
    *rest = &text[word.len()..];
    (!word.is_empty()).then(|| (word.into(), false))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_prohibitions_are_read() {
        let edit = |path: &str| Ban::Edit(path.into());
        for (words, wanted) in [
            ("Do not edit `vendor/`.", vec![edit("vendor/")]),
            ("Tidy the parser, and never touch vendor/.", vec![edit("vendor/")]),
            ("Fix it but don't change the tests directory", vec![edit("tests/")]),
            (
                "**Never** modify or delete a.py, b.py or `c`.",
                vec![edit("a.py"), edit("b.py"), edit("c")],
            ),
            ("Please don't edit files in gen/, they are generated.", vec![edit("gen/")]),
            ("You must not delete data.csv!", vec![Ban::Delete("data.csv".into())]),
            ("Never run `git push`; I do that.", vec![Ban::Run("git push".into())]),
            ("修复解析器，不要修改 vendor 目录下的文件。", vec![edit("vendor/")]),
            ("千万别动`a.py`和b.py", vec![edit("a.py"), edit("b.py")]),
            ("禁止运行 `git push` 命令。", vec![Ban::Run("git push".into())]),
        ] {
            assert_eq!(bans(words), wanted, "{words}");
        }
    }

    #[test]
    fn conditions_descriptions_and_parts_of_files_are_not() {
        for words in [
            "Do not edit `Cargo.lock` by hand.",
            "If CI is red, never run `git push`.",
            "Don't touch src/, except for main.rs.",
            "The tests don't touch `db/`.",
            "These scripts read the config, but never modify `config.yml`.",
            "Do not change `a.py`'s signatures.",
            "Do not change the API in `a.py`.",
            "Never use `unwrap` in tests.",
            "Do not forget to edit `a.py`.",
            "Add the line \"Warning: do not edit gen/.\" to the README.",
            "Why do you never run `make`?",
            "Don't change anything.",
            "For changes to the docs, do not run `cargo test`.",
            "On Windows, never use `make`.",
            "Never run `pytest`; use `uv run pytest`.",
            "Do not run `cargo test`. It is slow, so use `cargo test -p NAME`.",
            "Do not edit `site/`. Pages go in `site/pages/`.",
            "分别修改 a.py 和 b.py。",
            "不要修改 a.py 的接口。",
            "除非我同意，不要运行 `git push`。",
        ] {
            assert_eq!(bans(words), [], "{words}");
        }
    }
}
