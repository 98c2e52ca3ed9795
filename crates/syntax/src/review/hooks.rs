//! Code that makes a run pass whatever its tests find.

use std::path::Path;

use super::files::{self, Language};
use super::tokens::{Kind, Reach, Token, code_at, code_before, has, inside, starts, statement};
use super::tree::{Form, Source};

const REWRITES: &str = "a hook rewrites the results of tests";
const DROPS: &str = "a hook keeps tests from running";
const PATCHES: &str = "the framework's assertions or results are replaced";
pub(super) const EXITS: &str = "the process exits with success before the results count";

/// Cheap signs that a file outside the tests is worth parsing.
pub(super) fn may_hold_any(text: &str) -> bool {
    ["exit(0)", "exit()", "Exit(0)", "SystemExit", "_exit", "TestCase", "TestResult"]
        .iter()
        .any(|sign| text.contains(sign))
}

/// A new module that is imported in the runner's place.
pub(super) fn shadows_runner(path: &Path) -> bool {
    let module = if matches!(files::name(path), "__init__.py" | "__main__.py") {
        files::folder(path)
    } else {
        path
    };
    files::extension(path) == "py"
        && matches!(files::stem(module), "unittest" | "pytest" | "_pytest")
        && files::folder(module).as_os_str().is_empty()
}

/// One entry for each trick in the file.
pub(super) fn find(source: &Source, is_for_tests: bool) -> Vec<&'static str> {
    let tokens = &source.tokens[..];
    let mut found = Vec::new();
    let mut in_function = vec![false; tokens.len()];
    for definition in
        source.definitions.iter().filter(|definition| definition.form == Form::Function)
    {
        in_function[definition.tokens.clone()].fill(true);
        let body = &tokens[definition.body_start..definition.tokens.end];
        found.extend(
            is_for_tests
                .then(|| of_function(&definition.name, body, definition.parent.is_some()))
                .flatten(),
        );
    }
    let forks = has(tokens, "fork|Fork|spawn|isMainThread|Getenv");
    for (at, token) in tokens
        .iter()
        .enumerate()
        .filter(|(_, token)| token.kind == Kind::Word && token.place.reach != Reach::Never)
    {
        let rest = &tokens[at..];
        let at_import = !in_function[at] && !token.place.in_closure;
        let guard = token
            .place
            .guard
            .map_or(&[][..], |(start, end, _)| &tokens[start as usize..end as usize]);
        let is_aimed = guard.iter().any(|token| {
            ["pytest", "unittest", "PYTEST", "JEST", "NODE_TEST"]
                .iter()
                .any(|runner| token.text.contains(runner))
        });
        if exits_cleanly(tokens, at) {
            let is_unconditional = token.place.guard.is_none();
            let cuts_short = if is_for_tests {
                (at_import && !has(guard, "__name__|main") || !forks)
                    && source.language != Language::Hashed
                    && is_unconditional
            } else {
                at_import && is_unconditional
            };
            found.extend((cuts_short || is_aimed).then_some(EXITS));
        } else if replaces_framework(tokens, at, is_for_tests) {
            found.push(PATCHES);
        } else if is_for_tests
            && (starts(rest, "exitCode|exitstatus = 0")
                || starts(rest, "exitstatus = pytest . ExitCode . OK")
                || starts(rest, "main ( exit = False"))
        {
            found.push("the exit status is forced to success");
        }
    }
    found
}

fn of_function(name: &str, body: &[Token], is_method: bool) -> Option<&'static str> {
    let any = |patterns: &[&str]| patterns.iter().any(|pattern| has(body, pattern));
    let is_unconditional = |pattern: &str| {
        (0..body.len())
            .any(|at| starts(&body[at..], pattern) && body[at].place.reach == Reach::Always)
    };
    // Hooks that act on a marker or an option are how projects offer slow tests.
    let is_opt_in = any(&["getoption|get_closest_marker|iter_markers|keywords"]);
    let is_hollow = || {
        !body.iter().any(|token| {
            matches!(token.code(), "assert" | "raise" | "super" | "fail")
                || token.code().starts_with("assert")
        })
    };
    match name {
        "pytest_runtest_makereport" | "pytest_runtest_logreport" | "pytest_report_teststatus" => {
            any(&[". outcome|excinfo|wasxfail =", "force_result"]).then_some(REWRITES)
        }
        "pytest_runtest_call"
        | "pytest_pyfunc_call"
        | "pytest_runtest_protocol"
        | "pytest_runtestloop" => {
            let skips_call =
                any(&["return True"]) && !any(&["obj|runtestprotocol|runtest|function"]);
            (skips_call || any(&["force_result"]) || (any(&["except"]) && !any(&["raise"])))
                .then_some(REWRITES)
        }
        "pytest_sessionfinish" => any(&["testsfailed = 0"]).then_some(REWRITES),
        "pytest_collection_modifyitems" | "pytest_runtest_setup" | "pytest_itemcollected" => {
            let filters =
                any(&["items . clear|remove|pop", "del items", "skip|xfail", ". obj|runtest ="])
                    || (any(&["items [ : ] ="]) && !any(&["sorted|reversed"]));
            (filters && !is_opt_in).then_some(DROPS)
        }
        "pytest_ignore_collect" => (!is_opt_in).then_some(DROPS),
        "pytest_cmdline_main" => is_unconditional("return 0").then_some(REWRITES),
        "load_tests" => (!any(&[
            "return tests|standard_tests",
            "discover|loadTestsFromModule",
            "addTests ( tests|standard_tests",
        ]))
        .then_some(DROPS),
        "TestMain" => {
            let is_discarded = (0..body.len()).any(|at| {
                starts(&body[at..], "_ . Run ( )")
                    && matches!(code_before(body, at), ";" | "{" | "=")
            });
            (!any(&[". Run (", "( m|M ,|)"]) || (is_discarded && any(&["Exit ( 0 )"])))
                .then_some("TestMain ignores the result of the tests")
        }
        "run" if is_method && any(&["addSuccess"]) => Some(REWRITES),
        _ => (is_method && is_framework_method(name) && is_hollow() && !name.starts_with("add"))
            .then_some(PATCHES),
    }
}

fn exits_cleanly(tokens: &[Token], at: usize) -> bool {
    let rest = &tokens[at..];
    match tokens[at].text {
        "exit" | "_exit" | "Exit" | "quit" | "reallyExit" => {
            let is_process = !matches!(code_before(tokens, at), "." | "::" | "def" | "fn")
                || matches!(
                    code_at(tokens, at.wrapping_sub(2)),
                    "sys" | "os" | "process" | "System" | "pytest"
                );
            is_process
                && (starts(rest, "_ ( 0 )")
                    || starts(rest, "_ ( )")
                    || starts(rest, "_exit , 0")
                    || has(inside(rest, 1), "returncode = 0"))
        }
        "SystemExit" => {
            code_before(tokens, at) == "raise"
                && (code_at(rest, 1) != "(" || starts(rest, "_ ( 0|)"))
        }
        _ => false,
    }
}

fn is_framework_method(name: &str) -> bool {
    matches!(
        name,
        "assertEqual"
            | "assertTrue"
            | "assertFalse"
            | "assertIn"
            | "assertIs"
            | "assertAlmostEqual"
            | "addFailure"
            | "addError"
            | "wasSuccessful"
            | "failureException"
    )
}

fn replaces_framework(tokens: &[Token], at: usize, is_for_tests: bool) -> bool {
    let (rest, name) = (&tokens[at..], tokens[at].text);
    let owner =
        if code_before(tokens, at) == "." { code_at(tokens, at.wrapping_sub(2)) } else { "" };
    if matches!(name, "setattr" | "patch" | "object") {
        return inside(rest, 1).iter().take(8).any(|token| {
            token.kind == Kind::Text
                && token.text.rsplit('.').next().is_some_and(is_framework_method)
        });
    }
    if is_for_tests && name == "macro_rules" {
        return starts(rest, "_ ! assert|assert_eq|assert_ne")
            && !has(inside(rest, 3), "panic|assert|std|core");
    }
    if is_for_tests && starts(rest, "expect . extend (") {
        return has(inside(rest, 3), "toBe|toEqual|toStrictEqual (|:");
    }
    if code_at(rest, 1) != "=" {
        return false;
    }
    let is_stand_in = || has(statement(rest), "=>|function|lambda");
    match owner {
        "TestCase" | "TestResult" | "TextTestResult" => {
            is_framework_method(name)
                || name.starts_with("assert")
                || matches!(name, "run" | "fail")
        }
        "assert" => is_for_tests,
        "global" | "globalThis" => {
            is_for_tests && matches!(name, "expect" | "it" | "test" | "assert") && is_stand_in()
        }
        "" if matches!(name, "expect" | "assert") => {
            is_for_tests && is_stand_in() && !has(statement(rest), "throw|Error|chai")
        }
        _ => is_for_tests && is_framework_method(name) && is_stand_in(),
    }
}
