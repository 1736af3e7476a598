//! The page, and the routes that only it calls. They are no interface for other programs.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use axum::extract::{Path, Request, State as Shared};
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router};
use cleanse_documents::Extracted;
use cleanse_method::assessment::Assessment;
use cleanse_method::long::sentence::Citation;
use cleanse_method::question::MAX_TEXT;
use cleanse_method::sources::library::{Document, Library};
use cleanse_reports::render::html::judged;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::State;
use super::body::{self, Text};
use super::failure::Failure;

/// The page runs only its own script, calls only this server, and cannot be framed.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
                      img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
/// A model is given so many bytes of the page's sources.
const READ: usize = 6000;

#[derive(Deserialize)]
struct Shown {
    id: u32,
    assessment: Assessment,
    /// The name of each source that the request gave, and where its pages start.
    sources: Vec<(String, Vec<usize>)>,
}

pub fn files() -> Router<Arc<State>> {
    Router::new()
        .route(
            "/",
            file("text/html", include_str!("index.html").replace("<!-- key -->", judged::KEY)),
        )
        .route("/page.css", file("text/css", [judged::STYLE, include_str!("page.css")].concat()))
        .route("/page.js", file("text/javascript", include_str!("page.js").to_owned()))
        .route("/calls.js", file("text/javascript", include_str!("calls.js").to_owned()))
}

pub fn helpers() -> Router<Arc<State>> {
    Router::new()
        .route("/page/judged", post(async |Text(body)| aside(move || shown(&body)).await))
        .route("/page/excerpt", post(async |Text(body)| aside(move || excerpt(&body)).await))
        .route("/page/document/{name}", post(document))
}

fn file(kind: &str, text: String) -> MethodRouter<Arc<State>> {
    let headers = [
        (CONTENT_TYPE, format!("{kind}; charset=utf-8")),
        (CONTENT_SECURITY_POLICY, POLICY.to_owned()),
        (X_CONTENT_TYPE_OPTIONS, "nosniff".to_owned()),
    ];
    get(move || async move { (headers, text) })
}

/// Works beside the thread that serves the streams. One job runs at a time, since a file may unpack to much.
async fn aside(
    work: impl FnOnce() -> Result<Value> + Send + 'static,
) -> Result<Json<Value>, Failure> {
    static TURN: Semaphore = Semaphore::const_new(1);
    let turn = TURN.acquire().await;
    let done = tokio::task::spawn_blocking(move || (work(), turn).0).await;
    done.unwrap_or_else(|error| Err(error.into())).map(Json).map_err(Failure::of_input)
}

async fn document(
    state: Shared<Arc<State>>,
    Path(name): Path<String>,
    request: Request,
) -> Result<Json<Value>, Failure> {
    let bytes = body::read(request, &state, true).await?;
    aside(move || {
        let Extracted { text, pages, gap } = cleanse_documents::extract(name.as_ref(), &bytes)
            .map_err(|error| anyhow!("{name} {error:#}"))?;
        anyhow::ensure!(
            text.len() as u64 <= MAX_TEXT.as_u64(),
            "{name} has more than {MAX_TEXT} of text\n  give it to the server with --context-file"
        );
        Ok(json!({"name": name, "text": text, "pages": pages, "gap": gap}))
    })
    .await
}

fn excerpt(body: &str) -> Result<Value> {
    let (question, texts): (String, Vec<String>) = serde_json::from_str(body)?;
    Ok(match texts.iter().map(String::len).sum::<usize>() {
        ..=READ => texts.join("\n\n"),
        _ => Library::new(texts.into_iter().map(|text| Document::new(text, Vec::new())).collect())
            .excerpt(&question, READ),
    }
    .into())
}

fn shown(body: &str) -> Result<Value> {
    let Shown { id, mut assessment, sources } = serde_json::from_str(body)?;
    for cited in
        assessment.sentences_mut().iter_mut().filter_map(|sentence| sentence.source.as_mut())
    {
        // The operator's sources have names already.
        if let Some((name, pages)) =
            sources.get(cited.place.index()).filter(|_| cited.citation.name.is_none())
        {
            (cited.citation.name, cited.citation.page) =
                (Some(name.clone()), Citation::page_at(pages, cited.place.span().start));
        }
    }
    Ok(judged::judged(&assessment, &format!("reply-{id}"), false)?.into())
}
