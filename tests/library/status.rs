//! `/status` in a running session.

use std::sync::Arc;

use kernel::points::OnResult;
use kernel::{Fault, Output, Result, ToolContext, async_trait};
use serde_json::json;
use testkit::assert_contains;

use super::{Bench, ask, probe, row};
use crate::done;

struct Broken;

#[async_trait]
impl OnResult for Broken {
    async fn observe(&self, _: &ToolContext, _: &Output) -> Result<()> {
        Err(Fault::new("BROKEN", "it lost its notes"))
    }
}

#[tokio::test]
async fn it_shows_this_sessions_counts_and_the_listeners_that_were_skipped() {
    let bench = Bench::new([probe("one"), done()]).await;
    bench.load(["status", "tool-track"].map(|name| row(name, json!({})))).await.unwrap();
    bench.ctx().on::<dyn OnResult>(Arc::new(Broken));
    let agent = bench.agent().await;
    ask(&agent, "Look.").await;

    let status = bench.host.kernel().run_command(&agent, "status", "").await.unwrap();

    assert_contains!(status, "tool calls: 1, failed: 0");
    assert_contains!(status, "(tools/result) ×1: it lost its notes");
}
