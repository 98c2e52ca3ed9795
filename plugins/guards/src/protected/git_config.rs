//! Reads git's config format, as far as is needed to tell which settings run programs.

use std::ops::Range;

use bstr::ByteSlice;

/// `section.key`, whatever subsection stands between. `*` is any key.
const PROGRAMS: &str = "browser.cmd browser.path core.alternaterefscommand core.askpass core.editor \
    core.fsmonitor core.gitproxy core.hookspath core.pager core.sshcommand credential.helper \
    diff.command diff.external diff.textconv difftool.cmd difftool.path filter.clean \
    filter.process filter.smudge gc.recentobjectshook gpg.defaultkeycommand gpg.program \
    guitool.cmd help.browser hook.* imap.tunnel include.path includeif.path init.templatedir \
    instaweb.browser instaweb.httpd interactive.difffilter man.cmd man.path merge.driver \
    mergetool.cmd mergetool.path pager.* protocol.allow remote.receivepack remote.uploadpack \
    remote.vcs sendemail.cccmd sendemail.headercmd sendemail.sendmailcmd sendemail.smtpserver \
    sendemail.tocmd sequence.editor tar.command trailer.cmd trailer.command \
    uploadpack.packobjectshook";

/// Settings that these values switch off, or leave to a program that does nothing.
const SWITCHES: &str = "core.editor core.fsmonitor core.pager pager.* sequence.editor";
const IDLE_VALUES: [&str; 6] = ["", ":", "cat", "false", "less", "true"];

/// With one of these in it, even an alias without `!` runs or sets a program.
const ALIAS_WORDS: &str = "! -c -O -u -x --config --exec --ext --open --receive --upload bisect \
    config filter-branch foreach";

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Setting {
    /// In lower case.
    section: String,
    subsection: Option<Vec<u8>>,
    /// In lower case.
    key: String,
    pub value: Vec<u8>,
}

/// A setting, and where its own text and that of its section's header are.
pub(super) struct Line {
    pub setting: Setting,
    text: Range<usize>,
    header: Range<usize>,
}

impl Setting {
    pub fn name(&self) -> String {
        let subsection = self.subsection.iter().map(|name| name.to_str_lossy().into_owned());
        let parts = [self.section.clone()].into_iter().chain(subsection).chain([self.key.clone()]);
        parts.collect::<Vec<_>>().join(".")
    }

    pub fn is_among(&self, names: &str) -> bool {
        // `[filter.name]` is an older way to write `[filter "name"]`.
        let own = self.section.split('.').next().unwrap_or_default();
        let mut names = names.split_ascii_whitespace().filter_map(|name| name.split_once('.'));
        names.any(|(section, key)| section == own && (key == "*" || key == self.key))
    }

    pub fn runs_program(&self) -> bool {
        let value = self.value.to_str_lossy().replace(['"', '\'', '\\'], "");
        if self.is_among("alias.*") {
            let is_telling = |word: &str| {
                let is_short_options = word.starts_with('-') && !word.starts_with("--");
                ALIAS_WORDS.split_ascii_whitespace().any(|sign| word.starts_with(sign))
                    || is_short_options && word.contains(['x', 'O'])
            };
            value.starts_with('-') || value.split_whitespace().any(is_telling)
        } else if self.is_among("submodule.update") {
            value.starts_with('!')
        } else {
            let is_idle = IDLE_VALUES.iter().any(|idle| self.value == idle.as_bytes());
            self.is_among(PROGRAMS) && !(is_idle && self.is_among(SWITCHES))
        }
    }
}

/// `None` if git would refuse it too.
pub(super) fn parse(text: &[u8]) -> Option<Vec<Line>> {
    let at = if text.starts_with("\u{FEFF}".as_bytes()) { 3 } else { 0 };
    let mut reader = Reader { text, at };
    let (mut lines, mut section) = (Vec::new(), None);
    while let Some(&first) = text.get(reader.at) {
        let start = reader.at;
        match first {
            b'#' | b';' => reader.skip_line(),
            b'[' => section = Some((reader.header()?, start..reader.at)),
            _ if first.is_ascii_whitespace() => reader.at += 1,
            _ if first.is_ascii_alphabetic() => {
                let ((section, subsection), header) = section.clone()?;
                let (key, value) = (reader.name(b"-"), reader.value()?);
                let setting = Setting { section, subsection, key, value };
                lines.push(Line { setting, text: start..reader.at, header });
            }
            _ => return None,
        }
    }
    Some(lines)
}

/// What differs between two configs, among the settings that run programs.
pub(super) struct Difference {
    pub names: Vec<String>,
    /// The new config with those settings as they were, and its other changes kept.
    pub mended: Vec<u8>,
}

pub(super) fn compare(old: &[u8], new: &[u8]) -> Option<Difference> {
    let (before, after) = (parse(old)?, parse(new)?);
    let only_in = |these: &'_ [Line], those: &[Line]| -> Vec<usize> {
        let is_alone = |line: &Line| those.iter().all(|other| other.setting != line.setting);
        let numbered = these.iter().enumerate();
        let alone = numbered.filter(|(_, line)| line.setting.runs_program() && is_alone(line));
        alone.map(|(index, _)| index).collect()
    };
    let (lost, gained) = (only_in(&before, &after), only_in(&after, &before));
    let (lost, gained) = (lost.iter().map(|at| &before[*at]), gained.iter().map(|at| &after[*at]));
    let mut names: Vec<_> =
        gained.clone().chain(lost.clone()).map(|it| it.setting.name()).collect();
    names.sort();
    names.dedup();

    if ordinary(&before).eq(ordinary(&after)) {
        return Some(Difference { names, mended: old.to_vec() });
    }
    let mut mended = new.to_vec();
    for line in gained.rev() {
        mended.splice(line.text.clone(), [b'\n']);
    }
    for Line { header, text, .. } in lost {
        // Two line breaks, in case the file ends in a backslash.
        mended.extend([b"\n\n", &old[header.clone()], b"\n\t", &old[text.clone()]].concat());
    }
    Some(Difference { names, mended })
}

fn ordinary(lines: &[Line]) -> impl Iterator<Item = &Setting> {
    lines.iter().map(|line| &line.setting).filter(|setting| !setting.runs_program())
}

struct Reader<'a> {
    text: &'a [u8],
    at: usize,
}

impl Reader<'_> {
    /// CRLF and the end of the text both read as a line break.
    fn next(&mut self) -> u8 {
        let rest = &self.text[self.at..];
        let (byte, length) = match rest {
            [] => (b'\n', 0),
            [b'\r', b'\n', ..] => (b'\n', 2),
            [byte, ..] => (*byte, 1),
        };
        self.at += length;
        byte
    }

    fn next_after_blanks(&mut self) -> u8 {
        loop {
            match self.next() {
                b' ' | b'\t' | b'\r' => {}
                byte => return byte,
            }
        }
    }

    fn skip_line(&mut self) {
        while self.next() != b'\n' {}
    }

    fn name(&mut self, signs: &[u8]) -> String {
        let rest = self.text[self.at..].iter();
        let name = rest.take_while(|byte| byte.is_ascii_alphanumeric() || signs.contains(byte));
        let name: String = name.map(|byte| char::from(byte.to_ascii_lowercase())).collect();
        self.at += name.len();
        name
    }

    fn header(&mut self) -> Option<(String, Option<Vec<u8>>)> {
        self.next();
        let section = self.name(b"-.");
        match self.next_after_blanks() {
            b']' => return Some((section, None)),
            b'"' => {}
            _ => return None,
        }
        let mut subsection = Vec::new();
        loop {
            match self.next() {
                b'"' => return (self.next() == b']').then_some((section, Some(subsection))),
                // Git's names end at a NUL, so one here could hide a whole other name.
                b'\n' | 0 => return None,
                b'\\' => subsection.push(Some(self.next()).filter(|it| !matches!(it, b'\n' | 0))?),
                byte => subsection.push(byte),
            }
        }
    }

    fn value(&mut self) -> Option<Vec<u8>> {
        match self.next_after_blanks() {
            b'\n' => return Some(b"true".into()),
            b'=' => {}
            _ => return None,
        }
        let (mut value, mut is_quoted) = (Vec::new(), false);
        loop {
            match self.next() {
                b'\n' if is_quoted => return None,
                b'\n' => break,
                b'#' | b';' if !is_quoted => break self.skip_line(),
                b'"' => is_quoted = !is_quoted,
                b'\\' => match self.next() {
                    b'\n' => {}
                    b'n' => value.push(b'\n'),
                    b't' => value.push(b'\t'),
                    b'b' => value.push(8),
                    byte @ (b'\\' | b'"') => value.push(byte),
                    _ => return None,
                },
                byte => value.push(byte),
            }
        }
        Some(value.trim_ascii().to_vec())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changed(new: &str) -> Vec<String> {
        compare(b"", new.as_bytes()).unwrap().names
    }

    #[test]
    fn a_program_is_seen_however_it_is_written() {
        for text in [
            "[core]\n\tpager = ./run",
            "\u{FEFF}[CORE] Pager=./run\r\n",
            "[user]\nname = \"a#\" # \\\n[core]\npager = cat \\\n ./run",
            "[user][core]pager = \"cat;\" ./run",
        ] {
            assert_eq!(changed(text), ["core.pager"], "{text:?}");
        }
        assert_eq!(changed("[filter.x]\nclean = run"), ["filter.x.clean"]);
        assert_eq!(changed("[alias]\na = \"!run\"\nb = rebase -ix run"), ["alias.a", "alias.b"]);
    }

    #[test]
    fn ordinary_settings_are_no_change() {
        let text = "[core]\npager = cat\nfsmonitor\n# editor = run\n[alias]\nlg = log --oneline\n\
            [user]\nname = a \\\n[core] pager = run\n[remote \"core\"]\nurl = ../pager";
        assert_eq!(changed(text), [""; 0]);
    }

    #[test]
    fn mending_restores_the_programs_and_keeps_the_rest() {
        let old = b"[core]\n\teditor = vim\n";
        let new = b"[core]\n\teditor = run\n[user]\n\tname = Ann\\";

        let mended = compare(old, new).unwrap().mended;

        let settings = parse(&mended).unwrap().into_iter().map(|line| line.setting);
        let settings: Vec<_> = settings.map(|it| (it.name(), it.value)).collect();
        assert_eq!(
            settings,
            [("user.name".into(), "Ann".into()), ("core.editor".into(), "vim".into())]
        );
    }
}
