//! Rating a log's answers again, under another table of formulas.

use anyhow::Result;
use cleanse_base::settings::Settings;
use cleanse_method::assessment::{Basis, Code, assess};
use cleanse_method::calibration::{Calibration, Rating, Situation, Subject, Table};
use cleanse_method::language;
use cleanse_method::long::sentence::Sentence;
use cleanse_method::question::Question;

use crate::analysis::{Case, Run};

/// Replaces the probabilities that the log holds.
pub fn apply(table: &Table, run: &mut Run) -> Result<()> {
    let mut scope = run.header.scope();
    let (model, norms) = (&scope.names.model, scope.norms_hash.as_deref());
    if let Some(fitted) = table.scope().filter(|fitted| fitted.is_of_entry(model, norms)) {
        scope.conditions.model_sha256.clone_from(&fitted.conditions.model_sha256);
    }
    let mut situation = Situation { is_sentence: run.checks(), scope, ..Situation::default() };
    let mut lack = None;
    let has_probe = table.rows.iter().any(|row| row.probe.is_some());
    let mut readouts = if has_probe { run.readouts()? } else { Vec::new() }.into_iter();
    let is_its_own = run.header.identity.calibration_hash == table.users().map(Calibration::hash);
    for case in &mut run.cases {
        situation.has_passage = case.has_passage;
        // Another calibration's probe gave the score in the log.
        match readouts.next().flatten() {
            Some(readout) => case
                .scores
                .built_in
                .set_probe(table.probe(&situation).and_then(|probe| probe.score(&readout))),
            None if has_probe && !is_its_own => case.scores.built_in.set_probe(None),
            None => {}
        }
        let rating = if let Some(evidence) = &case.evidence {
            situation.language = language::of_reply(&Settings::default(), evidence.answer.text());
            let nli =
                evidence.measurements.by_sentence.as_ref().and_then(|found| found.nli.as_ref());
            situation.scope.names.nli.clone_from(nli.unwrap_or(&run.header.names.nli));
            let verdict = &run.header.identity.verdict;
            let again = assess(&Question::default(), evidence, verdict, Some(table), &situation);
            case.sentences = again.sentences().to_vec();
            case.probability = again.probability();
            case.probability_basis = again.probability_basis();
            case.probability_grader = again.probability_grader().map(str::to_owned);
            lack = lack.or(again.warning(Code::NoProbability).map(|why| why.message().to_owned()));
            case.abstained = again.abstained;
            continue;
        } else if situation.is_sentence {
            by_logged_scores(table, case, &situation)
        } else if case.is_ratable {
            table.rate(&situation, &case.scores)
        } else {
            Err("no question has a verdict".to_owned())
        };
        let rating =
            rating.map_err(|why| lack.get_or_insert(format!("no probability: {why}"))).ok();
        case.probability = rating.as_ref().map(|rating| rating.probability);
        case.probability_basis = rating.as_ref().map(|rating| Basis::of(rating.caveat.is_some()));
        case.probability_grader = rating.map(|rating| rating.grader);
        case.abstained = table.budget().map(|budget| !budget.accepts(case.probability));
    }
    let has_seen =
        table.users().is_some_and(|chosen| chosen.fitted_on.data.contains(&run.header.names.data));
    run.notes.extend(has_seen.then(|| "The calibration was fitted on data of this name; any questions that it has seen flatter it.".to_owned()));
    run.warnings.extend(lack.filter(|_| run.cases.iter().all(|case| case.probability.is_none())));
    Ok(())
}

/// For a reply that was judged whole, and for a log that has its sentences' scores but no evidence.
fn by_logged_scores(
    table: &Table,
    case: &mut Case,
    situation: &Situation,
) -> Result<Rating, String> {
    let situation = Situation { subject: Subject::SuppliedAnswer, ..situation.clone() };
    if table.users().is_none() && case.sentences.iter().any(Sentence::was_judged_alone) {
        case.sentences.iter_mut().for_each(|sentence| sentence.probability = None);
        return Err("the log is older than the built-in formulas; run `check` again".to_owned());
    }
    let mut rating = Err("no reply claims anything".to_owned());
    for sentence in case.sentences.iter_mut().filter(|sentence| sentence.is_claim()) {
        rating = table.rate(&situation, &sentence.all_scores());
        sentence.probability = rating.as_ref().ok().map(|rating| rating.probability);
    }
    let lack = "some sentences lack the calibration's scores";
    let rating = rating?;
    Ok(Rating { probability: rating.joining.of_reply(&case.sentences).ok_or(lack)?, ..rating })
}
