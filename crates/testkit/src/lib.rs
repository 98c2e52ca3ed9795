//! What tests need to drive the real program: a strict scripted model server and throw-away
//! projects. A failure here is a failed test, so these functions panic.

#![allow(clippy::expect_used, clippy::unwrap_used)]

mod e2b;
mod install;
mod judge;
mod project;
mod reply;
mod request;
mod server;
mod site;
mod strict;
mod tls;
mod wire;

pub use crate::e2b::{E2B_KEY, E2bRequest, E2bSandbox, FakeE2b};
pub use crate::install::python_package;
pub use crate::judge::{FakeJudge, Fault, JUDGE_FAULTS, JUDGE_KEY, Stance};
pub use crate::project::{API_KEY, Project, Run, wait_until};
pub use crate::reply::Reply;
pub use crate::request::{Protocol, Request};
pub use crate::server::FakeModel;
pub use crate::site::{FakeSite, Page, Visit};
pub use crate::strict::{check_request, signature};
pub use crate::tls::PROXIED_HOST;
