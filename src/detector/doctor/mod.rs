//! Whether this machine is ready to run the models, and whether its device computes correctly.

pub mod device_check;
pub mod setup;

use anyhow::Result;

pub struct Finding {
    pub subject: &'static str,
    pub state: State,
    /// Any line after the first says what to do.
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum State {
    Ready,
    /// Something is missing, unproven or not at its best, but a run can go on.
    Note,
    /// Something would stop a run, or make its results wrong.
    Problem,
}

impl Finding {
    fn about(subject: &'static str, found: Result<(State, String)>) -> Self {
        let (state, text) = found.unwrap_or_else(|error| (State::Problem, format!("{error:#}")));
        Self { subject, state, text }
    }
}
