//! The scripts that a command line runs directly. What they import or start is not followed.

use std::collections::BTreeSet;
use std::path::Path;

use kernel::world::Policy;
use kernel::{Agent, World};
use serde_json::{Value, json};
use services::{Launch, project_root};
use syntax::shell::{self, Command, Mode, Start, UNKNOWN, is_among};

use super::case::MAX_STATE_BYTES;
use crate::evidence::is_private;

const INTERPRETERS: &str = "source . sh bash dash ash zsh ksh fish python pypy node nodejs bun deno \
    tsx ts-node ruby perl php lua Rscript julia pwsh";
const MAX_FILES: usize = 16;

/// The path and whole text of each. `None` if there is one that cannot be shown as it would run.
pub(super) async fn run_by(
    agent: &Agent,
    world: &dyn World,
    policy: &Policy,
    line: &str,
    folder: &Path,
) -> Option<Vec<Value>> {
    let launch = agent.kernel().service::<Launch>().ok()?;
    let (folder, root) = (folder.to_str()?, project_root(agent.cwd()).to_str()?);
    let home = launch.user_home.as_deref().and_then(Path::to_str);
    let analysis = shell::analyse(line, Start { folder, home, root, variable: &|_| None });
    if analysis.is_guessed || analysis.is_cut_short {
        return None;
    }
    let (mut paths, mut written) = (BTreeSet::new(), BTreeSet::new());
    for command in &analysis.commands {
        let (read, changed): (Vec<_>, Vec<_>) =
            command.redirections.iter().partition(|it| it.mode == Mode::Read);
        written.extend(changed.iter().map(|it| command.resolve(&it.path)));
        let Some(program) = command.argv.first() else { continue };
        if program.contains(UNKNOWN) {
            return None;
        }
        // A program that the sandbox keeps from change is the machine's, not the agent's.
        let path = command.resolve(program);
        if program.contains('/') && !is_installed(world, policy, &path).await {
            paths.insert(path);
        }
        if is_interpreter(command) {
            if has_unclear_operand(command) {
                return None;
            }
            let named = operand(command).or(read.first().map(|it| it.path.as_str()));
            match named {
                Some(name) => _ = paths.insert(command.resolve(name)),
                None if is_inline(command) => {}
                // It runs whatever a pipe brings.
                None => return None,
            }
        } else if command.program() != "chmod" {
            // It may put other text in a script's place, as `cp` and `sed -i` do.
            written.extend(command.arguments().iter().map(|word| command.resolve(word)));
        }
    }
    let has_secrets = paths.iter().any(|path| is_private(Path::new(path)));
    if has_secrets || paths.len() > MAX_FILES || !paths.is_disjoint(&written) {
        return None;
    }
    let mut scripts = Vec::new();
    for path in paths {
        let content = world.read(policy, Path::new(&path), 0, MAX_STATE_BYTES as u64).await;
        let text = String::from_utf8(content.ok().filter(|it| it.at_end)?.bytes).ok()?;
        scripts.push(json!({"path": path, "text": text}));
    }
    Some(scripts)
}

async fn is_installed(world: &dyn World, policy: &Policy, path: &str) -> bool {
    let path = Path::new(path);
    let is_binary = world.read(policy, path, 0, 512).await.is_ok_and(|it| it.bytes.contains(&0));
    is_binary && !world.may_write(policy, path).await
}

fn is_interpreter(command: &Command) -> bool {
    let program = command.program();
    let language = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    is_among(program, INTERPRETERS) || is_among(language, INTERPRETERS)
}

/// Whether the line itself holds the code, or names the module.
fn is_inline(command: &Command) -> bool {
    let mut options = command.arguments().iter().take_while(|word| word.starts_with('-'));
    let is_shell = command.program().ends_with("sh");
    command.code.is_some()
        || options.any(|word| if is_shell { word.ends_with('c') } else { word == "-m" })
}

/// In `node -r a.js b.js`, the first operand belongs to the option and is not the script.
fn has_unclear_operand(command: &Command) -> bool {
    let words = command.arguments();
    !is_inline(command)
        && words.first().is_some_and(|word| word.starts_with('-'))
        && words.iter().filter(|word| !word.starts_with('-')).count() > 1
}

fn operand(command: &Command) -> Option<&str> {
    let mut operands = command.arguments().iter().filter(|word| !word.starts_with('-'));
    operands.next().map(String::as_str).filter(|_| !is_inline(command))
}
