//! What a command would print, as far as its words tell. Lists of files come out as patterns.

use super::lex::unescape;
use super::walk::Walker;
use super::{Args, is_among, program_name, unknown};

impl Walker<'_> {
    pub(super) fn output(&mut self, argv: &[String]) -> String {
        let Some((program, words)) = argv.split_first() else { return String::new() };
        let program = program_name(program);
        let opaque = || unknown(&argv[..argv.len().min(3)].join(" ")) + "\n";
        let operands = |valued| Args::parse(words, valued).operands;
        let input = self.scope.input.clone().filter(|input| self.spend(input.len()));
        let lines: Vec<String> = match program {
            "cd" | "pushd" | "popd" | ":" | "true" | "read" | "set" => return String::new(),
            "echo" => {
                let flags = words.iter().take_while(|word| is_among(word, "-n -e -ne -en")).count();
                let (flags, text) = (&words[..flags], words[flags..].join(" "));
                vec![if flags.iter().any(|flag| flag.contains('e')) {
                    unescape(&text)
                } else {
                    text
                }]
            }
            "printf" => return self.printf(words),
            "pwd" => vec![self.scope.folder.to_string()],
            "mktemp" => vec!["/tmp/tmp.XXXXXXXXXX".into()],
            "realpath" | "readlink" => operands("").iter().map(|it| self.resolve(it)).collect(),
            "dirname" => operands("").iter().map(|it| self.resolve(&format!("{it}/.."))).collect(),
            "basename" => operands("").iter().take(1).map(|it| program_name(it).into()).collect(),
            "ls" => {
                let args = Args::parse(words, "I ignore");
                let is_listed = |path: &str| args.has("d") || path.contains(['*', '?']);
                let inside =
                    |path: &&str| format!("{path}{}", if is_listed(path) { "" } else { "/*" });
                let paths = if args.operands.is_empty() { &["."][..] } else { &args.operands };
                paths.iter().map(inside).collect()
            }
            "git" => match &operands("C x exclude")[..] {
                ["rev-parse"] if words.iter().any(|word| word == "--show-toplevel") => {
                    vec![self.start.root.into()]
                }
                ["ls-files", ..] if Args::parse(words, "").has("d deleted") => Vec::new(),
                ["ls-files" | "status"] | ["diff", ..] => vec!["**/*".into()],
                ["ls-files", paths @ ..] => paths.iter().map(|path| format!("**/{path}")).collect(),
                _ => return opaque(),
            },
            "cat" if !operands("").iter().all(|it| *it == "-") => {
                let text = |path: &&str| self.text_of(path).unwrap_or_else(opaque);
                return operands("").iter().map(text).collect();
            }
            "tee" => {
                for path in operands("") {
                    let path = self.resolve(path);
                    self.written.insert(path, input.clone().unwrap_or_default());
                }
                return input.as_deref().unwrap_or_default().into();
            }
            "grep" | "egrep" | "rg" => {
                match grep(&Args::parse(words, "e include g glob"), input.as_deref()) {
                    Some(lines) => lines,
                    None => return opaque(),
                }
            }
            _ if is_among(
                program,
                "cat sort uniq head tail tac tr sed awk cut shuf envsubst pv",
            ) =>
            {
                return input.as_deref().map_or_else(opaque, String::from);
            }
            _ => return opaque(),
        };
        lines.iter().flat_map(|line| [line, "\n"]).collect()
    }

    /// The text of a file that the line itself wrote.
    pub(super) fn text_of(&mut self, path: &str) -> Option<String> {
        let path = self.resolve(path);
        let text = self.written.get(&path)?.clone();
        self.spend(text.len()).then(|| text.to_string())
    }

    fn printf(&mut self, words: &[String]) -> String {
        let Some((format, mut values)) = words.split_first() else { return String::new() };
        let (format, mut text) = (unescape(format), String::new());
        while self.spend(format.len()) {
            let mut parts = format.split('%');
            text.extend(parts.next());
            for part in parts {
                text.extend(values.split_off_first().map(String::as_str));
                text.extend(part.split_once(char::is_alphabetic).map(|(_, rest)| rest));
            }
            if values.is_empty() || !format.contains('%') {
                break;
            }
        }
        text
    }
}

fn grep(args: &Args<'_>, input: Option<&str>) -> Option<Vec<String>> {
    if args.has("l L files-with-matches") {
        let name = args.value("include g glob").filter(|name| name.len() < 64).unwrap_or("*");
        let roots = args.operands.get(1..).filter(|roots| !roots.is_empty()).unwrap_or(&["."]);
        let below = |root: &&str| match root.contains('*') {
            true => (*root).into(),
            false => format!("{root}/**/{name}"),
        };
        return Some(roots.iter().map(below).collect());
    }
    // A plain word narrows a list of files to the names that hold it.
    let wanted =
        args.operands.first().filter(|word| word.len() < 64 && !args.has("v invert-match"));
    let wanted = wanted.map(|word| word.replace(['\\', '^', '$'], ""));
    let wanted =
        wanted.filter(|word| word.chars().all(|c| c.is_alphanumeric() || "._-".contains(c)));
    let narrow = |line: &str| match &wanted {
        Some(word) if line.ends_with('*') => format!("{line}{word}*"),
        _ => line.into(),
    };
    Some(input?.lines().map(narrow).collect())
}
