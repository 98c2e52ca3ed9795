//! The kernel: events, the agent loop, the tool pipeline and the plugin host.
//!
//! It does no I/O of its own and knows no feature by name. Models, files, processes and disks
//! are reached through [`Model`], [`World`] and [`Store`], which plugins provide; behaviour
//! attaches at the interception points in [`points`].

mod activity;
mod agent;
mod approval;
mod catalog;
mod context;
pub mod event;
mod fault;
mod history;
mod hold;
mod host;
mod hosted;
mod inbox;
mod job;
mod kernel;
mod listener;
pub mod message;
pub mod model;
mod order;
mod pipeline;
pub mod points;
mod prompt;
mod redact;
mod registry;
mod request;
mod session;
mod slots;
pub mod store;
mod suggest;
pub mod tokens;
pub mod tool;
mod turn;
pub mod world;

pub use async_trait::async_trait;
pub use tokio_util::sync::CancellationToken;

pub use crate::agent::{Agent, AgentOptions};
pub use crate::approval::{Approval, ApprovalOutcome};
pub use crate::catalog::{Catalog, ConfigError, NoConfig, Plugin};
pub use crate::context::{Command, Context, Storage};
pub use crate::event::{Event, PluginEvent, Record, TurnEnding};
pub use crate::fault::{Fault, OrFault, Result};
pub use crate::history::{History, Transcript};
pub use crate::hold::Hold;
pub use crate::host::{Host, LoadError, Row};
pub use crate::hosted::Hosted;
pub use crate::inbox::{Delivery, Queued};
pub use crate::job::{Job, JobEnd, JobSpec, JobStatus};
pub use crate::kernel::Kernel;
pub use crate::listener::{Point, Stakes, Terms};
pub use crate::model::Model;
pub use crate::order::Order;
pub use crate::prompt::Prompt;
pub use crate::registry::{Entry, Service, Tally, need};
pub use crate::session::{Counted, SessionState};
pub use crate::store::Store;
pub use crate::suggest::closest;
pub use crate::tool::{Call, Effect, Output, Tool, ToolContext};
pub use crate::world::World;
