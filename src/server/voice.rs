//! The frames that this server writes itself, in each route's shape, and its changes to others'.

use cleanse_method::assessment::Assessment;
use cleanse_method::chat::Route;
use cleanse_upstream::Frame;
use serde_json::{Value, json};

use super::failure::Failure;
use super::protocol::{Choice, ChoiceText, Completion, ErrorBody};
use super::{now, random};

pub const WITHHELD: &str = "content_filter";

pub struct Voice {
    pub route: Route,
    pub is_streamed: bool,
    /// A chat's stream ends with a chunk that has only the usage.
    pub streams_usage: bool,
    pub id: String,
    pub model: String,
    created: u64,
}

impl Voice {
    pub fn new(route: Route, is_streamed: bool, model: String) -> Self {
        let prefix = match route {
            Route::Chat => "chatcmpl-",
            Route::Completions => "cmpl-",
            Route::Responses => "resp_",
        };
        Self {
            route,
            is_streamed,
            streams_usage: false,
            id: format!("{prefix}{:016x}", random()),
            model,
            created: now(),
        }
    }

    pub fn opening(&self) -> Vec<Frame> {
        match self.route {
            Route::Chat if self.is_streamed => {
                let delta = ChoiceText::Delta(json!({"role": "assistant", "content": ""}));
                vec![self.completion(Some((delta, None)), None, None)]
            }
            Route::Responses if self.is_streamed => {
                let begun = json!({"response": self.response("in_progress", Vec::new())});
                let events = ["created", "in_progress"].map(|kind| event(kind, begun.clone()));
                events.into_iter().chain(self.item().opening()).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Only a stream has pieces.
    pub fn piece(&self, text: String, logprobs: Option<Value>) -> Frame {
        match self.route {
            Route::Chat => self.completion(
                Some((ChoiceText::Delta(json!({"content": text})), None)),
                logprobs,
                None,
            ),
            Route::Completions => self.completion(Some((ChoiceText::Text(text), None)), None, None),
            Route::Responses => self.item().piece(&text),
        }
    }

    /// `text` is the whole reply, which a stream has had in pieces.
    pub fn closing(
        &self,
        text: &str,
        reason: &'static str,
        usage: Option<Value>,
        logprobs: Option<Value>,
    ) -> Vec<Frame> {
        let part = match (self.route, self.is_streamed) {
            (Route::Responses, _) => return self.closing_response(text, reason, usage),
            (Route::Completions, is_streamed) => {
                ChoiceText::Text(if is_streamed { "" } else { text }.to_owned())
            }
            (Route::Chat, true) => ChoiceText::Delta(json!({})),
            (Route::Chat, false) => ChoiceText::Message {
                role: "assistant",
                content: (reason != WITHHELD).then(|| text.to_owned()),
                refusal: (),
            },
        };
        let (in_last, apart) = if self.is_streamed {
            (None, usage.filter(|_| self.streams_usage))
        } else {
            (usage, None)
        };
        let last = self.completion(Some((part, Some(reason))), logprobs, in_last);
        let counted = apart.map(|usage| self.completion(None, None, Some(usage)));
        [last].into_iter().chain(counted).chain(self.is_streamed.then(Frame::done)).collect()
    }

    fn closing_response(&self, text: &str, reason: &str, usage: Option<Value>) -> Vec<Frame> {
        let (item, status) =
            (self.item(), if reason == "stop" { "completed" } else { "incomplete" });
        let mut response = self.response(status, vec![item.whole(text)]);
        if reason != "stop" {
            response["incomplete_details"] =
                json!({"reason": if reason == WITHHELD { reason } else { "max_output_tokens" }});
        }
        response["usage"] = usage.into();
        if self.is_streamed {
            [item.closing(text), vec![event(status, json!({"response": response}))]].concat()
        } else {
            vec![Frame::of(response)]
        }
    }

    fn completion(
        &self,
        part: Option<(ChoiceText, Option<&'static str>)>,
        logprobs: Option<Value>,
        usage: Option<Value>,
    ) -> Frame {
        let object = match (self.route, self.is_streamed) {
            (Route::Completions, _) => "text_completion",
            (_, true) => "chat.completion.chunk",
            (_, false) => "chat.completion",
        };
        let choices = Vec::from_iter(part.map(|(text, finish_reason)| Choice {
            index: 0,
            text,
            logprobs,
            finish_reason,
        }));
        let (id, model, usage) = (
            self.id.clone(),
            self.model.clone(),
            usage.or(self.streams_usage.then_some(Value::Null)),
        );
        Frame::of(json!(Completion {
            id,
            object,
            created: self.created,
            model,
            choices,
            usage,
            cleanse: None
        }))
    }

    fn response(&self, status: &str, output: Vec<Value>) -> Value {
        json!({
            "id": self.id, "object": "response", "created_at": self.created, "model": self.model, "status": status,
            "error": null, "incomplete_details": null, "output": output,
            "tools": [], "tool_choice": "auto", "parallel_tool_calls": false,
        })
    }

    fn item(&self) -> Item {
        Item { id: self.id.replace("resp_", "msg_"), index: 0 }
    }
}

/// A message in the output of `/v1/responses`.
struct Item {
    id: String,
    index: usize,
}

impl Item {
    fn whole(&self, text: &str) -> Value {
        json!({"id": self.id, "type": "message", "role": "assistant", "status": "completed", "content": [part(text)]})
    }

    fn opening(&self) -> Vec<Frame> {
        let mut item = self.whole("");
        (item["status"], item["content"]) = (json!("in_progress"), json!([]));
        vec![
            event("output_item.added", json!({"output_index": self.index, "item": item})),
            self.of_part("content_part.added", "part", part("")),
        ]
    }

    fn piece(&self, text: &str) -> Frame {
        self.of_part("output_text.delta", "delta", text.into())
    }

    fn closing(&self, text: &str) -> Vec<Frame> {
        vec![
            self.of_part("output_text.done", "text", text.into()),
            self.of_part("content_part.done", "part", part(text)),
            event(
                "output_item.done",
                json!({"output_index": self.index, "item": self.whole(text)}),
            ),
        ]
    }

    fn of_part(&self, kind: &str, key: &str, value: Value) -> Frame {
        event(
            kind,
            json!({"item_id": self.id, "output_index": self.index, "content_index": 0, key: value, "logprobs": []}),
        )
    }
}

fn part(text: &str) -> Value {
    json!({"type": "output_text", "text": text, "annotations": []})
}

/// It gets its number as it is sent.
fn event(kind: &str, mut fields: Value) -> Frame {
    (fields["type"], fields["sequence_number"]) = (format!("response.{kind}").into(), Value::Null);
    Frame::of(fields)
}

/// How a stream ends that has failed.
pub fn failed(route: Route, failure: &Failure) -> Frame {
    let mut json = json!(ErrorBody { error: failure });
    if route == Route::Responses {
        for key in ["code", "message", "param"] {
            json[key] = json["error"][key].clone();
        }
        (json["type"], json["sequence_number"]) = ("error".into(), Value::Null);
    }
    Frame::of(json)
}

/// Adds the assessment, and any line after the reply, to the frame that ends the reply. Gives the
/// events that must go before it.
pub fn amend(last: &mut Frame, assessment: &Assessment, line: Option<&str>) -> Vec<Frame> {
    let mut before = Vec::new();
    last.edit(|json| {
        let is_event = json["response"].is_object();
        let response = if is_event { &mut json["response"] } else { json };
        response["cleanse"] = json!(assessment);
        let Some(line) = line else { return };
        if let Some(output) = response.get_mut("output").and_then(Value::as_array_mut) {
            let item = Item { id: format!("msg_{:016x}", random()), index: output.len() };
            output.push(item.whole(line));
            before.extend(
                [item.opening(), vec![item.piece(line)], item.closing(line)]
                    .into_iter()
                    .flatten()
                    .filter(|_| is_event),
            );
        } else if let Some(text) = response.pointer_mut("/choices/0").and_then(text_of) {
            match text {
                Value::Array(parts) => parts.push(json!({"type": "text", "text": line})),
                _ => *text = format!("{}{line}", text.as_str().unwrap_or_default()).into(),
            }
        }
    });
    before
}

/// Takes the reply's text out of a frame, and leaves its tool calls and its thinking.
pub fn silence(frame: &mut Frame) {
    frame.edit(|json| {
        for choice in json.get_mut("choices").and_then(Value::as_array_mut).into_iter().flatten() {
            choice.get_mut("logprobs").map(Value::take);
            text_of(choice).map(Value::take);
        }
        silence_output(json);
    });
}

fn silence_output(json: &mut Value) {
    let is_text = json["type"].as_str().is_some_and(|kind| kind.contains("output_text"));
    match json {
        Value::Array(all) => all.iter_mut().for_each(silence_output),
        Value::Object(fields) => {
            for (key, value) in fields {
                match key.as_str() {
                    "output_text" => *value = "".into(),
                    "text" | "delta" if is_text => *value = "".into(),
                    "logprobs" | "annotations" if is_text => *value = json!([]),
                    _ => silence_output(value),
                }
            }
        }
        _ => {}
    }
}

fn text_of(choice: &mut Value) -> Option<&mut Value> {
    let choice = choice.as_object_mut()?;
    if choice.contains_key("text") {
        return choice.get_mut("text");
    }
    let key = if choice.contains_key("message") { "message" } else { "delta" };
    Some(
        choice
            .entry(key)
            .or_insert(json!({}))
            .as_object_mut()?
            .entry("content")
            .or_insert(Value::Null),
    )
}
