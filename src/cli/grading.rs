//! The flags that say what counts as right, which scores a user adds, and what a comparison goes by.

use std::path::PathBuf;

use anyhow::Result;
use bytesize::ByteSize;
use cleanse_datasets::{labels, scores};
use cleanse_method::grade::{Grader, PAPER_THRESHOLD, Rule};
use cleanse_reports::analysis::AddedScores;
use cleanse_reports::analysis::study::{Criteria, Metric};
use itertools::Itertools;

use super::flags::fraction;

#[derive(clap::Args)]
#[command(next_help_heading = "Grading")]
pub struct GradingFlags {
    /// Choose when an answer counts as right [default: meaning; rouge with --rouge, with the
    /// paper's prompt, and for a log with no verdicts by meaning]
    #[arg(long, value_name = "RULE")]
    correct: Option<RuleName>,
    /// A right answer must exceed this ROUGE-L F1 [default: 0.7]
    #[arg(long, value_name = "F1", value_parser = fraction)]
    rouge: Option<f64>,
    /// Grade by your own verdicts first, from a file with the columns id and correct
    #[arg(long, value_name = "FILE")]
    pub labels: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum RuleName {
    Rouge,
    Exact,
    Contains,
    Meaning,
}

impl GradingFlags {
    pub fn grader(&self) -> Result<Grader> {
        let chosen = self.correct.or(self.rouge.map(|_| RuleName::Rouge));
        let rule = match chosen.unwrap_or(RuleName::Meaning) {
            RuleName::Rouge => Rule::Rouge(self.rouge.unwrap_or(PAPER_THRESHOLD)),
            RuleName::Meaning => Rule::Meaning,
            RuleName::Exact => Rule::Exact,
            RuleName::Contains => Rule::Contains,
        };
        let labels = self.labels.as_deref().map(labels::read).transpose()?.unwrap_or_default();
        Ok(Grader { labels, is_default: chosen.is_none(), ..Grader::by(rule) })
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Your own scores")]
pub struct AddedScoreFlags {
    /// Add the scores in a file that has an id column and a column for each score
    #[arg(long = "scores-file", value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Take a low value of these added scores as confident, as with an entropy
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    low_is_confident: Vec<String>,
}

impl AddedScoreFlags {
    pub fn read(&self) -> Result<AddedScores> {
        let files = self.files.iter().map(|path| scores::read(path)).try_collect()?;
        Ok(AddedScores { files, low_is_confident: self.low_is_confident.clone() })
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Comparing")]
pub struct CriteriaFlags {
    /// Base the conclusion on this figure; auroc and prr are those of the Cleanse score
    #[arg(long, default_value = "undetected")]
    metric: MetricName,
    /// A loss up to this still counts as no worse; 0.03 is 3 points
    #[arg(long, value_name = "SHARE", default_value_t = 0.03, value_parser = fraction)]
    margin: f64,
    /// A wrong answer is undetected if it passes `ask --min-score` at this value
    #[arg(long,  value_name = "SCORE", default_value_t = 0.8, value_parser = fraction)]
    min_score: f64,
    /// An answer counts as accepted at this probability
    #[arg(long, value_name = "P", default_value_t = 0.8, value_parser = fraction)]
    min_probability: f64,
    /// Where questions cannot tell, recommend the smallest file with at most this mean divergence
    #[arg(long, value_name = "NATS", default_value_t = 0.05, value_parser = nats)]
    max_kl: f64,
    /// Recommend no file that is larger, such as 4GB
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_size: Option<u64>,
    /// Print every table, not only the recommendation and its one
    #[arg(long)]
    pub details: bool,
}

fn nats(text: &str) -> Result<f64, &'static str> {
    let nats = text.parse().ok().filter(|nats| (0.0..f64::INFINITY).contains(nats));
    nats.ok_or("give a number from 0 on, such as 0.05")
}

/// A bare 4 is surely not meant as bytes.
fn size(text: &str) -> Result<u64, &'static str> {
    let size = text.parse::<ByteSize>().ok().filter(|size| size.as_u64() >= 1000);
    size.map(|size| size.as_u64()).ok_or("give a size with its unit, such as 4GB or 700MB")
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum MetricName {
    Undetected,
    Accuracy,
    Auroc,
    Prr,
}

impl CriteriaFlags {
    pub fn criteria(&self) -> Criteria {
        let metric = match self.metric {
            MetricName::Undetected => Metric::Undetected,
            MetricName::Accuracy => Metric::Accuracy,
            MetricName::Auroc => Metric::Auroc,
            MetricName::Prr => Metric::Prr,
        };
        let Self { margin, min_score, min_probability, max_kl, max_size, .. } = *self;
        Criteria { metric, margin, min_score, min_probability, max_kl, max_size }
    }
}
