use serde_json::json;
use testkit::{FakeModel, Project, Reply, Run, assert_contains};

use super::{lsp, lsp_at, path_with_pyright};
use crate::{bash, done, project};

const SHOP: &str = "\
class Basket:
    def add(self, price: int) -> None:
        local = price


def total(prices: list[int]) -> int:
    \"\"\"Adds them up.\"\"\"
    return sum(prices)
";
const TILL: &str = "from shop import total\n\nsubtotal = total([1, 2])\n";

fn shop() -> Project {
    project().with_files([("shop.py", SHOP), ("till.py", TILL)])
}

fn results(project: &Project, replies: impl IntoIterator<Item = Reply>) -> Vec<String> {
    project.configure("- { id: lsp, config: { editTimeoutMs: 60000 } }");
    let model = FakeModel::serve(replies.into_iter().chain([done()]));
    Run::of(project.command(&model).env("PATH", path_with_pyright()).arg("do the chores"))
        .assert_exit(0);
    model.requests().last().unwrap().tool_results()
}

fn new_errors(result: &str) -> &str {
    result.split_once("New errors, from pyright:\n").map_or("", |(_, errors)| errors)
}

#[test]
fn the_first_question_is_answered_for_the_whole_project_and_so_is_each_other_kind() {
    let as_dsh_asks =
        json!({"operation": "goToDefinition", "file_path": "till.py", "line": 3, "character": 12});
    let results = results(
        &shop(),
        [
            lsp_at("findReferences", "shop.py", 6, "total"),
            Reply::call("lsp", as_dsh_asks),
            lsp_at("hover", "till.py", 3, "total"),
            lsp("documentSymbol", "shop.py"),
            Reply::call("lsp", json!({"operation": "workspaceSymbol", "symbol": "Basket"})),
            lsp("diagnostics", "till.py"),
            lsp_at("hover", "till.py", 2, "total"),
        ],
    );

    let definition = "shop.py:6:5: def total(prices: list[int]) -> int:";
    let uses = "till.py:1:18: from shop import total\ntill.py:3:12: subtotal = total([1, 2])";
    assert_eq!(results[0], format!("{definition}\n{uses}"));
    assert_eq!(results[1], definition);
    assert_contains!(results[2], "def total(prices: list[int]) -> int");
    assert_contains!(results[2], "Adds them up.");
    assert_eq!(
        results[3],
        "1: class Basket: class Basket:\n  2: method add: def add(self, price: int) -> None:\n\
         6: function total: def total(prices: list[int]) -> int:"
    );
    assert_eq!(results[4], "shop.py:1:7: class Basket");
    assert_eq!(results[5], "No errors or warnings.");
    assert_contains!(results[6], "The nearest are [1, 3].");
}

#[test]
fn wide_characters_crlf_a_byte_order_mark_and_an_odd_path_do_not_shift_a_place() {
    let name = "a b#1 [é]+%20/名.py";
    let text = "\u{feff}crab = 1\r\nprint('🦀🦀🦀🦀🦀🦀', crab, lobster)\r\n";
    let results = results(
        &project().with_files([(name, text)]),
        [lsp_at("references", name, 2, "crab"), lsp("diagnostics", name)],
    );

    let line = "print('🦀🦀🦀🦀🦀🦀', crab, lobster)";
    assert_eq!(results[0], format!("{name}:1:1: crab = 1\n{name}:2:23: {line}"));
    assert_eq!(results[1], format!("{name}:2:29: error: \"lobster\" is not defined\n    {line}"));
}

#[test]
fn an_edit_by_any_tool_reports_the_errors_that_it_added_and_no_others() {
    let project = shop().with_files([("old.py", "print(missing)\n")]);
    let edit =
        json!({"file_path": "old.py", "old_string": "print", "new_string": "len(missing)\nprint"});
    let results = results(
        &project,
        [
            lsp("diagnostics", "till.py"),
            Reply::call("read", json!({"file_path": "old.py"})),
            Reply::call("edit", edit),
            bash("echo 'fine = 1' >> old.py"),
            bash("echo 'tax = 2' > rates.py; echo 'from rates import tax' >> old.py"),
            bash("echo 'def total(prices, tax): ...' > shop.py"),
            bash("rm rates.py"),
        ],
    );

    let errors: Vec<_> = results[2..].iter().map(|result| new_errors(result)).collect();
    assert_eq!(
        errors,
        [
            "old.py:1:5: error: \"missing\" is not defined\n    len(missing)",
            "",
            "",
            "till.py:3:12: error: Argument missing for parameter \"tax\"\n    subtotal = total([1, 2])",
            "old.py:4:6: error: Import \"rates\" could not be resolved\n    from rates import tax",
        ]
    );
}

#[test]
fn what_the_user_changes_between_calls_reaches_the_server() {
    let project = shop();
    let (shop, extra) = (project.path("shop.py"), project.path("extra.py"));
    let references = || lsp_at("findReferences", "till.py", 3, "total");
    let meanwhile = Reply::with(move |_| {
        std::fs::write(&shop, "def total(prices): ...\n").unwrap();
        std::fs::write(&extra, "from shop import total\n").unwrap();
        references()
    });

    let results = results(&project, [lsp("diagnostics", "shop.py"), meanwhile]);

    assert_contains!(results[1], "extra.py:1:18: from shop import total\nshop.py:1:5: def total");
}
