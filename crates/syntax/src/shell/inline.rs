//! Interpreters with their program on the line. What it does to files is given as the shell
//! command that does the same, and what it hands to a shell is walked.

use std::collections::HashMap;
use std::ops::Range;

use super::code::{Code, Token};
use super::walk::Walker;
use super::{Args, Mode, Redirection, is_among, unknown};

const REMOVE_TREE: &str = "rmtree remove_tree rm_rf rm_r remove_dir remove_entry \
    remove_entry_secure removeSync emptyDirSync emptyDir rimraf rimrafSync";
const REMOVE: &str = "unlink unlinkSync rm rmSync rm_f rmdirSync";
const WRITE: &str = "writeFile writeFileSync truncate truncateSync file_put_contents writeTextFile";
const SPAWN: &str = "system popen Popen run call check_call check_output getoutput exec execSync \
    spawn spawnSync execFile execFileSync shell_exec";

impl Walker<'_> {
    pub(super) fn interpreter(&mut self, program: &str, argv: &[String]) -> Option<String> {
        let language = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let (inline, valued) = match language {
            "python" | "pypy" => ("c", "c m W X"),
            "node" | "nodejs" | "bun" | "tsx" | "ts-node" | "deno" => {
                ("e eval print", "e r eval print require import input-type")
            }
            "ruby" | "perl" => ("e E", "e E r I M"),
            "php" => ("r", "r d"),
            "Rscript" | "R" | "julia" | "lua" => ("e", "e"),
            "awk" | "gawk" | "mawk" if argv.iter().any(|word| word.contains("system")) => {
                ("", "F v f")
            }
            _ => return None,
        };
        let (args, operands) = Args::leading(argv.get(1..)?, valued);
        if let Some(module) = args.value("m") {
            let at = argv.iter().position(|word| word.ends_with(module))?;
            let inner = [&[module.to_owned()], &argv[at + 1..]].concat();
            return Some(self.via(program, |walker| walker.run(inner)));
        }
        let given: Vec<&str> = args.values(inline).collect();
        let code = match operands.first().map(String::as_str) {
            _ if !given.is_empty() => given.join("\n"),
            Some(code) if args.has("p") || language.ends_with("awk") => code.into(),
            Some("eval") => operands.get(1)?.clone(),
            None | Some("-") => self.scope.input.as_deref()?.into(),
            Some(script) => match self.text_of(script) {
                Some(code) => code,
                // The script stands for the program, as in `python manage.py flush`.
                None if is_among(
                    super::program_name(script),
                    "manage.py artisan console rails rake",
                ) =>
                {
                    return Some(self.via(program, |walker| walker.run(operands.to_vec())));
                }
                None => return None,
            },
        };
        if self.spend(code.len() * 4) {
            self.via(program, |walker| {
                walker.scope.input = None;
                let writes = ["write", "dump", "print", "puts", "save", "stdout"]
                    .iter()
                    .any(|it| code.contains(it));
                Program { code: Code::read(&code), values: HashMap::new(), writes, walker }.walk();
                String::new()
            });
        }
        self.emit(argv.to_vec(), Vec::new(), Some(code));
        Some(unknown(program))
    }
}

struct Program<'a, 'w, 's> {
    code: Code<'a>,
    /// The paths that its variables hold.
    values: HashMap<&'a str, String>,
    /// Whether it seems to put anything into a file.
    writes: bool,
    walker: &'w mut Walker<'s>,
}

impl<'a> Program<'a, '_, '_> {
    fn walk(&mut self) {
        let names: Vec<(usize, &'a str)> = self.code.names().collect();
        // A comprehension names its variable after the call that uses it.
        names.iter().for_each(|&(at, name)| self.bind(at, name));
        for (at, name) in names {
            self.bind(at, name);
            self.call(at, name);
        }
    }

    fn bind(&mut self, at: usize, name: &'a str) {
        let code = &self.code;
        let next = code.tokens.get(at + 1).and_then(Token::name).unwrap_or_default();
        let (name, value) =
            if code.is(at + 1, '=') && !code.is(at + 2, '=') && !code.is(at + 2, '>')
                || is_among(next, "in of")
            {
                (Some(name), code.expression(at + 2))
            } else if is_among(name, "each forEach map") {
                (code.tokens[at + 1..].iter().take(4).find_map(Token::name), code.receiver(at))
            } else {
                return;
            };
        if let Some(name) = name {
            let path = self.path(value).unwrap_or_else(|| unknown(name));
            self.values.insert(name, path);
        }
    }

    fn call(&mut self, at: usize, name: &str) {
        let (arguments, receiver) = (self.code.arguments(at), self.code.receiver(at));
        let owner =
            self.code.tokens[receiver.clone()].iter().rev().find_map(Token::name).unwrap_or("");
        let first = arguments.first().filter(|first| !first.is_empty()).cloned();
        let later =
            arguments.get(1).zip(arguments.last()).map_or(0..0, |(from, to)| from.start..to.end);
        let later = &self.code.tokens[later];
        let is_recursive = later.iter().any(|token| token.name() == Some("recursive"));
        let mode = later.iter().find_map(Token::text).unwrap_or_default();
        let is_opened_to_write = name == "open" && (mode.starts_with('w') || mode == ">");
        let is_positional = first.as_ref().is_some_and(|first| !self.code.is(first.start + 1, '='));
        let on_files = is_among(owner, "os File FileUtils Deno fs fse");
        if is_among(name, REMOVE_TREE)
            || is_among(name, REMOVE)
            || on_files && is_among(name, "remove delete")
        {
            let is_method = name == "unlink" && !is_positional && !receiver.is_empty();
            let Some(target) = (if is_method { Some(receiver) } else { first }) else { return };
            let flag = if is_recursive || is_among(name, REMOVE_TREE) { "-r" } else { "-f" };
            let path = self.path(target).unwrap_or_else(|| unknown("path"));
            self.walker.run(vec!["rm".into(), flag.into(), "--".into(), path]);
        } else if is_among(name, "write_text write_bytes") {
            self.write(name, Some(receiver));
        } else if is_opened_to_write && mode == ">" {
            self.write(name, arguments.get(2).cloned());
        } else if is_opened_to_write || is_among(name, WRITE) || owner == "File" && name == "write"
        {
            self.write(name, first);
        } else if name == "chdir" {
            if let Some(folder) = first.and_then(|first| self.path(first)) {
                self.walker.enter(&folder);
            }
        } else if is_among(name, SPAWN) {
            self.spawn(&arguments);
        }
    }

    fn write(&mut self, name: &str, target: Option<Range<usize>>) {
        if let Some(path) = target.and_then(|target| self.path(target)) {
            let path = self.walker.resolve(&path);
            // A file that is opened and never written to is only emptied.
            let only_empties = name.starts_with("truncate") || name == "open" && !self.writes;
            let argv = if only_empties { Vec::new() } else { vec![name.into()] };
            self.walker.emit(argv, vec![Redirection { mode: Mode::Truncate, path }], None);
        }
    }

    fn spawn(&mut self, arguments: &[Range<usize>]) {
        let is_words = |argument: &&Range<usize>| {
            !self.code.is(argument.start + 1, '=') && !self.code.is(argument.start, '{')
        };
        let tokens =
            arguments.iter().take_while(is_words).flat_map(|it| &self.code.tokens[it.clone()]);
        let word = |token: &Token<'_>| match token {
            Token::Text(text) => Some(text.clone()),
            Token::Name(name) => self.values.get(name).cloned(),
            Token::Mark(_) => None,
        };
        let words: Vec<String> = tokens.filter_map(word).collect();
        if words.first().is_some_and(|first| first.contains(' ')) && self.walker.spend_on(&words) {
            self.walker.run_shell("sh", &words.join(" "), &[]);
        } else {
            self.walker.run(words);
        }
    }

    /// The path that an expression builds, on the guess that its parts are joined in order.
    fn path(&mut self, expression: Range<usize>) -> Option<String> {
        let (mut parts, mut listed): (Vec<String>, _) = (Vec::new(), None);
        let mut is_variable = false;
        for at in expression {
            let is_called = self.code.is(at + 1, '(') || self.code.is(at.wrapping_sub(1), '.');
            let part = match &self.code.tokens[at] {
                Token::Text(text) if is_variable => {
                    Some(self.walker.variable(text).unwrap_or_else(|| unknown(text)))
                }
                Token::Text(text) => Some(match text.strip_prefix('~') {
                    Some(rest) => self.walker.home() + rest,
                    None => text.clone(),
                }),
                Token::Name("home" | "homedir") if is_called => Some(self.walker.home()),
                Token::Name("HOME") => Some(self.walker.home()),
                Token::Name("cwd" | "getcwd" | "pwd" | "__dirname") => {
                    Some(self.walker.scope.folder.to_string())
                }
                Token::Name(
                    "mkdtemp" | "mkdtempSync" | "gettempdir" | "tmpdir" | "mktmpdir" | "tempfile",
                ) => Some("/tmp/tmp.XXXXXXXXXX".into()),
                Token::Name("parent") => Some("..".into()),
                Token::Name("rglob") => Some("**".into()),
                Token::Name(
                    "listdir" | "iterdir" | "scandir" | "readdirSync" | "walk" | "children",
                ) => {
                    listed = Some("*".to_owned());
                    None
                }
                Token::Name(name) if !is_called => self.values.get(name).cloned(),
                _ => None,
            };
            if let Some(name) = self.code.tokens[at].name() {
                is_variable =
                    is_among(name, "environ getenv ENV $ENV") || is_variable && name == "get";
            }
            if !self.walker.spend(part.as_ref().map_or(1, String::len)) {
                return None;
            }
            is_variable &= part.is_none();
            parts.extend(part);
        }
        parts.extend(listed);
        // As in `os.path.join(folder, name)`, where `name` is known by its whole path.
        if let [folder, name] = &parts[..]
            && name.starts_with(folder)
        {
            return parts.pop();
        }
        (!parts.is_empty()).then(|| parts.join("/"))
    }
}
