//! The HTML pages in Chromium.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::logs::{log, of_model, row, simulated};
use crate::support::{Sandbox, tool};

const HOSTILE: &str = "</script><script>document.title='run'</script><img src=x>";

/// Tells what is seen of `report.html` on a wide screen and on a narrow one, when filtered by `kind`.
fn use_page(sandbox: &Sandbox, chromium: &Path, kind: &str) -> Value {
    sandbox
        .write("drive.html", include_str!("../fixtures/drive-report.html").replace("KIND", kind));

    let ran = sandbox.run_shell(&format!(
        "{} --headless --disable-gpu --no-first-run --disable-background-networking \
         --disable-component-update --disable-sync --disable-quic --user-data-dir=profile \
         $([ $(id -u) = 0 ] && echo --no-sandbox) --allow-file-access-from-files --dump-dom file://$PWD/drive.html",
        chromium.display()
    ));
    let dom = ran.ok().stdout;
    let seen =
        dom.split_once("<output>").and_then(|(_, rest)| rest.split_once("</output>")).unwrap().0;
    serde_json::from_slice(&hex::decode(seen).unwrap()).unwrap()
}

#[test]
fn the_page_fits_wide_and_narrow_screens_searches_and_keeps_text_as_text() {
    let Some(chromium) = tool("chromium") else { return };
    let sandbox = Sandbox::homeless();
    let right = (0..60).map(|n| row("right", f64::from(n) / 60.0));
    let rows =
        right.chain([row("unsure mistake", 0.2), row(HOSTILE, 1.0), row(&"long".repeat(200), 0.1)]);
    sandbox.write("run.jsonl", log(rows).replace("smollm2-135m:F16", "<b>model</b>"));
    sandbox.run("report run.jsonl --out report.html").ok();
    let expected = json!({
        "overflows": false,
        "clipped": 0,
        "title": "Cleanse report: <b>model</b>",
        "injected": 0,
        "requests": 0,
        "plots": 3 + 5,
        "first": [format!("wrong{HOSTILE}"), "wrongunsure mistake"],
        "listed": [50, 63],
        "searched": "1 of 63 questions",
        "filtered": "3 of 63 questions",
    });
    assert_eq!(use_page(&sandbox, &chromium, "wrong"), json!([expected, expected]));
}

#[test]
fn a_comparisons_page_sets_changed_answers_side_by_side() {
    let Some(chromium) = tool("chromium") else { return };
    let sandbox = Sandbox::homeless();
    let answers = |changed: [&'static str; 2], wrong: &'static str| {
        let all = ["right"; 30].into_iter().chain([wrong; 60]).chain(changed);
        log(all.map(|answer| row(answer, if answer == "right" { 0.9 } else { 0.5 })))
    };
    sandbox.write("a.jsonl", of_model(&answers(["right"; 2], "wrong"), "<b>model</b>", 2));
    sandbox.write(
        "b.jsonl",
        of_model(&answers([HOSTILE, "unsure mistake"], "other"), "<img src=x>", 1),
    );
    sandbox.run("report b.jsonl --against a.jsonl --out report.html").ok();
    let expected = json!({
        "overflows": false,
        "clipped": 0,
        "title": "Cleanse comparison against <b>model</b>",
        "injected": 0,
        "requests": 0,
        "plots": 3 + 1,
        "first": ["rightright", format!("wrong{HOSTILE}")],
        "listed": [50, 62],
        "searched": "1 of 62 questions",
        "filtered": "2 of 62 questions",
    });
    assert_eq!(use_page(&sandbox, &chromium, "turned wrong"), json!([expected, expected]));
}

#[test]
fn the_tables_of_many_runs_with_long_names_are_not_clipped() {
    let Some(chromium) = tool("chromium") else { return };
    let sandbox = Sandbox::homeless();
    for run in 0..8 {
        let name = format!("a_publishers_model_with_a_long_name_and_no_place_to_break_it_{run}");
        sandbox.write(&format!("{run}.jsonl"), of_model(&simulated(12, run), &name, 1));
    }
    sandbox.run("report *.jsonl --out report.html").ok();
    for seen in use_page(&sandbox, &chromium, "wrong").as_array().unwrap() {
        assert_eq!((&seen["overflows"], &seen["clipped"]), (&json!(false), &json!(0)));
    }
}

#[test]
fn the_page_opens_with_its_finding_and_plots_the_probability() {
    let sandbox = Sandbox::homeless();
    // The probability ranks perfectly, and Cleanse wins 3.5 of 4 pairs.
    let rows = [("right", 0.9, 0.8), ("right", 0.5, 0.7), ("wrong", 0.5, 0.3), ("wrong", 0.1, 0.2)];
    let rows = rows.map(|(answer, cleanse, probability)| {
        let mut row = row(answer, cleanse);
        row["probability"] = probability.into();
        row
    });
    sandbox.write("run.jsonl", log(rows.iter().cycle().take(40).cloned()));
    sandbox.write("few.jsonl", of_model(&log(rows[1..3].to_vec()), "few", 1));
    sandbox.write("alike.jsonl", of_model(&log(rows[..2].to_vec()), "alike", 1));
    let page = |logs: &str| sandbox.run(&format!("report {logs} -f html")).ok();
    let html = page("run.jsonl")
        .prints(
            "</h1>\n  <p id=\"finding\">smollm2-135m:F16 was right on 20 of 40 graded questions from \
             quiz.csv (50%). Its probability ranks a right answer above a wrong one 100% of the time \
             and the Cleanse score 88%, where a coin toss gives 50%. On these questions the Cleanse score beats Perplexity, LN-entropy, Lexical and Cosine; it is beaten by the probability.</p>",
        )
        .stdout;
    for title in ["ROC curves", "Accuracy against coverage"] {
        let plot = html.split_once(title).unwrap().1.split_once("</figure>").unwrap().0;
        assert!(plot.contains("\nProbability\n"), "{title}");
    }
    assert!(html.contains("Reliability (%)") && !html.contains("....."));
    page("few.jsonl").prints("so few questions prove little.</p>");
    page("alike.jsonl").prints("(100%). It takes both right and wrong answers");
    page("run.jsonl few.jsonl").prints("is 50% in each.").prints("between 50% (few) and 88% (smol");
}
