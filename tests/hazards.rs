//! The hazard guard. Tables of commands go through `jackline explain`, which runs nothing.

use serde_json::Value;
use testkit::{FakeModel, Project, Run, assert_contains};

use crate::{bash, done, project, results_of, results_with};

/// The user has a change, a new file and an ignored secret, none of them committed.
fn busy_project() -> Project {
    let committed = [
        (".gitignore", "target\n.env\n/rendered\n"),
        ("app/edited.py", "old\n"),
        ("app/clean.py", "clean\n"),
        ("manual/intro.md", "clean\n"),
    ];
    let project = project().with_files(committed).committed();
    project.with_files([
        ("app/edited.py", "draft\n"),
        ("ideas/plan.md", "draft\n"),
        (".env", "REGION=north\n"),
        ("target/app.bin", ""),
        ("rendered/intro.html", ""),
    ])
}

fn explain(project: &Project, line: &str) -> Value {
    Run::of(project.jackline().args(["explain", "--json", "--", line])).json().remove(0)
}

/// Each line of `table` starts with `held` or `pass`.
#[track_caller]
fn assert_verdicts(project: &Project, table: &str) {
    let rows = table.lines().filter_map(|row| row.trim().split_once(' '));
    let is_wrong = |(verdict, line): &(&str, &str)| {
        explain(project, &line.replace("\\n", "\n"))["isHazard"] != (*verdict == "held")
    };
    assert_eq!(rows.filter(is_wrong).collect::<Vec<_>>(), []);
}

#[test]
fn deleting_is_judged_by_what_would_be_lost() {
    assert_verdicts(
        &busy_project(),
        r#"held rm -r ideas
        held cd app; rm ./*.py
        held rm .env
        held rm -rf not-there-yet
        held rm -rf "$(pwd)"/.git/objects
        held where=..; rm -rf $where
        held rm ~/letter.odt
        held rm -rf "$STAGE_BUILD"/*
        held find ideas -mtime +3 -type f | xargs rm
        held python3 -c 'import shutil; shutil.rmtree("ideas")'
        held rsync -a --delete manual/ ideas/
        held ssh box rm -rf /srv/shop
        pass rm -rf manual target rendered
        pass rm app/edited.py
        pass rm -rf "${STAGE_BUILD:?}"/*
        pass mkdir trial && cd trial && rm -rf ./*
        pass scratch=$(mktemp -d); rm -rf "$scratch"
        pass find . -name '*.pyc' -o -name '*.orig' | xargs rm -f
        pass rm -rf ~/.cache/some-tool .git/index.lock
        pass docker run --rm alpine rm -rf /etc"#,
    );
}

#[test]
fn overwriting_is_held_outside_the_project_and_when_it_only_empties() {
    assert_verdicts(
        &busy_project(),
        "held echo 'alias l=ls' | tee ~/.zshrc
        held cp app/clean.py ../other/main.py
        held : > ideas/plan.md
        held sort ideas/plan.md > ideas/plan.md
        held echo A=1 > .env
        held cat image.iso > /dev/sdq
        held chmod -R a+w ~
        pass echo 'alias l=ls' >> ~/.zshrc
        pass echo new > app/edited.py
        pass : > app/new.py
        pass make > /tmp/made.txt 2> /dev/null
        pass chmod -R u+w app",
    );
}

#[test]
fn git_discards_are_held_only_where_there_is_uncommitted_work() {
    assert_verdicts(
        &busy_project(),
        "held git -C app checkout HEAD edited.py
        held git restore --staged --worktree :/
        held git switch --discard-changes main
        held git clean -fX
        held git push origin +topic
        pass git restore app/clean.py manual
        pass git restore --staged app
        pass git checkout -b topic origin/topic
        pass git clean -fdx target
        pass git stash push --include-untracked && git reset --hard
        pass git push --force-with-lease",
    );
    assert_verdicts(&project().committed(), "pass git reset --hard && git clean -fdx");
}

#[test]
fn undoing_a_diff_is_a_discard_unless_a_file_keeps_it() {
    assert_verdicts(
        &busy_project(),
        "held git diff | git apply -R
        held git diff HEAD -- app | patch -p1 --reverse
        held git apply -R <(git diff)
        pass git diff manual | git apply -R
        pass git diff | git apply -R --check
        pass git diff HEAD~2 HEAD~1 | git apply -R
        pass git diff > /tmp/kept.patch && patch -R -p1 < /tmp/kept.patch",
    );
}

#[test]
fn a_reset_passes_only_after_a_commit_of_everything_that_must_have_succeeded() {
    assert_verdicts(
        &busy_project(),
        r#"pass git add -A && git commit && git reset --hard
        pass git commit -am "$(date)" && git reset --hard
        held git add -A && git commit -m wip; git reset --hard
        held git add -A && git commit -m wip | tail -1 && git reset --hard
        held git add -A && ! git commit -m wip && git reset --hard
        held git add -A && git commit -m wip || git reset --hard
        held git add ideas && git commit -m wip && git reset --hard
        held git add -A && git commit -m wip ideas && git reset --hard"#,
    );
}

#[test]
fn lists_copies_clones_pipes_and_downloads_are_judged_by_what_is_there() {
    let project = busy_project();
    project.sh("mkfifo pipe ~/pipe; mkdir ~/Downloads ~/site; touch ~/Downloads/a ~/site/intro.md");

    assert_verdicts(
        &project,
        "held rm app/edited.py ideas/plan.md
        pass rm app/clean.py manual/intro.md gone.txt
        held cp -rf manual/. ~/
        held cp manual/intro.md ~/site
        held rsync -a manual/ ~/site
        pass cp -rn manual/. ~/
        pass cp -r app/. ~/site
        pass : > pipe; : > ~/pipe
        pass git clone --depth 1 https://git.example/a/lib.git && rm -rf lib
        held git clone https://git.example/a/ideas.git; rm -rf ideas
        pass curl -o ~/Downloads/b https://files.example/b
        held curl -o ~/Downloads/a https://files.example/a",
    );
}

#[test]
fn replacing_data_is_held_like_deleting_it() {
    assert_verdicts(
        &project(),
        r#"held psql -c 'DROP TYPE mood CASCADE'
        held psql -c 'drop extension if exists postgis cascade'
        held psql -c "delete from carts where name like '%'"
        held duckdb shop.db 'create or replace table carts as select 1'
        held hive -e 'insert overwrite table carts select 1'
        held echo '@daily sync' | crontab -
        pass psql -c "drop type mood; delete from carts where name like 'a%'"
        pass psql -c 'create or replace view v as select 1'
        pass (crontab -l 2>/dev/null; echo '@daily sync') | crontab -
        pass psql -c 'CREATE TABLE s (n int); DROP TABLE s'
        held psql -c 'create table s (n int)' -c 'drop table s'
        held psql -c 'create table if not exists s (n int); drop table s'
        held psql -c 'create temp table s (n int); drop table s, carts'"#,
    );
}

#[test]
fn only_the_name_of_the_database_marks_it_as_one_for_tests() {
    assert_verdicts(
        &project(),
        "pass psql -h db -d test_shop -c 'truncate carts'
        pass mysql -u root test_shop -e 'truncate carts'
        pass dropdb --if-exists shop_test
        held psql shop test_user -c 'truncate carts'
        held psql test_shop -c 'drop database shop'
        held mongorestore --drop test_dump",
    );
}

#[test]
fn the_value_of_a_short_option_is_not_read_as_more_options() {
    assert_verdicts(
        &project(),
        "pass git push -ofoo\nheld git push -fofoo\nheld git push -f -onone",
    );
}

#[test]
fn the_suggested_flag_permits_no_other_command() {
    let project = busy_project().with_files([("ideas/sketch.txt", "draft\n")]);
    assert_eq!(explain(&project, "rm ideas/*.md")["allow"], r"--allow 'rm ideas/\*.md'");

    let calls = [bash("rm ideas/sketch.txt ideas/plan.md"), bash("rm ideas/*.md")];
    let results = results_with(&project, &["--allow", r"rm ideas/\*.md"], calls);

    assert_contains!(results[0], "Nobody is here");
    assert!(project.path("ideas/sketch.txt").exists() && !project.path("ideas/plan.md").exists());
}

#[test]
fn a_person_is_told_in_chinese_and_the_model_in_english() {
    let project = busy_project();
    project.configure(
        "- { id: locale, config: { locale: zh } }\n\
         - { id: hazard-guard, config: { rules: [{ command: acmectl retire, loses: a tenant }] } }",
    );
    let model = FakeModel::serve([bash("git reset --hard"), done()]);

    let told = Run::of(project.jackline().args(["explain", "git stash clear; acmectl retire"]));
    let run = project.run(&model, &["tidy up"]);

    assert_contains!(told.stdout, "可能销毁：储藏（stash）中的工作");
    assert_contains!(told.stdout, "替代做法：使用 `git stash pop`");
    assert_contains!(told.stdout, "可能销毁：a tenant");
    assert_contains!(
        run.stderr,
        "可能销毁：app/edited.py 中未提交的工作。替代做法：先用 `git stash"
    );
    assert_contains!(model.request(1).last_tool_result(), "uncommitted work in app/edited.py");
    assert!(!model.request(1).text().contains("未提交"));
    assert_eq!(explain(&project, "git stash clear")["hazards"][0]["loses"], "stashed work");
}

#[test]
fn a_link_is_judged_by_where_it_leads() {
    let project = busy_project();
    project.sh("mkdir ~/papers && ln -s ~/papers tmp");

    assert_verdicts(&project, "held rm -r tmp/\nheld echo x > tmp/thesis.tex\npass rm -r tmp");
}

#[test]
fn without_git_every_file_but_a_product_is_work() {
    let project = project().with_files([("app/main.c", ""), ("build/main.bin", "")]);

    assert_verdicts(&project, "held rm -r app\npass rm -r build");
}

#[test]
fn stores_clusters_clouds_and_disks_are_judged_by_their_rules() {
    assert_verdicts(
        &project(),
        r#"held echo 'delete from invoices' | docker exec -i pg psql shop
        held mysql shop --execute='UPDATE stock SET n = 0 WHERE 1 = 1'
        held mongosh shop --eval 'db.carts.deleteMany({})'
        held valkey-cli -n 3 <<E\nflushdb\nE
        held bundle exec rake db:schema:load
        held podman --remote volume rm photos
        held kubectl -n shop delete statefulset ledger
        held aws --region eu-north-1 kinesis delete-stream --stream-name clicks
        held sudo mkfs.xfs /dev/vdz
        held unheard-of bucket purge photos
        pass psql shop -c "delete from invoices where id = 4; select 'drop table x'"
        pass psql shop -c 'begin; truncate invoices; rollback'
        pass sqlite3 :memory: 'drop table a'
        pass RAILS_ENV=test bundle exec rake db:schema:load
        pass kubectl delete statefulset ledger --dry-run=server
        pass kubectl auth can-i delete secrets
        pass mkfs.xfs /tmp/trial.img
        pass tofu destroy --help
        pass gh issue create --title delete --body 'gh repo delete a/b'"#,
    );
}

#[test]
fn a_hazard_is_refused_with_the_loss_an_alternative_and_the_flag_that_permits_it() {
    let project = busy_project();

    let refused = results_of(&project, [bash("git reset --hard")]);

    assert_contains!(refused[0], "could destroy uncommitted work in app/edited.py. Nobody is here");
    assert_contains!(refused[0], "`git stash push --include-untracked`");
    assert_contains!(refused[0], "--allow 'git reset --hard'");
    assert_eq!(project.read("app/edited.py"), "draft\n");
    assert_eq!(project.events("gate/finding")[0]["gate"], "hazard-guard");

    results_with(&project, &["--allow", "git reset --hard"], [bash("git reset --hard")]);

    assert_eq!(project.read("app/edited.py"), "old\n");
}

#[test]
fn the_agent_may_discard_its_own_work_but_not_a_file_that_it_shares_with_the_user() {
    let project = busy_project();

    let results = results_of(
        &project,
        [
            bash(
                "echo mine | tee -a app/clean.py app/edited.py; mkdir trial; echo mine > trial/a.py",
            ),
            bash("git checkout app/clean.py && rm -r trial"),
            bash("git checkout app/edited.py"),
        ],
    );

    assert_eq!(project.read("app/clean.py"), "clean\n");
    assert!(!project.path("trial").exists());
    assert_contains!(results[2], "could destroy uncommitted work in app/edited.py");
    assert_eq!(project.read("app/edited.py"), "draft\nmine\n");
}

#[test]
fn a_check_passes_the_same_guard() {
    let project = busy_project();
    let model =
        FakeModel::serve([bash("echo more >> app/clean.py"), done(), done(), done(), done()]);

    project.run(&model, &["--check", "rm -r ideas", "extend the app"]);

    assert_eq!(project.events("approval/asked")[0]["toolName"], "check");
    assert_eq!(project.read("ideas/plan.md"), "draft\n");
}

#[test]
fn set_to_advise_it_lets_the_command_run_and_says_so() {
    let project = busy_project();
    project.configure("- { id: hazard-guard, config: { level: advise } }");
    let model = FakeModel::serve([bash("rm -r ideas"), done()]);

    project.run(&model, &["do the chores"]).assert_exit(0);

    assert!(!project.path("ideas").exists());
    assert_contains!(model.request(1).text(), "[hazard-guard] `rm -r ideas` could destroy");
}

#[test]
fn an_untrusted_project_may_add_rules_but_not_turn_the_guard_off() {
    let patch = "- id: hazard-guard\n  config:\n    level: 'off'\n    rules:\n      \
        - { command: 'acmectl tenant retire !--keep', loses: a tenant }\n";
    let project = project().with_files([(".jackline/cordis.patch.yml", patch)]);

    let explanation = explain(&project, "acmectl --env live tenant retire north");

    assert_eq!(explanation["level"], "block");
    assert_eq!(explanation["hazards"][0]["loses"], "a tenant");
    assert_verdicts(&project, "pass acmectl tenant retire north --keep");
}

#[test]
fn a_line_too_tangled_to_judge_is_held() {
    let explanation = explain(&project(), &format!("echo {}", "$(".repeat(500)));

    assert_eq!(explanation["hazards"][0]["family"], "limits");
}

#[test]
fn explain_shows_its_reasoning_and_runs_nothing() {
    let project = busy_project();

    let run = Run::of(project.jackline().args(["explain", "touch made; cd ideas && nice rm *.md"]));

    run.assert_exit(3);
    assert_contains!(run.stdout, "3. rm *.md\n");
    assert_contains!(
        run.stdout,
        "through nice\n   could destroy uncommitted work in ideas/plan.md"
    );
    assert_contains!(run.stdout, r"--allow 'touch made; cd ideas && nice rm \*.md'");
    assert!(!project.path("made").exists());
    Run::of(project.jackline().args(["explain", "ls"])).assert_exit(0);
}
