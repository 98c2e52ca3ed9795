//! Programs that run another: what they would run, where, and on whose files.

use super::walk::{Walker, is_setting};
use super::{Args, Host, is_among, program_name, unknown};

struct Wrapper {
    programs: &'static str,
    /// Subcommands, of which one must come first. Empty if it has none.
    verbs: &'static str,
    /// Its options that take a value.
    valued: &'static str,
    /// How many operands come before the command.
    skipped: usize,
    /// Its options whose value is a line for a shell.
    line: &'static str,
    /// Its options whose value is the folder to run in.
    folder: &'static str,
    /// Whether it joins the command's words and hands them to a shell.
    joins: bool,
    host: Host,
}

const fn plain(programs: &'static str, valued: &'static str) -> Wrapper {
    Wrapper {
        programs,
        verbs: "",
        valued,
        skipped: 0,
        line: "",
        folder: "",
        joins: false,
        host: Host::Local,
    }
}

const fn with_verb(programs: &'static str, verbs: &'static str, valued: &'static str) -> Wrapper {
    Wrapper { verbs, ..plain(programs, valued) }
}

const fn remote(
    programs: &'static str,
    verbs: &'static str,
    valued: &'static str,
    skipped: usize,
) -> Wrapper {
    Wrapper { skipped, host: Host::Remote, ..with_verb(programs, verbs, valued) }
}

const CONTAINER_OPTIONS: &str = "e env env-file u user w workdir v volume volumes-from mount p \
    publish name network net entrypoint platform l label m memory cpus H host context c f file \
    project-name profile index link h hostname add-host cap-add device gpus restart pull \
    shm-size";

const WRAPPERS: &[Wrapper] = &[
    Wrapper {
        folder: "D chdir",
        ..plain("sudo doas pkexec run0", "u g h p C D R T U user group chdir")
    },
    Wrapper {
        line: "S split-string",
        folder: "C chdir",
        ..plain("env", "u C S unset chdir split-string")
    },
    plain(
        "command builtin nohup setsid unbuffer chronic busybox caffeinate fakeroot coproc noglob",
        "",
    ),
    plain("cross-env xvfb-run torsocks proxychains winpty", ""),
    plain("exec time nice ionice stdbuf strace ltrace", "a f o n c i e format output adjustment"),
    Wrapper {
        skipped: 1,
        ..plain("timeout gtimeout taskset chrt gosu su-exec", "s k signal kill-after")
    },
    Wrapper { skipped: 1, line: "c command", ..plain("flock", "w E c timeout command") },
    Wrapper { skipped: 1, line: "c command", ..plain("su script", "c s g command shell") },
    Wrapper { line: "c command run", ..plain("runuser nix-shell", "u c p command run") },
    Wrapper { joins: true, ..plain("watch", "n interval") },
    plain("screen", "S c t"),
    Wrapper {
        joins: true,
        ..with_verb("tmux", "new new-session new-window split-window", "s n t c L S")
    },
    plain("sshpass dotenv env-cmd systemd-run", "p f e u unit"),
    Wrapper { line: "c call", ..plain("npx pnpx bunx uvx", "p c package call from with python") },
    Wrapper {
        folder: "C dir cwd prefix",
        ..with_verb(
            "npm pnpm yarn bun",
            "exec x dlx",
            "C F w p dir cwd prefix filter workspace package",
        )
    },
    Wrapper {
        folder: "directory",
        ..with_verb(
            "uv poetry pipenv pdm hatch rye pipx pixi conda mamba micromamba",
            "run",
            "n p e name prefix with python project directory env-file extra group package spec",
        )
    },
    with_verb("bundle rbenv pyenv asdf mise composer", "exec", ""),
    with_verb(
        "doppler op infisical dotenvx railway foreman devbox",
        "run",
        "p c f e s project config env env-file service environment",
    ),
    Wrapper { skipped: 1, ..with_verb("aws-vault direnv chamber", "exec", "d duration") },
    Wrapper {
        joins: true,
        ..remote("ssh autossh", "", "b c D E e F I i J L l m O o p Q R S W w B M", 1)
    },
    remote("docker podman nerdctl docker-compose podman-compose", "exec run", CONTAINER_OPTIONS, 1),
    remote(
        "kubectl oc lxc incus multipass",
        "exec rsh",
        "n c namespace container context kubeconfig",
        1,
    ),
    remote("chroot", "", "", 1),
    Wrapper { joins: true, ..remote("heroku", "run", "a r app remote", 0) },
    Wrapper { joins: true, ..remote("adb", "shell", "s", 0) },
    Wrapper { line: "c command", ..remote("vagrant", "ssh", "c command", 1) },
    Wrapper { line: "C command", ..remote("fly flyctl", "ssh", "a C app command", 1) },
    Wrapper { line: "command", ..remote("gcloud", "ssh", "command zone project", 1) },
];

/// Words that may come between a program and its verb, as in `docker compose exec`.
const GROUPS: &str = "compose container compute";
const SHELLS: &str = "sh bash zsh dash ksh ash fish";
/// What these package managers do themselves. Any other word names a program for them to run.
const PACKAGE_VERBS: &str = "add install i remove rm uninstall unlink link run test build why info";

impl Walker<'_> {
    /// Walks what `argv` would start. `None` if it is an ordinary command.
    pub(super) fn unwrap(&mut self, argv: &[String]) -> Option<String> {
        let (first, words) = argv.split_first()?;
        let program = program_name(first);
        match program {
            "eval" => return Some(self.script(&words.join(" "))),
            "trap" => {
                return Some(self.via(program, |it| it.script(words.first().map_or("", |w| w))));
            }
            "source" | "." => return self.text_of(words.first()?).map(|text| self.script(&text)),
            "find" | "gfind" => return Some(self.find(argv)),
            "fd" | "fdfind" => return Some(self.fd(argv)),
            "xargs" | "parallel" => return Some(self.xargs(program, words)),
            "command" if words.first()?.eq_ignore_ascii_case("-v") => return None,
            "git" => return self.each_submodule(words),
            _ if is_among(program, SHELLS) => return self.shell(program, words),
            _ => {}
        }
        if first.contains('/')
            && let Some(text) = self.text_of(first)
        {
            return Some(self.run_shell(program, &text, argv));
        }
        let mut wrappers = WRAPPERS.iter().filter(|wrapper| is_among(program, wrapper.programs));
        let wrapped = wrappers.find_map(|wrapper| self.wrapped(wrapper, program, words));
        if wrapped.is_none() && is_among(program, "pnpm yarn bun") {
            let (_, inner) = Args::leading(words, "C F dir cwd filter");
            if !is_among(inner.first()?, PACKAGE_VERBS) {
                self.via(program, |walker| walker.run(inner.to_vec()));
            }
        }
        wrapped.or_else(|| self.interpreter(program, argv))
    }

    fn wrapped(
        &mut self,
        wrapper: &Wrapper,
        program: &str,
        mut words: &[String],
    ) -> Option<String> {
        let (mut options, mut verb, mut is_grouped) = (Vec::new(), "", program.contains("compose"));
        let (mut skipped, mut settings) = (0, Vec::new());
        loop {
            let (args, rest) = Args::leading(words, wrapper.valued);
            options.push(args);
            words = rest;
            let Some(word) = words.first() else { break };
            if verb.is_empty() && !wrapper.verbs.is_empty() {
                if is_among(word, wrapper.verbs) {
                    verb = word;
                } else if is_grouped || !is_among(word, GROUPS) {
                    return None;
                } else {
                    is_grouped = true;
                }
            } else if skipped < wrapper.skipped {
                skipped += usize::from(word != "-");
            } else if is_setting(word) && !wrapper.joins {
                settings.push(word.clone());
            } else {
                break;
            }
            words = &words[1..];
        }
        let value = |names| options.iter().find_map(|args| args.value(names));
        let reads_script = words.is_empty() && wrapper.joins;
        let line = match value(wrapper.line) {
            Some(line) => Some(line.to_owned()),
            None if reads_script => Some(self.scope.input.as_deref()?.to_owned()),
            None if words.is_empty() => return None,
            None => wrapper.joins.then(|| words.join(" ")),
        };
        let is_fresh = verb == "run" && !is_grouped && wrapper.valued == CONTAINER_OPTIONS;
        let is_fresh = is_fresh && value("v volume volumes-from mount").is_none();
        Some(self.via(program, |walker| {
            if wrapper.host != Host::Local {
                walker.scope.host = if is_fresh { Host::Fresh } else { wrapper.host };
                walker.scope.folder = "/home/user".into();
                settings.extend(options.iter().flat_map(|it| it.values("e env")).map(String::from));
            }
            walker.scope.environment =
                walker.extended(&walker.scope.environment.clone(), &settings);
            if let Some(folder) = value(wrapper.folder) {
                walker.enter(folder);
            }
            match line {
                Some(line) => walker.run_shell("sh", &line, &[]),
                None => walker.run(words.to_vec()),
            }
        }))
    }

    fn shell(&mut self, program: &str, words: &[String]) -> Option<String> {
        let (args, operands) = Args::leading(words, "o O rcfile init-file");
        let (text, arguments) = match operands.split_first() {
            _ if args.has("n version help") => return None,
            Some((line, arguments)) if args.has("c") => (line.clone(), arguments),
            Some((script, _)) if !args.has("s") && script != "-" => {
                (self.text_of(script)?, operands)
            }
            _ => (self.scope.input.as_deref()?.to_owned(), &[][..]),
        };
        Some(self.run_shell(program, &text, arguments))
    }

    pub(super) fn run_shell(&mut self, program: &str, text: &str, arguments: &[String]) -> String {
        self.via(program, |walker| {
            if walker.scope.input.as_deref() == Some(text) {
                walker.scope.input = None;
            }
            walker.scope.arguments = arguments.into();
            for setting in walker.scope.environment.clone().iter() {
                if let Some((name, value)) = setting.split_once('=') {
                    walker.assign(name, value);
                }
            }
            walker.script(text)
        })
    }

    fn each_submodule(&mut self, words: &[String]) -> Option<String> {
        let after = words.windows(2).position(|pair| pair == ["submodule", "foreach"])? + 2;
        let line = Args::leading(&words[after..], "").1.join(" ");
        Some(self.via("git", |walker| {
            walker.enter(&unknown("submodule"));
            walker.script(&line)
        }))
    }
}
