//! The ledger and `jackline judgments`.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use testkit::{Project, Run, assert_contains};

use super::service::{agreeable, globbing, project_of};
use super::{ledger, run_judged};

/// Later versions must go on reading it.
const VERSION_1: &str = include_str!("../formats/ledger-1.jsonl");

fn with_ledger(text: &str) -> Project {
    let project = project_of(2);
    project.write(project.home().join("judgments/ledger.jsonl"), text);
    project
}

fn judgments(project: &Project, args: &[&str]) -> Run {
    Run::of(project.jackline().arg("judgments").args(args))
}

#[test]
fn the_first_format_is_listed_shown_and_summed_up() {
    let project = with_ledger(VERSION_1);

    assert_eq!(
        judgments(&project, &["list"]).assert_exit(0).stdout,
        "bb0000000003  2027-01-02T14:26:52Z  shortening  10000 to 1000 bytes, read back\n\
         aa0000000002  2027-01-02T14:26:41Z  approving   fault: no answer came within 10s\n\
         aa0000000001  2027-01-02T14:26:40Z  approving   answered, adopted, permitted, failed\n"
    );
    assert_eq!(
        judgments(&project, &["stats"]).stdout,
        "approving\n  asked 2, answered 1 (0 from the cache), adopted 1, faults 1, $0.2500\n  \
         latency: median 400 ms, 95th percentile 10000 ms\n  permitted 1, succeeded 0, failed 1\n\
         shortening\n  shortened 1, bytes saved 9000 (90%), originals read back 1\n"
    );
    assert_contains!(judgments(&project, &["show", "aa0000000001"]).stdout, "subject: git push");
    assert_eq!(judgments(&project, &["show", "bb", "--json"]).json().len(), 2);
    let filter = ["stats", "--json", "--session-id", "s2", "--feature", "approving"];
    assert_eq!(judgments(&project, &filter).json()[0]["asked"], 1);
    judgments(&project, &["show", "aa"]).assert_exit(1).assert_stderr("several entries");
    judgments(&project, &["show", "cc"]).assert_exit(1).assert_stderr("no entry cc");
    let chinese =
        Run::of(project.jackline().env("LANG", "zh_CN.UTF-8").args(["judgments", "stats"]));
    assert_contains!(chinese.stdout, "节省 9000 字节");
}

#[test]
fn what_is_written_has_the_first_format_and_is_private() {
    let project = project_of(2);

    run_judged(&project, &globbing(&["*.txt"]), &agreeable(), &["look around"]).assert_exit(0);

    let keys = |line: &Value| line.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    let sample = VERSION_1.lines().take(3).map(|line| keys(&serde_json::from_str(line).unwrap()));
    assert_eq!(ledger(&project).iter().map(keys).collect::<Vec<_>>(), sample.collect::<Vec<_>>());
    for path in ["judgments", "judgments/ledger.jsonl"] {
        assert_eq!(project.home().join(path).metadata().unwrap().permissions().mode() & 0o077, 0);
    }
}

#[test]
fn a_torn_line_or_a_later_version_spoils_no_other_entry() {
    let later = r#"{"v":2,"id":"cc","time":1,"session":"s","fact":"asked"}"#;
    let project = with_ledger(&format!("{later}\n{}", &VERSION_1[..60]));

    run_judged(&project, &globbing(&["*.txt"]), &agreeable(), &["look around"]).assert_exit(0);

    let [only] = &judgments(&project, &["list", "--json"]).json()[..] else { panic!() };
    assert_eq!((&only["feature"], &only["wasAnswered"]), (&json!("file-ranking"), &json!(true)));
}

#[test]
fn a_question_that_cannot_be_recorded_is_not_sent() {
    let (project, judge) = (project_of(2), agreeable());
    project.write(project.home().join("judgments"), "in the way");

    let run = run_judged(&project, &globbing(&["*.txt"]), &judge, &["look around"]);

    run.assert_exit(0).assert_stderr("cannot write to the ledger");
    assert!(judge.requests().is_empty());
}
