//! The few LSP types that are read, and what this client says of itself.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use crate::config::Spec;

/// Both count from 0, and `character` in UTF-16 units.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub(crate) struct Position {
    pub line: usize,
    pub character: usize,
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
pub(crate) struct Range {
    pub start: Position,
}

#[derive(Deserialize)]
pub(crate) struct Location {
    pub uri: String,
    #[serde(default)]
    pub range: Range,
}

/// A `DocumentSymbol`, which has a range and children, or a `SymbolInformation`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Symbol {
    pub name: String,
    kind: usize,
    pub container_name: Option<String>,
    pub location: Option<Location>,
    selection_range: Option<Range>,
    pub children: Option<Vec<Symbol>>,
}

impl Symbol {
    pub fn start(&self) -> Position {
        let located = self.location.as_ref().map(|location| location.range);
        self.selection_range.or(located).unwrap_or_default().start
    }

    pub fn kind(&self) -> &'static str {
        const KINDS: &str = "symbol file module namespace package class method property field \
            constructor enum interface function variable constant string number boolean array \
            object key null variant struct event operator type";
        KINDS.split(' ').nth(self.kind).unwrap_or("symbol")
    }

    /// Whether what it holds is local to it.
    pub fn is_callable(&self) -> bool {
        matches!(self.kind(), "method" | "constructor" | "function")
    }
}

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Diagnostic {
    pub range: Range,
    severity: Option<u8>,
    pub message: String,
}

impl Diagnostic {
    pub fn is_error(&self) -> bool {
        self.severity.is_none_or(|severity| severity == 1)
    }

    pub fn is_warning(&self) -> bool {
        self.severity == Some(2)
    }
}

/// `path` is absolute, as all of `World`'s are.
pub(crate) fn uri_of(path: &Path) -> String {
    Url::from_file_path(path).map(String::from).unwrap_or_default()
}

/// Servers escape URIs in their own ways, so only paths are compared.
pub(crate) fn path_of(uri: &str) -> Option<PathBuf> {
    Url::parse(uri).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
}

pub(crate) fn about(path: &Path) -> Value {
    json!({"textDocument": {"uri": uri_of(path)}})
}

pub(crate) fn folders(root: &Path) -> Value {
    json!([{"uri": uri_of(root), "name": root.file_name().unwrap_or_default().to_string_lossy()}])
}

pub(crate) fn introduction(root: &Path, spec: &Spec) -> Value {
    json!({
        // The server may be on another machine, where our id means nothing.
        "processId": null,
        "clientInfo": {"name": "jackline"},
        "rootUri": uri_of(root),
        "workspaceFolders": folders(root),
        "initializationOptions": spec.initialization_options.as_object().cloned().unwrap_or_default(),
        "capabilities": {
            "general": {"positionEncodings": ["utf-16"]},
            "window": {"workDoneProgress": true},
            "experimental": {"serverStatusNotification": true},
            "workspace": {
                "configuration": true,
                "workspaceFolders": true,
                "didChangeWatchedFiles": {"dynamicRegistration": true},
            },
            "textDocument": {
                "hover": {"contentFormat": ["markdown", "plaintext"]},
                "documentSymbol": {"hierarchicalDocumentSymbolSupport": true},
                // Otherwise clangd puts other lines' numbers in a message, and old errors look new.
                "publishDiagnostics": {"versionSupport": true, "relatedInformation": true},
                "diagnostic": {"dynamicRegistration": true},
            },
        },
    })
}
