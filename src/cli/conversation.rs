//! `cleanse ask` at a terminal: each question is asked after the turns before it.

use anyhow::{Context, Result};
use cleanse_base::error::is_too_long;
use cleanse_method::assessment::Assessment;
use cleanse_method::question::{Question, Turn};
use rustyline::error::ReadlineError;
use rustyline::{Behavior, Config, DefaultEditor};

use super::{Outcome, messages};

const HELP: &str =
    "Ask anything. Earlier turns are remembered: /new forgets them, and Ctrl-D ends.";
/// A question and its answer are two.
const MOST_TURNS: usize = 40;

/// `ask` gives the question as it was put, with its result. `present` tells whether anyone is still reading.
pub fn hold(
    mut ask: impl FnMut(Question) -> (Question, Result<Assessment>),
    present: impl Fn(&Question, Result<Assessment>) -> Result<(Outcome, bool)>,
) -> Result<Outcome> {
    // The prompt must stay out of a file that takes the answers.
    let config = Config::builder().auto_add_history(true).behavior(Behavior::PreferTerm).build();
    let mut editor = DefaultEditor::with_config(config).context("cannot use the terminal")?;
    let (mut history, mut worst) = (Vec::new(), Outcome::Done);
    messages::note(HELP);
    loop {
        let line = match editor.readline("> ") {
            Err(ReadlineError::Eof) => return Ok(worst),
            Err(ReadlineError::Interrupted) => continue,
            line => line.context("cannot read from the terminal")?,
        };
        match line.trim() {
            "" => {}
            "/quit" | "/exit" => return Ok(worst),
            "/new" => {
                history.clear();
                messages::note("The earlier turns are forgotten.");
            }
            command if command.starts_with('/') && !command.contains(' ') => messages::note(HELP),
            text => {
                let (question, result) = ask_within_reach(text, &mut history, &mut ask);
                if let Some(answer) = result.as_ref().ok().and_then(Assessment::answer) {
                    history.extend([
                        Turn::User(text.to_owned()),
                        Turn::Assistant(answer.text().to_owned()),
                    ]);
                }
                let (outcome, is_heard) = present(&question, result)?;
                worst = worst.max(outcome);
                if !is_heard {
                    return Ok(worst);
                }
            }
        }
    }
}

/// Forgets the oldest turns, as far as the model needs room. A question that is too long alone costs none.
fn ask_within_reach(
    text: &str,
    history: &mut Vec<Turn>,
    ask: &mut impl FnMut(Question) -> (Question, Result<Assessment>),
) -> (Question, Result<Assessment>) {
    let mut first = history.len().saturating_sub(MOST_TURNS);
    loop {
        let (question, result) =
            ask(Question::new(text).with_history(history[first..].iter().cloned()));
        if is_too_long(&result) && first < history.len() {
            first += 2;
            continue;
        }
        if result.is_ok() && history.drain(..first).count() > 0 {
            messages::aside("The oldest turns are forgotten, to leave the model room.");
        }
        return (question, result);
    }
}
