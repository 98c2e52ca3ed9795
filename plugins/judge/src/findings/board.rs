//! The findings of one tree of agents: who holds each, and which has replaced which.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use super::statement::Statement;

const MAX_FINDINGS: usize = 10_000;
/// How many findings are looked at for one word, newest first. It bounds the cost of a sentence.
const MAX_PER_KEY: usize = 64;
const MAX_CANDIDATES: usize = 3;
/// How much of a finding's words, in percent, a correction has to share to replace it by rule.
const CORRECTED_SHARE: usize = 66;
/// And any sentence, to be worth a judge's look.
const RELATED_SHARE: usize = 34;

/// A finding's place on the board.
pub(super) type Id = usize;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Pair {
    pub(super) older: Id,
    pub(super) newer: Id,
}

struct Finding {
    statement: Statement,
    author: String,
    /// The agents that said or received it, and have not heard that it was replaced.
    holders: HashSet<String>,
}

#[derive(Default)]
pub(super) struct Board {
    findings: Vec<Finding>,
    by_wording: HashMap<String, Id>,
    by_key: HashMap<String, Vec<Id>>,
    /// What took the place of each replaced finding.
    successors: BTreeMap<Id, Id>,
}

impl Board {
    pub(super) fn text(&self, id: Id) -> &str {
        &self.findings[id].statement.text
    }

    pub(super) fn author(&self, id: Id) -> &str {
        &self.findings[id].author
    }

    pub(super) fn holds(&self, agent: &str, id: Id) -> bool {
        self.findings[id].holders.contains(agent)
    }

    pub(super) fn is_current(&self, id: Id) -> bool {
        !self.successors.contains_key(&id)
    }

    pub(super) fn inherit(&mut self, from: &str, to: &str) {
        for finding in self.findings.iter_mut().filter(|it| it.holders.contains(from)) {
            finding.holders.insert(to.into());
        }
    }

    /// Notes what `from` told `to`. Returns the pairs that no rule settles, likeliest first.
    pub(super) fn post(&mut self, from: &str, to: &str, statements: Vec<Statement>) -> Vec<Pair> {
        let (first_new, mut open) = (self.findings.len(), Vec::new());
        for statement in statements {
            let mut related = self.related(&statement, first_new);
            let is_correction = statement.is_correction;
            let known = self.known(&statement, &related);
            let Some(newer) = known.or_else(|| self.add(statement, from)) else { continue };
            self.findings[newer].holders.extend([from.into(), to.into()]);
            related.retain(|(id, _)| *id != newer && self.is_current(*id));
            // An author can take back only what it has said or heard.
            let mut own = related.iter().filter(|(id, share)| {
                is_correction && *share >= CORRECTED_SHARE && self.holds(from, *id)
            });
            match (own.next().copied(), own.next()) {
                (Some((older, best)), second) if second.is_none_or(|(_, share)| *share < best) => {
                    self.replace(Pair { older, newer }, from);
                }
                _ if known.is_none() => {
                    let candidates = related.into_iter().take(MAX_CANDIDATES);
                    open.extend(candidates.map(|(older, share)| (share, Pair { older, newer })));
                }
                _ => {}
            }
        }
        open.sort_by_key(|(share, _)| Reverse(*share));
        open.into_iter().map(|(_, pair)| pair).collect()
    }

    /// Both must be current. `sender` needs no telling.
    pub(super) fn replace(&mut self, Pair { older, newer }: Pair, sender: &str) {
        self.successors.insert(older, newer);
        self.findings[older].holders.remove(sender);
    }

    /// The replaced findings that `agent` holds, each with what stands now. It then holds that.
    pub(super) fn catch_up(&mut self, agent: &str) -> Vec<Pair> {
        let mut pairs = Vec::new();
        for &older in self.successors.keys() {
            if self.findings[older].holders.remove(agent) {
                let line = std::iter::successors(Some(&older), |id| self.successors.get(id));
                let newer = line.last().copied().unwrap_or(older);
                self.findings[newer].holders.insert(agent.into());
                pairs.push(Pair { older, newer });
            }
        }
        pairs
    }

    /// Findings from before `end` that share words with it, and how much of theirs, most first.
    fn related(&self, statement: &Statement, end: Id) -> Vec<(Id, usize)> {
        let lists = statement.keys.iter().filter_map(|key| self.by_key.get(key));
        let ids: HashSet<Id> =
            lists.flat_map(|ids| ids.iter().rev().take(MAX_PER_KEY)).copied().collect();
        let shares = ids.into_iter().filter(|id| *id < end).filter_map(|id| {
            let keys = &self.findings[id].statement.keys;
            let shared = keys.intersection(&statement.keys).count();
            let share = 100 * shared / keys.len();
            (shared > 1 && share >= RELATED_SHARE).then_some((id, share))
        });
        let mut related: Vec<_> = shares.collect();
        related.sort_by_key(|&(id, share)| Reverse((share, id)));
        related
    }

    /// The finding that it only says again. A correction can bring a replaced one back, as new.
    fn known(&self, statement: &Statement, related: &[(Id, usize)]) -> Option<Id> {
        let same = self.by_wording.get(&statement.wording).copied();
        if statement.is_correction {
            return same.filter(|id| self.is_current(*id));
        }
        let mut ids = related.iter().map(|(id, _)| *id);
        same.or_else(|| ids.find(|id| statement.repeats(&self.findings[*id].statement)))
    }

    fn add(&mut self, statement: Statement, author: &str) -> Option<Id> {
        let id = Some(self.findings.len()).filter(|count| *count < MAX_FINDINGS)?;
        self.by_wording.insert(statement.wording.clone(), id);
        for key in &statement.keys {
            self.by_key.entry(key.clone()).or_default().push(id);
        }
        self.findings.push(Finding { statement, author: author.into(), holders: HashSet::new() });
        Some(id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn post(board: &mut Board, from: &str, to: &str, text: &str) -> Vec<Pair> {
        board.post(from, to, Statement::all_in(text))
    }

    fn news(board: &mut Board, agent: &str) -> Vec<String> {
        board.catch_up(agent).iter().map(|pair| board.text(pair.newer).into()).collect()
    }

    #[test]
    fn one_finding_in_several_forms_is_corrected_once_for_each_holder() {
        let mut board = Board::default();
        post(&mut board, "a", "root", "The server port is 8080.");
        assert_eq!(post(&mut board, "a", "root", "- the **server** port is `8080`"), []);
        assert_eq!(post(&mut board, "root", "b", "Bear in mind that the server port is 8080!"), []);
        board.inherit("root", "fork");

        post(&mut board, "a", "root", "I was wrong. The server port is 9090.");

        for holder in ["root", "b", "fork"] {
            assert_eq!(news(&mut board, holder), ["The server port is 9090."]);
            assert!(news(&mut board, holder).is_empty());
        }
        assert!(news(&mut board, "a").is_empty() && news(&mut board, "stranger").is_empty());
    }

    #[test]
    fn a_correction_can_be_taken_back_and_only_the_latest_is_told() {
        let mut board = Board::default();
        for text in ["服务器端口是8080。", "更正：服务器端口是9090。", "更正：服务器端口是8080。"]
        {
            post(&mut board, "a", "root", text);
        }
        assert_eq!(news(&mut board, "root"), ["更正：服务器端口是8080。"; 2]);
    }

    #[test]
    fn a_denial_a_strangers_correction_and_an_unclear_one_are_left_to_the_judge() {
        for (from, text) in [
            ("a", "It is not true that the main server port is 8080."),
            ("b", "Correction: the main server port is 9090."),
            ("a", "Correction: the main port is 8080."),
        ] {
            let mut board = Board::default();
            post(
                &mut board,
                "a",
                "root",
                "The main server port is 8080. The main client port is 8080.",
            );
            assert!(!post(&mut board, from, "root", text).is_empty(), "{text}");
            assert!(news(&mut board, "root").is_empty(), "{text}");
        }
    }

    #[test]
    fn a_correction_about_another_thing_replaces_nothing_by_rule() {
        let mut board = Board::default();
        post(&mut board, "a", "root", "The production server listens on port 443.");

        post(&mut board, "a", "root", "Correction: the staging server listens on port 9090.");

        assert!(news(&mut board, "root").is_empty());
    }

    #[test]
    fn a_structured_report_gives_and_corrects_findings_like_any_other() {
        let mut board = Board::default();
        let report = r#"{"facts":["The server port is 8080.","Tests live in spec/."],"count":2}"#;
        post(&mut board, "a", "root", report);
        assert_eq!(post(&mut board, "root", "b", "The server port is 8080."), []);

        post(&mut board, "a", "root", r#"{"note":"Correction: the server port is 9090."}"#);

        assert_eq!(news(&mut board, "b"), ["Correction: the server port is 9090."]);
    }

    #[test]
    fn a_sentence_meets_few_of_many_similar_findings() {
        let mut board = Board::default();
        for number in 0..300 {
            let pairs = post(&mut board, "a", "root", &format!("Module m{number} builds cleanly."));
            assert!(pairs.len() <= MAX_CANDIDATES);
        }
        let probe = &Statement::all_in("Module x builds cleanly.")[0];
        assert_eq!(board.related(probe, usize::MAX).len(), MAX_PER_KEY);
    }
}
