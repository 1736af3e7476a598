//! Errors in OpenAI's shape.

use axum::Json;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use cleanse_base::error::{Error, ErrorKind};
use cleanse_upstream::messages::Flaw;
use cleanse_upstream::{Fault, Mishap};
use schemars::JsonSchema;
use serde::Serialize;

use super::protocol::ErrorBody;

/// No message repeats more of a request than this, in characters.
const LONGEST: usize = 600;

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Failure {
    #[serde(skip)]
    pub status: StatusCode,
    pub message: String,
    r#type: &'static str,
    param: Option<String>,
    code: &'static str,
}

impl Failure {
    pub fn new(status: StatusCode, code: &'static str, message: impl AsRef<str>) -> Self {
        let message = message.as_ref().replace("\n  ", "; ").chars().take(LONGEST).collect();
        let r#type = match status {
            StatusCode::TOO_MANY_REQUESTS => "rate_limit_error",
            status if status.is_server_error() => "server_error",
            _ => "invalid_request_error",
        };
        Self { status, message, r#type, param: None, code }
    }

    pub fn invalid(message: impl AsRef<str>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_value", message)
    }

    pub fn invalid_field(param: &str, reason: &str) -> Self {
        Self::invalid(format!("`{param}`: {reason}")).about(param)
    }

    pub fn unsupported(param: &str, what: &str) -> Self {
        let message = format!("`{param}`: cleanse does not support {what}; leave it out");
        Self::new(StatusCode::BAD_REQUEST, "unsupported_parameter", message).about(param)
    }

    /// For an error that only the request's own content can have caused.
    pub fn of_input(error: anyhow::Error) -> Self {
        match ErrorKind::of(&error) {
            ErrorKind::TooLong => Error::new(error).into(),
            _ => Self::invalid(format!("{error:#}")),
        }
    }

    pub fn about(self, param: &str) -> Self {
        Self { param: Some(param.chars().take(LONGEST).collect()), ..self }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let (status, code) = match error.kind() {
            ErrorKind::BadInput => return Self::invalid(error.to_string()),
            ErrorKind::TooLong => (StatusCode::BAD_REQUEST, "context_length_exceeded"),
            _ => (StatusCode::INTERNAL_SERVER_ERROR, "model_failed"),
        };
        Self::new(status, code, error.to_string())
    }
}

impl From<Flaw> for Failure {
    fn from(Flaw { param, is_unsupported, what }: Flaw) -> Self {
        if is_unsupported {
            Self::unsupported(&param, &what)
        } else {
            Self::invalid_field(&param, &what)
        }
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        let (status, code) = match fault.mishap {
            Mishap::Down => (StatusCode::BAD_GATEWAY, "upstream_unreachable"),
            Mishap::Slow => (StatusCode::GATEWAY_TIMEOUT, "upstream_timeout"),
            Mishap::Broken => (StatusCode::BAD_GATEWAY, "upstream_failed"),
        };
        Self::new(status, code, fault.to_string())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(ErrorBody { error: &self })).into_response();
        let (name, value) = match self.status {
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => (RETRY_AFTER, "2"),
            StatusCode::UNAUTHORIZED => (WWW_AUTHENTICATE, "Bearer"),
            // OpenAI's clients would try twice more, and the model would fail alike.
            StatusCode::INTERNAL_SERVER_ERROR => {
                (HeaderName::from_static("x-should-retry"), "false")
            }
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}
