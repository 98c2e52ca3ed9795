use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

fn analysed(line: &str) -> Analysis {
    analyse(line, Start { folder: "/w", home: Some("/h"), root: "/w", variable: &|_| None })
}

/// Each `rm` that the line would run, as its operands resolved.
fn removed(line: &str) -> String {
    let commands = analysed(line).commands;
    let removals = commands.iter().filter(|command| command.program() == "rm");
    let paths = removals.flat_map(|rm| {
        Args::parse(rm.arguments(), "").operands.into_iter().map(|path| rm.resolve(path))
    });
    paths.collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_removes(cases: &[(&str, &str)]) {
    let found: Vec<_> = cases.iter().map(|(line, wanted)| (line, removed(line), wanted)).collect();
    let wrong: Vec<_> = found.iter().filter(|(_, found, wanted)| found != *wanted).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn folders_are_followed() {
    assert_removes(&[
        ("cd a && cd ../b; rm x", "/w/b/x"),
        ("(cd a; rm x); rm y", "/w/a/x /w/y"),
        ("( ( cd; rm x ) )", "/h/x"),
        ("pushd /p; rm x; popd; rm y", "/p/x /w/y"),
        ("cd a; cd -; rm x", "/w/x"),
        ("cd a || cd /; rm x", "/w/a/x"),
        ("cd a | true; rm x", "/w/x"),
        ("cd $NOWHERE; rm x", "⟨NOWHERE⟩/x"),
        ("env -C sub rm x", "/w/sub/x"),
    ]);
}

#[test]
fn words_are_expanded() {
    assert_removes(&[
        ("a='x y'; rm $a \"$a\"", "/w/x /w/y /w/x y"),
        ("export d=~/p; rm ${d}/q '~' ~", "/h/p/q /w/~ /h"),
        ("rm {a,b{1,2}}.c '{d,e}'", "/w/a.c /w/b1.c /w/a.c /w/b2.c /w/{d,e}"),
        ("rm ${none:-x} $(dirname /p/q) `pwd`/z", "/w/x /p /w/z"),
        ("all=(a 'b c'); rm \"${all[@]}\"", "/w/a /w/b c"),
        ("f=a.txt; rm ${f%.txt}.o $((1 + 2))", "/w/a.o /w/1"),
    ]);
}

#[test]
fn compound_commands_and_functions_are_entered() {
    assert_removes(&[
        ("for d in a b; do rm $d; done", "/w/a /w/b"),
        ("for ((i = 0; i < 2; i++)); do rm x; done", "/w/x"),
        ("if [[ a > b && -d c ]]; then rm x; else rm y; fi", "/w/x /w/y"),
        ("echo $(case $a in p|q) rm x;; *) rm y;; esac)", "/w/x /w/y"),
        ("drop() { rm \"$1\"; drop again; }; drop x", "/w/x"),
        ("function unused { rm x; }", ""),
        ("while read -r f; do rm \"$f\"; done < <(ls sub)", "/w/sub/*"),
    ]);
}

#[test]
fn wrappers_shells_and_interpreters_are_seen_through() {
    assert_removes(&[
        ("sudo -u me A=1 timeout -k 1 5 nice -n 3 /bin/rm x", "/w/x"),
        ("bash -euo pipefail -c 'rm \"$1\"' _ x", "/w/x"),
        ("echo 'rm x' | sh; bash <<< 'rm y'; eval rm z", "/w/x /w/y /w/z"),
        ("cat > go.sh <<'E'\nrm x\nE\nsh go.sh", "/w/x"),
        ("ssh -p 22 box 'cd /srv && rm x'", "/srv/x"),
        ("docker compose -f c.yml exec -T db rm /x", "/x"),
        ("find a -name '*.o' -not -name keep.o -delete", "/w/a/**/*.o"),
        ("find . -path ./v -prune -o -name '*.c' -print0 | xargs -0 -I% rm %", "/w/**/*.c"),
        ("find . -type d -empty -exec rm -r {} +", ""),
        ("python3 -c \"import shutil as s; p = Path.home() / 'a'; s.rmtree(p)\"", "/h/a"),
        ("python - <<E\nfor f in Path('a').glob('*.c'):\n  f.unlink()\nE", "/w/a/*.c"),
        ("node -e 'require(\"child_process\").execSync(\"rm x\")'", "/w/x"),
        ("perl -e 'unlink \"x\"'; ruby -e 'FileUtils.rm_rf(\"y\")'", "/w/x /w/y"),
    ]);
}

#[test]
fn text_that_only_mentions_a_command_runs_nothing() {
    assert_removes(&[
        ("echo rm x # ; rm y", ""),
        ("git commit -m \"$(cat <<'E'\nDon't (ever\nrm x\nE\n)\"; rm y", "/w/y"),
        ("cat <<'E'\n$(rm x)\nE\ncat <<E\n$(rm y)\nE", "/w/y"),
        ("python -c 'print(\"shutil.rmtree(x)\")  # os.remove(y)'", ""),
        ("command -v rm x", ""),
    ]);
}

#[test]
fn invalid_shell_is_still_split_into_commands() {
    let line = "if true; then rm x; done ); git commit -m 'rm y";

    assert!(analysed(line).is_guessed);
    assert_eq!(removed(line), "/w/x");
}

#[test]
fn a_command_has_its_redirections_input_and_wrappers() {
    let wanted = Command {
        argv: vec!["psql".into()],
        folder: "/w".into(),
        redirections: vec![Redirection { mode: Mode::Append, path: "/w/out".into() }],
        input: Some("select 1\n".into()),
        environment: vec!["A=b".into()],
        via: vec!["sudo".into()],
        ..Command::default()
    };

    assert_eq!(analysed("echo select 1 | A=b sudo psql >> out 2>&1").commands[1], wanted);
}

#[test]
fn what_nests_or_multiplies_without_end_is_cut_short() {
    let doubling = format!("a=xx; {}", "a=$a$a; ".repeat(60));
    let loops =
        format!("{}rm x;{}", "for a in 1 2 3 4 5 6 7 8; do ".repeat(12), " done;".repeat(12));
    let deep =
        ["$(", "${a:-", "\"$(", "eval ", "sudo ", "a=(", "<(", "{a,b}"].map(|it| it.repeat(20_000));

    for line in deep.iter().chain([&doubling, &loops]) {
        assert!(analysed(line).is_cut_short, "{}", &line[..20]);
    }
}

#[test]
fn a_long_or_deeply_grouped_line_is_read_to_its_end() {
    for filler in ["( ", "{ ", "if a; then ", "case a in b) ", "echo some words; ", "a | "] {
        assert_eq!(removed(&format!("{}\nrm x", filler.repeat(5_000))), "/w/x", "{filler}");
    }
}

const FRAGMENTS: &[&str] = &[
    " ",
    " ",
    "\n",
    ";",
    ";;",
    "&&",
    "||",
    "|",
    "&",
    "(",
    ")",
    "((",
    "))",
    "{ ",
    " }",
    "{",
    "}",
    ",",
    "$(",
    "${",
    "$",
    "`",
    "'",
    "\"",
    "\\",
    "<<E\n",
    "\nE\n",
    "<<-",
    "<<<",
    ">",
    "<(",
    "#",
    "~",
    "=",
    "*",
    "a",
    "$a",
    "a=",
    "é",
    "-",
    "-c ",
    "if ",
    "then ",
    "fi",
    "for a in ",
    "do ",
    "done",
    "case a in ",
    "esac",
    "f() ",
    "f ",
    "eval ",
    "bash ",
    "sudo ",
    "ssh h ",
    "xargs ",
    "find ",
    "-exec ",
    "{}",
    "echo ",
    "printf %s",
    "cd ",
    "rm ",
    "python ",
    "os.remove(",
    ".unlink(",
    "[[ ",
    "\t",
    "9",
];

proptest! {
    #![proptest_config(Config {
        cases: 2000,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    })]

    /// All work is paid for by the size of what it makes, so a bound on size is one on time.
    #[test]
    fn any_text_is_analysed_within_a_linear_budget(
        fragments in prop::collection::vec(prop::sample::select(FRAGMENTS), 0..40),
        repeats in 1..6_usize,
    ) {
        let line = fragments.concat().repeat(repeats);

        let commands = analysed(&line).commands;

        let size: usize = commands.iter().flat_map(|it| &it.argv).map(|word| word.len() + 1).sum();
        prop_assert!(size <= 512 * 1024 + 64 * line.len());
        calls(&line);
    }

    #[test]
    fn quoting_gives_back_the_words(words in prop::collection::vec("[ -~\n\té]{0,12}", 0..6)) {
        let quoted = words.iter().map(|word| format!(" '{}'", word.replace('\'', r"'\''")));

        let commands = analysed(&format!("tool{}", quoted.collect::<String>())).commands;

        prop_assert_eq!(commands.len(), 1);
        prop_assert_eq!(commands[0].arguments(), words);
    }
}
