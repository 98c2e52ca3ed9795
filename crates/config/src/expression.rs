//! Evaluates `!!js` values. JavaScript starts on meeting the first.

use std::env;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use js::{BoxFuture, Host, Limits, Realm};
use kernel::{Fault, Result};
use serde::Deserialize;
use serde_json::{Value, json};
use services::Launch;

use crate::CODE;
use crate::node::{Node, Origin, Shape};

const PRELUDE: &str = include_str!("expression.mjs");
const MAX_MEMORY_MIB: usize = 32;
const MAX_COMPUTE: Duration = Duration::from_secs(1);
const MAX_VALUE_MIB: usize = 1;

pub struct Evaluator<'a> {
    launch: &'a Launch,
    realm: Option<Realm>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Outcome {
    /// Absent for `undefined`.
    json: Option<String>,
    problem: Option<String>,
    reads_env: bool,
}

impl<'a> Evaluator<'a> {
    pub fn new(launch: &'a Launch) -> Self {
        Self { launch, realm: None }
    }

    /// `node` with values in place of expressions. What is `undefined` is left out.
    pub fn resolve(&mut self, Node { origin, shape }: Node) -> Result<Option<Node>> {
        let shape = match shape {
            Shape::Expression(source) => return self.evaluate(&source, origin),
            Shape::Scalar(_) => shape,
            Shape::List(items) => Shape::List(
                (items.into_iter())
                    .filter_map(|item| self.resolve(item).transpose())
                    .collect::<Result<_>>()?,
            ),
            Shape::Map(fields) => Shape::Map(
                (fields.into_iter())
                    .filter_map(|(key, node)| {
                        Some(self.resolve(node).transpose()?.map(|it| (key, it)))
                    })
                    .collect::<Result<_>>()?,
            ),
        };
        Ok(Some(Node { origin, shape }))
    }

    fn evaluate(&mut self, source: &str, origin: Origin) -> Result<Option<Node>> {
        let failed = |problem: &str| {
            origin.fault(format_args!("this `!!js` value failed: {problem}")).hint(
                "It is one expression, with `process.env`, `process.cwd()`, `process.platform` and `dshHomePath()`.",
            )
        };
        let outcome = self.run(source).map_err(|fault| failed(&fault.message))?;
        let Outcome { json, problem, reads_env } =
            Outcome::deserialize(outcome).map_err(|_| failed("it gave no value"))?;
        let json = match (problem, json) {
            (Some(problem), _) => return Err(failed(&problem)),
            (None, None) => return Ok(None),
            (None, Some(json)) if json.len() > MAX_VALUE_MIB << 20 => {
                return Err(failed(&format!("its value is over {MAX_VALUE_MIB} MiB")));
            }
            (None, Some(json)) => json,
        };
        let value = serde_json::from_str(&json).map_err(|error| failed(&error.to_string()))?;
        Ok(Some(Node::from_json(&value, &Origin { reads_env, ..origin })))
    }

    fn run(&mut self, source: &str) -> Result<Value> {
        let realm = match &mut self.realm {
            Some(realm) => realm,
            none => {
                let memory_bytes = MAX_MEMORY_MIB << 20;
                let limits = Limits { memory_bytes, compute: MAX_COMPUTE, ..Limits::default() };
                none.insert(Realm::start(PRELUDE, Arc::new(Nothing), limits)?)
            }
        };
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let variables: Value = env::vars_os()
            .map(|(name, value)| (text(name.as_ref()), text(value.as_ref())))
            .collect();
        let facts = json!({
            "env": variables,
            "cwd": text(&self.launch.workspace),
            "home": text(&self.launch.home),
            "platform": if cfg!(target_os = "macos") { "darwin" } else { env::consts::OS },
        });
        realm.call_blocking("evaluate", vec![source.into(), facts])
    }
}

/// An expression is given its facts, and can ask for no more.
struct Nothing;

impl Host for Nothing {
    fn call(&self, name: &str, arguments: Vec<Value>) -> BoxFuture<'static, Result<Value>> {
        Box::pin(std::future::ready(self.now(name, arguments)))
    }

    fn now(&self, name: &str, _: Vec<Value>) -> Result<Value> {
        Err(Fault::new(CODE, format!("there is no `{name}` here")))
    }
}
