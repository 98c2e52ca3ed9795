//! What tests need to drive the real program: a strict scripted model server and throw-away
//! projects. A failure here is a failed test, so these functions panic.

#![allow(clippy::expect_used, clippy::unwrap_used)]

mod project;

pub use crate::project::{API_KEY, Project, Run, wait_until};
