//! What a response says, on any of the three routes, whole or as a stream.

use itertools::Itertools;
use serde_json::Value;

use crate::Frame;

#[derive(Debug, Default)]
pub struct Said {
    /// That of the first choice, without the thinking that comes in a field of its own.
    pub text: String,
    pub calls_tool: bool,
    pub has_more_choices: bool,
    pub is_cut_off: bool,
    pub has_ended: bool,
    /// The message of an error, which may come with the status 200, or as an event.
    pub error: Option<String>,
    /// The response's own `id`, `model` and `usage`.
    pub id: Option<String>,
    pub model: Option<String>,
    pub usage: Option<Value>,
}

impl Said {
    pub fn hear(&mut self, Frame { json, event, data }: &Frame) {
        let response = json.get("response").filter(|inner| inner.is_object()).unwrap_or(json);
        let kind = json["type"].as_str().or(event.as_deref()).unwrap_or_default();
        if !response["error"].is_null() || ["error", "response.failed"].contains(&kind) {
            let said = [&response["error"]["message"], &response["error"], &json["message"]];
            self.error = Some(said.into_iter().find_map(Value::as_str).unwrap_or(data).to_owned());
        }
        let named = |key: &str| response[key].as_str().map(str::to_owned);
        (self.id, self.model) =
            (self.id.take().or_else(|| named("id")), named("model").or(self.model.take()));
        self.usage =
            response.get("usage").filter(|usage| usage.is_object()).cloned().or(self.usage.take());
        for (at, choice) in list(&json["choices"]).iter().enumerate() {
            if choice["index"].as_u64().unwrap_or(at as u64) == 0 {
                self.hear_choice(choice);
            } else {
                self.has_more_choices = true;
            }
        }
        match kind {
            "response.output_text.delta" => self.text += json["delta"].as_str().unwrap_or_default(),
            "response.completed" | "response.incomplete" => self.hear_output(response),
            "" if json["output"].is_array() => self.hear_output(json),
            _ => self.calls_tool |= is_call(&json["item"]),
        }
    }

    fn hear_choice(&mut self, choice: &Value) {
        let part = choice.get("delta").unwrap_or(&choice["message"]);
        self.text += &text_in(choice.get("text").unwrap_or(&part["content"]));
        self.calls_tool |=
            !list(&part["tool_calls"]).is_empty() || part["function_call"].is_object();
        let reason = choice["finish_reason"].as_str().unwrap_or_default();
        self.has_ended |= !reason.is_empty();
        self.is_cut_off |= reason == "length";
    }

    fn hear_output(&mut self, response: &Value) {
        let items = list(&response["output"]);
        let messages = items.iter().filter(|item| item["type"] == "message");
        let text = messages.map(|message| text_in(&message["content"])).join("\n");
        if !text.is_empty() {
            self.text = text;
        }
        self.calls_tool |= items.iter().any(is_call);
        (self.has_ended, self.is_cut_off) = (true, response["status"] == "incomplete");
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Some services give a list of parts, with their thinking among them.
fn text_in(content: &Value) -> String {
    let parts =
        list(content).iter().filter(|part| part["type"] == "text" || part["type"] == "output_text");
    content.as_str().into_iter().chain(parts.filter_map(|part| part["text"].as_str())).collect()
}

fn is_call(item: &Value) -> bool {
    item["type"].as_str().is_some_and(|kind| kind.ends_with("_call"))
}
