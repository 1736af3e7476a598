//! The published JSON schemas are made from the types. `UPDATE_SCHEMAS=1` has this test write them.

use cleanse_method::assessment::Assessment;
use schemars::{JsonSchema, schema_for};

use super::{RunHeader, RunRow};

/// The first line of a run log is its header, and each further one a row.
#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code, reason = "only its schema is used")]
enum RunLogLine {
    Header(Box<RunHeader>),
    Row(Box<RunRow>),
}

#[test]
fn the_published_schemas_are_those_of_the_types() {
    for (name, schema) in
        [("assessment", schema_for!(Assessment)), ("run-log", schema_for!(RunLogLine))]
    {
        let path = format!("{}/../../docs/schemas/{name}.json", env!("CARGO_MANIFEST_DIR"));
        let text = serde_json::to_string_pretty(&schema).unwrap() + "\n";
        if std::env::var_os("UPDATE_SCHEMAS").is_some() {
            std::fs::write(&path, &text).unwrap();
        }
        assert!(
            std::fs::read_to_string(&path).unwrap() == text,
            "{path} is stale: set UPDATE_SCHEMAS=1"
        );
    }
}
