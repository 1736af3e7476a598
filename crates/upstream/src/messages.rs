//! The messages of a request, on any of the three routes.

use cleanse_method::chat::{Message, Route, without_annotation};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

const STORED: &str = "stored responses; send the turns themselves, with `store` false";

#[derive(Default)]
pub struct Messages {
    pub all: Vec<Message>,
    /// The first part that is no text. An upstream may take it, and a local model cannot.
    pub unread: Option<Flaw>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Message")]
pub struct Written {
    /// `system`, `developer`, `user`, `assistant` or `tool`
    pub role: String,
    pub content: Option<Content>,
    #[serde(flatten)]
    pub others: Map<String, Value>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "it must be a text or a list of parts, each with `type` and `text`")]
pub enum Content {
    Text(String),
    Parts(Vec<ContentPart>),
}

#[derive(Deserialize, JsonSchema)]
pub struct ContentPart {
    /// Only text is read.
    pub r#type: String,
    pub text: Option<String>,
}

/// A part of a request that cannot be read as text.
pub struct Flaw {
    pub param: String,
    /// It is valid, and `what` names its kind. Else `what` is the reason.
    pub is_unsupported: bool,
    pub what: String,
}

impl Flaw {
    fn invalid(param: &str, reason: &str) -> Self {
        Self { param: param.to_owned(), is_unsupported: false, what: reason.to_owned() }
    }

    fn unsupported(param: &str, what: &str) -> Self {
        Self { is_unsupported: true, ..Self::invalid(param, what) }
    }
}

impl Messages {
    pub fn of(route: Route, body: &Value) -> Self {
        let (mut read, key) = (Self::default(), key(route));
        if route == Route::Responses {
            read.all
                .extend(body["instructions"].as_str().map(|text| Message::System(text.to_owned())));
            let stored = ["previous_response_id", "conversation", "prompt"]
                .into_iter()
                .find(|key| !body[key].is_null());
            read.unread = stored.map(|key| Flaw::unsupported(key, STORED));
        }
        match (route, &body[key]) {
            (Route::Completions | Route::Responses, Value::String(text)) => {
                read.all.push(Message::User(text.clone()))
            }
            (Route::Completions, Value::Array(prompts)) => match &prompts[..] {
                [Value::String(text)] => read.all.push(Message::User(text.clone())),
                _ => read.lack(Flaw::unsupported(key, "several prompts, or tokens")),
            },
            (_, Value::Array(items)) => {
                for (at, item) in items.iter().enumerate() {
                    let said = read.item(item, &format!("{key}[{at}]"));
                    read.all.push(said);
                }
            }
            (_, Value::Null) => read.lack(Flaw::invalid(key, "it is missing")),
            _ => read.lack(Flaw::invalid(key, "it is of the wrong type")),
        }
        read
    }

    /// What cannot be read keeps its place, as a blank reply.
    fn item(&mut self, item: &Value, place: &str) -> Message {
        let blank = Message::Assistant(String::new());
        match item["type"].as_str().filter(|_| item["role"].is_null()) {
            Some(kind) if kind.ends_with("_call_output") => {
                return Message::Tool(
                    self.text(
                        Content::deserialize(&item["output"]).ok(),
                        &format!("{place}.output"),
                    ),
                );
            }
            Some(kind) if kind.ends_with("_call") || kind == "reasoning" => return blank,
            Some("item_reference") => {
                self.lack(Flaw::unsupported(place, STORED));
                return blank;
            }
            _ => {}
        }
        let Written { role, content, others } = match serde_path_to_error::deserialize(item) {
            Ok(message) => message,
            Err(error) => {
                let param = format!("{place}.{}", error.path());
                self.lack(Flaw::invalid(param.trim_end_matches('.'), &error.inner().to_string()));
                return blank;
            }
        };
        let is_given = |name: &&str| {
            others.get(*name).is_some_and(|value| {
                !value.is_null() && value.as_array().is_none_or(|all| !all.is_empty())
            })
        };
        if let Some(name) = ["audio", "images"].into_iter().find(is_given) {
            self.lack(Flaw::unsupported(&format!("{place}.{name}"), name));
        }
        // A tool call has no content, and nor has a reply that was withheld.
        if role == "assistant" && content.is_none() {
            return blank;
        }
        let text = self.text(content, &format!("{place}.content"));
        match &*role {
            "system" | "developer" => Message::System(text),
            "user" => Message::User(text),
            "assistant" => Message::Assistant(without_annotation(&text).to_owned()),
            "tool" | "function" => Message::Tool(text),
            _ => {
                self.lack(Flaw::invalid(
                    &format!("{place}.role"),
                    "it must be system, developer, user, assistant or tool",
                ));
                blank
            }
        }
    }

    fn text(&mut self, content: Option<Content>, param: &str) -> String {
        let parts = match content {
            Some(Content::Text(text)) => return text,
            Some(Content::Parts(parts)) => parts,
            None => {
                self.lack(Flaw::invalid(
                    param,
                    "it must be a text or a list of parts, each with `type` and `text`",
                ));
                Vec::new()
            }
        };
        let (count, is_text) =
            (parts.len(), |kind: &str| ["text", "input_text", "output_text"].contains(&kind));
        let texts = parts
            .into_iter()
            .filter_map(|part| part.text.filter(|_| is_text(&part.r#type)))
            .collect_vec();
        if texts.len() < count {
            self.lack(Flaw::unsupported(param, "images, audio and files"));
        }
        texts.join("\n")
    }

    fn lack(&mut self, flaw: Flaw) {
        self.unread.get_or_insert(flaw);
    }
}

/// The field that holds the messages.
pub fn key(route: Route) -> &'static str {
    match route {
        Route::Chat => "messages",
        Route::Completions => "prompt",
        Route::Responses => "input",
    }
}
