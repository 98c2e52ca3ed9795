//! What the model is told when its turn is sent back.

use std::fmt::Write;

use services::{CheckResult, Finding, Receipt};

const MAX_LISTED: usize = 10;

pub(crate) fn write(receipt: &Receipt, weakenings: &[&Finding]) -> String {
    let mut text = String::from("This is not done yet. The harness examined the final files.\n");
    let failing: Vec<_> = receipt
        .checks
        .iter()
        .filter(|check| matches!(check.result, CheckResult::Failed | CheckResult::TimedOut))
        .collect();
    for check in &failing {
        let _ = write!(text, "\n{check}\n{}\n", check.explanation.trim_end());
    }
    if !failing.is_empty() {
        text += "Fix the cause. If you cannot, say so plainly.\n";
    }
    if !weakenings.is_empty() {
        text += "\nTests or checks were weakened, which the user did not ask for:\n";
        for Finding { path, detail, .. } in weakenings.iter().take(MAX_LISTED) {
            let _ = writeln!(text, "- {path}: {detail}");
        }
        text += "Put them back, and fix the code instead. If the change is right, keep it and say why: a person will review it.\n";
    }
    if !receipt.refuted_claims.is_empty() {
        text += "\nYour answer says:\n";
        for refutation in receipt.refuted_claims.iter().take(MAX_LISTED) {
            let _ = writeln!(text, "- {refutation}.");
        }
        text += "Make it true, or withdraw it by saying what is really so.\n";
    }
    text
}

pub(crate) fn old_failures(receipt: &Receipt) -> String {
    let old = receipt.checks.iter().filter(|check| check.result == CheckResult::OldFailures);
    let advice =
        "Fix it if the objective covers it. If not, say so, and that the work is complete.";
    old.map(|check| format!("\n{check}\n{}\n{advice}\n", check.explanation.trim_end())).collect()
}
