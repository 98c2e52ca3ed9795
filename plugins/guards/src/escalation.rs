//! Wider access for one call, after an approval, and no wider than what it was denied.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use kernel::tool::invalid_arguments;
use kernel::world::{Access, Policy};
use kernel::{Effect, Fault, Result, ToolContext};
use parking_lot::Mutex;
use services::Escalation;

const MAX_REMEMBERED: usize = 32;

#[derive(Default)]
struct Denials(Mutex<VecDeque<Denial>>);

#[derive(Clone, PartialEq)]
struct Denial {
    /// The call that met it.
    subject: String,
    /// The least that would have let it through.
    grant: PathBuf,
    access: Access,
}

impl Denial {
    fn flag(&self) -> String {
        let quoted = |path: &Path| shell_words::quote(&path.to_string_lossy()).into_owned();
        match self.access {
            Access::Read => format!("--allow-read {}", quoted(nearest_existing(&self.grant))),
            Access::Write => format!("--add-dir {}", quoted(nearest_existing(&self.grant))),
        }
    }

    fn action(&self) -> String {
        let verb = if self.access == Access::Read { "read" } else { "write" };
        format!("{verb} {}", self.grant.display())
    }
}

/// Returns what to tell the model.
pub(crate) fn note_denial(cx: &ToolContext, path: &Path, access: Access) -> String {
    // A sandbox can grant a command only what exists; a file tool is checked by name.
    let is_command = matches!(cx.call.effect, Effect::Shell { .. });
    let grant = if is_command { nearest_existing(path) } else { path };
    let denial = Denial { subject: cx.call.subject(), grant: grant.into(), access };
    let mut advice = format!("The user can grant {} with `{}`.", path.display(), denial.flag());
    if cx.call.effect.is_external() {
        advice += " To ask now, repeat this call with `sandbox_permissions` and a `justification`.";
    }
    let denials = cx.agent.local::<Denials>();
    let mut denials = denials.0.lock();
    denials.retain(|earlier| *earlier != denial);
    denials.push_front(denial);
    denials.truncate(MAX_REMEMBERED);
    advice
}

pub(crate) async fn grant(
    cx: &ToolContext,
    mut policy: Policy,
    request: &Escalation,
) -> Result<Policy> {
    // Asking for what is already held is no error, or a model would loop on it.
    let Some(mode) = request.sandbox_permissions.filter(|mode| *mode > policy.mode) else {
        return Ok(policy);
    };
    let Some(reason) =
        request.justification.as_deref().map(str::trim).filter(|text| !text.is_empty())
    else {
        return Err(invalid_arguments("`sandbox_permissions` needs a `justification`"));
    };
    let subject = cx.call.subject();
    let mut denied = Vec::from(cx.agent.local::<Denials>().0.lock().clone());
    denied.retain(|denial| denial.subject == subject);
    if let (Effect::Write { path }, []) = (&cx.call.effect, &denied[..]) {
        denied.push(Denial { subject, grant: cx.agent.resolve(path), access: Access::Write });
    }
    let (wanted, flags) = if denied.is_empty() {
        policy.mode = mode;
        (format!("run under {mode}"), format!("--permission-mode {mode}"))
    } else {
        let list = |part: fn(&Denial) -> String, glue| {
            denied.iter().map(part).collect::<Vec<_>>().join(glue)
        };
        (list(Denial::action, " and "), list(Denial::flag, " "))
    };
    let concern = Fault::new("ESCALATION_DENIED", format!("this call asks to {wanted} ({reason})"))
        .hint(format!(
            "The user can grant it with `{flags}`. Go on without it, or say that you need it."
        ));
    cx.ask(concern).await?;
    for Denial { grant, access, .. } in denied {
        match access {
            Access::Read => policy.readable.push(grant),
            Access::Write => policy.writable.push(grant),
        }
    }
    Ok(policy)
}

fn nearest_existing(path: &Path) -> &Path {
    path.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(path)
}
