//! Work for the entailment model alone: grading an answer, and grouping a log's samples again.

use anyhow::{Context, Result};
use cleanse_base::error::ensure_or;
use cleanse_method::assessment::milliseconds;
use cleanse_method::case::check_words;
use cleanse_method::cluster::Clustering;
use cleanse_method::evidence::Evidence;
use cleanse_method::grade::meaning::{self, Grade};
use cleanse_method::language;
use cleanse_method::prompt::reasoning;
use cleanse_method::question::{Question, check_length};

use super::Detector;
use super::link::LinkedJudge;

impl Detector {
    /// Grades the answer that a user's line carries, within the limits of input.
    pub(crate) fn grade_line(
        &mut self,
        question: &Question,
        references: &[String],
    ) -> Result<Grade> {
        let answer =
            reasoning::answer_in(question.answer.as_deref().context("missing field `answer`")?);
        ensure_or!(
            BadInput,
            references.iter().any(|text| !text.trim().is_empty()),
            "there is no reference"
        );
        check_words("`question`", question.text())?;
        check_words("`answer`", answer)?;
        check_length("references", references)?;
        references.iter().try_for_each(|text| check_words("one of `references`", text))?;
        self.grade(question, references, answer)
    }

    pub(crate) fn grade(
        &mut self,
        question: &Question,
        references: &[String],
        answer: &str,
    ) -> Result<Grade> {
        let settings = &self.setup.settings;
        let name = settings.nli_for(language::under(settings, question));
        self.scheduler.run(async |link| {
            let judge = LinkedJudge(link, link.models().judges.entailer(name)?);
            meaning::grade(question.text(), references, answer, &judge).await
        })
    }

    /// Gives the time that it took, in milliseconds.
    pub(crate) fn regroup(
        &mut self,
        question: &str,
        evidence: &mut Evidence,
        takes_shortcuts: bool,
    ) -> Result<u64> {
        let (entailer, known, all_pairs) =
            (self.entailer()?, &self.setup.known, evidence.measurements.all_pairs);
        self.scheduler.run(async |link| {
            let judge = &LinkedJudge(link, entailer);
            Clustering { question, judge, known, takes_shortcuts, all_pairs }
                .group(evidence)
                .await?;
            Ok(milliseconds(link.wants().judging_time))
        })
    }
}
