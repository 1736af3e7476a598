//! Errors, warnings and progress on stderr.

use std::collections::HashMap;
use std::fmt::Debug;
use std::sync::{Mutex, PoisonError};

use cleanse_reports::render::terminal::{harmless, harmless_lines, wrapped};
use console::{StyledObject, Term, style};
use indicatif::ProgressBar;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::evaluation::progress::{bar, is_quiet};

/// Shows what the other crates tell through `tracing`. `quiet` silences notes and bars.
pub fn start(quiet: bool) {
    let ours =
        Targets::new().with_target("cleanse", if quiet { Level::WARN } else { Level::DEBUG });
    let subscriber = tracing_subscriber::registry().with(Shown::default()).with(ours);
    tracing::subscriber::set_global_default(subscriber).ok();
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

/// Shows messages, and a bar for each download.
#[derive(Default)]
struct Shown {
    bar: Mutex<Option<ProgressBar>>,
}

impl<S: Subscriber> Layer<S> for Shown {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut fields = HashMap::new();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            fields.insert(field.name(), format!("{value:?}"));
        });
        let mut slot = self.bar.lock().unwrap_or_else(PoisonError::into_inner);
        if event.metadata().target() == cleanse_store::DOWNLOADS {
            let [done, total] = ["done", "total"].map(|name| fields[name].parse().unwrap_or(0));
            return show_download(&mut slot, &fields["file"], done, total);
        }
        slot.take().inspect(|bar| bar.finish_and_clear());
        let show = if *event.metadata().level() <= Level::WARN { warning } else { note };
        show(&fields["message"]);
    }
}

fn show_download(slot: &mut Option<ProgressBar>, file: &str, done: u64, total: u64) {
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
