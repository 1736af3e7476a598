//! The tokens of one answer so far, and the answer that they make once it ends.

use std::sync::Arc;

use crate::method::evidence::{Answer, Finish};
use crate::method::traits::Stops;

#[derive(Clone, Default)]
pub struct PartialAnswer {
    steps: Vec<Step>,
    output: Vec<u8>,
    /// One for each token that has been decoded, which the newest may not be.
    pub vectors: Vec<Arc<[f32]>>,
    /// Once known: where the answer's text ends in the output, and why.
    end: Option<(usize, Finish)>,
}

#[derive(Clone)]
struct Step {
    token: u32,
    logprob: f32,
    entropy: f32,
    bytes: std::ops::Range<usize>,
}

impl PartialAnswer {
    pub fn len(&self) -> usize {
        self.steps.len()
    }

    /// Adds a token, and ends the answer if that completes a stop.
    pub fn push(&mut self, token: u32, bytes: &[u8], logprob: f32, entropy: f32, stops: &Stops) {
        let start = self.output.len();
        self.output.extend(bytes);
        self.steps.push(Step { token, logprob, entropy, bytes: start..self.output.len() });
        self.end = stops.first(&self.output, start).map(|at| (at, Finish::Stop));
    }

    /// Ends the answer after its newest token, unless a stop already has.
    pub fn close(&mut self, finish: Finish) {
        self.end.get_or_insert((self.output.len(), finish));
    }

    /// `None` until the answer has ended and its last token has been decoded.
    pub fn answer(&self, stops: &Stops) -> Option<Answer> {
        let (end, finish) = self.end?;
        let start = stops.answer_start(&self.output[..end]).unwrap_or(end);
        let text = String::from_utf8_lossy(&self.output[start..end]).trim().to_owned();
        // A token that holds the start of the stop belongs to the answer only if it holds text too.
        let is_content = |step: &Step| {
            let part = &self.output[step.bytes.start.min(end)..step.bytes.end.min(end)];
            !step.bytes.is_empty() && step.bytes.end <= end || !part.trim_ascii().is_empty()
        };
        let count = self.steps.iter().rposition(is_content).map_or(0, |last| last + 1);
        let (before_stop, stop) = self.steps.split_at(count);
        let stop_logprob = (!stop.is_empty()).then(|| stop.iter().map(|step| step.logprob).sum());
        if text.is_empty() {
            return Some(Answer { stop_logprob, finish, ..Answer::default() });
        }
        let content = || before_stop.iter().skip_while(|step| step.bytes.end <= start);
        Some(Answer {
            vector: Some(self.vectors.get(count - 1)?.to_vec()),
            text,
            tokens: content().map(|step| step.token).collect(),
            logprobs: content().map(|step| step.logprob).collect(),
            entropies: content().map(|step| step.entropy).collect(),
            stop_logprob,
            cluster: None,
            finish,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::Settings;

    fn stops_of(prompt: &str) -> Stops {
        let template = &Settings::built_in().prompts[prompt];
        Stops {
            strings: template.stop.clone(),
            tokens: template.stop_tokens.clone(),
            starts_thinking: false,
        }
    }

    /// Token `i` has id `i` and the vector `[i]`. An empty token is end-of-text.
    fn run(stops: &Stops, tokens: &[impl AsRef<[u8]>]) -> Answer {
        let mut trail = PartialAnswer::default();
        for (index, bytes) in tokens.iter().enumerate() {
            trail.push(index as u32, bytes.as_ref(), -1.0, 0.0, stops);
            if bytes.as_ref().is_empty() {
                trail.close(Finish::Stop);
            } else if index + 1 == tokens.len() {
                trail.close(Finish::Length);
            }
            if let Some(answer) = trail.answer(stops) {
                return answer;
            }
            trail.vectors.push(Arc::from([index as f32]));
            if let Some(answer) = trail.answer(stops) {
                return answer;
            }
        }
        panic!("the answer did not end");
    }

    fn summary(answer: &Answer) -> (&str, &[u32], Option<&[f32]>, Option<f32>) {
        (answer.text(), answer.tokens(), answer.vector(), answer.stop_logprob)
    }

    #[test]
    fn only_the_paper_prompt_cuts_at_a_full_stop() {
        let tokens = ["John", " F", ".", " Kennedy", "\n", "more"];
        assert_eq!(run(&stops_of("short"), &tokens).text(), "John F. Kennedy");
        assert_eq!(run(&stops_of("short"), &["3", ".", "5", " million", ""]).text(), "3.5 million");
        assert_eq!(run(&stops_of("short"), &["U", ".", "S", ".", ""]).text(), "U.S.");
        assert_eq!(run(&stops_of("paper"), &tokens).text(), "John F");
    }

    #[test]
    fn at_end_of_text_the_vector_is_the_last_content_tokens() {
        let answer = run(&stops_of("short"), &["Os", "lo", ""]);
        assert_eq!(summary(&answer), ("Oslo", &[0, 1][..], Some(&[1.0][..]), Some(-1.0)));
    }

    #[test]
    fn a_stop_split_over_two_tokens_is_found_and_left_out() {
        let stops = Stops { strings: vec!["END".into()], ..Stops::default() };
        let answer = run(&stops, &["Oslo", " E", "ND", "more"]);
        assert_eq!(summary(&answer), ("Oslo", &[0][..], Some(&[0.0][..]), Some(-2.0)));
    }

    #[test]
    fn a_token_with_text_and_the_stop_gives_the_vector() {
        let answer = run(&stops_of("short"), &["(a", ")\n", "more"]);
        assert_eq!(summary(&answer), ("(a)", &[0, 1][..], Some(&[1.0][..]), None));
    }

    #[test]
    fn a_character_split_over_two_tokens_stays_whole() {
        assert_eq!(run(&stops_of("short"), &[&b"Z\xc3"[..], b"\xbcrich", b"\n"]).text(), "Zürich");
    }

    #[test]
    fn thinking_is_no_part_of_the_answer_and_nothing_stops_it() {
        let tokens = ["<think>", "\n", "Bergen", ".", "</think>", "\n\n", "Oslo", "\n", "more"];
        let expected = ("Oslo", &[6][..], Some(&[6.0][..]), Some(-1.0));
        assert_eq!(summary(&run(&stops_of("paper"), &tokens)), expected);
        let opened_by_prompt = Stops { starts_thinking: true, ..stops_of("short") };
        assert_eq!(run(&opened_by_prompt, &tokens[1..]).text(), "Oslo");
    }

    #[test]
    fn thinking_that_is_cut_off_leaves_an_empty_answer() {
        let answer = run(&stops_of("short"), &["<think>", "Bergen"]);
        assert_eq!((answer.text(), answer.vector(), answer.finish()), ("", None, Finish::Length));
    }
}
