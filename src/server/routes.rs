//! Which handler takes which request, and the routes that need no model's work.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{Request, State as Shared};
use axum::http::header::CONTENT_TYPE;
use axum::http::{Method, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use cleanse_method::chat;
use cleanse_upstream::Upstream;
use serde_json::{Value, json};
use tower_http::cors::{AllowHeaders, AllowOrigin, Any, CorsLayer};

use super::failure::Failure;
use super::lines::Route;
use super::{State, lines, local, openapi, page, relay};

/// Other paths are counted as one, so that no client can add labels without end.
const COUNTED: [&str; 7] = [
    "/v1/chat/completions",
    "/v1/completions",
    "/v1/responses",
    "/v1/models",
    "/v1/ask",
    "/v1/score",
    "/v1/check",
];

pub fn all(state: &Arc<State>) -> Router {
    let guard = state.guard.clone();
    let cors = CorsLayer::new()
        .allow_origin(AllowOrigin::predicate(move |origin, _| guard.allows_origin(origin)))
        .allow_methods([Method::GET, Method::POST])
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers(Any);
    let message = "there is no such route; /openapi.json lists them";
    let unknown = |status, code| move || async move { Failure::new(status, code, message) };
    let line = |route| post(move |state, client, text| lines::handle(route, state, client, text));
    let mut router = Router::new();
    for route in chat::Route::ALL {
        let handler = if state.upstream.is_some() {
            post(move |state, client, headers, text| {
                relay::handle(route, state, client, headers, text)
            })
        } else {
            post(move |state, client, text| local::handle(route, state, client, text))
        };
        router = router.route(&format!("/v1{}", route.path()), handler);
    }
    let (all, one) = if state.upstream.is_some() {
        (get(relay::models), get(relay::models))
    } else {
        (get(models), get(model))
    };
    router
        .route("/v1/ask", line(Route::Ask))
        .route("/v1/score", line(Route::Score))
        .route("/v1/check", line(Route::Check))
        .route("/v1/models", all)
        .route("/v1/models/{*name}", one)
        .route("/metrics", get(metrics))
        .merge(page::helpers())
        .route_layer(from_fn_with_state(Arc::clone(state), with_key))
        .route("/health", get(health))
        .route("/openapi.json", get(async || Json(openapi::document())))
        .merge(page::files())
        .fallback(unknown(StatusCode::NOT_FOUND, "unknown_url"))
        .method_not_allowed_fallback(unknown(StatusCode::METHOD_NOT_ALLOWED, "unknown_method"))
        .layer(cors)
        .layer(from_fn_with_state(Arc::clone(state), counted_and_from_this_site))
        .with_state(Arc::clone(state))
}

async fn with_key(
    state: Shared<Arc<State>>,
    mut request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let client = state.guard.check_key(request.headers())?;
    request.extensions_mut().insert(client);
    Ok(next.run(request).await)
}

async fn counted_and_from_this_site(
    state: Shared<Arc<State>>,
    request: Request,
    next: Next,
) -> Response {
    let route =
        COUNTED.into_iter().find(|&counted| counted == request.uri().path()).unwrap_or("other");
    let (started, is_work) = (Instant::now(), request.method() == Method::POST);
    let response = match state.guard.check_site(request.headers()) {
        Ok(()) if Upstream::has_sent(request.headers()) => {
            let message = "the upstream leads back to this server; correct --upstream";
            Failure::new(StatusCode::LOOP_DETECTED, "upstream_loop", message).into_response()
        }
        Ok(()) => next.run(request).await,
        Err(failure) => failure.into_response(),
    };
    state.metrics.requests.with_label_values(&[route, response.status().as_str()]).inc();
    if is_work && response.status().is_success() {
        state.metrics.seconds.observe(started.elapsed().as_secs_f64());
    }
    response
}

async fn health(state: Shared<Arc<State>>) -> Result<Json<Value>, Failure> {
    state.loaded().map(|_| Json(json!({"status": "ok"})))
}

async fn models(state: Shared<Arc<State>>) -> Result<Json<Value>, Failure> {
    Ok(Json(json!({"object": "list", "data": [loaded_model(&state)?]})))
}

/// Any name gets the loaded model, as in a chat.
async fn model(state: Shared<Arc<State>>) -> Result<Json<Value>, Failure> {
    loaded_model(&state).map(Json)
}

fn loaded_model(state: &State) -> Result<Value, Failure> {
    let name = &state.loaded()?.model;
    Ok(json!({"id": name, "object": "model", "created": state.started, "owned_by": "cleanse"}))
}

async fn metrics(state: Shared<Arc<State>>) -> impl IntoResponse {
    ([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], state.metrics.text())
}
