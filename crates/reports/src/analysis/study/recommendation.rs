//! Which file to take. The questions decide where they can, and divergence where they cannot.

use bytesize::ByteSize;
use cleanse_base::settings::CacheTypes;
use cleanse_method::stats::paired::{questions_needed, widening};
use itertools::Itertools;
use serde::Serialize;

use super::conclusion::{Criteria, Finding, Metric};
use super::divergence::Material;
use super::shortlist::File;
use super::{Change, Comparison};

/// No margin lets questions clear a file that was right this much less often.
const MOST_ACCURACY_LOST: f64 = 0.03;
/// More than so many times the text is not worth asking for.
const MOST_MORE: f64 = 100.0;

#[derive(Serialize)]
pub struct Recommendation {
    /// There is none if no file within the budget can be recommended.
    pub model: Option<String>,
    #[serde(flatten)]
    pub cache: CacheTypes,
    pub reason: String,
    /// The model's place among the files.
    #[serde(skip)]
    pub index: Option<usize>,
}

/// What the questions show of a file, after allowing for how many were tested.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Standing {
    NoWorse,
    LessAccurate,
    Worse,
    #[default]
    Open,
}

impl Standing {
    pub(super) fn of(comparison: &Comparison, criteria: Criteria, tested: usize) -> Self {
        let corrected =
            |change: Change| change.difference.map(|found| found.widened(widening(tested)));
        let finding = |criteria: Criteria| {
            let difference = corrected(criteria.metric.change(comparison))?;
            Some(criteria.judge_difference(difference, comparison.paired, comparison.passages))
        };
        // A wide margin must not overrule a divergence that is known.
        let capped = criteria.margin.min(MOST_ACCURACY_LOST);
        let margin = if comparison.divergence.is_some() { capped } else { criteria.margin };
        let keeps_accuracy = finding(Criteria { metric: Metric::Accuracy, margin, ..criteria })
            == Some(Finding::NoWorse)
            && comparison.accuracy.difference.is_some_and(|found| {
                found.value >= -MOST_ACCURACY_LOST && found.high.is_some_and(|high| high >= 0.0)
            });
        // Resamples mislead on a few questions, and McNemar's test on a few passages.
        let is_less_accurate = corrected(comparison.accuracy)
            .is_some_and(|found| found.high.is_some_and(|high| high < 0.0))
            && comparison.mcnemar_p * (tested as f64) < 0.05;
        match finding(criteria) {
            _ if is_less_accurate => Self::LessAccurate,
            Some(Finding::Worse) => Self::Worse,
            Some(Finding::NoWorse) if keeps_accuracy => Self::NoWorse,
            _ => Self::Open,
        }
    }
}

impl File {
    pub fn kl(&self) -> Option<f64> {
        self.divergence.map(|found| found.kl_mean)
    }

    /// Says what it would take to tell, if the interval of its divergence spans the limit.
    fn doubt(&self, criteria: Criteria) -> Option<String> {
        let (found, limit) = (self.divergence?, criteria.max_kl);
        let [low, high] =
            found.kl_mean_interval.filter(|&[low, high]| low <= limit && limit < high)?;
        let needed =
            questions_needed(found.tokens, (high - low) / 2.0, (found.kl_mean - limit).abs())
                / found.tokens as f64;
        let more = if found.on == Material::Text {
            "as much --text"
        } else {
            "as many answers, or a --text,"
        };
        let remedy = if needed <= MOST_MORE {
            format!("about {} times {more} would tell", needed.ceil().max(2.0))
        } else {
            "it lies so near that more text would hardly tell".to_owned()
        };
        Some(format!(
            "{} may be under or over the limit, at {} [{}, {}]: {remedy}",
            self.label,
            in_digits(found.kl_mean),
            in_digits(low),
            in_digits(high)
        ))
    }

    fn holds_up(&self, criteria: Criteria) -> bool {
        match self.by_questions {
            Standing::Open => {
                self.kl().is_some_and(|kl| kl <= criteria.max_kl) && self.doubt(criteria).is_none()
            }
            standing => standing == Standing::NoWorse,
        }
    }

    /// A smaller cache breaks a tie.
    fn size(&self) -> (u64, u64) {
        (self.file_bytes.unwrap_or(u64::MAX), (2.0 * self.cache.bits()) as u64)
    }

    /// Says why it is not taken.
    fn objection(&self, criteria: Criteria) -> String {
        let (label, lost) =
            (&self.label, self.accuracy.difference.map_or(0.0, |found| -100.0 * found.value));
        match (self.by_questions, self.kl()) {
            (Standing::LessAccurate, _) => {
                format!("{label} is clearly less accurate, by {lost:.1} points")
            }
            (Standing::Worse, _) => format!("{label} is worse in {}", criteria.metric.title()),
            (_, Some(kl)) => self
                .doubt(criteria)
                .unwrap_or_else(|| format!("{label} diverges by {}", in_digits(kl))),
            (_, None) => format!("nothing here shows whether {label} holds up"),
        }
    }
}

impl Recommendation {
    /// The first of `files` is the reference.
    pub(super) fn of(files: &[File], graded: usize, criteria: Criteria) -> Self {
        let fits = |file: &File| {
            criteria.max_size.is_none_or(|most| file.file_bytes.is_some_and(|size| size <= most))
        };
        let fitting = files.iter().enumerate().filter(|(_, file)| fits(file));
        let sound = fitting.clone().filter(|&(at, file)| at == 0 || file.holds_up(criteria));
        let sound = sound.min_by_key(|(_, file)| file.size());
        let not_ruled_out =
            fitting.filter(|(_, file)| file.by_questions == Standing::Open && file.kl().is_some());
        let closest = not_ruled_out
            .min_by(|a, b| a.1.kl().unwrap_or(0.0).total_cmp(&b.1.kl().unwrap_or(0.0)));
        let chosen = sound.or(closest);

        let reference = &files[0].label;
        let within =
            criteria.max_size.map(|most| format!(" within {}", ByteSize(most).display().si()));
        let within = within.unwrap_or_default();
        let mut sentences = vec![match chosen {
            None => format!("No file{within} holds up beside {reference}."),
            Some((_, file)) => format!("Take {}.", with_size(&file.label, file.file_bytes)),
        }];
        let passed_over = files.iter().skip(1).filter(|file| {
            fits(file)
                && !file.holds_up(criteria)
                && chosen.is_none_or(|(_, taken)| file.size() < taken.size())
        });
        let passed_over =
            passed_over.sorted_by_key(|file| std::cmp::Reverse(file.size())).collect_vec();
        let limit = format!("--max-kl {}", criteria.max_kl);
        let decider = |file: &File| {
            let material =
                if file.divergence?.on == Material::Text { "the text" } else { "the answers" };
            Some(match graded {
                0 => format!("Divergence on {material} decides"),
                1 => format!("1 question cannot tell, so divergence on {material} decides"),
                _ => format!("{graded} questions cannot tell, so divergence on {material} decides"),
            })
        };
        sentences.push(match chosen {
            None if passed_over.is_empty() => "None is that small; raise --max-size, or compare smaller types.".to_owned(),
            None => "Raise --max-size, or try a smaller model.".to_owned(),
            Some((0, _)) => {
                let open = passed_over.iter().filter(|file| file.by_questions == Standing::Open);
                match open.filter_map(|file| decider(file)).next() {
                    Some(decider) => format!("{decider}, and no smaller file is shown to be under {limit}."),
                    None => "No smaller file is shown to be as good.".to_owned(),
                }
            }
            Some((_, file)) if file.by_questions == Standing::NoWorse => format!(
                "It is the smallest file that {graded} questions show to be no worse than {reference} in {}.",
                [Metric::Accuracy, criteria.metric].iter().dedup().map(|metric| metric.title()).join(" and ")
            ),
            Some((_, file)) => {
                let (decider, kl) = (decider(file).unwrap_or_default(), in_digits(file.kl().unwrap_or_default()));
                match sound {
                    Some(_) => format!("{decider}: at {kl} from {reference}, it is the smallest file that is shown to be under {limit}."),
                    None if let Some(doubt) = file.doubt(criteria) => format!("{decider}: it is the closest to {reference}{within}. {doubt}."),
None => format!("{decider}: it is the closest to {reference}{within}. But its {kl} is over {limit}, so expect worse answers."
                    ),
                }
            }
        });
        if !passed_over.is_empty() {
            let objections =
                passed_over.iter().take(3).map(|file| file.objection(criteria)).join("; ");
            let others = if chosen.is_some() { "smaller ones" } else { "ones that fit" };
            sentences.push(format!("Of the {others}, {objections}."));
        }
        Self {
            model: chosen.map(|(_, file)| file.model.clone()),
            cache: chosen.map(|(_, file)| file.cache).unwrap_or_default(),
            reason: sentences.join(" "),
            index: chosen.map(|(at, _)| at),
        }
    }
}

pub(super) fn with_size(label: &str, bytes: Option<u64>) -> String {
    bytes.map_or(label.to_owned(), |bytes| format!("{label} ({})", ByteSize(bytes).display().si()))
}

/// Divergences run from a ten-thousandth to several nats.
pub fn in_digits(kl: f64) -> String {
    match kl {
        ..0.01 => format!("{kl:.4}"),
        ..1.0 => format!("{kl:.3}"),
        _ => format!("{kl:.2}"),
    }
}
