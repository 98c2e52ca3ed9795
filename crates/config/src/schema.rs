//! A JSON Schema for patch files, for editors to complete and check them with.

use kernel::Catalog;
use serde_json::{Map, Value, json};

use crate::Config;

impl Config {
    pub fn schema(&self, catalog: &Catalog) -> Value {
        let mut definitions = Map::new();
        let mut rules = Vec::new();
        for name in catalog.names() {
            let mut config = catalog.schema(name).unwrap_or_default();
            as_patch(&mut config);
            definitions.insert(name.into(), config);

            let aliases = self.rows.iter().filter(|row| row.name == name && row.id != name);
            let ids: Vec<&str> = aliases.map(|row| row.id.as_str()).chain([name]).collect();
            rules.push(json!({
                "if": {"anyOf": [
                    {"required": ["id"], "properties": {"id": {"enum": ids}}},
                    {"required": ["name"], "properties": {"name": {"const": name}}},
                ]},
                "then": {"properties": {"config": nullable(json!({"$ref": format!("#/$defs/{name}")}))}},
            }));
        }
        let ids: Vec<&str> = self.rows.iter().map(|row| row.id.as_str()).collect();
        json!({
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "title": "Jackline patch file",
            "type": ["array", "null"],
            "items": {
                "type": "object",
                "properties": {
                    "id": {"type": "string", "examples": ids},
                    "name": {"type": "string", "description": "The plugin. It defaults to the id."},
                    "config": {"type": ["object", "null"]},
                    "disabled": {"type": ["boolean", "null"]},
                    "insert": {"$ref": "#"},
                    "inject": true,
                    "group": true,
                },
                "additionalProperties": false,
                "anyOf": [{"required": ["id"]}, {"required": ["insert"]}],
                "allOf": rules,
            },
            "$defs": definitions,
        })
    }
}

/// A patch may leave out any key, or make it null, but may not invent one. Lists are replaced
/// whole, so their items stay as they are.
fn as_patch(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    if let Some(values) = schema.get_mut("additionalProperties").filter(|values| values.is_object())
    {
        as_patch(values);
        *values = nullable(values.take());
    }
    let Some(Value::Object(properties)) = schema.get_mut("properties") else { return };
    for property in properties.values_mut() {
        as_patch(property);
        *property = nullable(property.take());
    }
    schema.remove("required");
    schema.entry("additionalProperties").or_insert(false.into());
}

fn nullable(mut schema: Value) -> Value {
    if let Some(kind) = schema.get("type").and_then(Value::as_str)
        && ["enum", "const", "oneOf"].iter().all(|keyword| schema.get(keyword).is_none())
    {
        schema["type"] = json!([kind, "null"]);
        return schema;
    }
    json!({"anyOf": [schema, {"type": "null"}]})
}
