//! Lining runs up question by question, and refusing those that cannot be.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use cleanse_base::settings::CacheTypes;
use itertools::Itertools;

use crate::analysis::{Case, Run};
use crate::log::RunHeader;

/// The noise floor is the run which differs from the reference in its seed alone, if there are
/// others beside it. Returns its new place.
pub fn move_noise_floor_last(runs: &mut [Run]) -> Option<usize> {
    let reference = &runs[0].header.identity;
    let is_reseeded = |run: &Run| {
        let mut reseeded = run.header.identity.clone();
        reseeded.conditions.sampling.seed = reference.conditions.sampling.seed;
        run.header.identity != *reference && reseeded == *reference
    };
    let found = runs.iter().position(is_reseeded).filter(|_| runs.len() > 2)?;
    runs[found..].rotate_left(1);
    Some(runs.len() - 1)
}

/// Puts every run's cases in the order of the first's, and gives each run a short label.
pub fn pair(runs: &mut [Run], floor: Option<usize>) -> Result<()> {
    label(runs, floor);
    let (reference, others) = runs.split_at_mut(1);
    let reference = &reference[0];
    for (index, run) in (1..).zip(others) {
        line_up(run, reference)?;
        let unlike = unlike(&reference.header, &run.header);
        if !unlike.is_empty() && Some(index) != floor {
            run.warnings.push(format!(
                "it differs from {} in more than quantization: {}",
                reference.label,
                unlike.join("; ")
            ));
        }
        let source = run.header.model_facts.as_ref().and_then(|f| f.requantized_from.as_ref());
        run.notes.extend(source.map(|source| format!("Made from the already quantized {source}.")));
    }
    Ok(())
}

fn line_up(run: &mut Run, reference: &Run) -> Result<()> {
    let different = format!("{} and {} hold different questions", reference.files[0], run.files[0]);
    ensure!(
        run.header.identity.data_sha256 == reference.header.identity.data_sha256,
        "{different}: their data differ ({} and {})\n  run both models on one file",
        reference.header.names.data,
        run.header.names.data
    );
    let counts = [reference.cases.len(), run.cases.len()];
    let mut by_id: HashMap<String, Case> =
        run.cases.drain(..).map(|case| (case.id.clone(), case)).collect();
    let partner = |first: &Case| {
        let mut case = by_id.remove(&first.id).filter(|case| case.question == first.question)?;
        case.passage = first.passage;
        Some(case)
    };
    run.cases = reference.cases.iter().filter_map(partner).collect();
    run.passages = reference.passages;
    let shared = run.cases.len();
    let advice = if counts.contains(&shared) && shared > 0 {
        format!("finish the shorter run, or compare the first {shared} with --limit {shared}")
    } else {
        "run both with the same --limit and --order-seed, and give every shard".to_owned()
    };
    ensure!(
        counts == [shared; 2],
        "{different}: {} and {}, with {shared} in common\n  {advice}",
        counts[0],
        counts[1]
    );
    Ok(())
}

/// Lists all that differs but quantization.
fn unlike(reference: &RunHeader, other: &RunHeader) -> Vec<String> {
    let mut settings = RunHeader { shard: reference.shard, ..other.clone() };
    let (identity, wanted) = (&mut settings.identity, &reference.identity);
    identity.conditions.model_sha256.clone_from(&wanted.conditions.model_sha256);
    identity.conditions.cache = wanted.conditions.cache;
    identity.order_seed = wanted.order_seed;
    let facts = reference.model_facts.as_ref().zip(other.model_facts.as_ref());
    let model = facts.map(|(a, b)| a.differences(b).join(", ")).filter(|list| !list.is_empty());
    model.into_iter().chain(reference.differences(&settings)).collect()
}

/// A model's label is its quantization where that tells the models apart, or else its name. The
/// tag of an importance matrix is left out if it can be. Gives `None` if two would be alike.
pub fn short_labels(models: &[(&str, CacheTypes)]) -> Option<Vec<String>> {
    let halves = models.iter().map(|(model, _)| model.rsplit_once(':'));
    let is_one_model =
        halves.map(|halves| Some(halves?.0)).all_equal_value().is_ok_and(|base| base.is_some());
    let quant = |model| if is_one_model { str::rsplit(model, ':').next() } else { None };
    let kind = |model| quant(model)?.split('+').next();
    let forms: [&dyn Fn(_) -> _; 3] = [&kind, &quant, &Some];
    let labels = |form: &dyn Fn(_) -> Option<_>| {
        models.iter().map(|&(model, cache)| Some(cache.after(form(model)?))).collect()
    };
    forms.into_iter().filter_map(labels).find(|labels: &Vec<String>| labels.iter().all_unique())
}

fn label(runs: &mut [Run], floor: Option<usize>) {
    let compared = || (0..runs.len()).filter(|&index| Some(index) != floor).map(|i| &runs[i]);
    let models =
        compared().map(|run| (&*run.header.names.model, run.header.identity.conditions.cache));
    let given = Some(compared().map(|run| run.label.clone()).collect_vec())
        .filter(|all| all.iter().all_unique());
    let mut labels = short_labels(&models.collect_vec()).or(given).into_iter().flatten();
    for (index, run) in runs.iter_mut().enumerate() {
        let label = if Some(index) == floor { Some("noise floor".into()) } else { labels.next() };
        run.label = label.unwrap_or_else(|| run.files[0].clone());
    }
}
