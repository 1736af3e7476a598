//! The OpenAPI document, made from the types of the bodies.

use cleanse_method::assessment::Assessment;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::protocol::{ChatRequest, Completion, ErrorBody, Line};

pub fn document() -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut types = settings.into_generator();
    let as_json = |schema| json!({"application/json": {"schema": schema}});
    let chat = as_json(types.subschema_for::<ChatRequest>());
    let mut completion = as_json(types.subschema_for::<Completion>());
    completion["text/event-stream"] = json!({"schema": {"type": "string"}});
    let (line, assessment) =
        (as_json(types.subschema_for::<Line>()), as_json(types.subschema_for::<Assessment>()));
    let openais = as_json(
        schemars::json_schema!({"type": "object", "description": "As in OpenAI's protocol, with `cleanse` as for a chat."}),
    );
    let failure =
        json!({"description": "An error.", "content": as_json(types.subschema_for::<ErrorBody>())});
    let post = |summary: &str, takes: &Value, gives: &Value| {
        let header = json!({"description": "Absent if the probability is null, and from a stream.", "schema": {"type": "number"}});
        let success = json!({"description": "The result.", "headers": {"x-cleanse-probability": header}, "content": gives});
        let body = json!({"required": true, "content": takes});
        json!({"post": {"summary": summary, "requestBody": body, "responses": {"200": success, "default": failure}}})
    };
    let get = |summary: &str, needs_key: bool| {
        let security = if needs_key { json!([{"key": []}, {}]) } else { json!([]) };
        let responses = json!({"200": {"description": "The result."}, "default": failure});
        json!({"get": {"summary": summary, "security": security, "responses": responses}})
    };
    let description =
        "OpenAI's chat protocol, with an assessment of how far each reply can be trusted.";
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Cleanse", "version": env!("CARGO_PKG_VERSION"), "description": description},
        "security": [{"key": []}, {}],
        "paths": {
            "/v1/chat/completions": post("Write the next reply of a chat, and judge it", &chat, &completion),
            "/v1/completions": post("Answer a `prompt`, and judge the reply", &openais, &completion),
            "/v1/responses": post("Answer an `input`, and judge the reply, whose assessment is under `cleanse`", &openais, &openais),
            "/v1/ask": post("Answer a question in a short phrase, or judge a given answer", &line, &assessment),
            "/v1/score": post("Assess samples that were generated elsewhere", &line, &assessment),
            "/v1/check": post("Judge a reply sentence by sentence", &line, &assessment),
            "/v1/models": get("List the model, or the upstream's", true),
            "/metrics": get("Give figures in Prometheus's text format", true),
            "/health": get("Tell whether the models have loaded", false),
            "/openapi.json": get("Give this document", false),
            "/": get("Give a page to chat and to check", false),
        },
        "components": {"securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}, "schemas": types.definitions()},
    })
}
