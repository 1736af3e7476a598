//! A sentence beside its sources: what the words say, and what the entailment model does.

use anyhow::Result;
use itertools::Itertools;

use super::changes::{self, Change};
use super::evidence::{Objection, SentenceEvidence, SentenceScore as Score, SentenceScores};
use super::sentence::{Place, Support};
use super::{fields, hours, rivals};
use crate::judge::{Judge, pause};
use crate::question::Question;
use crate::sources::{self, Sources};
use crate::stats::share;
use crate::terms::{Term, is_number};
use crate::text::code_points;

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

/// What the words alone say of a statement. The question's count as given, since a reply may repeat
/// them. Its numbers do not.
struct Wording {
    scores: SentenceScores,
    change: Option<Change>,
    opposed: fields::Opposed,
    /// Its numbers and names that no source has.
    unknown: Vec<String>,
}

pub async fn compare(
    statement: &str,
    question: &Question,
    sources: &Sources,
    judge: &dyn Judge,
) -> Result<SentenceEvidence> {
    pause().await;
    let window = sources.window(statement, WINDOW);
    let Wording { mut scores, change, opposed, unknown } =
        Wording::of(statement, question.text(), &window, sources);
    if window.is_empty() {
        let reason = "the sources are empty".to_owned();
        let objection = Objection { support: Some(Support::Unsupported), source: None, reason };
        return Ok(SentenceEvidence { scores, objection, ..SentenceEvidence::default() });
    }
    let closeness = scores[Score::Closeness];
    let whole = judge.one(&sources.text(&window), statement).await?;
    // The window's other pieces can mislead the model, as two recipes for one dish do.
    let looks_again = whole.probability < 0.5 && window.len() > 1 && closeness >= CLOSE;
    let alone =
        if looks_again { judge.one(&sources.text(&window[..1]), statement).await? } else { whole };
    let conflict = f64::from(whole.contradiction.min(alone.contradiction));
    scores.add([
        (Score::Support, whole.log_odds().max(alone.log_odds())),
        (Score::Conflict, conflict),
        (Score::CloseConflict, conflict * closeness),
    ]);

    let closest = Some(window[0]).filter(|_| closeness > 0.0);
    let rival = rivals::find(statement, &window, sources, judge).await?;
    let is_ruled_out = rival.is_some() || is_plainly_unsupported(&scores);
    let otherwise =
        |piece| (Support::Contradicted, Some(piece), "the source says otherwise".to_owned());
    let (support, piece, reason) = if let Some(rival) = rival {
        (Support::Unsupported, closest, format!("the source may say this of {rival}"))
    } else if let Some(Change { said, stated, piece, .. }) =
        change.filter(|_| !whole.entails && !alone.entails)
    {
        (Support::Contradicted, Some(piece), format!("it has {said} where the source has {stated}"))
    } else if let Some(piece) = opposed.reversed {
        otherwise(piece)
    } else if let Some(piece) = opposed.filled_in {
        (Support::Unsupported, Some(piece), "the record leaves this open".to_owned())
    } else if whole.contradiction > 0.5
        && closest.is_some()
        && let Some(piece) = contradicting(statement, &window, sources, judge).await?
    {
        otherwise(piece)
    } else if !unknown.is_empty() {
        let named = unknown.iter().take(5).join(", ");
        (Support::Unsupported, closest, format!("no source has {named}"))
    } else {
        (Support::Unsupported, closest, "the sources do not say this, or not all of it".to_owned())
    };
    let place = |piece: usize| {
        let piece = &sources.pieces[piece];
        let [start, end] = code_points(&question.passages[piece.source], &piece.span);
        Place { index: piece.source, start, end }
    };
    Ok(SentenceEvidence {
        scores,
        is_ruled_out,
        closest: closest.map(place),
        read: window.into_iter().map(place).collect(),
        objection: Objection { support: Some(support), source: piece.map(place), reason },
        ..SentenceEvidence::default()
    })
}

impl Wording {
    fn of(statement: &str, question: &str, window: &[usize], sources: &Sources) -> Self {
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
        let change = changes::find(statement, window, sources);
        let mut opposed = fields::opposed(statement, sources);
        opposed.reversed = opposed.reversed.or_else(|| hours::opposed(statement, sources));
        let closeness =
            share(&distinct, |stem| sources.holds_in(stem, &window[..window.len().min(1)]));
        let changed = |of_number| change.as_ref().is_some_and(|found| found.is_number == of_number);
        let new_words = distinct.iter().filter(|stem| is_new(stem)).count();
        let mut scores = SentenceScores::default();
        scores.add([
            (Score::Closeness, closeness),
            (Score::NewWords, share(&distinct, is_new)),
            (Score::NewWordCount, (new_words as f64).ln_1p()),
            (Score::NewPairs, share(&pairs, |pair| !sources.holds_pair(pair))),
            (Score::NewNumber, unknown.iter().any(|(stem, _)| is_number(stem)).into()),
            (Score::NewName, unknown.iter().any(|(stem, _)| !is_number(stem)).into()),
            (Score::ChangedNumber, f64::from(changed(true)) * closeness),
            (Score::ChangedName, f64::from(changed(false)) * closeness),
            (Score::ReversedField, opposed.reversed.is_some().into()),
            (Score::NullField, opposed.filled_in.is_some().into()),
            (Score::Length, (said.len() as f64).ln_1p()),
        ]);
        let unknown = unknown.into_iter().map(|(_, written)| written).unique().collect();
        Self { scores, change, opposed, unknown }
    }
}

/// Whether the model is sure that the sources do not say it, in a case where it is seldom merely
/// lost: a near quotation, a contradiction, a short claim, or a new name or number. People
/// marked too few of these for a formula to learn them. A sentence that shares no word with the
/// sources must be clearly entailed.
fn is_plainly_unsupported(scores: &SentenceScores) -> bool {
    let is_plain = scores[Score::Closeness] >= NEARLY_QUOTED
        || scores[Score::Conflict] > 0.5
        || scores[Score::Length] <= MOST_IN_SHORT_CLAIM.ln_1p()
        || scores[Score::NewName] + scores[Score::NewNumber] > 0.0;
    let is_unrelated = scores[Score::Closeness] == 0.0 && scores[Score::Support] < CLEARLY;
    scores[Score::Support] < SURELY_NOT && is_plain || is_unrelated
}

/// Puts the closest pieces to the model one by one, since a whole window names no place.
async fn contradicting(
    statement: &str,
    window: &[usize],
    sources: &Sources,
    judge: &dyn Judge,
) -> Result<Option<usize>> {
    let said = sources::stems(statement);
    let is_related = |&piece: &usize| said.iter().any(|stem| sources.holds_in(stem, &[piece]));
    let related = window.iter().copied().filter(is_related).take(3).collect_vec();
    for piece in related {
        if judge.one(&sources.pieces[piece].text, statement).await?.contradiction > 0.5 {
            return Ok(Some(piece));
        }
    }
    Ok(None)
}
