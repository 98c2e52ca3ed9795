//! `glob` and `grep`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use kernel::CancellationToken;
use kernel::world::WorldError::{Cancelled, InvalidPattern, NotFound};
use kernel::world::{Match, Search};

use crate::assert_fails;
use crate::place::{ODD_NAMES, Place};

crate::cases![
    a_glob_matches_names_at_any_depth_unless_it_has_a_slash,
    a_glob_keeps_the_newest_files_and_counts_all,
    a_glob_sees_hidden_and_ignored_files_but_only_regular_ones,
    grep_keeps_the_first_lines_by_path_and_counts_all,
    grep_takes_the_syntax_of_ripgrep,
    grep_sees_hidden_files_but_not_ignored_or_binary_ones,
    grep_can_be_narrowed_by_a_glob_or_to_one_file,
    a_matching_line_loses_its_ending_and_is_cut_between_characters,
    searches_report_odd_names_exactly,
    a_search_that_could_not_run_is_not_an_empty_one,
    grep_takes_what_other_dialects_would_read_differently,
    grep_reads_past_a_byte_order_mark,
    grep_obeys_every_kind_of_ignore_file_of_its_own_repository,
    a_name_that_is_not_text_is_still_found,
];

pub fn search(place: &Place, pattern: &str, root: &str) -> Search {
    let root = place.path(root).components().collect();
    Search {
        pattern: pattern.into(),
        root,
        include: None,
        limit: 99,
        cancel: CancellationToken::new(),
    }
}

fn short(place: &Place, path: &Path) -> String {
    path.strip_prefix(&place.policy.workspace).unwrap().display().to_string()
}

async fn glob(place: &Place, search: Search) -> (Vec<String>, usize) {
    let found = place.world.glob(&place.policy, search).await.unwrap();
    (found.items.iter().map(|path| short(place, path)).collect(), found.total)
}

async fn glob_sorted(place: &Place, pattern: &str, root: &str) -> Vec<String> {
    let (mut names, _) = glob(place, search(place, pattern, root)).await;
    names.sort();
    names
}

async fn grep(place: &Place, search: Search) -> (Vec<String>, usize) {
    let found = place.world.grep(&place.policy, search).await.unwrap();
    let show = |it: &Match| format!("{}:{}:{}", short(place, &it.path), it.line_number, it.line);
    (found.items.iter().map(show).collect(), found.total)
}

async fn a_glob_matches_names_at_any_depth_unless_it_has_a_slash(place: &Place) {
    place.sh("mkdir -p src/in; touch a.rs b.md src/c.rs src/in/d.rs src/in/E.RS").await;

    for (pattern, root, wanted) in [
        ("*.rs", "", "a.rs src/c.rs src/in/d.rs"),
        ("*.rs", "src", "src/c.rs src/in/d.rs"),
        ("src/*.rs", "", "src/c.rs"),
        ("./*.rs", "", "a.rs"),
        ("src/**/*.rs", "", "src/c.rs src/in/d.rs"),
        ("in/*", "src", "src/in/E.RS src/in/d.rs"),
        ("in/*", "", ""),
        ("[ab].{md,r?}", "", "a.rs b.md"),
        (&format!("{}/*.rs", place.path("src").display()), "", "src/c.rs"),
    ] {
        assert_eq!(
            glob_sorted(place, pattern, root).await.join(" "),
            wanted,
            "{pattern} in {root}"
        );
    }
}

async fn a_glob_keeps_the_newest_files_and_counts_all(place: &Place) {
    place.sh("touch -t 200101010000 a; touch -t 200301010000 d b; touch -t 200201010000 c").await;

    let (names, total) = glob(place, Search { limit: 3, ..search(place, "*", "") }).await;

    assert_eq!((names.join(" "), total), ("b d c".into(), 4));
}

async fn a_glob_sees_hidden_and_ignored_files_but_only_regular_ones(place: &Place) {
    place.sh("mkdir out .hg; echo out >.gitignore; touch out/built .hg/store; mkfifo pipe").await;
    place.sh("ln -s out via; ln -s out/built link").await;

    assert_eq!(glob_sorted(place, "*", "").await, [".gitignore", "out/built"]);
    assert_eq!(glob_sorted(place, "*", "via").await, ["out/built"]);
}

async fn grep_keeps_the_first_lines_by_path_and_counts_all(place: &Place) {
    place.sh("mkdir a; echo hit | tee a.txt a/z B; (seq 8; echo hit hit; echo hit) >a/b").await;
    place.sh("seq 5000 | sed s/^/hit/ >z").await;

    let (lines, total) = grep(place, Search { limit: 5, ..search(place, "hit", "") }).await;

    assert_eq!(lines, ["B:1:hit", "a/b:9:hit hit", "a/b:10:hit", "a/z:1:hit", "a.txt:1:hit"]);
    assert_eq!(total, 5005);
}

async fn grep_takes_the_syntax_of_ripgrep(place: &Place) {
    place.write("f", "fn main()\nMAIN 42\n--flag\nremain é\n").await.unwrap();

    for (pattern, wanted) in [
        (r"\bmain\(", "1"),
        (r"(?i)^main\s\d{2}$", "2"),
        ("--flag|^fn", "13"),
        (r"n \w$", "4"),
        (r"[[:upper:]]+? ", "2"),
        (r"\(\)\s+MAIN", ""),
    ] {
        let (lines, _) = grep(place, search(place, pattern, "")).await;
        assert_eq!(lines.iter().map(|line| &line[2..3]).collect::<String>(), wanted, "{pattern}");
    }
}

async fn grep_sees_hidden_files_but_not_ignored_or_binary_ones(place: &Place) {
    place
        .sh(r"mkdir out sub; printf 'out/\n*.log\n' >.gitignore; echo '!kept.log' >sub/.gitignore")
        .await;
    place.sh("echo word | tee .dot out/a a.log sub/a.log sub/kept.log .git/note").await;
    place.sh(r"printf 'word\n\0' >binary; ln -s .dot link; mkfifo pipe").await;

    assert_eq!(
        grep(place, search(place, "word", "")).await.0,
        [".dot:1:word", "sub/kept.log:1:word"]
    );
    assert_eq!(grep(place, search(place, "word", "sub")).await.0, ["sub/kept.log:1:word"]);
    assert_eq!(grep(place, search(place, "word", "out")).await.0, ["out/a:1:word"]);
}

async fn grep_can_be_narrowed_by_a_glob_or_to_one_file(place: &Place) {
    place.sh("mkdir src; echo word | tee a.rs a.md src/b.rs x.log; echo '*.log' >.gitignore").await;
    let narrowed = async |include: &str, root| {
        grep(place, Search { include: Some(include.into()), ..search(place, "word", root) }).await.0
    };

    assert_eq!(narrowed("*.{rs,log}", "").await, ["a.rs:1:word", "src/b.rs:1:word"]);
    assert_eq!(narrowed("src/*", "").await, ["src/b.rs:1:word"]);
    assert_eq!(narrowed("*.rs", "x.log").await, ["x.log:1:word"]);
}

async fn a_matching_line_loses_its_ending_and_is_cut_between_characters(place: &Place) {
    let long = format!("a{}end", "中".repeat(Match::MAX_LINE_BYTES));
    let text = [&b"dos end\r\n\xff end\n"[..], long.as_bytes(), b"\nlast: end"].concat();
    place.write("f", text).await.unwrap();

    let (lines, _) = grep(place, search(place, "end$", "")).await;

    let cut = format!("f:3:{}", &long[..Match::MAX_LINE_BYTES - 1]);
    assert_eq!(lines, ["f:1:dos end", "f:2:\u{fffd} end", &cut, "f:4:last: end"]);
}

async fn searches_report_odd_names_exactly(place: &Place) {
    let mut names = ODD_NAMES;
    names.sort_unstable();
    for name in names {
        place.write(name, "word").await.unwrap();
    }

    assert_eq!(glob_sorted(place, "*", "").await, names);
    assert_eq!(
        grep(place, search(place, "word", "")).await.0,
        names.map(|it| format!("{it}:1:word"))
    );
}

async fn a_search_that_could_not_run_is_not_an_empty_one(place: &Place) {
    place.sh("echo word >file").await;
    let (world, policy) = (&place.world, &place.policy);
    let cancelled = search(place, "word", "");
    cancelled.cancel.cancel();

    assert_fails!(world.glob(policy, search(place, "[", "")).await, InvalidPattern(_));
    assert_fails!(world.grep(policy, search(place, "(", "")).await, InvalidPattern(_));
    assert_fails!(world.glob(policy, search(place, "*", "missing")).await, NotFound);
    assert_fails!(world.grep(policy, search(place, "word", "missing")).await, NotFound);
    assert_fails!(world.glob(policy, cancelled.clone()).await, Cancelled);
    assert_fails!(world.grep(policy, cancelled).await, Cancelled);
    assert!(world.glob(policy, search(place, "*", "file")).await.is_err());
    assert_eq!(grep(place, search(place, "absent", "")).await, (Vec::new(), 0));
}

async fn grep_takes_what_other_dialects_would_read_differently(place: &Place) {
    place.write("f", "cat\nconcat\n中\n").await.unwrap();

    for (pattern, wanted) in
        [(r"\<cat\>", 1), ("^[a-z&&[^c]]", 0), ("[[a-c][t]]$", 2), (r"\u{4e2d}", 1)]
    {
        assert_eq!(grep(place, search(place, pattern, "")).await.1, wanted, "{pattern}");
    }
}

async fn grep_reads_past_a_byte_order_mark(place: &Place) {
    place.write("f", "\u{feff}word\n").await.unwrap();

    assert_eq!(grep(place, search(place, "^word", "")).await.0, ["f:1:word"]);
}

async fn grep_obeys_every_kind_of_ignore_file_of_its_own_repository(place: &Place) {
    place
        .sh("mkdir .git/info; echo a >.git/info/exclude; echo b >.ignore; echo c >.gitignore")
        .await;
    place.sh("git init -q --template= nested; echo word | tee a b c d nested/b nested/c").await;

    assert_eq!(grep(place, search(place, "word", "")).await.0, ["d:1:word", "nested/c:1:word"]);
}

async fn a_name_that_is_not_text_is_still_found(place: &Place) {
    place.sh(r"mkdir in; echo word >in/$'\xff'").await;
    let name = OsStr::from_bytes(b"\xff");
    let (world, policy, path) = (&place.world, &place.policy, place.path("in").join(name));

    assert_eq!(world.list(policy, &place.path("in")).await.unwrap(), [name]);
    assert_eq!(world.grep(policy, search(place, "word", "")).await.unwrap().items[0].path, path);
    assert_eq!(world.glob(policy, search(place, "*", "")).await.unwrap().items, [path]);
}
