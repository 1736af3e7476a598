//! What a terminal shows while an answer is written and judged.

use anyhow::Result;
use cleanse_base::error::Error;
use cleanse_method::assessment::Assessment;
use cleanse_method::case::Case;
use cleanse_reports::render::terminal::harmless;
use itertools::Itertools;

use crate::detector::{Detector, Event};
use crate::evaluation::progress::bar;

const SHOWN_WORDS: usize = 9;

/// Shows the answer's newest words on one line, which is gone by the end.
pub fn for_answer(detector: &mut Detector, case: Case) -> Result<Assessment> {
    let (line, mut written) = (bar(0, 0, "{spinner} {wide_msg:.dim}"), String::new());
    detector.submit_case(case).map_err(Error::into_cause)?;
    loop {
        for event in detector.step() {
            match event {
                Event::Text(_, text) => written += &text,
                Event::Done(_, outcome) => {
                    line.finish_and_clear();
                    return outcome.map(|found| *found).map_err(Error::into_cause);
                }
                _ => {}
            }
        }
        // Until then, a download may have a bar of its own.
        if !written.is_empty() {
            line.set_message(harmless(&written.split_whitespace().tail(SHOWN_WORDS).join(" ")));
            line.tick();
        }
    }
}
