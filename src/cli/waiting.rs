//! What a terminal shows while an answer is written and judged.

use anyhow::Result;

use cleanse_method::assessment::Assessment;
use cleanse_method::case::Case;
use cleanse_reports::render::terminal::harmless;
use itertools::Itertools;

use crate::detector::Detector;
use crate::evaluation::progress::bar;

const SHOWN_WORDS: usize = 9;

/// Shows the answer's newest words on one line, which is gone by the end.
pub fn for_answer(detector: &mut Detector, case: Case) -> Result<Assessment> {
    let (line, mut written) = (bar(0, 0, "{spinner} {wide_msg:.dim}"), String::new());
    let ticket = detector.submit_case(case);
    let outcome = detector.wait_for(ticket, |text| {
        written += text;
        // Until then, a download may have a bar of its own.
        if !written.is_empty() {
            line.set_message(harmless(&written.split_whitespace().tail(SHOWN_WORDS).join(" ")));
            line.tick();
        }
    });
    line.finish_and_clear();
    outcome
}
