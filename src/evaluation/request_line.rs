//! One line of JSON input to `ask --jsonl`, `score`, `check` or `grade`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use cleanse_base::error::is_near;
use cleanse_method::case::Case;
use cleanse_method::chat::{Chat, Message, Route};
use cleanse_method::long::reply::Reply;
use cleanse_method::question::{Id, Question, Turn};
use cleanse_upstream::messages::Messages;
use itertools::Itertools;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::evaluation::checking::Marked;

/// Each field, and what other tools call it.
const FIELDS: [(&str, &str); 6] = [
    ("id", "qid question_id uid"),
    ("question", "query prompt input user_input"),
    ("context", "passage passages documents docs sources retrieved_contexts retrieval_context"),
    ("history", "messages chat_history conversation turns"),
    ("answer", "response reply output actual_output completion prediction"),
    ("samples", "responses generations candidates completions outputs"),
];

/// The program's own output may be fed back to it, and has these beside the fields above.
const OWN_OUTPUT: &str = "format status verdict clusters empty_samples scores similarity probability \
    abstained passed warnings timings devices prompt_tokens error position references rouge_l \
    correct correct_meaning evidence probability_basis probability_grader answerable sentences wrong \
    sources_used judged_against";

type Fields<'a> = BTreeMap<String, &'a RawValue>;

/// An answer as a string, or as an assessment gives it.
#[derive(Deserialize)]
#[serde(untagged, expecting = "an answer or a sample must be a string")]
enum Text {
    Plain(String),
    Assessed { text: String },
}

/// Fills `question` as far as the line allows, so that even an error result has its id, and gives
/// the line's samples.
pub fn read(line: &str, question: &mut Question) -> Result<Option<Vec<String>>> {
    let fields = fields(line)?;
    let samples = read_fields(&fields, question)?;
    given(&fields, "question").context("missing field `question`")?;
    Ok(samples)
}

/// Does the same for a line that must have samples.
pub fn read_samples(line: &str, question: &mut Question) -> Result<Vec<String>> {
    read(line, question)?.context("missing field `samples`")
}

/// Does the same for a reply, which need have no question, and keeps its texts as they are.
pub fn read_reply(line: &str, question: &mut Question) -> Result<Marked> {
    let fields = fields(line)?;
    let samples = read_fields(&fields, question)?.unwrap_or_default();
    let mut messages = given(&fields, "messages").map(messages_in).transpose()?;
    let text = match (given(&fields, "answer"), &mut messages) {
        (Some(answer), _) => text_of(answer)?,
        (None, Some(all)) => match all.pop() {
            Some(Message::Assistant(reply)) if !reply.trim().is_empty() => reply,
            _ => bail!(NoReply),
        },
        (None, None) => bail!("missing field `answer`, or `messages` that end in the reply"),
    };
    let wrong: Option<Vec<[usize; 2]>> = field(&fields, "wrong")?;
    let (correct, length) = (field::<bool>(&fields, "correct")?, text.chars().count());
    for &[start, end] in wrong.iter().flatten() {
        ensure!(
            start <= end && end <= length,
            "`wrong` has the span [{start}, {end}], and the answer has {length} characters\n  \
             count Unicode code points from 0, with the end left out"
        );
    }
    ensure!(
        wrong.as_ref().zip(correct).is_none_or(|(spans, correct)| spans.is_empty() || !correct),
        "`correct` is true, and `wrong` has spans\n  give one of them"
    );
    let mut reply = Reply::new(text).with_question(question.clone()).with_samples(samples);
    if given(&fields, "context").is_some() {
        // Even an empty list says that the reply must rest on sources.
        reply = reply.with_sources([""; 0]);
    }
    let logged = messages.map(Chat::new).map(|chat| {
        if reply.sources.is_empty() { chat } else { chat.with_sources(reply.sources.clone()) }
    });
    Ok(Marked { case: Case { logged: logged.map(Box::new), ..Case::reply(reply) }, wrong, correct })
}

/// A logged chat may end in a call of a tool, which leaves nothing to check.
#[derive(Debug)]
pub struct NoReply;

impl std::fmt::Display for NoReply {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("`messages` do not end in a reply of the assistant that has text")
    }
}

/// An image or a file among them is only no source.
fn messages_in(list: &RawValue) -> Result<Vec<Message>> {
    let read = Messages::of(
        Route::Chat,
        &serde_json::json!({"messages": serde_json::from_str::<serde_json::Value>(list.get())?}),
    );
    match read.unread.filter(|flaw| !flaw.is_unsupported) {
        Some(flaw) => bail!("`{}`: {}", flaw.param, flaw.what),
        None => Ok(read.all),
    }
}

fn read_fields(fields: &Fields<'_>, question: &mut Question) -> Result<Option<Vec<String>>> {
    let id = match given(fields, "id") {
        Some(raw) if is_number(raw) => Some(Id::Digits(raw.get().to_owned())),
        _ => field::<Id>(fields, "id")?,
    };
    question.id.clone_from(&id);
    let text: String = field(fields, "question")?.unwrap_or_default();
    let passages = given(fields, "context").map(passages).transpose()?.unwrap_or_default();
    let history: Vec<Turn> = field(fields, "history")?.unwrap_or_default();
    *question =
        Question { id, ..Question::new(text).with_contexts(passages).with_history(history) };
    if let Some(answer) = given(fields, "answer") {
        *question = question.clone().with_answer(text_of(answer).context("`answer`")?);
    }
    let samples = given(fields, "samples").map(|list| {
        let list: Vec<&RawValue> =
            serde_json::from_str(list.get()).ok().context("it must be a list")?;
        list.into_iter().map(text_of).try_collect()
    });
    samples.transpose().context("`samples`")
}

/// Does the same for a line that must have an answer, and gives its references.
pub fn read_for_grading(line: &str, question: &mut Question) -> Result<Vec<String>> {
    read(line, question)?;
    let raw = given(&fields(line)?, "references").context("missing field `references`")?;
    let list = serde_json::from_str(raw.get()).unwrap_or_else(|_| vec![raw]);
    list.into_iter().map(text_of).collect::<Result<_>>().context("`references`")
}

/// A sentence for each key that is not read, with the field that was likely meant.
pub fn unknown_keys(line: &str) -> Vec<String> {
    let fields = fields(line).unwrap_or_default();
    let is_known = |key: &str| {
        FIELDS.iter().any(|field| field.0 == key)
            || OWN_OUTPUT.split(' ').any(|field| field == key)
            || key == "passage" && fields.contains_key("position")
            // A logged request has any number of settings beside its messages.
            || fields.contains_key("messages") && !fields.contains_key("question")
    };
    let explain = |key: &String| {
        let is_meant = |(name, others): &&(&str, &str)| {
            others.split(' ').any(|other| other == key.to_lowercase())
                || name.len() > 2 && is_near(key, name)
        };
        let advice = match FIELDS.iter().find(is_meant) {
            Some((name, _)) => format!("did you mean \"{name}\"?"),
            None => format!("the keys are {}", FIELDS.map(|field| field.0).join(", ")),
        };
        format!("the key {:?} is not read; {advice}", key.chars().take(80).collect::<String>())
    };
    fields.keys().filter(|key| !is_known(key)).take(10).map(explain).collect()
}

fn fields(line: &str) -> Result<Fields<'_>> {
    match serde_json::from_str(line) {
        Ok(fields) => Ok(fields),
        Err(error) if error.is_data() => {
            bail!("this is no JSON object\n  write {{\"question\": \"…\"}} on each line")
        }
        Err(error) => bail!("this is not JSON ({} at column {})", reason(&error), error.column()),
    }
}

fn given<'a>(fields: &Fields<'a>, name: &str) -> Option<&'a RawValue> {
    fields.get(name).copied().filter(|raw| raw.get() != "null")
}

fn field<T: DeserializeOwned>(fields: &Fields<'_>, name: &str) -> Result<Option<T>> {
    let read = given(fields, name).map(|raw| serde_json::from_str(raw.get())).transpose();
    read.map_err(|error| anyhow!("`{name}`: {}", reason(&error)))
}

/// A record is taken as it is written in the line.
fn passages(context: &RawValue) -> Result<Vec<String>> {
    let passage = |raw: &RawValue| match raw.get().starts_with('{') {
        true => Some(raw.get().to_owned()),
        false => serde_json::from_str(raw.get()).ok(),
    };
    let all = serde_json::from_str(context.get()).unwrap_or_else(|_| vec![context]);
    let all: Option<_> = all.into_iter().map(passage).collect();
    all.context("`context`: it must be a text or a list of texts, or else JSON objects")
}

/// A number keeps its digits, so that 3.10 is not taken for 3.1.
fn text_of(raw: &RawValue) -> Result<String> {
    if is_number(raw) {
        return Ok(raw.get().to_owned());
    }
    let (Text::Plain(text) | Text::Assessed { text }) =
        serde_json::from_str(raw.get()).map_err(|error| anyhow!(reason(&error)))?;
    Ok(text)
}

fn is_number(raw: &RawValue) -> bool {
    raw.get().starts_with(|first: char| first == '-' || first.is_ascii_digit())
}

/// serde_json would count lines within this one.
fn reason(error: &serde_json::Error) -> String {
    error.to_string().split(" at line").next().unwrap_or_default().to_owned()
}
