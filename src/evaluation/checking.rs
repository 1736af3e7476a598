//! Checking a file of replies, with people's marks, into a log that resumes.

use anyhow::Result;
use cleanse_base::digest;
use cleanse_base::settings::{METHOD, Settings};
use cleanse_datasets::Item;
use cleanse_datasets::plan::{Planned, Shard, plan};
use cleanse_method::calibration::Calibration;
use cleanse_method::case::Case;
use cleanse_method::conditions::Conditions;
use cleanse_method::gates::Gates;
use cleanse_method::grade::{Grader, Rule};
use cleanse_method::language;
use cleanse_method::question::Question;
use cleanse_method::sources::library::{Document, Library};
use cleanse_reports::log::{Claim, Identity, RunHeader, RunNames, RunRow};
use itertools::Itertools;

use super::progress::Progress;
use super::{hardware, model_sha256, request_line, unless_upstream_failed};
use crate::detector::Detector;
use crate::detector::files::Files;
use crate::detector::setup::NO_MODEL;

/// A reply, and what people said of it, if they said anything.
pub struct Marked {
    /// Its question has an id that no other has.
    pub case: Case,
    pub wrong: Option<Vec<[usize; 2]>>,
    pub correct: Option<bool>,
}

pub struct Checking<'a> {
    pub replies: &'a [Marked],
    pub data_name: &'a str,
    pub settings: &'a Settings,
    /// The language model's, if a reply needs samples and no upstream writes them.
    pub files: Option<&'a Files>,
    pub limit: Option<usize>,
    pub shard: Shard,
    pub gates: Gates,
}

impl Checking<'_> {
    /// A reply that fails is recorded as such, and the run goes on.
    pub fn run(&self, detector: &mut Detector, claim: Claim) -> Result<Progress> {
        let items = self.replies.iter().map(Marked::item).collect_vec();
        let by_id = items.iter().map(|item| &item.id).zip(self.replies).into_group_map();
        let mut planned = plan(&items, 0, self.limit, self.shard);
        let header = self.header(detector, claim.earlier_header(), planned.len())?;
        let ids = planned.iter().map(|next| &next.item.id);
        let mut progress = Progress::resume(claim, &header, ids, Grader::by(Rule::Meaning))?;
        planned.retain(|next| !progress.done.contains(&next.item.id));
        let sampled = planned.iter().filter(|next| by_id[&next.item.id][0].case.needs_writer());
        progress.announce(
            &detector.setup.writer,
            sampled.count()
                * (1 + self.settings.sampling.samples.max(self.settings.long_sampling().samples)),
        );
        progress.show();
        for Planned { position, item } in planned {
            let Marked { case, wrong, correct } = by_id[&item.id][0];
            let outcome =
                unless_upstream_failed(detector.assess(case.clone()), &detector.setup.writer)?;
            let mut row = RunRow::of(position, &case.question, outcome);
            self.gates.apply(&mut row.assessment);
            progress.append(&RunRow {
                correct: correct.or(wrong.as_ref().map(Vec::is_empty)),
                wrong: wrong.clone(),
                ..row
            })?;
        }
        Ok(progress)
    }

    /// The entailment model of most replies, which the header names.
    fn nli(&self) -> &str {
        let of = |Marked { case, .. }: &Marked| {
            let language = language::of_check(
                self.settings,
                case.supplied_answer().unwrap_or_default(),
                &case.question.passages,
            );
            self.settings.nli_for_sentences(language, case.has_sources())
        };
        let counts = self.replies.iter().map(of).counts().into_iter();
        counts.max_by_key(|&(name, count)| (count, name)).unwrap_or_default().0
    }

    fn header(
        &self,
        detector: &mut Detector,
        earlier: Option<&RunHeader>,
        planned: usize,
    ) -> Result<RunHeader> {
        let settings = self.settings;
        let (mut conditions, mut model, mut prompt) = (Conditions::default(), NO_MODEL, NO_MODEL);
        let setup = std::sync::Arc::clone(&detector.setup);
        if detector.has_writer() {
            conditions.model_sha256 = model_sha256(self.files, &setup.writer, earlier)?;
            conditions.sampling = settings.long_sampling();
            conditions.cache = settings.engine.cache_types();
            conditions.prompt = settings.template_named(&settings.long.prompt)?.clone();
            (model, prompt) = (&setup.writer.name, &settings.long.prompt);
        }
        let calibration_hash = detector.setup.users_calibration().map(Calibration::hash);
        let nli = detector.entailer_named(self.nli())?;
        let names = RunNames {
            model: model.into(),
            nli: nli.name.clone(),
            data: self.data_name.into(),
            prompt: prompt.into(),
        };
        let library = self.replies.iter().find_map(|marked| marked.case.question.library.as_ref());
        let large = library
            .filter(|library| !library.fits_a_question())
            .map(|library| digest::of_parts(library.documents().iter().map(Document::text)));
        let identity = Identity {
            conditions: Conditions { nli_sha256: nli.sha256()?, ..conditions },
            data_sha256: hex::encode(digest::of_parts(
                self.replies.iter().map(Marked::digest).chain(large),
            )),
            verdict: settings.verdict.clone(),
            method: METHOD.to_owned(),
            checks: true,
            calibration_hash,
            ..Identity::default()
        };
        let header = RunHeader::new(names, identity, hardware(&nli.device.name), settings);
        Ok(RunHeader { shard: self.shard, planned, ..header })
    }
}

impl Marked {
    fn id(&self) -> String {
        self.case.question.id.iter().join("")
    }

    /// Replies with the same sources stay together, in shards and in a report's resamples.
    fn item(&self) -> Item {
        let mut question = self.case.question.clone();
        if question.text.is_empty() {
            question.text = self.id();
        }
        Item { id: self.id(), question, references: Vec::new() }
    }

    fn digest(&self) -> [u8; 32] {
        let Self { case, wrong, correct } = self;
        let (id, Question { text: asked, history, .. }) = (self.id(), &case.question);
        let (text, samples) = (case.supplied_answer(), case.samples.as_deref().unwrap_or_default());
        // Documents that are too long for that are hashed once, for all replies.
        let is_large =
            case.question.library.as_ref().is_some_and(|library| !library.fits_a_question());
        let sources = if is_large { Vec::new() } else { case.question.sources() };
        let all = serde_json::json!([id, asked, history, text, sources, samples, wrong, correct]);
        digest::of_parts([all.to_string()])
    }
}

impl Marked {
    /// A line with no sources of its own takes the library.
    pub fn read(
        line: &str,
        library: Option<&Library>,
        question: &mut Question,
        detector: &mut Detector,
    ) -> Result<Self> {
        let mut marked = request_line::read_reply(line, question)?;
        marked.case.logged.iter().try_for_each(|chat| chat.check())?;
        detector.read_logged(&mut marked.case)?;
        if library.is_some() && !marked.case.has_sources() {
            (marked.case.question, marked.case.origins) =
                (marked.case.question.with_library(library), None);
        }
        marked.case.check().map(|()| marked)
    }
}
