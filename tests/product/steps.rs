//! Several questions decoded together, through the library.

use std::collections::HashMap;

use cleanse::{Assessment, Detector, Event, Question, Ticket};
use itertools::Itertools;

use crate::library::small;
use crate::support::Sandbox;
use crate::support::gguf::Gguf;

/// Gives each question's pieces of text and its assessment. `after_step` sees the pieces so far.
fn run(
    detector: &mut Detector,
    mut after_step: impl FnMut(&mut Detector, &HashMap<Ticket, Vec<String>>),
) -> HashMap<Ticket, (Vec<String>, Assessment)> {
    let (mut pieces, mut done) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
    while !detector.is_idle() {
        for event in detector.step() {
            match event {
                Event::Text(ticket, text) => pieces.entry(ticket).or_default().push(text),
                Event::Done(ticket, result) => {
                    done.insert(ticket, (pieces[&ticket].clone(), *result.unwrap()));
                }
                _ => unreachable!(),
            }
        }
        after_step(detector, &pieces);
    }
    done
}

fn texts(assessment: &Assessment) -> Vec<&str> {
    assessment.answer().into_iter().chain(assessment.samples()).map(|one| one.text()).collect()
}

#[test]
fn a_question_that_is_cancelled_midway_leaves_the_others_greedy_answer_unchanged() {
    let mut detector = small().max_tokens(16).samples(3).build().unwrap();
    let (kept, dropped) = ("Describe the water cycle.", "Explain how a rainbow forms.");
    let alone = detector.ask(kept).unwrap();
    let [dropped, kept] =
        [dropped, kept].map(|text| detector.submit(text, detector.sampling()).unwrap());
    let mut overlap = None;
    let mut done = run(&mut detector, |detector, pieces| {
        if overlap.is_none() && pieces.get(&kept).is_some_and(|own| own.len() == 2) {
            overlap = Some(pieces[&dropped].len());
            detector.cancel(dropped);
        }
    });
    let (pieces, together) = done.remove(&kept).unwrap();
    assert!(done.is_empty() && overlap > Some(2) && pieces.len() > 4, "{overlap:?} {pieces:?}");
    assert_eq!(together.answer().unwrap().tokens(), alone.answer().unwrap().tokens());
    assert_eq!(pieces.concat(), alone.answer().unwrap().text());
}

/// The questions join one by one, share a passage, outgrow the context, and take over each
/// other's sequences.
#[test]
fn questions_together_get_the_samples_that_each_gets_alone_with_its_own_sampling() {
    for architecture in ["llama", "gemma3", "lfm2", "mamba"] {
        let sandbox = Sandbox::homeless();
        sandbox.write("model.gguf", Gguf::random(architecture, 2).bytes());
        let builder = small().model(sandbox.path("model.gguf").to_str().unwrap()).prompt("paper");
        let mut detector = builder.calibration("none").build().unwrap();
        let requests = (0..6).map(|index| {
            let mut sampling = detector.sampling();
            (sampling.samples, sampling.seed) = (2 + index % 2, index as u32);
            (sampling.temp, sampling.max_tokens) = (1.0, 12 + 17 * (index % 3));
            (
                Question::new(format!("Why_{index}?"))
                    .with_context(format!("Story_{}.", index / 4)),
                sampling,
            )
        });
        let requests = requests.collect_vec();
        let (mut waiting, mut tickets, mut steps) = (requests.iter(), Vec::new(), 0);
        let mut submit_next = |detector: &mut Detector| {
            tickets.extend(
                waiting.next().map(|(question, own)| detector.submit(question, *own).unwrap()),
            );
        };
        submit_next(&mut detector);
        let together = run(&mut detector, |detector, _| {
            steps += 1;
            if steps % 8 == 0 {
                submit_next(detector);
            }
        });
        for (ticket, (question, sampling)) in tickets.iter().zip_eq(&requests) {
            let again = detector.submit(question, *sampling).unwrap();
            let alone = &run(&mut detector, |_, _| {})[&again].1;
            assert_eq!(texts(&together[ticket].1), texts(alone), "{architecture}");
            assert_eq!(alone.samples().len(), sampling.samples);
        }
    }
}

#[test]
fn a_question_waits_while_there_are_no_sequences_for_it() {
    let mut detector = small().max_tokens(1).build().unwrap();
    let mut sampling = detector.sampling();
    (sampling.samples, sampling.temp) = (255, 0.01);
    let tickets = ["Capital of France?", "Capital of Italy?"]
        .map(|text| detector.submit(text, sampling).unwrap());
    let done = run(&mut detector, |_, _| {});
    assert_eq!(tickets.map(|ticket| done[&ticket].1.samples().len()), [255; 2]);
}
