//! What any front owes the person at the terminal: heeding signals, and printing safely.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use kernel::{CancellationToken, OrFault, Result};
use signal_hook::flag;
use tokio::signal::unix::{SignalKind, signal};

use crate::INTERRUPTED;

/// The first signal ends the turn in good order; a second one does not wait for that.
/// SIGHUP is left alone, so that `nohup` works.
pub fn cancel_on_signal(interrupted: &CancellationToken) -> Result<()> {
    let was_signalled = Arc::new(AtomicBool::new(false));
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        // The second is handled inside the handler, as the loop may be stuck writing to a full pipe.
        let listener = flag::register_conditional_shutdown(
            kind.into(),
            INTERRUPTED.into(),
            was_signalled.clone(),
        )
        .and_then(|_| flag::register(kind.into(), was_signalled.clone()))
        .and_then(|_| signal(kind));
        let mut listener = listener.or_fault("SIGNAL", || "cannot listen for signals".into())?;
        let interrupted = interrupted.clone();
        tokio::spawn(async move {
            listener.recv().await;
            interrupted.cancel();
        });
    }
    Ok(())
}

/// Text from a model or a command must not drive the terminal.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "\u{FFFD}")
}
