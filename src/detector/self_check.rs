//! P(True) (Kadavath et al., 2022): how readily the model calls its own answer correct.

use anyhow::Result;
use itertools::Itertools;

use crate::engine::prompt;
use crate::method::evidence::Answer;
use crate::method::question::Question;
use crate::method::traits::{Continuations, LanguageModel};
use crate::settings::Settings;

/// Also gives the replies as the model read them, for the time that they took.
pub fn p_true(
    llm: &mut dyn LanguageModel,
    settings: &Settings,
    question: &Question,
    answer: &str,
) -> Result<(f64, Continuations)> {
    let (template, check) = (settings.template()?, &settings.self_check);
    let prompt = prompt::follow_up(template, llm.chat_format(), question, answer, &check.question)?;
    let replies = check.yes.iter().chain(&check.no).map(String::as_str).collect_vec();
    let read = llm.replay(&prompt, &replies)?;
    let chance = |reply: &Answer| f64::from(reply.logprobs.iter().sum::<f32>()).exp();
    let chances = read.answers.iter().map(chance).collect_vec();
    Ok((chances[..check.yes.len()].iter().sum::<f64>() / chances.iter().sum::<f64>(), read))
}
