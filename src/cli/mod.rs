//! Arguments and wiring, a file for each command. Results go to stdout, all else to stderr.

mod answering;
mod ask;
mod benchmark;
mod calibrate;
mod check;
mod compare;
mod config;
mod conversation;
mod data;
mod doctor;
mod eval;
mod flags;
mod grade;
mod grading;
mod messages;
mod model_list;
mod models;
mod out_file;
mod output;
mod passages;
mod recluster;
mod report;
mod run_log;
mod score;
mod serve;
mod shell;
mod waiting;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::Parser;
use cleanse_base::error::ErrorKind;

/// Tells how far a local language model's answer can be trusted.
#[derive(Parser)]
#[command(name = "cleanse", version, max_term_width = 100)]
#[command(after_help = "Start with:\n  cleanse ask \"What is the capital of Australia?\"\n\n\
Exit codes: 0 done, 1 failed, 2 wrong usage, 3 an answer missed a gate.")]
struct Cli {
    /// Print no progress and no hints; warnings and errors stay
    #[arg(short, long, global = true, help_heading = "Messages")]
    quiet: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Answer a question, and say how far the model's samples agree
    Ask(ask::Args),
    /// Judge a reply sentence by sentence, against its sources or samples
    Check(check::Args),
    /// Assess samples that were generated elsewhere
    Score(score::Args),
    /// Serve OpenAI's chat protocol, with an assessment on every reply
    Serve(serve::Args),
    /// Assess every question in a data set, into a log that resumes
    Eval(eval::Args),
    /// Tables and plots of how well each score finds wrong answers
    Report(report::Args),
    /// Say whether answers mean what their references do
    Grade(grade::Args),
    /// Group a log's samples again with another entailment model
    Recluster(recluster::Args),
    /// Show what quantization does to a model's uncertainty
    Compare(compare::Args),
    /// Fit the probability that an answer is right to a log, and an error budget
    Calibrate(calibrate::Args),
    /// List, fetch, locate or remove models
    Models(models::Args),
    /// Check the libraries, devices and models, and say what is missing
    Doctor(doctor::Args),
    /// Print the settings in force, as TOML
    Config(config::Args),
    /// Print a script with which a shell completes commands and flags
    Completions(shell::Completions),
    /// Print the manual page
    Man(shell::Man),
    #[command(hide = true)]
    Benchmark(benchmark::Args),
}

/// Later is worse, and the worst of a stream's outcomes is its exit code.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Done,
    MissedGate,
    Failed,
}

/// What the command line and the Python module set for their whole process.
pub fn prepare(quiet: bool, on_abort: fn(String) -> !) {
    cleanse_llama::ggml::explain_aborts(on_abort);
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if std::thread::current().name() != Some(cleanse_base::text_file::PARSER) {
            usual(panic);
        }
    }));
    messages::start(quiet);
}

/// The whole command line program. Gives its exit code.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let Cli { quiet, command } = Cli::parse_from(arguments);
    prepare(quiet, cleanse_llama::ggml::exit_with);
    let outcome = match command {
        Command::Ask(args) => args.run(),
        Command::Check(args) => args.run(),
        Command::Score(args) => args.run(),
        Command::Serve(args) => args.run(),
        Command::Eval(args) => args.run(),
        Command::Report(args) => args.run(),
        Command::Grade(args) => args.run(),
        Command::Recluster(args) => args.run(),
        Command::Compare(args) => args.run(),
        Command::Calibrate(args) => args.run(),
        Command::Models(args) => args.run(),
        Command::Doctor(args) => args.run(),
        Command::Config(args) => args.run(),
        Command::Completions(args) => args.run(),
        Command::Man(args) => args.run(),
        Command::Benchmark(args) => args.run(),
    };
    match outcome {
        Ok(Outcome::Done) => 0,
        Ok(Outcome::Failed) => 1,
        Ok(Outcome::MissedGate) => 3,
        Err(error) if error.downcast_ref().is_some_and(is_closed_pipe) => 0,
        Err(error) => {
            messages::error(&format!("{error:#}"));
            if ErrorKind::of(&error) == ErrorKind::Usage { 2 } else { 1 }
        }
    }
}

/// Prints a line at once. Unlike `println!`, it does not panic when the reader has gone.
fn print(text: impl std::fmt::Display) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    writeln!(stdout, "{text}")?;
    stdout.flush()
}

fn is_closed_pipe(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}
