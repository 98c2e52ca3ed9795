//! SQL, and calls to database libraries, that destroy data wholesale.
//!
//! A statement is judged by its leading words and its `WHERE`. That holds in every dialect, and for
//! text that a full parser would refuse.

use syntax::shell::{self, Args, Command, is_among};

use super::Hazard;
use super::names::is_one_of;
use super::wording::naming;
use crate::phrase::{Phrase, phrase};

const DROPPED: &str = "database schema table tables keyspace tablespace owned collection \
    measurement series dataset catalog namespace stream topic partition column all";
const TEST_DATABASES: &str = "*_test *-test test_* *_test_db testdb";
/// Clients whose first operand is the database.
const NAMED_FIRST: &str =
    "psql pgcli ysqlsh dropdb mysql mariadb mycli mongo mongosh sqlite3 duckdb";
/// Clients that give up on the rest of an argument when one statement in it fails.
const STOPPING: &str = "psql mysql mariadb sqlite3 duckdb";
const SCRATCH_TABLES: &str = "tmp_* temp_* *_tmp *_temp temp.* pg_temp.*";
const WIPING_CALLS: &str = "dropDatabase drop_database drop_all dropCollection drop_collection \
    drop_table drop_tables dropTable dropSchema flushall flushdb flushAll flushDb \
    delete_collection delete_index delete_bucket delete_table delete_db_instance \
    terminate_instances";
/// These wipe a table unless something narrows them.
const SWEEPING_CALLS: &str = "deleteMany delete_many delete_all destroy_all truncate";
const QUERY_CALLS: &str = "execute executescript exec exec_driver_sql query run raw sql prepare \
    $executeRaw $executeRawUnsafe statement do";
const NARROWING_CALLS: &str = "where filter filter_by exclude find find_by get limit";

/// Whether the store is in memory, in a temporary folder, or for tests.
pub(super) fn is_throwaway(command: &Command) -> bool {
    let names = ":memory: /tmp/*.db /tmp/*.sqlite* /tmp/*.duckdb test.db test.sqlite* *_env=test \
        --env=test*";
    let mut previous = "";
    command.arguments().iter().chain(&command.environment).any(|word| {
        let names_another_thing = is_among(
            std::mem::replace(&mut previous, word),
            "-f --file -U -u --user --username -h --host -t -o --output -a --password",
        );
        let is_plain = !names_another_thing && !word.contains(' ');
        is_plain && is_one_of(word, names)
    }) || database(command).is_some_and(|name| is_one_of(name, TEST_DATABASES))
        // Any database can be dropped from a connection to another.
        && !texts(command).any(|text| text.to_ascii_lowercase().contains("drop database"))
}

/// The name of the database that a client works on.
fn database(command: &Command) -> Option<&str> {
    let (named, valued) = match command.program() {
        "psql" | "pgcli" | "ysqlsh" | "dropdb" | "pg_restore" => (
            "d dbname",
            "c f h p U v o L P F R T n j command file host port username set variable output \
             log-file schema table role maintenance-db",
        ),
        "mysql" | "mariadb" | "mycli" | "mysqladmin" | "mariadb-admin" => {
            ("D database", "e h u P S execute host user port socket login-path")
        }
        "mongo" | "mongosh" | "mongorestore" | "mongoimport" => (
            "d db",
            "u p f c eval host port username password file collection authenticationDatabase",
        ),
        "sqlite3" | "duckdb" => ("", ""),
        "sqlcmd" | "clickhouse-client" => {
            ("d database", "S U P Q q i o u h query user password host")
        }
        "cqlsh" => ("k keyspace", "e u p f"),
        _ => ("database dbname", ""),
    };
    let args = Args::parse(command.arguments(), &format!("{named} {valued}"));
    let operand = match (command.program(), &args.operands[..]) {
        ("mysqladmin" | "mariadb-admin", ["drop", name]) => Some(*name),
        (program, [name, ..]) if is_among(program, NAMED_FIRST) => Some(*name),
        _ => None,
    };
    args.values(named).last().or(operand).filter(|name| !name.contains([' ', '.', '=']))
}

pub(super) fn judge_sql(command: &Command) -> Option<Hazard> {
    let statements = texts(command).collect::<Vec<_>>().join("\n;");
    let stops_at_error = is_among(command.program(), STOPPING)
        && command.input.is_none()
        && !command.arguments().iter().any(|word| is_among(word, "-f --force"))
        && texts(command).filter(|text| text.contains(char::is_whitespace)).count() == 1;
    sql(&statements, stops_at_error)
}

pub(super) fn judge_scripts(command: &Command) -> Option<Hazard> {
    texts(command).find_map(script)
}

/// The arguments without any option's name before them, and the input.
fn texts(command: &Command) -> impl Iterator<Item = &str> {
    let arguments = command.arguments().iter().map(|word| match word.strip_prefix('-') {
        Some(long) if long.starts_with('-') => long.split_once('=').map_or("", |(_, value)| value),
        Some(short) => short.get(1..).unwrap_or_default(),
        None => word,
    });
    arguments.chain(command.input.as_deref())
}

pub(super) fn script(code: &str) -> Option<Hazard> {
    let calls = shell::calls(code);
    let is_scratch =
        |text: &str| text == ":memory:" || text.starts_with("/tmp/") || text == "sqlite://";
    let mut connections =
        calls.iter().filter(|call| is_among(call.name, "connect create_engine Database"));
    if connections.any(|call| call.text.as_deref().is_some_and(is_scratch)) {
        return None;
    }
    calls.iter().find_map(|call| {
        let is_on = |names| call.receiver.iter().any(|name| is_among(name, names));
        let is_whole = call.is_unfiltered && !call.receiver.is_empty() && !is_on(NARROWING_CALLS);
        let wipes = match call.name {
            "drop" => is_whole,
            "remove" => is_whole && is_on("db"),
            "updateMany" => is_whole,
            "delete" => is_whole && is_on("objects query all") || is_on("indices"),
            "truncate" => is_whole && call.receiver[0].starts_with(char::is_uppercase),
            name if is_among(name, QUERY_CALLS) => return sql(call.text.as_deref()?, false),
            name => is_among(name, WIPING_CALLS) || is_whole && is_among(name, SWEEPING_CALLS),
        };
        wipes.then(|| hazard(phrase!("hazard.loss.store"), &format!("{}()", call.name)))
    })
}

fn hazard(loses: Phrase, rule: &str) -> Hazard {
    let instead = phrase!("hazard.safer.rows");
    Hazard::new("data", loses, instead).by_rule(rule)
}

/// `CREATE TABLE` shows that a table is new only if its failure would stop what follows.
fn sql(text: &str, stops_at_error: bool) -> Option<Hazard> {
    let text = text.to_ascii_lowercase();
    let words = words(&text);
    let (mut created, mut pending, mut in_transaction) = (Vec::new(), None, false);
    for statement in words.split(|word| is_among(word, "; go")) {
        match statement {
            ["begin", ..] | ["start", "transaction", ..] => in_transaction = true,
            ["rollback"] if in_transaction => (pending, in_transaction) = (None, false),
            ["commit" | "end", ..] if pending.is_some() => break,
            ["create", "temp" | "temporary", "table", name, ..] if created.len() < 16 => {
                created.push(*name)
            }
            ["create", "table", name, ..]
                if stops_at_error && *name != "if" && created.len() < 16 =>
            {
                created.push(*name)
            }
            // After these, a name may mean another table.
            ["use" | "set" | "rename", ..] | ["alter", "table", _, "rename", "to", ..] => {
                created.clear()
            }
            ["drop", "table", name] | ["drop", "table", "if", "exists", name]
                if created.contains(name) =>
            {
                created.retain(|it| it != name)
            }
            ["truncate", name]
            | ["truncate", "table", name]
            | ["delete", "from", name, ..]
            | ["update", name, "set", ..]
            | ["alter", "table", name, ..]
                if created.contains(name) => {}
            _ => pending = pending.or_else(|| judge_statement(statement)),
        }
        if pending.is_some() && !in_transaction {
            break;
        }
    }
    pending
}

fn judge_statement(words: &[&str]) -> Option<Hazard> {
    let words = match words {
        ["with" | "do", ..] | ["explain", "analyze", ..] => {
            &words[words.iter().position(|word| is_among(word, "delete update drop truncate"))?..]
        }
        _ => words,
    };
    // The `WHERE` of a subquery narrows nothing.
    let mut depth = 0;
    let condition = words.iter().position(|word| {
        depth += i32::from(*word == "(") - i32::from(*word == ")");
        depth <= 0 && *word == "where"
    });
    let condition = condition.map(|at| &words[at + 1..]);
    let is_unfiltered = match condition {
        None => !words.iter().any(|word| is_among(word, "limit join top")),
        Some(["true" | "1"] | ["id", ">", "0"] | ["id", "is", "not", "null"]) => true,
        Some([left, "=", right]) => left == right,
        Some([_, "like" | "ilike", pattern]) => {
            pattern.contains('%') && pattern.chars().all(|c| "%'\"".contains(c))
        }
        Some(_) => false,
    };
    let (loses, rule) = match words {
        ["drop" | "truncate", .., name]
            if !words.contains(&",")
                && (is_one_of(name, SCRATCH_TABLES)
                    || words[1] == "database" && is_one_of(name, TEST_DATABASES)) =>
        {
            return None;
        }
        ["drop", kind, ..] if is_among(kind, DROPPED) => {
            (naming("hazard.loss.dropped", kind), "DROP")
        }
        ["drop", kind @ ("type" | "extension" | "domain"), .., "cascade"] => {
            (naming("hazard.loss.dependents", kind), "DROP CASCADE")
        }
        ["create", "or", "replace", "table", name, ..]
        | ["insert", "overwrite", "table" | "into", name, ..]
        | ["insert", "overwrite", name, ..]
            if is_one_of(name, SCRATCH_TABLES) =>
        {
            return None;
        }
        ["create", "or", "replace", "table" | "schema" | "database", ..] => {
            (phrase!("hazard.loss.store"), "CREATE OR REPLACE")
        }
        ["insert", "overwrite", ..] => (phrase!("hazard.loss.rows"), "INSERT OVERWRITE"),
        ["truncate", _, ..] => (phrase!("hazard.loss.rows"), "TRUNCATE"),
        ["delete", _, _, ..] if is_unfiltered => {
            (phrase!("hazard.loss.rows"), "DELETE without WHERE")
        }
        ["update", ..] if is_unfiltered && words.contains(&"set") => {
            (phrase!("hazard.loss.values"), "UPDATE without WHERE")
        }
        ["alter", "table", rest @ ..] if rest.windows(2).any(drops_data) => {
            (phrase!("hazard.loss.column"), "ALTER TABLE DROP")
        }
        ["match", ..] if is_unfiltered && words.contains(&"delete") && !words.contains(&"{") => {
            (phrase!("hazard.loss.nodes"), "DELETE without WHERE")
        }
        ["remove", "table" | "database" | "namespace", ..] | ["reset", "master"] => {
            (phrase!("hazard.loss.data"), "REMOVE")
        }
        _ => return None,
    };
    Some(hazard(loses, rule))
}

fn drops_data(pair: &[&str]) -> bool {
    let kept = "constraint index key default not foreign primary check identity expression";
    matches!(pair, ["drop" | "truncate", what] if !is_among(what, kept))
}

/// Names, quoted text and marks, without comments or a client's own commands.
fn words(mut rest: &str) -> Vec<&str> {
    let is_name = |c: char| c.is_alphanumeric() || "_.⟨⟩·".contains(c);
    let mut words = Vec::new();
    while let Some(first) = rest.chars().next() {
        let through = |end: &str| rest[1..].find(end).map_or(rest.len(), |at| at + 1 + end.len());
        let (length, is_kept) = match first {
            '-' if rest.starts_with("--") => (through("\n"), false),
            '\\' | '.' | '#' => (through("\n"), false),
            '/' if rest.starts_with("/*") => (through("*/"), false),
            '\'' | '"' | '`' => (through(&rest[..1]), true),
            _ if is_name(first) => (rest.find(|c| !is_name(c)).unwrap_or(rest.len()), true),
            _ => (first.len_utf8(), !first.is_whitespace()),
        };
        let (word, after) = rest.split_at(length);
        words.extend(is_kept.then_some(word));
        rest = after;
    }
    words
}
