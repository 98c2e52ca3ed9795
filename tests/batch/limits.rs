//! A batch's limits on money and on requests.

use super::*;

/// Goes on for ever, and writes as much as each request allows, up to a point.
fn spendthrift() -> FakeModel {
    FakeModel::respond(|request| {
        let tokens = request.body["max_tokens"].as_u64().unwrap().min(20_000);
        bash(&format!("touch {}", request.tool_results().len())).usage(100, 0, tokens)
    })
}

#[test]
fn concurrent_tasks_never_pass_the_total_and_a_rerun_finishes_them() {
    let project = repository();
    list(&project, numbered(5));

    let run = batch(&project, &spendthrift(), &["--jobs", "3", "--max-cost", "0.1"]);

    let lines = by_id(run.assert_exit(5).assert_stderr("unfinished: 5"));
    let total: f64 = lines.values().map(|line| line["cost"].as_f64().unwrap()).sum();
    assert!((0.05..=0.1).contains(&total), "{total}");
    assert_contains!(lines["t4"]["reason"].as_str().unwrap(), "--max-cost 0.1");
    assert_eq!(lines["t4"]["attempts"], 0);
    batch(&project, &FakeModel::respond(obey), &[]).assert_exit(0);
}

#[test]
fn a_task_that_reaches_its_own_limit_is_finished_and_stops_no_other() {
    let (project, model) = (repository(), spendthrift());
    list(&project, numbered(2));

    let lines =
        by_id(batch(&project, &model, &["-j", "1", "--max-task-cost", "0.05"]).assert_exit(5));

    for line in lines.values() {
        assert!((0.02..=0.05).contains(&line["cost"].as_f64().unwrap()), "{line}");
        assert_contains!(line["reason"].as_str().unwrap(), "--max-task-cost 0.05");
    }
    assert_eq!(by_id(&batch(&project, &FakeModel::serve([]), &[])), lines);
}

#[test]
fn a_refused_key_ends_the_batch_and_finishes_no_task() {
    let (project, model) = (repository(), FakeModel::respond(|_| Reply::error(401, "bad key")));
    list(&project, numbered(3));

    let lines = by_id(batch(&project, &model, &["--jobs", "1"]).assert_exit(1));

    assert!(lines.values().all(|line| line["verdict"] == "error"));
    assert_eq!((lines.len(), model.request_count()), (3, 1));
    assert_no_worktree_is_left(&project);
    batch(&project, &FakeModel::respond(obey), &[]).assert_exit(0);
}

#[test]
fn a_wait_that_one_task_is_asked_for_holds_back_the_next() {
    let project = repository();
    project.configure("- { id: llm-retry, config: { patienceMs: 1 } }");
    list(&project, numbered(2));
    let (sender, arrivals) = std::sync::mpsc::channel();
    let model = FakeModel::respond(move |request| {
        sender.send(Instant::now()).unwrap();
        let refusal = Reply::error(429, "slow down").header("retry-after", "2");
        if request.was_told("echo 0") { refusal } else { done() }
    });

    batch(&project, &model, &["--jobs", "1"]).assert_exit(1);

    // A lower bound, which a slow machine cannot break.
    let arrivals: Vec<_> = arrivals.try_iter().collect();
    assert!(arrivals[1] - arrivals[0] >= Duration::from_secs(2));
}

#[test]
fn the_rate_is_shared_by_all_tasks() {
    let (project, model) = (repository(), FakeModel::respond(|_| done()));
    list(&project, numbered(3));

    let run = batch(&project, &model, &["--rate", "1", "--max-time", "2"]);

    let stopped = run.assert_exit(5).json().iter().filter(|it| it["verdict"] == "stopped").count();
    assert!(stopped >= 2 && model.request_count() <= 1, "{}", run.stdout);
}
