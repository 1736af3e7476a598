//! From a chat to its sources, its reply and its samples.

use anyhow::Result;
use cleanse_base::digest;
use cleanse_base::settings::Sampling;
use cleanse_method::assessment::{Assessment, Code};
use cleanse_method::case::Case;
use cleanse_method::chat::{Chat, Given, Imposed, Message, Relayed};
use cleanse_method::evidence::{Answer, Finish};
use cleanse_method::judge::pause;
use cleanse_method::long::claims::Claims;
use cleanse_method::long::kinds::Kind;
use cleanse_method::traits::{Prompt, Task};

use super::Run;
use crate::detector::{Event, Written};

impl Run<'_> {
    pub(super) async fn write_chat(&mut self, chat: &Chat) -> Result<Vec<Answer>> {
        // It takes no turn, so that a prompt which is too long is still refused before any reply begins.
        let Given { question, origins, is_overruled } =
            chat.given(&mut |texts| self.link.models().judges.embedder()?.embed(texts))?;
        (self.case.question, self.case.origins) = (question, Some(origins));
        if is_overruled {
            self.warn(Code::SourcesIgnored, Imposed::OVERRULING);
        }
        let (limits, decoding) = (&self.setup.settings.chat, chat.decoding.clone());
        let samples =
            if self.case.has_sources() { 0 } else { chat.samples.unwrap_or(limits.samples) };
        if let Some(relayed) = &chat.relayed {
            return self
                .sample_relayed(
                    chat,
                    relayed,
                    Sampling {
                        samples,
                        temp: self.setup.settings.long_sampling().temp,
                        ..self.sampling()
                    },
                )
                .await;
        }
        let asked = decoding.max_tokens.filter(|&asked| asked <= limits.max_tokens);
        let mut sampling =
            Sampling { samples, max_tokens: asked.unwrap_or(limits.max_tokens), ..self.sampling() };
        sampling.until_settled &= chat.samples.is_none() && self.setup.may_settle();
        if asked.is_some() {
            sampling.max_thinking_tokens = 0;
        }
        let prompt = self.long_prompter()?.chat(chat.messages(), &decoding.stop)?;
        self.order(prompt, Task::Reply { decoding, sampling })?;
        let (answers, task) = (self.written(true).await?, &self.tasks[0]);
        let written = Written {
            text: answers[0].text.clone(),
            is_cut_off: answers[0].finish == Finish::Length,
            prompt_tokens: task.prompt_tokens.len(),
            reused_tokens: task.reused_tokens,
            reply_tokens: task.reply_tokens,
        };
        self.link.wants().events.push(Event::Written(self.link.ticket, written));
        pause().await;
        Ok(answers)
    }

    /// Samples may cost money, so a reply that claims nothing gets none.
    async fn sample_relayed(
        &mut self,
        chat: &Chat,
        relayed: &Relayed,
        sampling: Sampling,
    ) -> Result<Vec<Answer>> {
        let finish = if relayed.is_cut_off { Finish::Length } else { Finish::Stop };
        let mut answers = vec![Answer { finish, ..Answer::supplied(&relayed.reply) }];
        if self.case.has_sources() || sampling.samples > 0 {
            Case::check_size(&relayed.reply)?;
        }
        if sampling.samples > 0 {
            let claims = Claims::of(&relayed.reply, &self.case.question, self.link).await?;
            if claims.all.iter().any(|claim| claim.kind == Kind::Statement) {
                let prompt = Prompt {
                    key: digest::of_parts(chat.messages().iter().map(Message::text)),
                    ..Prompt::default()
                };
                self.order(prompt, Task::Again { relayed: relayed.clone(), sampling })?;
                answers.extend(self.written(false).await?);
            } else {
                self.claims_nothing = true;
            }
        }
        Ok(answers)
    }

    /// An upstream's reply needs no judge to say that it has nothing to be judged by.
    pub(super) fn unjudged(self, answers: &[Answer]) -> Assessment {
        let reason = if answers.len() > 1 { "the samples are empty" } else { Relayed::UNSAMPLED };
        Assessment::unjudged(&self.case.question, &answers[0].text, reason)
    }
}
