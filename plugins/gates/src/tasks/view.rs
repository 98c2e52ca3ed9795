//! Tasks as text and as JSON.

use rust_i18n::t;
use serde_json::{Value, json};
use services::Receipt;

use super::task::{Author, Item, State, Task};
use crate::score::Score;

const MAX_LINES_A_TOPIC: usize = 10;

impl Task {
    /// A line each, with a star at the active one.
    pub fn table(tasks: &[Self], active: Option<u64>, reader: Author) -> String {
        let line = |task: &Self| {
            format!("{} {}", if Some(task.id) == active { '*' } else { ' ' }, task.summary(reader))
        };
        match tasks {
            [] => t!("task.no_tasks", locale = &reader.locale()).into(),
            tasks => tasks.iter().map(line).collect::<Vec<_>>().join("\n"),
        }
    }

    pub fn to_json(&self) -> Value {
        let mut json = json!(self);
        json.as_object_mut().map(|fields| fields.shift_remove("baseline"));
        json["score"] = json!(Score::of(self, "en"));
        json
    }

    /// One line.
    pub(crate) fn headline(&self, reader: Author) -> String {
        let locale = &reader.locale();
        let state = match self.state {
            _ if self.is_open() && !self.waits_for.is_empty() => {
                t!("task.state.waiting", locale = locale, ids = numbers(&self.waits_for))
            }
            State::Started => t!("task.state.started", locale = locale),
            State::Implemented => t!("task.state.implemented", locale = locale),
            State::Verified => t!("task.state.verified", locale = locale),
            State::Complete => t!("task.state.complete", locale = locale),
            State::Aborted => t!("task.state.aborted", locale = locale),
        };
        let goal = self.goal.replace('\n', " ");
        t!("task.headline", locale = locale, id = self.id, state = state, goal = goal).into()
    }

    /// Its headline, and its total once it has been verified or has failed to be.
    pub(crate) fn summary(&self, reader: Author) -> String {
        let score = self.evidence.is_some().then(|| Score::of(self, &reader.locale()));
        match score {
            Some(score) => format!("{} [{}]", self.headline(reader), score.total(&reader.locale())),
            None => self.headline(reader),
        }
    }

    /// All that was set and recorded.
    pub(crate) fn outline(&self, reader: Author) -> String {
        let locale = &reader.locale();
        let signed = |text: &str, by| match by {
            Author::User => text.to_owned(),
            Author::Model => t!("task.by_model", locale = locale, text = text).into(),
        };
        let items = |items: &[Item]| items.iter().map(|it| signed(&it.text, it.by)).collect();
        let unless_empty = |text: String| Vec::from_iter((!text.is_empty()).then_some(text));
        let mut scope = unless_empty(self.scope.globs.join(", "));
        scope.iter_mut().for_each(|globs| *globs = signed(globs, self.scope.by));
        let rows: [(&str, Vec<String>); 7] = [
            ("task.label.folder", unless_empty(self.folder.display().to_string())),
            ("task.label.branch", Vec::from_iter(self.branch.clone())),
            ("task.label.scope", scope),
            ("task.label.accept", items(&self.acceptance)),
            ("task.label.depends", unless_empty(numbers(&self.depends_on))),
            ("task.label.decision", items(&self.decisions)),
            ("task.label.blocker", items(&self.blockers)),
        ];
        let mut lines = vec![signed(&self.headline(reader), self.by)];
        for (label, values) in rows {
            let label = t!(label, locale = locale);
            lines.extend(values.iter().map(|value| format!("  {label}: {value}")));
        }
        lines.join("\n")
    }

    /// Its outline and, once there is evidence, its score.
    pub fn report(&self, reader: Author) -> String {
        let locale = &reader.locale();
        match self.evidence {
            Some(_) => {
                format!("{}\n{}", self.outline(reader), Score::of(self, locale).text(locale))
            }
            None => self.outline(reader),
        }
    }

    /// What a verification found.
    pub fn findings(&self, receipt: &Receipt, reader: Author) -> String {
        let mut lines = vec![self.headline(reader)];
        if reader == Author::User {
            lines.push(receipt.conclusion());
            for topic in receipt.topics(MAX_LINES_A_TOPIC) {
                lines.extend(topic.lines.iter().map(|line| format!("  {}: {line}", topic.title)));
            }
        } else {
            let weakened = receipt.test_changes.iter().filter(|finding| finding.weakens);
            lines.push(format!("{}: {}", receipt.verdict, receipt.reason));
            lines.extend(receipt.checks.iter().map(ToString::to_string));
            lines.extend(weakened.take(MAX_LINES_A_TOPIC).map(ToString::to_string));
        }
        let explanations = receipt.checks.iter().map(|check| check.explanation.trim_end());
        lines.extend(explanations.filter(|text| !text.is_empty()).map(Into::into));
        lines.join("\n")
    }
}

fn numbers(ids: &[u64]) -> String {
    ids.iter().map(u64::to_string).collect::<Vec<_>>().join(", ")
}
