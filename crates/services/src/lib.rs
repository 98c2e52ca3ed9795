//! What plugins and fronts share. A plugin never imports another: it meets it here, through a
//! service trait or an event.

mod admission;
mod agents;
mod answer;
mod archive;
mod capture;
mod check_tool;
mod confinement;
mod diff;
mod file_ranker;
mod goal;
mod handover;
mod instructions;
mod interjections;
mod judge;
mod keywords;
mod launch;
mod ledger;
mod leftovers;
mod passage;
mod plea;
mod project;
mod recap;
mod receipt;
mod running;
mod sandbox;
mod schema;
mod scripts;
mod secrets;
mod shell;
mod skills;
mod snapshots;
mod spill;
mod tool_names;
mod undo;
mod usage;
mod verdict;
mod window;
mod worktree;

pub use crate::admission::{Admission, Offer, admission, admit};
pub use crate::agents::{Agents, Brief, Report, Worktrees};
pub use crate::answer::Answer;
pub use crate::archive::{Archive, ForkPoint, Listing, SessionSummary, Sighting};
pub use crate::capture::{Capture, Stream};
pub use crate::check_tool::CheckTool;
pub use crate::confinement::{Ceiling, Confinement};
pub use crate::diff::BoundedDiff;
pub use crate::file_ranker::FileRanker;
pub use crate::goal::{BlockedReason, Goal, GoalChange, GoalPhase, GoalSupervisor};
pub use crate::handover::{Handover, HandoverForm, HandoverWatch};
pub use crate::instructions::{InstructionFile, InstructionFiles};
pub use crate::interjections::{Course, Interjection, Interjections};
pub use crate::judge::{Inquiry, Judge, Judgment, Opinion, Question};
pub use crate::keywords::Keywords;
pub use crate::launch::{Credentials, Launch, Origin, Variable};
pub use crate::ledger::{FeatureStats, Ledger, Operation};
pub use crate::leftovers::LeftoverJob;
pub use crate::passage::{Passage, Voice};
pub use crate::plea::WritePlea;
pub use crate::project::{PROJECT_FILES, PROJECT_PATCH, project_root};
pub use crate::recap::Recap;
pub use crate::receipt::{
    Assignment, CheckLine, CheckResult, Checks, Finding, Receipt, Refutation, Requirement,
    Requirements, Topic,
};
pub use crate::running::Running;
pub use crate::sandbox::{Escalation, Sandbox, allow_flag, quoted};
pub use crate::schema::ObjectSchema;
pub use crate::scripts::{ToolMode, WorkflowLog, WorkflowPhase};
pub use crate::secrets::{KeyName, Masks, held_keys};
pub use crate::shell::ShellResult;
pub use crate::skills::{Skill, SkillScreen, SkillSelector, SkillSource, Skills};
pub use crate::snapshots::{Change, ChangeKind, Snapshot, Snapshots, Work};
pub use crate::spill::{Spill, SpillFile};
pub use crate::tool_names::{hook_name, own_name};
pub use crate::undo::{FilePatch, Left, RecordedStep, Restored, Selection, Undo};
pub use crate::usage::{Allowance, RequestUsage};
pub use crate::verdict::Verdict;
pub use crate::window::{Window, bytes_of};
pub use crate::worktree::{WORKTREE_PREFIX, is_in_worktree, worktree_env};

rust_i18n::i18n!("locales", fallback = "en");
