//! Models that follow a script, to test the pipeline's logic with no weights.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use cleanse_base::settings::Settings;
use cleanse_method::evidence::{Answer, Finish};
use cleanse_method::traits::*;
use itertools::Itertools;

use super::Detector;
use super::judges::{Device, Entailer, Judges};
use super::setup::Setup;

/// Each prompt that the language model was given, and each pair of the entailment models.
pub type Calls = Arc<Mutex<Vec<String>>>;

/// For a prompt whose last user's text is a script's first line, it draws the other lines. It
/// finishes one task a step. A line end in an answer cuts it there.
struct Writer {
    scripts: Vec<Vec<&'static str>>,
    tasks: VecDeque<(Ticket, Round, Result<Vec<String>>)>,
    /// All the texts of those that have had their first round.
    resting: HashMap<Ticket, Vec<String>>,
    calls: Calls,
}

/// Texts entail each other if they are equal but for letter case.
struct Judge {
    is_multilingual: bool,
    calls: Calls,
}

/// Every text claims something, and none is like another.
struct Embedder;

impl EmbeddingModel for Embedder {
    fn embed(&mut self, texts: &[String]) -> Result<Vec<Meaning>> {
        Ok(vec![Meaning::default(); texts.len()])
    }
}

pub fn detector(scripts: &[&[&'static str]], settings: Settings) -> (Detector, Calls) {
    let (calls, mut judges) = (Calls::default(), Judges::new(None, &settings));
    let entailer = |name: &String, is_multilingual| {
        let entailer = Entailer {
            model: Mutex::new(Box::new(Judge { is_multilingual, calls: calls.clone() })),
            name: name.clone(),
            device: Device::default(),
            fallback: None,
            folder: Default::default(),
            sha256: name.clone().into(),
        };
        (name.clone(), Arc::new(entailer))
    };
    let names = &settings.languages;
    judges.entailers = [
        entailer(&names.english_nli, false),
        entailer(&settings.long.english_nli, false),
        entailer(&settings.long.sources_nli, false),
        entailer(&names.other_nli, true),
    ]
    .into();
    judges.embedder = Some(Box::new(Embedder));
    let scripts = scripts.iter().map(|script| script.to_vec()).collect();
    let writer =
        Writer { scripts, tasks: VecDeque::new(), resting: HashMap::new(), calls: calls.clone() };
    (
        Detector::new(
            Setup { table: None, ..Setup::new(&settings).unwrap() },
            Some(Box::new(writer)),
            judges,
        ),
        calls,
    )
}

/// Each character of the text is a token with a log-probability of -1.
fn measured(text: &str) -> Answer {
    let (line, finish) =
        text.split_once('\n').map_or((text, Finish::Stop), |(line, _)| (line, Finish::Newline));
    Answer {
        tokens: vec![1],
        logprobs: vec![-1.0; line.len()],
        finish,
        vector: Some(vec![1.0]),
        ..Answer::supplied(line)
    }
}

impl LanguageModel for Writer {
    fn chat_format(&self) -> Option<&ChatFormat> {
        None
    }

    fn layer(&self) -> u32 {
        1
    }

    fn tokens(&self, _: &Prompt) -> Result<Vec<u32>> {
        bail!("a script has no tokens")
    }

    fn submit(&mut self, ticket: Ticket, prompt: &Prompt, task: Task) -> Result<()> {
        self.calls.lock().unwrap().push(prompt.pieces.iter().map(Piece::text).join(""));
        let question = prompt.pieces.iter().rfind(|piece| matches!(piece, Piece::User(_))).unwrap();
        let script = self.scripts.iter().find(|script| script[0] == question.text());
        let first_round = match &task {
            Task::Answer { sampling, .. } | Task::Reply { sampling, .. } => {
                1 + sampling.first_round()
            }
            _ => usize::MAX,
        };
        let mut texts = match (task, script) {
            (Task::Replay(texts), _) => Ok(texts),
            (_, None) | (Task::Again { .. }, _) => Err(anyhow!("the script has no answer")),
            (
                Task::Draw(sampling) | Task::Answer { sampling, .. } | Task::Reply { sampling, .. },
                Some(script),
            ) => Ok(script[1..]
                .iter()
                .take(1 + sampling.samples)
                .map(|&text| text.to_owned())
                .collect()),
        };
        let mut round = Round::Only;
        if let Some(texts) = texts.as_mut().ok().filter(|texts| texts.len() > first_round) {
            self.resting.insert(ticket, texts.clone());
            texts.truncate(first_round);
            round = Round::First;
        }
        self.tasks.push_back((ticket, round, texts));
        Ok(())
    }

    fn draw_the_rest(&mut self, ticket: Ticket) -> bool {
        let all = self.resting.remove(&ticket);
        all.map(|texts| self.tasks.push_back((ticket, Round::Second, Ok(texts)))).is_some()
    }

    fn step(&mut self) -> Vec<Output> {
        let Some((ticket, round, texts)) = self.tasks.pop_front() else { return Vec::new() };
        let text = texts.as_ref().ok().map(|texts| Output::Text(ticket, texts[0].clone()));
        let done = texts.map(|texts| Continuations {
            answers: texts.iter().map(|text| measured(text)).collect(),
            round,
            prefill: Duration::from_millis(1),
            decode: Duration::from_millis(10),
            ..Continuations::default()
        });
        text.into_iter().chain([Output::Done(ticket, done)]).collect()
    }

    fn cancel(&mut self, ticket: Ticket) {
        self.tasks.retain(|task| task.0 != ticket);
    }
}

impl EntailmentModel for Judge {
    fn judge(&mut self, pairs: &[Pair<'_>]) -> Result<Vec<Judgement>> {
        let name = if self.is_multilingual { "multilingual" } else { "English" };
        let judge = |pair: &Pair<'_>| {
            self.calls
                .lock()
                .unwrap()
                .push(format!("{name}: {} > {}", pair.premise, pair.hypothesis));
            anyhow::ensure!(!pair.hypothesis.contains("poison"), "the model failed");
            Ok(Judgement::certain(pair.premise.eq_ignore_ascii_case(pair.hypothesis)))
        };
        pairs.iter().map(judge).collect()
    }

    fn check_length(&self, pair: &Pair<'_>) -> Result<()> {
        anyhow::ensure!(pair.premise.len() + pair.hypothesis.len() <= 100, "the pair does not fit");
        Ok(())
    }

    fn is_multilingual(&self) -> bool {
        self.is_multilingual
    }
}
