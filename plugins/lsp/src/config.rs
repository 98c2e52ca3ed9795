//! The row's settings, and the servers that are known without any.

use std::collections::BTreeMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    /// Servers by name. They are tried before the built-in ones, and replace one of the same name.
    servers: BTreeMap<String, Spec>,
    /// For a server to start, and then for it to answer a call.
    pub timeout_ms: u64,
    /// How long an edit's result waits for new errors. With 0, edits are not checked.
    pub edit_timeout_ms: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self { servers: BTreeMap::new(), timeout_ms: 60_000, edit_timeout_ms: 3000 }
    }
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Spec {
    pub command: String,
    #[serde(default)]
    pub args: Vec<String>,
    /// Such as `".rb": ruby`.
    pub extension_to_language: BTreeMap<String, String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    #[serde(default)]
    pub initialization_options: Value,
    /// The settings that the server may ask for, by section.
    #[serde(default)]
    pub configuration: Value,
    /// Words that it logs once it knows the project's files, if it reports no progress.
    #[serde(default)]
    pub ready_message: Option<String>,
}

impl Spec {
    pub fn extensions(&self) -> impl Iterator<Item = &str> {
        self.extension_to_language.keys().map(|extension| extension.trim_start_matches('.'))
    }

    pub fn language(&self, path: &Path) -> Option<&str> {
        let wanted = path.extension()?;
        let mut pairs = self.extensions().zip(self.extension_to_language.values());
        pairs.find(|(extension, _)| wanted == *extension).map(|(_, language)| &**language)
    }
}

impl Config {
    /// In the order in which they are tried.
    pub fn specs(&self) -> Vec<(String, Spec)> {
        let built_in = built_in().into_iter().filter(|(name, _)| !self.servers.contains_key(*name));
        let built_in = built_in.map(|(name, spec)| (name.into(), spec));
        self.servers.clone().into_iter().chain(built_in).collect()
    }
}

fn built_in() -> [(&'static str, Spec); 6] {
    let python = [("python", "py pyi")];
    let scripts = [
        ("typescript", "ts mts cts"),
        ("typescriptreact", "tsx"),
        ("javascript", "js mjs cjs"),
        ("javascriptreact", "jsx"),
    ];
    let mut rust = spec("rust-analyzer", &[], &[("rust", "rs")]);
    // `cargo check` would build the project a second time, in a temporary folder.
    rust.initialization_options = json!({"checkOnSave": false});
    rust.configuration = json!({"rust-analyzer": rust.initialization_options});
    let mut pyright = spec("pyright-langserver", &["--stdio"], &python);
    pyright.ready_message = Some(" source file".into());
    let mut typescript = spec("typescript-language-server", &["--stdio"], &scripts);
    // Its second, syntax-only process gives partial answers while the project loads.
    typescript.initialization_options = json!({
        "disableAutomaticTypingAcquisition": true,
        "tsserver": {"useSyntaxServer": "never"},
    });
    [
        ("rust-analyzer", rust),
        ("pyright", pyright),
        ("pylsp", spec("pylsp", &[], &python)),
        ("typescript-language-server", typescript),
        ("gopls", spec("gopls", &[], &[("go", "go")])),
        ("clangd", spec("clangd", &[], &[("c", "c h"), ("cpp", "cc cpp cxx hh hpp hxx")])),
    ]
}

fn spec(command: &str, args: &[&str], languages: &[(&str, &str)]) -> Spec {
    let pairs = languages.iter().flat_map(|&(language, extensions)| {
        extensions.split(' ').map(move |extension| (extension.into(), language.into()))
    });
    Spec {
        command: command.into(),
        args: args.iter().map(|&arg| arg.into()).collect(),
        extension_to_language: pairs.collect(),
        ..Spec::default()
    }
}
