//! What a folder offers by its manifests. They are searched rather than parsed, so a broken one
//! still gives its check, which then says what is wrong with it.

use std::path::{Path, PathBuf};

use super::tree::Tree;
use super::{Check, node, python};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Toolchain {
    Cargo,
    Node,
    Python,
    Go,
    Jvm,
}

pub(super) struct Package {
    pub(super) toolchain: Toolchain,
    pub(super) folder: PathBuf,
    /// What other manifests call it.
    pub(super) name: Option<String>,
    pub(super) manifest: String,
    /// Its tests, else its build, else nothing.
    pub(super) checks: Vec<Check>,
    pub(super) has_tests: bool,
    /// Whether its checks run those of the packages under it.
    pub(super) runs_members: bool,
}

impl Toolchain {
    pub(super) const ALL: [Self; 5] = [Self::Cargo, Self::Node, Self::Python, Self::Go, Self::Jvm];

    /// `None` for a file that any toolchain might read.
    pub(super) fn of(path: &Path) -> Option<Self> {
        Some(
            match (
                path.file_name()?.to_str()?,
                path.extension().and_then(|extension| extension.to_str()).unwrap_or_default(),
            ) {
                ("Cargo.toml" | "Cargo.lock", _) | (_, "rs") => Self::Cargo,
                (
                    "package.json" | "package-lock.json" | "pnpm-lock.yaml" | "yarn.lock"
                    | "tsconfig.json",
                    _,
                ) => Self::Node,
                (
                    _,
                    "js" | "mjs" | "cjs" | "jsx" | "ts" | "mts" | "cts" | "tsx" | "vue" | "svelte",
                ) => Self::Node,
                (
                    "pyproject.toml" | "setup.cfg" | "pytest.ini" | "tox.ini" | "requirements.txt",
                    _,
                )
                | (_, "py" | "pyi") => Self::Python,
                ("go.mod" | "go.sum", _) | (_, "go") => Self::Go,
                ("pom.xml", _) | (_, "java" | "kt" | "kts" | "gradle" | "groovy" | "scala") => {
                    Self::Jvm
                }
                _ => return None,
            },
        )
    }

    pub(super) fn package(self, tree: &Tree, folder: &Path) -> Option<Package> {
        match self {
            Self::Cargo => cargo(tree, folder),
            Self::Node => node::package(tree, folder),
            Self::Python => python::package(tree, folder),
            Self::Go => go(tree, folder),
            Self::Jvm => maven(tree, folder).or_else(|| gradle(tree, folder)),
        }
    }

    /// The check of a package whose manifest is above the workspace, and so cannot be read.
    pub(super) fn check_from_inside(self, tree: &Tree) -> Option<Check> {
        let root = Path::new("");
        let (manifest, check) = match self {
            Self::Cargo => ("Cargo.toml", Check::new(root, CARGO_TEST)),
            Self::Go => ("go.mod", Check::new(root, GO_TEST)),
            Self::Node => ("package.json", node::unseen_script(tree)),
            Self::Python | Self::Jvm => return None,
        };
        tree.nearest(root, &[manifest]).filter(|path| path.starts_with("..")).map(|_| check)
    }
}

impl Package {
    pub(super) fn new(
        toolchain: Toolchain,
        folder: &Path,
        manifest: String,
        checks: Vec<Check>,
    ) -> Self {
        Self {
            toolchain,
            folder: folder.into(),
            name: None,
            manifest,
            has_tests: !checks.is_empty(),
            checks,
            runs_members: false,
        }
    }

    /// A mention is enough: at worst more tests run than had to.
    pub(super) fn depends_on(&self, other: &Self) -> bool {
        let is_in_name = |c: char| c.is_alphanumeric() || "-_/@".contains(c);
        let is_mentioned = |name: &str| {
            let is_whole = |at: usize| {
                !self.manifest[..at].ends_with(is_in_name)
                    && !self.manifest[at + name.len()..].starts_with(is_in_name)
            };
            self.manifest.match_indices(name).any(|(at, _)| is_whole(at))
        };
        self.folder != other.folder && other.name.as_deref().is_some_and(is_mentioned)
    }

    /// Whether its checks include `member`'s.
    pub(super) fn covers(&self, member: &Self) -> bool {
        let Ok(path) = member.folder.strip_prefix(&self.folder) else { return false };
        let is_apart = self.toolchain == Toolchain::Cargo
            && (member.runs_members || is_excluded(&self.manifest, path));
        self.runs_members
            && self.toolchain == member.toolchain
            && self.folder != member.folder
            && !is_apart
    }
}

pub(super) fn without_comments(manifest: &str) -> String {
    manifest.lines().flat_map(|line| [line.split('#').next().unwrap_or_default(), "\n"]).collect()
}

/// The first `name = "…"` in one of `tables`.
pub(super) fn toml_name(manifest: &str, tables: &[&str]) -> Option<String> {
    let table = manifest
        .lines()
        .skip_while(|line| !tables.contains(&line.trim()))
        .skip(1)
        .take_while(|line| !line.starts_with('['));
    let (_, name) =
        table.filter_map(|line| line.split_once('=')).find(|(key, _)| key.trim() == "name")?;
    Some(name.trim().trim_matches(['"', '\'']).into())
}

const CARGO_TEST: &str = "cargo test --no-fail-fast";
const GO_TEST: &str = "go test ./...";

fn cargo(tree: &Tree, folder: &Path) -> Option<Package> {
    let manifest = without_comments(&tree.read(folder, "Cargo.toml")?);
    let name = toml_name(&manifest, &["[package]"]);
    let is_workspace = manifest.lines().any(|line| line.trim_start().starts_with("[workspace"));
    let has_members = is_workspace && (manifest.contains("members") || manifest.contains("path"));
    let whole = format!("{CARGO_TEST} --workspace");
    let check = match has_members {
        true if name.is_none() && !manifest.contains("default-members") => {
            Check::new(folder, whole).or(CARGO_TEST)
        }
        true => Check::new(folder, whole),
        false => Check::new(folder, CARGO_TEST).or(whole),
    };
    Some(Package {
        name,
        runs_members: is_workspace,
        ..Package::new(Toolchain::Cargo, folder, manifest, vec![check])
    })
}

fn is_excluded(manifest: &str, path: &Path) -> bool {
    let lists = manifest.split("exclude").skip(1).filter_map(|rest| rest.split(']').next());
    lists
        .flat_map(|list| list.split(['"', '\'']).skip(1).step_by(2))
        .any(|excluded| path.starts_with(excluded))
}

fn go(tree: &Tree, folder: &Path) -> Option<Package> {
    let manifest = tree.read(folder, "go.mod")?;
    let name = manifest
        .lines()
        .find_map(|line| line.strip_prefix("module ")?.split_whitespace().next())
        .map(Into::into);
    Some(Package {
        name,
        ..Package::new(Toolchain::Go, folder, manifest, vec![Check::new(folder, GO_TEST)])
    })
}

fn maven(tree: &Tree, folder: &Path) -> Option<Package> {
    let manifest = tree.read(folder, "pom.xml")?;
    let program = if tree.has(folder, "mvnw") { "./mvnw" } else { "mvn" };
    let junit = vec!["**/target/surefire-reports/TEST-*.xml".into()];
    let check =
        Check { junit, ..Check::new(folder, format!("{program} -B test")).or("mvn verify") };
    Some(Package {
        runs_members: manifest.contains("<module>"),
        ..Package::new(Toolchain::Jvm, folder, manifest, vec![check])
    })
}

fn gradle(tree: &Tree, folder: &Path) -> Option<Package> {
    let read =
        |stem: &str| tree.read(folder, stem).or_else(|| tree.read(folder, &format!("{stem}.kts")));
    let settings = read("settings.gradle");
    let runs_members = settings.is_some();
    let manifest = settings.or_else(|| read("build.gradle"))?;
    let program = if tree.has(folder, "gradlew") { "./gradlew" } else { "gradle" };
    let junit = vec!["**/build/test-results/**/TEST-*.xml".into()];
    let check = Check {
        junit,
        ..Check::new(folder, format!("{program} test --continue --console=plain"))
            .or("gradle check")
            .or("gradle build")
    };
    Some(Package { runs_members, ..Package::new(Toolchain::Jvm, folder, manifest, vec![check]) })
}
