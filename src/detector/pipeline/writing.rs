//! From a case to its answer and samples. The writer supplies what the case lacks.

use anyhow::Result;
use cleanse_base::error::{ErrorKind, is_too_long};

use cleanse_method::assessment::Code;
use cleanse_method::case::{Form, Leeway};

use cleanse_method::evidence::{Answer, Finish};
use cleanse_method::judge::{Embedder, pause};
use cleanse_method::language;
use cleanse_method::prompt::{Prompter, reasoning};
use cleanse_method::sources::Sources;
use cleanse_method::sources::library::Library;
use cleanse_method::text::size;
use cleanse_method::traits::{Pair, Prompt, Task};
use itertools::Itertools;

use super::{Plan, Run};

/// Sources that do not fit the model are excerpted, with so many pieces around each close one.
const REACHES: [usize; 3] = [6, 2, 0];

const EXCERPTED: &str =
    "the sources do not fit the model, so it read only the parts closest to the question";

/// A short answer of more words is an explanation, which clusters cannot judge.
const LONGEST_PHRASE: usize = 20;

impl Run<'_> {
    /// The answer comes first, and then its samples.
    pub(super) async fn write(&mut self) -> Result<Vec<Answer>> {
        if let Form::Chat(chat) = &self.case.form {
            return self.write_chat(&chat.clone()).await;
        }
        if !self.case.needs_writer() {
            pause().await;
            let samples = self.case.samples.iter().flatten().map(|text| reasoning::answer_in(text));
            return Ok(self
                .case
                .supplied_answer()
                .into_iter()
                .chain(samples)
                .map(Answer::supplied)
                .collect());
        }
        if self.case.question.library.as_ref().is_some_and(|library| !library.fits_a_question()) {
            self.warn(Code::SourcesExcerpted, EXCERPTED);
        }
        let leeway = self.setup.leeway(&self.case);
        if leeway != Leeway::None {
            self.read_question(leeway).await?;
        }
        if matches!(self.case.form, Form::Long | Form::Full) {
            return self.write_long().await;
        }
        let plan = self.plan(self.case.supplied_answer().unwrap_or_default(), false).await?;
        if !plan.is_whole {
            return self.write_long().await;
        }
        let library = self.case.question.library.clone().filter(Library::is_collection);
        let mut answers = self.write_short(&plan).await;
        for (library, reach) in library.iter().cartesian_product(REACHES) {
            if is_too_long(&answers) {
                let question = std::mem::take(&mut self.case.question);
                self.case.question =
                    question.clone().with_contexts([library.excerpt(question.text(), reach)]);
                self.warn(Code::SourcesExcerpted, EXCERPTED);
                answers = self.write_short(&plan).await;
            }
        }
        let answers = answers?;
        let runs_on = answers[0].finish == Finish::Newline
            || size(&answers[0].text) > LONGEST_PHRASE && !self.case.has_sources();
        if leeway == Leeway::Form && runs_on && self.has_embedder() {
            self.link.models().writer()?.cancel(self.link.ticket);
            (self.case.form, self.tasks) = (Form::Full, Vec::new());
            return self.write_long().await;
        }
        Ok(answers)
    }

    async fn read_question(&mut self, leeway: Leeway) -> Result<()> {
        if self.has_embedder() {
            let text = vec![self.case.question.text().to_owned()];
            self.intent = self.link.embed_few(text).await?[0].intent;
        }
        if self.intent.wants_full_answer && leeway == Leeway::Form {
            self.case.form = Form::Full;
        }
        Ok(())
    }

    async fn write_short(&mut self, plan: &Plan) -> Result<Vec<Answer>> {
        let (question, mut sampling) = (&self.case.question, self.sampling());
        let prompt = self.setup.prompter(plan.situation.language)?.ask(question)?;
        // The two longest texts make the longest pair that clustering could ask for.
        let mut longest =
            self.case.supplied().into_iter().k_largest_by_key(2, |(_, text)| text.len());
        if let Some((field, premise)) = longest.next() {
            let fits = plan
                .entailer
                .model()
                .check_length(&Pair::plain(premise, longest.next().unwrap_or_default().1));
            fits.map_err(|error| {
                ErrorKind::TooLong.error(format!("{field} is too long: {error:#}"))
            })?;
        }
        let answer =
            self.case.supplied_answer().and_then(|text| question.clone().with_answer(text).answer);
        match (self.case.samples.clone(), answer) {
            (Some(samples), answer) => {
                self.order(
                    prompt,
                    Task::Replay([vec![answer.unwrap_or_default()], samples].concat()),
                )?;
                self.written(false).await
            }
            (None, Some(answer)) => {
                self.order(prompt.clone(), Task::Replay(vec![answer]))?;
                let supplied = self.written(false).await?;
                self.order(prompt, Task::Draw(sampling))?;
                Ok(supplied
                    .into_iter()
                    .chain(self.written(false).await?.into_iter().skip(1))
                    .collect())
            }
            (None, None) => {
                // P(True) is a further task, which must wait for all the samples.
                sampling.until_settled &= self.setup.may_settle();
                let strays_from =
                    self.setup.settings.takes_shortcuts().then(|| question.text.clone());
                self.order(prompt, Task::Answer { sampling, strays_from })?;
                self.written(true).await
            }
        }
    }

    /// Sources decide where there are any, so no samples are drawn then.
    async fn write_long(&mut self) -> Result<Vec<Answer>> {
        let (question, mut sampling) =
            (self.case.question.clone(), self.setup.settings.long_sampling());
        if self.case.has_sources() {
            sampling.samples = 0;
        }
        let order =
            |question| self.order(self.long_prompter()?.ask(&question)?, Task::Draw(sampling));

        let mut ordered = order(question.clone());
        if self.case.has_sources() && is_too_long(&ordered) {
            let sources = Sources::of(&question.passages).await;
            for reach in REACHES {
                if is_too_long(&ordered) {
                    ordered = order(
                        question.clone().with_contexts([sources.excerpt(question.text(), reach)]),
                    );
                }
            }
            self.warn(Code::SourcesExcerpted, EXCERPTED);
        }
        ordered?;
        // Beside a supplied reply, the model's own answer is one more sample.
        let supplied = self.case.supplied_answer().map(Answer::supplied);
        let written = self.written(supplied.is_none()).await?;
        Ok(supplied.into_iter().chain(written).collect())
    }

    pub(super) fn order(&self, prompt: Prompt, task: Task) -> Result<()> {
        self.link.order(&Prompt { client: self.case.client, ..prompt }, task)
    }

    pub(super) async fn written(&mut self, shows_text: bool) -> Result<Vec<Answer>> {
        let mut task = self.link.written(shows_text).await?;
        let mut answers = std::mem::take(&mut task.answers);
        if matches!(self.case.form, Form::Chat(..)) {
            // Only the client's own stop ends a chat's line, so nothing is missing.
            let lines = answers.iter_mut().filter(|answer| answer.finish == Finish::Newline);
            lines.for_each(|answer| answer.finish = Finish::Stop);
        }
        self.tasks.push(task);
        Ok(answers)
    }

    pub(super) fn long_prompter(&self) -> Result<Prompter<'_>> {
        let settings = &self.setup.settings;
        if matches!(self.case.form, Form::Full) {
            return self
                .setup
                .prompter(language::under(settings, &self.case.question))?
                .in_full(settings);
        }
        Prompter::long(settings, self.setup.writer.chat_format.as_ref())
    }
}
