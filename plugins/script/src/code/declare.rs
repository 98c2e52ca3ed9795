//! The tools as TypeScript, for the prompt.

use kernel::tool::ToolSpec;
use serde_json::Value;

/// Deeper schemas are declared as `unknown`.
const MAX_DEPTH: usize = 8;

/// What the built-in tools resolve to.
fn result_type(tool: &str) -> &'static str {
    match tool {
        "bash" => {
            "{kind: 'foreground', exitCode: number | null, timedOut: boolean, stdout: Stream, stderr: Stream} | {kind: 'background', jobId: string}"
        }
        "read" => {
            "{path: string, lines: {number: number, text: string}[], totalLines: number | null}"
        }
        "write" | "edit" => "{path: string, before: string | null, after: string}",
        "glob" => "{root: string, paths: string[]}",
        "grep" => "{matches: {path: string, lineNumber: number, line: string}[]}",
        "job_output" => "{text: string, job: {id: string, status: string}}",
        "job_list" => "{id: string, status: string}[]",
        "subagent" | "subagent_fork" => "{agentId: string, text?: string, value?: any}",
        "workflow" | "ralph" => "{agentsStarted: number, result: any}",
        "skill" => "string",
        _ => "any",
    }
}

pub(super) fn section(tools: impl Iterator<Item = ToolSpec>) -> String {
    format!(
        "`run_code` runs the body of an async TypeScript function, in which you can call these \
         tools. A call that fails throws ToolCallError {{toolName, code, message}}. You see only \
         what the script logs with console.log or returns, so keep that short. There are no \
         imports, timers or Node APIs, and no variable outlives a run.\n\n\
         ```ts\ntype Stream = {{text: string, truncated: boolean}};\n\
         declare const tools: {{\n{}}};\n```",
        tools.map(|tool| member(&tool)).collect::<String>()
    )
}

/// How a tool's declaration begins.
pub(super) fn opening(name: &str) -> String {
    format!("  {}(args", key(name))
}

pub(super) fn member(ToolSpec { name, description, parameters }: &ToolSpec) -> String {
    let (arguments, result) = (type_of(parameters, 0), result_type(name));
    format!("  {}\n{}: {arguments}): Promise<{result}>;\n", comment(description), opening(name))
}

fn comment(text: &str) -> String {
    format!("/** {} */", text.replace("*/", "*\\/"))
}

fn key(name: &str) -> String {
    let is_word = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_word { name.into() } else { Value::from(name).to_string() }
}

fn type_of(schema: &Value, depth: usize) -> String {
    let union = |options: Vec<String>| options.join(" | ");
    let inner = |schema| type_of(schema, depth + 1);
    if depth > MAX_DEPTH {
        return "unknown".into();
    } else if let Some(only) = schema.get("const") {
        return only.to_string();
    } else if let Some(choices) = schema["enum"].as_array() {
        return union(choices.iter().map(Value::to_string).collect());
    } else if let Some(options) = schema["oneOf"].as_array().or(schema["anyOf"].as_array()) {
        return union(options.iter().map(inner).collect());
    }
    match (schema["type"].as_str(), schema["properties"].as_object()) {
        (Some("integer"), _) => "number".into(),
        (Some(plain @ ("string" | "number" | "boolean" | "null")), _) => plain.into(),
        (Some("array"), _) => format!("Array<{}>", inner(&schema["items"])),
        (_, Some(properties)) => {
            let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
            let fields = properties.iter().map(|(name, property)| {
                let note = property["description"].as_str().map(|text| comment(text) + " ");
                let mark = if required.iter().any(|it| it == name) { "" } else { "?" };
                format!("{}{}{mark}: {}", note.unwrap_or_default(), key(name), inner(property))
            });
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        (Some("object"), None) => "object".into(),
        _ => "unknown".into(),
    }
}
