//! Rendering a model's chat template as transformers does.

use anyhow::{Result, anyhow};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Error, ErrorKind, Value, context};

use crate::chat::Message;
use crate::traits::ChatFormat;

/// Mistral's and Gemma's templates have no system role: they refuse the turn or drop it. There
/// it opens the first user's turn.
pub fn render(format: &ChatFormat, messages: &[Message]) -> Result<String> {
    let rendered = render_as_given(format, messages);
    match messages {
        [Message::System(system), Message::User(first), rest @ ..]
            if !rendered.as_ref().is_ok_and(|text| text.contains(system.trim())) =>
        {
            let joined = Message::User(format!("{system}\n\n{first}"));
            render_as_given(format, &[&[joined], rest].concat())
        }
        _ => rendered,
    }
}

fn render_as_given(format: &ChatFormat, messages: &[Message]) -> Result<String> {
    let mut jinja = Environment::new();
    jinja.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    jinja.add_function("raise_exception", |message: String| -> Result<(), Error> {
        Err(Error::new(ErrorKind::InvalidOperation, message))
    });
    jinja.add_function("strftime_now", fixed_date);
    // minijinja can loop over `none` and Jinja cannot, and templates ask before they count tools.
    jinja.add_test("iterable", |value: &Value| !value.is_none() && value.try_iter().is_ok());
    let values = context! {
        messages => Serde(messages),
        add_generation_prompt => true,
        tools => (),
        documents => (),
        enable_thinking => false,
        bos_token => format.bos_token.as_str(),
        eos_token => format.eos_token.as_str(),
    };
    jinja.render_str(&without_generation_tags(&format.template), values).map_err(|error| {
        anyhow!("the model's chat template failed: {error}\n  use a prompt with chat = false")
    })
}

/// Today's date in a prompt would change the samples daily. This one is Llama 3's own default.
fn fixed_date(layout: String) -> String {
    let fields = [
        ("%Y", "2024"),
        ("%m", "07"),
        ("%b", "Jul"),
        ("%B", "July"),
        ("%d", "26"),
        ("%-d", "26"),
        ("%A", "Friday"),
        ("%H", "00"),
        ("%M", "00"),
        ("%S", "00"),
    ];
    fields.iter().fold(layout, |text, (field, value)| text.replace(field, value))
}

/// transformers adds `{% generation %}` to Jinja, to mark text for training. It prints its body.
fn without_generation_tags(template: &str) -> String {
    ["{% ", "{%- "].iter().fold(template.to_owned(), |text, open| {
        text.replace(&format!("{open}generation "), &format!("{open}if true "))
            .replace(&format!("{open}endgeneration "), &format!("{open}endif "))
    })
}
