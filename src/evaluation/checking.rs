//! Checking a file of replies, with people's marks, into a log that resumes.

use anyhow::Result;
use itertools::Itertools;

use super::dataset::Item;
use super::dataset::plan::{Planned, Shard, plan};
use super::log::{Claim, Identity, RunHeader, RunNames, RunRow};
use super::{Watcher, resume};
use crate::detector::checker::NO_MODEL;
use crate::detector::files::Files;
use crate::detector::{Checker, Detector};
use crate::digest;
use crate::method::assessment::Assessment;
use crate::method::calibration::Calibration;
use crate::method::conditions::Conditions;
use crate::method::long::reply::Reply;
use crate::settings::{Language, Settings};

/// A reply, and what people said of it, if they said anything.
#[derive(Default)]
pub struct Marked {
    /// Its question has an id that no other has.
    pub reply: Reply,
    pub wrong: Option<Vec<[usize; 2]>>,
    pub correct: Option<bool>,
}

/// The language model is there only if a reply needs samples.
pub enum Judge {
    Alone(Box<Checker>),
    WithModel(Box<Detector>, Box<Files>),
}

pub struct Checking<'a> {
    pub replies: &'a [Marked],
    pub data_name: &'a str,
    pub settings: &'a Settings,
    /// That of most replies, whose entailment model the header names.
    pub language: Language,
    pub limit: Option<usize>,
    pub shard: Shard,
}

impl Judge {
    pub fn assess(&mut self, reply: &Reply) -> Result<Assessment> {
        match self {
            Self::Alone(checker) => checker.assess(reply),
            Self::WithModel(detector, _) => detector.assess_reply(reply),
        }
    }

    pub fn checker(&mut self) -> &mut Checker {
        match self {
            Self::Alone(checker) => checker,
            Self::WithModel(detector, _) => &mut detector.checker,
        }
    }
}

impl Checking<'_> {
    /// A reply that fails is recorded as such, and the run goes on.
    pub fn run(&self, judge: &mut Judge, claim: Claim, watcher: &mut dyn Watcher) -> Result<()> {
        let items = self.replies.iter().map(Marked::item).collect_vec();
        let by_id = items.iter().map(|item| &item.id).zip(self.replies).into_group_map();
        let mut planned = plan(&items, 0, self.limit, self.shard);
        let header = self.header(judge, claim.earlier_header(), planned.len())?;
        let ids = planned.iter().map(|next| &next.item.id);
        let (mut writer, done) = resume(claim, &header, ids, watcher)?;
        planned.retain(|next| !done.contains(&next.item.id));
        watcher.starting(planned.len());
        for Planned { position, item } in planned {
            let Marked { reply, wrong, correct } = by_id[&item.id][0];
            let failed = |error| Assessment::failed(&reply.question, &error);
            let row = RunRow {
                assessment: judge.assess(reply).unwrap_or_else(failed),
                position,
                passage: item.question.context.as_ref().map(|passage| digest::short([passage])),
                references: Vec::new(),
                rouge_l: None,
                correct: correct.or(wrong.as_ref().map(Vec::is_empty)),
                correct_meaning: None,
                wrong: wrong.clone(),
                evidence: None,
            };
            writer.append(&row)?;
            watcher.finished(&row);
        }
        Ok(())
    }

    fn header(
        &self,
        judge: &mut Judge,
        earlier: Option<&RunHeader>,
        planned: usize,
    ) -> Result<RunHeader> {
        let settings = self.settings;
        let (mut conditions, mut model, mut prompt) = (Conditions::default(), NO_MODEL, NO_MODEL);
        if let Judge::WithModel(_, files) = judge {
            conditions = Conditions {
                model_sha256: files
                    .model_sha256(earlier.map(|header| &header.identity.conditions))?,
                sampling: settings.long_sampling(),
                cache: settings.engine.cache_types(),
                prompt: settings.template_named(&settings.long.prompt)?.clone(),
                ..conditions
            };
            (model, prompt) = (&files.model_name, &settings.long.prompt);
        }
        let (model, prompt, checker) = (model.to_owned(), prompt.to_owned(), judge.checker());
        let calibration_hash = checker.chosen().map(Calibration::hash);
        let nli = checker.entailer(self.language)?;
        let names =
            RunNames { model, nli: nli.name.clone(), data: self.data_name.to_owned(), prompt };
        let identity = Identity {
            conditions: Conditions { nli_sha256: nli.sha256()?, ..conditions },
            data_sha256: hex::encode(digest::of_parts(self.replies.iter().map(Marked::digest))),
            verdict: settings.verdict.clone(),
            checks: true,
            calibration_hash,
            ..Identity::default()
        };
        Ok(RunHeader {
            shard: self.shard,
            planned,
            ..RunHeader::new(names, identity, &nli.device, settings)
        })
    }
}

impl Marked {
    pub fn id(&self) -> String {
        self.reply.question.id.iter().join("")
    }

    /// Replies with the same sources stay together, in shards and in a report's resamples.
    fn item(&self) -> Item {
        let mut question = self.reply.question.clone().with_contexts(&self.reply.sources);
        if question.text.is_empty() {
            question.text = self.id();
        }
        Item { id: self.id(), question, references: Vec::new() }
    }

    fn digest(&self) -> [u8; 32] {
        let Self { reply: Reply { text, question, sources, samples }, wrong, correct } = self;
        let all = serde_json::json!([
            self.id(),
            question.text,
            question.history,
            text,
            sources,
            samples,
            wrong,
            correct
        ]);
        digest::of_parts([all.to_string()])
    }
}
