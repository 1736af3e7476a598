//! A sentence beside its sources: what the words say, and what the entailment model does.

use anyhow::Result;
use itertools::Itertools;

use super::changes::{self, Change};
use super::fields::{self, Opposed};
use super::sentence::{SentenceScores, Support};
use super::{hours, log_odds, rivals, share};
use crate::method::sources::{self, Sources};
use crate::method::terms::{Term, is_number};
use crate::method::traits::{EntailmentModel, Judgement, Pair};

/// The entailment model reads about this many words of the sources for each sentence.
const WINDOW: usize = 100;
/// A piece that has this share of a sentence's words may decide it alone.
const CLOSE: f64 = 0.4;
/// With this share, a sentence is nearly a quotation.
const NEARLY_QUOTED: f64 = 0.8;
/// Under these log-odds, the model is sure that the sources do not entail a sentence.
const SURELY_NOT: f64 = -5.0;
/// Above these, it is sure that they do.
const CLEARLY: f64 = 2.0;
const MOST_IN_SHORT_CLAIM: f64 = 5.0;

/// What the sources hold of one statement.
pub struct Comparison {
    /// The pieces that bear on it, the closest first.
    pub window: Vec<usize>,
    pub scores: SentenceScores,
    /// The first is of the window, and the second of its closest piece where that was asked.
    judged: [Judgement; 2],
    change: Option<Change>,
    /// These are its numbers and names that no source has.
    unknown: Vec<String>,
    opposed: Opposed,
    /// The source may as well say it of this other name.
    rival: Option<String>,
}

/// How a statement stands to its sources, which piece decides that, and why in words.
pub struct Finding {
    pub support: Support,
    pub piece: Option<usize>,
    pub reason: Option<String>,
}

impl Comparison {
    /// The question's words count as given, since a reply may repeat them. Its numbers do not.
    pub fn of(
        statement: &str,
        question: &str,
        sources: &Sources,
        nli: &mut dyn EntailmentModel,
    ) -> Result<Self> {
        let window = sources.window(statement, WINDOW);
        let (said, asked) = (sources::stems(statement), sources::stems(question));
        let joined = sources::compounds(statement);
        let is_new = |stem: &Term| {
            let is_in_compound =
                |whole: &Term| whole.contains(stem.as_str()) && sources.holds(whole);
            !(sources.holds(stem)
                || asked.contains(stem) && !is_number(stem)
                || joined.iter().any(is_in_compound))
        };
        let distinct = said.iter().unique().cloned().collect_vec();
        let pairs = said.iter().cloned().array_windows().collect_vec();
        let unknown =
            changes::particulars(statement).filter(|(stem, _)| is_new(stem)).collect_vec();
        let change = changes::find(statement, &window, sources);
        let mut opposed = fields::opposed(statement, sources);
        opposed.reversed = opposed.reversed.or_else(|| hours::opposed(statement, sources));
        let closest = &window[..window.len().min(1)];
        let closeness = share(&distinct, |stem| sources.holds_in(stem, closest));
        let mut judge = |pieces: &[usize]| {
            anyhow::Ok(nli.judge(&[Pair::plain(&sources.text(pieces), statement)])?[0])
        };
        let whole = judge(&window)?;
        // The window's other pieces can mislead the model, as two recipes for one dish do.
        let looks_again = whole.probability < 0.5 && window.len() > 1 && closeness >= CLOSE;
        let alone = if looks_again { judge(closest)? } else { whole };
        let conflict = f64::from(whole.contradiction.min(alone.contradiction));
        let changed = |of_number| change.as_ref().is_some_and(|own| own.is_number == of_number);
        let scores = [
            ("support", log_odds(whole.probability.max(alone.probability))),
            ("conflict", conflict),
            ("close_conflict", conflict * closeness),
            ("closeness", closeness),
            ("new_words", share(&distinct, is_new)),
            (
                "new_word_count",
                (distinct.iter().filter(|stem| is_new(stem)).count() as f64).ln_1p(),
            ),
            ("new_pairs", share(&pairs, |pair| !sources.holds_pair(pair))),
            ("new_number", unknown.iter().any(|(stem, _)| is_number(stem)).into()),
            ("new_name", unknown.iter().any(|(stem, _)| !is_number(stem)).into()),
            ("changed_number", f64::from(changed(true)) * closeness),
            ("changed_name", f64::from(changed(false)) * closeness),
            ("reversed_field", opposed.reversed.is_some().into()),
            ("null_field", opposed.filled_in.is_some().into()),
            ("length", (said.len() as f64).ln_1p()),
        ];
        Ok(Self {
            scores: scores.map(|(name, value)| (name.to_owned(), value)).into(),
            unknown: unknown.into_iter().map(|(_, written)| written).unique().collect(),
            rival: rivals::find(statement, &window, sources, nli)?,
            window,
            judged: [whole, alone],
            change,
            opposed,
        })
    }

    /// Whether the model is sure that the sources do not say it, in a case where it is seldom merely
    /// lost: a near quotation, a contradiction, a short claim, or a new name or number. People
    /// marked too few of these for a formula to learn them. A sentence that shares no word with the
    /// sources must be clearly entailed.
    pub fn is_ruled_out(&self) -> bool {
        let score = |name: &str| self.scores[name];
        let is_plain = score("closeness") >= NEARLY_QUOTED
            || score("conflict") > 0.5
            || score("length") <= MOST_IN_SHORT_CLAIM.ln_1p()
            || !self.unknown.is_empty();
        let is_unrelated = score("closeness") == 0.0 && score("support") < CLEARLY;
        score("support") < SURELY_NOT && is_plain || is_unrelated || self.rival.is_some()
    }

    pub fn finding(
        &self,
        statement: &str,
        is_doubtful: bool,
        sources: &Sources,
        nli: &mut dyn EntailmentModel,
    ) -> Result<Finding> {
        let closest = self.window.first().copied().filter(|_| self.scores["closeness"] > 0.0);
        let found = |support, piece, reason: &str| Finding {
            support,
            piece,
            reason: Some(reason.to_owned()),
        };
        let conflicts = self.judged[0].contradiction > 0.5 && closest.is_some();
        Ok(if !is_doubtful {
            Finding { support: Support::Supported, piece: closest, reason: None }
        } else if let Some(rival) = &self.rival {
            found(Support::Unsupported, closest, &format!("the source may say this of {rival}"))
        } else if let Some(Change { said, stated, piece, .. }) = &self.change
            && !self.judged.iter().any(|own| own.entails)
        {
            let reason = format!("it has {said} where the source has {stated}");
            found(Support::Contradicted, Some(*piece), &reason)
        } else if let Some(piece) = self.opposed.reversed {
            found(Support::Contradicted, Some(piece), "the source says otherwise")
        } else if let Some(piece) = self.opposed.filled_in {
            found(Support::Unsupported, Some(piece), "the record leaves this open")
        } else if conflicts && let Some(piece) = self.contradicting(statement, sources, nli)? {
            found(Support::Contradicted, Some(piece), "the source says otherwise")
        } else if !self.unknown.is_empty() {
            let reason = format!("no source has {}", self.unknown.iter().take(5).join(", "));
            found(Support::Unsupported, closest, &reason)
        } else {
            found(Support::Unsupported, closest, "the sources do not say this, or not all of it")
        })
    }

    /// Puts the closest pieces to the model one by one, since a whole window names no place.
    fn contradicting(
        &self,
        statement: &str,
        sources: &Sources,
        nli: &mut dyn EntailmentModel,
    ) -> Result<Option<usize>> {
        let said = sources::stems(statement);
        let related = self
            .window
            .iter()
            .filter(|&&piece| said.iter().any(|stem| sources.holds_in(stem, &[piece])));
        for &piece in related.take(3) {
            let judged = nli.judge(&[Pair::plain(&sources.pieces[piece].text, statement)])?[0];
            if judged.contradiction > 0.5 {
                return Ok(Some(piece));
            }
        }
        Ok(None)
    }
}
