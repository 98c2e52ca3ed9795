//! Running a child once for a key, however often the run around it is cut off.

use kernel::{Agent, CancellationToken, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use services::{Brief, Report};

use super::{Children, settling};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Progress {
    /// With the child's id.
    Started(String),
    Finished(Box<Report>),
}

pub(super) struct Entry<'a> {
    parent: &'a Agent,
    space: String,
    key: &'a str,
}

fn space(journal: &str) -> String {
    format!("journal/{journal}")
}

impl<'a> Entry<'a> {
    pub(super) fn new(parent: &'a Agent, journal: &str, key: &'a str) -> Self {
        Self { parent, space: space(journal), key }
    }

    pub(super) async fn run(
        &self,
        children: &Children,
        brief: Brief,
        cancel: &CancellationToken,
    ) -> Result<Report> {
        let started = match self.parent.recall(&self.space, self.key) {
            Some(Progress::Finished(report)) => return Ok(*report),
            Some(Progress::Started(id)) => Some(id),
            None => None,
        };
        let place = children.place(self.parent, cancel).await?;
        let child = match started {
            Some(id) => children.reopen(self.parent, &id).await.map(Some),
            None => Ok(None),
        };
        let child = match child {
            Ok(Some(child)) => child,
            Err(fault) if fault.code != "NO_SESSION" => return Err(fault),
            Ok(None) | Err(_) => children.open(self.parent, brief).await?,
        };
        let noted = self.note(&Progress::Started(child.id().into()));
        if let Err(fault) = noted {
            return child.close().await.and(Err(fault));
        }
        let report = settling::see_through(child, place, cancel).await;
        if report.trouble.is_none() {
            self.note(&Progress::Finished(report.clone().into()))?;
        }
        Ok(report)
    }

    fn note(&self, progress: &Progress) -> Result<()> {
        self.parent.remember(&self.space, self.key, progress)
    }
}

pub(super) fn forget(parent: &Agent, journal: &str) -> Result<()> {
    let space = space(journal);
    let keys: Vec<String> = parent.state(|state| {
        state.values.get(&space).into_iter().flat_map(|it| it.keys().cloned()).collect()
    });
    keys.iter().try_for_each(|key| parent.remember(&space, key, &Value::Null))
}
