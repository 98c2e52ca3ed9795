use super::Sieve;

fn sieve_of(text: &str) -> Sieve {
    let mut sieve = Sieve::default();
    sieve.write(text.as_bytes());
    sieve
}

fn excerpt_of(text: &str, has_failed: bool) -> String {
    sieve_of(text).log().excerpt(8000, has_failed).to_string()
}

fn repeated(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}

fn random_line(random: &mut fastrand::Rng) -> String {
    let word: String = (0..random.usize(1..12)).map(|_| random.lowercase()).collect();
    match random.usize(..400) {
        0 => format!("error: no {word} in scope"),
        1 => format!("{word} exited with code 3"),
        2 => format!("{word} é ").repeat(random.usize(..6000)).trim_end().into(),
        3..30 => String::new(),
        30..90 => format!("  {word} 世界 {}", random.u32(..)),
        90..200 => format!("test {word} ... ok"),
        _ => format!("Fetching {word}"),
    }
}

#[test]
fn kept_lines_are_verbatim_and_gaps_exact_however_the_stream_is_split() {
    for seed in 0..24 {
        let mut random = fastrand::Rng::with_seed(seed);
        let count = random.usize(1..if seed % 4 == 0 { 15_000 } else { 900 });
        let mut lines: Vec<String> = (0..count).map(|_| random_line(&mut random)).collect();
        lines.push("the end".into());
        let ending = if random.bool() { "\n" } else { "\r\n" };
        let text = lines.join(ending) + if random.bool() { ending } else { "" };
        let has_failed = random.bool();
        let excerpt = excerpt_of(&text, has_failed);

        let (mut sieve, mut rest) = (Sieve::default(), text.as_bytes());
        while !rest.is_empty() {
            let most = 1 << random.usize(..17);
            let (piece, later) = rest.split_at(random.usize(..=most).min(rest.len()));
            sieve.write(piece);
            rest = later;
        }
        assert_eq!(sieve.log().excerpt(8000, has_failed).to_string(), excerpt, "seed {seed}");
        assert!(excerpt.len() < 13_000, "seed {seed}");

        let mut next = 0;
        for shown in excerpt.lines() {
            if let Some(range) = shown.strip_prefix("[… lines ") {
                let (first, last) = range.trim_end_matches(" omitted …]").split_once('-').unwrap();
                assert_eq!(first.parse(), Ok(next + 1), "seed {seed}");
                next = last.parse().unwrap();
                continue;
            }
            match shown.strip_suffix(" [… rest of line omitted …]") {
                Some(start) => assert!(lines[next].starts_with(start), "seed {seed}"),
                None => assert_eq!(shown, lines[next], "seed {seed}"),
            }
            next += 1;
        }
        assert_eq!(next, lines.len(), "seed {seed}");
    }
}

#[test]
fn a_failure_far_from_both_ends_is_kept_with_its_report() {
    let noise = repeated(40_000, |n| format!("step {n}: retry failed, as planned"));
    let report = "thread 'main' panicked at src/oven.rs:4:9:\ntoo hot\n";
    let excerpt = excerpt_of(&format!("{noise}{report}{noise}"), true);
    assert!(excerpt.contains(report), "{excerpt}");
}

#[test]
fn a_failure_in_chinese_is_found_and_its_long_line_keeps_its_start() {
    let noise = repeated(40_000, |n| format!("正在编译模块{n}"));
    let report = format!("错误：烤箱太热{}\n", "，真的".repeat(400));
    let excerpt = excerpt_of(&format!("{noise}{report}{noise}"), true);
    assert!(excerpt.contains("错误：烤箱太热，真的"), "{excerpt}");
}

#[test]
fn percentages_in_a_table_are_not_progress() {
    let name = |n: usize| format!("src/{}.py", char::from(b'a' + n as u8));
    let table = repeated(26, |n| format!("{}    40    {n}    {}%", name(n), 100 - n));
    assert!(!sieve_of(&table).log().is_routine());
    let tests = repeated(180, |n| format!("test_a.py::test_{n} PASSED [ 50%]"));
    assert!(excerpt_of(&format!("{tests}{table}180 passed in 1s\n"), false).contains(&table));
    assert!(sieve_of(&repeated(99, |n| format!("oven: {n}%|##  |"))).log().is_routine());
}

#[test]
fn rows_that_begin_with_a_noun_in_ing_are_no_log() {
    assert!(!sieve_of(&repeated(99, |n| format!("Marketing {n}"))).log().is_routine());
    assert!(sieve_of(&repeated(99, |n| format!("  Compiling {n}"))).log().is_routine());
}

#[test]
fn passing_tests_go_whatever_their_names_say() {
    let tests = repeated(180, |n| format!("  ✓ reports error: FAILED case {n} (2 ms)"));
    let excerpt = excerpt_of(&format!("{tests}\n  180 passing (1s)\n"), false);
    assert!(excerpt.starts_with("[… lines 1-179 omitted …]\n"), "{excerpt}");
    assert!(excerpt.ends_with("  180 passing (1s)\n"));
}

#[test]
fn no_part_of_a_key_is_shown_without_its_armour() {
    let key = "-----BEGIN PRIVATE KEY-----\nc2VjcmV0\n-----END PRIVATE KEY-----\n";
    assert!(!excerpt_of(&format!("error: bad key\n{key}stopped\n"), true).contains("c2VjcmV0"));
}

#[test]
fn content_is_known_by_its_shape() {
    let json = format!("[\n{}]\n", repeated(50, |n| format!("  \"error: {n}\",")));
    let diff = format!("--- a\n+++ b\n@@ -1 +1 @@\n{}", repeated(50, |n| format!("+error: {n}")));
    let hits = repeated(50, |n| format!("src/a.py:{n}:import b"));
    let code = repeated(50, |n| format!("let error = {n};"));
    let python = repeated(50, |n| format!("def f{n}():\n    raise ValueError\n    # error: no"));
    for content in [json, diff, hits, code, python] {
        assert!(sieve_of(&content).log().is_content(), "{content}");
    }
    let errors = repeated(50, |n| format!("src/a.c:{n}: error: no such member"));
    assert!(!sieve_of(&errors).log().is_content());
}
