//! Rendering a model's chat template as transformers does.

use anyhow::{Result, anyhow};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Error, ErrorKind, context};
use serde::Serialize;

use crate::backend::ChatFormat;

#[derive(Clone, Serialize)]
#[serde(tag = "role", content = "content", rename_all = "lowercase")]
pub enum Turn {
    System(String),
    User(String),
    Assistant(String),
}

/// Mistral's and Gemma's templates have no system role: they refuse the turn or drop it. There
/// it opens the first user's turn.
pub fn render(format: &ChatFormat, turns: &[Turn]) -> Result<String> {
    let rendered = render_as_given(format, turns);
    match turns {
        [Turn::System(system), Turn::User(first), rest @ ..]
            if !rendered.as_ref().is_ok_and(|text| text.contains(system.trim())) =>
        {
            render_as_given(format, &[&[Turn::User(format!("{system}\n\n{first}"))], rest].concat())
        }
        _ => rendered,
    }
}

fn render_as_given(format: &ChatFormat, turns: &[Turn]) -> Result<String> {
    let mut jinja = Environment::new();
    jinja.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    jinja.add_function("raise_exception", |message: String| -> Result<(), Error> {
        Err(Error::new(ErrorKind::InvalidOperation, message))
    });
    // `strftime_now` stays undefined: today's date in a prompt would change the samples daily.
    let values = context! {
        messages => Serde(turns),
        add_generation_prompt => true,
        enable_thinking => false,
        bos_token => format.bos_token.as_str(),
        eos_token => format.eos_token.as_str(),
    };
    jinja.render_str(&format.template, values).map_err(|error| {
        anyhow!("the model's chat template failed: {error}\n  use a prompt with chat = false")
    })
}
