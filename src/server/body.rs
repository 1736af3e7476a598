//! A request's body as text, within the limits of size and time.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Bytes, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use bytesize::ByteSize;
use cleanse_base::text_file;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use tokio::time::timeout;

use super::State;
use super::failure::Failure;

const MOST: ByteSize = ByteSize::mib(4);
const MOST_WITH_FILES: ByteSize = ByteSize::mib(32);
/// Many clients read no reply until they have sent all, so a body that is too large is heard out.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Text(pub String);

impl FromRequest<Arc<State>> for Text {
    type Rejection = Failure;

    async fn from_request(request: Request, state: &Arc<State>) -> Result<Self, Failure> {
        let bytes = read(request, state, state.upstream.is_some()).await?;
        text_file::decode(&bytes).map(Self).map_err(|_| Failure::invalid("the body is not UTF-8"))
    }
}

pub async fn read(request: Request, state: &State, may_hold_files: bool) -> Result<Bytes, Failure> {
    let (mut body, seconds) = (request.into_body(), state.settings.client_timeout);
    let most = if may_hold_files { MOST_WITH_FILES } else { MOST };
    if body.size_hint().lower() <= most.as_u64() {
        let reading = Limited::new(&mut body, most.as_u64() as usize).collect();
        let read = timeout(state.client_timeout(), reading).await.map_err(|_| {
            let message = format!("the body did not arrive within {seconds} s");
            Failure::new(StatusCode::REQUEST_TIMEOUT, "body_too_slow", message)
        })?;
        match read {
            Ok(whole) => return Ok(whole.to_bytes()),
            Err(error) if error.is::<LengthLimitError>() => {}
            Err(_) => return Err(Failure::invalid("the body broke off")),
        }
    }
    timeout(PATIENCE, async { while let Some(Ok(_)) = body.frame().await {} }).await.ok();
    let message = format!("the body is larger than {most}; shorten it");
    Err(Failure::new(StatusCode::PAYLOAD_TOO_LARGE, "body_too_large", message))
}
