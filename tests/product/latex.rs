//! `--table`, and LaTeX as pdfLaTeX takes it.

use serde_json::Value;

use crate::support::logs::{log, of_model, row, simulated};
use crate::support::{Sandbox, tool};

/// Perplexity ranks perfectly, and Cleanse has an AUROC of 87.5%.
fn sandbox() -> Sandbox {
    let rows = [("right", 0.9), ("right", 0.5), ("wrong", 0.5), ("wrong", 0.1)];
    let ranked = |(rank, (answer, cleanse)): (i32, (&str, f64))| -> Value {
        let mut row = row(answer, cleanse);
        row["scores"]["perplexity"] = f64::from(rank).exp().into();
        row
    };
    let sandbox = Sandbox::homeless();
    sandbox.write("run.jsonl", log((0..).zip(rows).map(ranked)));
    sandbox.write("other.jsonl", of_model(&sandbox.read("run.jsonl"), "other", 1));
    sandbox
}

#[test]
fn a_table_is_picked_by_name() {
    let sandbox = sandbox();
    let titles = |flags: &str| {
        let printed = sandbox.run(&format!("report {flags} -f markdown")).ok().stdout;
        printed.lines().filter_map(|line| line.strip_prefix("### ")).collect::<Vec<_>>().join("; ")
    };
    assert_eq!(titles("run.jsonl --table paper"), "AUROC / PCC (%)");
    assert_eq!(
        titles("run.jsonl other.jsonl --table detection-2"),
        "Finding wrong answers (%): other"
    );
    assert_eq!(titles("run.jsonl other.jsonl --table detection").matches("Finding").count(), 2);
    assert_eq!(titles("other.jsonl --against run.jsonl --table cost"), "Cost");
    sandbox.run("report run.jsonl --table cost").exits(2).says("choose from accuracy, paper");
    sandbox.run("report run.jsonl --table paper -f json").exits(2).says("--table has no json form");
}

#[test]
fn the_best_value_of_each_column_is_bold() {
    let sandbox = sandbox();
    let latex =
        |table: &str| sandbox.run(&format!("report run.jsonl --table {table} -f latex")).ok();
    let paper = latex("paper").prints(r"\label{tab:paper}").prints(r"Cleanse & 87.5 / 70.7 \\");
    let paper = paper.prints(r"Perplexity & \textbf{100.0} / \textbf{89.4} \\");
    assert_eq!(paper.stdout.matches(r"\textbf").count(), 2);
    latex("detection").prints(r"Perplexity & \textbf{100.0} [100.0, 100.0] &");
    assert!(!latex("accuracy").stdout.contains(r"\textbf"), "a lone row beats nothing");
}

#[test]
fn every_kind_of_table_compiles_and_can_be_referred_to() {
    let Some(pdflatex) = tool("pdflatex") else { return };
    let sandbox = sandbox();
    let texts =
        [r"50% & $5_x # {a} ~^\input{x}", "[1] *a* <b> | `c' --d", "Zürich «東京» 😀 Москва"];
    sandbox.write("odd.jsonl", log(texts.map(|answer| row(answer, 0.5))));
    sandbox.write("other.jsonl", of_model(&sandbox.read("run.jsonl"), "[*&_#%東", 1));
    sandbox.write("many.jsonl", simulated(120, 0));
    for (command, label) in [
        ("report run.jsonl other.jsonl", "detection-2"),
        ("report other.jsonl --against run.jsonl", "detection-cleanse"),
        ("report odd.jsonl --questions", "questions"),
        ("calibrate many.jsonl --out c.toml --max-error 0.2", "budget"),
    ] {
        sandbox.write("tables.tex", sandbox.run(&format!("{command} -f latex")).ok().stdout);
        let preamble = r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage{booktabs}";
        sandbox.write(
            "paper.tex",
            format!(r"{preamble}\begin{{document}}\input{{tables}}\end{{document}}"),
        );
        let compile = format!("{} -halt-on-error -interaction=batchmode paper", pdflatex.display());
        sandbox.run_shell(&format!("{compile} || {{ grep -a -A4 '^!' paper.log; false; }}")).ok();
        let known = sandbox.read("paper.aux");
        assert_eq!(known.matches(&format!(r"\newlabel{{tab:{label}}}")).count(), 1, "{command}");
        assert_eq!(
            known.matches(r"\newlabel").count(),
            sandbox.read("tables.tex").matches(r"\caption").count()
        );
    }
}
