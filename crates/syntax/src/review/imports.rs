//! Imports of project files that are not there. Third-party packages are never judged.

use std::path::Path;

use super::Versions;
use super::files::{self, Language};
use super::tokens::{Kind, Token, code_at, code_before, starts};

/// The module that the import at `at` names, if it should be in the project and is not.
pub(super) fn unresolved(
    tokens: &[Token],
    at: usize,
    language: Language,
    path: &Path,
    versions: &Versions,
) -> Option<String> {
    let rest = &tokens[at..];
    let opens_statement = at == 0 || tokens[at - 1].kind == Kind::End;
    match (language, rest[0].text) {
        (Language::Python, "from" | "import") if opens_statement => python(rest, path, versions),
        (Language::Rust, "mod") if rest.get(2)?.code() == ";" => {
            let is_redirected =
                tokens[at.saturating_sub(12)..at].iter().any(|token| token.code() == "path");
            let is_nested =
                tokens[..at].iter().enumerate().any(|(open, token)| open + token.span > at);
            (!is_redirected
                && !is_nested
                && module_files(path, rest[1].text).iter().all(|file| !versions.exists(file)))
            .then(|| rest[1].text.to_owned())
        }
        (Language::Go, "import") => {
            let manifest = versions.after(Path::new("go.mod"))?;
            let module = manifest.lines().find_map(|line| line.strip_prefix("module "))?.trim();
            let names = rest
                .iter()
                .take(2 + rest.get(1)?.span)
                .filter(|token| token.kind == Kind::Text)
                .map(|token| token.text);
            let is_missing = |name: &&str| {
                name.strip_prefix(module)
                    .and_then(|name| name.strip_prefix('/'))
                    .is_some_and(|folder| !versions.exists(Path::new(folder)))
            };
            names.into_iter().find(is_missing).map(str::to_owned)
        }
        (_, "from" | "import" | "require")
            if language.is_script() && code_before(tokens, at) != "." =>
        {
            let name = rest
                .get(if starts(rest, "_ ( \" )") { 2 } else { 1 })
                .filter(|name| name.kind == Kind::Text)?
                .text;
            let target = files::join(files::folder(path), name.split('?').next()?);
            let is_generated = target.iter().any(|part| {
                matches!(
                    part.to_str(),
                    Some(".." | "dist" | "build" | "node_modules" | "generated")
                )
            });
            let is_local = (name.starts_with("./") || name.starts_with("../"))
                && !name.contains('$')
                && !is_generated
                && target.file_name().is_some();
            // `./a.js` may be written in `a.ts`.
            let stem = if Language::of(&target).is_some() {
                files::stem(&target)
            } else {
                files::name(&target)
            };
            (is_local && !has_module(files::folder(&target), stem, versions))
                .then(|| name.to_owned())
        }
        _ => None,
    }
}

fn python(statement: &[Token], path: &Path, versions: &Versions) -> Option<String> {
    let name = statement[1..].iter().take_while(|token| {
        token.kind != Kind::End && !matches!(token.code(), "import" | "as" | ",")
    });
    let name: String = name.map(|token| token.text).collect();
    let parts: Vec<_> = name.split('.').filter(|part| !part.is_empty()).collect();
    let mut folder = match name.len() - name.trim_start_matches('.').len() {
        0 if code_at(statement, 2) == "." => ["", "src"]
            .map(Path::new)
            .into_iter()
            .find(|root| versions.exists(&root.join(parts[0]).join("__init__.py")))?,
        0 => return None,
        dots => path.ancestors().nth(dots)?,
    }
    .to_owned();
    for part in parts {
        if !has_module(&folder, part, versions) {
            return Some(name);
        }
        folder.push(part);
        if versions.list(&folder).is_empty() {
            break;
        }
    }
    None
}

fn has_module(folder: &Path, stem: &str, versions: &Versions) -> bool {
    versions.list(folder).iter().any(|name| {
        name.strip_prefix(stem).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '/']))
    })
}

/// Where Rust may look for `mod name;` declared in `parent`.
pub(super) fn module_files(parent: &Path, name: &str) -> Vec<std::path::PathBuf> {
    let folders = [files::folder(parent).to_owned(), parent.with_extension("")];
    folders
        .iter()
        .flat_map(|folder| [folder.join(format!("{name}.rs")), folder.join(name).join("mod.rs")])
        .collect()
}
