//! Checking JSON against a schema that arrives at run time.

use kernel::tool::invalid_arguments;
use kernel::{Fault, Result};
use serde_json::Value;

const MAX_PROBLEMS: usize = 5;
const MAX_SCHEMA_BYTES: usize = 64 * 1024;

/// The schema of a tool's arguments. It follows no reference to a file or an address.
pub struct ObjectSchema(jsonschema::Validator);

impl ObjectSchema {
    pub fn new(schema: &Value) -> Result<Self> {
        let unusable = |why: String| {
            Fault::new("INVALID_SCHEMA", format!("the schema cannot be used: {why}"))
                .hint(r#"Write JSON Schema, such as {"type": "object", "properties": {"ok": {"type": "boolean"}}}."#)
        };
        if schema["type"] != "object" {
            return Err(unusable("its `type` must be \"object\"".into()));
        }
        if schema.to_string().len() > MAX_SCHEMA_BYTES {
            return Err(unusable("it is longer than 64 KiB".into()));
        }
        jsonschema::validator_for(schema).map(Self).map_err(|error| unusable(error.to_string()))
    }

    pub fn check(&self, arguments: &Value) -> Result<()> {
        let problems = self.0.iter_errors(arguments).take(MAX_PROBLEMS).map(|error| {
            match error.instance_path().as_str() {
                "" => error.masked().to_string(),
                path => format!("at {path}, {}", error.masked()),
            }
        });
        let problems: Vec<_> = problems.collect();
        if problems.is_empty() { Ok(()) } else { Err(invalid_arguments(problems.join("; "))) }
    }
}
