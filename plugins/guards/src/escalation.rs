//! Wider access for one call, after an approval, and no wider than its denials call for.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use kernel::tool::invalid_arguments;
use kernel::world::{Access, Mode, Policy};
use kernel::{Effect, Fault, Result, ToolContext, World};
use parking_lot::Mutex;
use services::{Escalation, WritePlea};

const MAX_REMEMBERED: usize = 32;

#[derive(Default)]
struct Denials(Mutex<VecDeque<Denial>>);

struct Denial {
    /// The call that met it.
    subject: String,
    grant: Grant,
    was_granted: bool,
}

/// The least that lifts a denial.
#[derive(Clone, PartialEq)]
enum Grant {
    Read(PathBuf),
    Write(PathBuf),
    Mode(Mode),
}

impl Grant {
    fn lifting(cx: &ToolContext, policy: &Policy, path: &Path, access: Access) -> Self {
        let overlaps_hidden = |path: &Path| {
            policy.hidden.iter().any(|hidden| hidden.starts_with(path) || path.starts_with(hidden))
        };
        // To create, replace or remove a file, a command needs its folder. A file tool is checked by name.
        let is_command = matches!(cx.call.effect, Effect::Shell { .. });
        let written = if is_command { nearest_folder(path) } else { path };
        match access {
            Access::Read => Self::Read(path.into()),
            Access::Write if overlaps_hidden(written) => Self::Mode(Mode::DangerFullAccess),
            Access::Write => Self::Write(written.into()),
        }
    }

    fn flag(&self) -> String {
        let quoted = |path: &Path| {
            shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned()
        };
        match self {
            Self::Read(path) if path.exists() => format!("--allow-read {}", quoted(path)),
            Self::Read(path) => format!("--allow-read {}", quoted(nearest_folder(path))),
            Self::Write(path) => format!("--add-dir {}", quoted(nearest_folder(path))),
            Self::Mode(mode) => format!("--permission-mode {mode}"),
        }
    }

    fn action(&self) -> String {
        match self {
            Self::Read(path) => format!("read {}", path.display()),
            Self::Write(path) => format!("write {}", path.display()),
            Self::Mode(mode) => format!("run under {mode}"),
        }
    }
}

/// Returns what to tell the model.
pub(crate) fn note_denial(
    cx: &ToolContext,
    policy: &Policy,
    path: &Path,
    access: Access,
) -> String {
    let (subject, mut grant) = (cx.call.subject(), Grant::lifting(cx, policy, path, access));
    let denials = cx.agent.local::<Denials>();
    let mut denials = denials.0.lock();
    let is_same =
        |earlier: &Denial, grant: &Grant| earlier.subject == subject && earlier.grant == *grant;
    let was_escalated = cx.call.arguments["sandbox_permissions"].is_string();
    if was_escalated
        && denials.iter().any(|earlier| earlier.was_granted && is_same(earlier, &grant))
    {
        // The narrow grant has been tried, and was not enough.
        grant = Grant::Mode(Mode::DangerFullAccess);
    }
    let mut advice = format!("The user can grant {} with `{}`.", path.display(), grant.flag());
    if cx.call.effect.is_external() {
        advice += " To ask now, repeat this call with `sandbox_permissions` and a `justification`.";
    }
    denials.retain(|earlier| !is_same(earlier, &grant));
    denials.push_front(Denial { subject, grant, was_granted: false });
    denials.truncate(MAX_REMEMBERED);
    advice
}

pub(crate) async fn grant(
    cx: &ToolContext,
    world: &dyn World,
    mut policy: Policy,
    request: &Escalation,
) -> Result<Policy> {
    // Asking for what is already held is no error, or a model would loop on it.
    let Some(mode) = request.sandbox_permissions.filter(|mode| *mode > policy.mode) else {
        return Ok(policy);
    };
    let (subject, denials) = (cx.call.subject(), cx.agent.local::<Denials>());
    let met = |denial: &&Denial| denial.subject == subject;
    let mut grants: Vec<_> =
        denials.0.lock().iter().filter(met).map(|denial| denial.grant.clone()).collect();
    if let Effect::Write { path } = &cx.call.effect {
        let path = cx.agent.resolve(path);
        if world.may_write(&policy, &path).await {
            return Ok(policy);
        }
        if grants.is_empty() {
            grants.push(Grant::lifting(cx, &policy, &path, Access::Write));
        }
    }
    if grants.is_empty() || grants.iter().any(|grant| matches!(grant, Grant::Mode(_))) {
        grants = vec![Grant::Mode(mode)];
    }
    let Some(reason) =
        request.justification.as_deref().map(str::trim).filter(|text| !text.is_empty())
    else {
        return Err(invalid_arguments("`sandbox_permissions` needs a `justification`"));
    };
    let list =
        |part: fn(&Grant) -> String, glue| grants.iter().map(part).collect::<Vec<_>>().join(glue);
    let concern = Fault::new(
        "ESCALATION_DENIED",
        format!("this call asks to {} ({reason})", list(Grant::action, " and ")),
    );
    let hint = format!(
        "The user can grant it with `{}`. If the sandbox has not refused it, repeat it without `sandbox_permissions`.",
        list(Grant::flag, " ")
    );
    let written = |grant: &Grant| match grant {
        Grant::Write(path) => Some(path.clone()),
        Grant::Read(_) | Grant::Mode(_) => None,
    };
    match grants.iter().map(written).collect() {
        Some(paths) => {
            let plea = WritePlea { call: cx.call.clone(), paths, justification: reason.into() };
            plea.ask(cx, concern.hint(hint)).await?;
        }
        None => cx.ask(concern.hint(hint)).await?,
    }
    denials.0.lock().iter_mut().for_each(|denial| denial.was_granted |= denial.subject == subject);
    for grant in grants {
        match grant {
            Grant::Read(path) => policy.readable.push(path),
            Grant::Write(path) => policy.writable.push(path),
            Grant::Mode(mode) => policy.mode = mode,
        }
    }
    Ok(policy)
}

fn nearest_folder(path: &Path) -> &Path {
    path.ancestors().find(|ancestor| ancestor.is_dir()).unwrap_or(path)
}
