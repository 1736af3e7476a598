//! Errors, warnings and progress on stderr.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use console::{StyledObject, Term, style};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::progress::Progress;
use crate::render::terminal::{harmless, harmless_lines, wrapped};

static IS_QUIET: AtomicBool = AtomicBool::new(false);

/// Silences notes and bars.
pub fn set_quiet(quiet: bool) {
    IS_QUIET.store(quiet, Ordering::Relaxed);
}

fn is_quiet() -> bool {
    IS_QUIET.load(Ordering::Relaxed)
}

pub fn error(message: &str) {
    labelled(style("error:").red(), message);
}

pub fn warning(message: &str) {
    labelled(style("warning:").yellow(), message);
}

pub fn note(message: &str) {
    if !is_quiet() {
        write(&harmless_lines(message));
    }
}

/// A dim note, which is not repeated for each answer of a series.
pub fn aside(message: &str) {
    static LAST: Mutex<String> = Mutex::new(String::new());
    let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
    if std::mem::replace(&mut *last, message.to_owned()) != message && !is_quiet() {
        write(&style(harmless_lines(message)).for_stderr().dim().to_string());
    }
}

fn labelled(label: StyledObject<&str>, message: &str) {
    write(&format!("{} {}", label.for_stderr().bold(), harmless_lines(message)));
}

fn write(text: &str) {
    let stderr = Term::stderr();
    // If stderr is closed, there is nowhere left to complain.
    let _ = stderr.write_line(&wrapped(text, &stderr, 2));
}

/// Shows a bar for each download.
#[derive(Default)]
pub struct Downloads {
    bar: Mutex<Option<ProgressBar>>,
}

impl Progress for Downloads {
    fn say(&self, message: &str) {
        if let Some(bar) = self.bar.lock().unwrap_or_else(PoisonError::into_inner).take() {
            bar.finish_and_clear();
        }
        note(message);
    }

    fn downloaded(&self, file: &str, done: u64, total: u64) {
        let mut slot = self.bar.lock().unwrap_or_else(PoisonError::into_inner);
        let bar = slot.get_or_insert_with(|| {
            let layout = "  {msg} {wide_bar} {decimal_bytes}/{decimal_total_bytes}, {eta} left";
            bar(total, done, layout).with_message(harmless(file))
        });
        // A log gets no bar, so it gets a line for each quarter of a large file.
        let quarter = |bytes: u64| bytes.saturating_mul(4) / total.max(1);
        if bar.is_hidden() && total > 100_000_000 && quarter(done) > quarter(bar.position()) {
            note(&format!("  {file}: {}%", 25 * quarter(done)));
        }
        bar.set_position(done);
        if done >= total {
            bar.finish_and_clear();
            *slot = None;
        }
    }
}

/// A bar that starts at `done`, without counting that head start towards its rate.
pub fn bar(total: u64, done: u64, layout: &str) -> ProgressBar {
    let look =
        ProgressStyle::with_template(layout).unwrap_or_else(|_| ProgressStyle::default_bar());
    let target =
        if is_quiet() { ProgressDrawTarget::hidden() } else { ProgressDrawTarget::stderr() };
    let bar =
        ProgressBar::with_draw_target(Some(total), target).with_style(look).with_position(done);
    bar.reset_eta();
    bar
}

pub fn questions(count: usize) -> String {
    format!("{count} question{}", if count == 1 { "" } else { "s" })
}
