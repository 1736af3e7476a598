//! The HTML pages in Chromium.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::logs::{log, of_model, row};
use crate::support::{Desk, tool};

const HOSTILE: &str = "</script><script>document.title='run'</script><img src=x>";

/// What is seen of `report.html` on a wide screen and on a narrow one, when filtered by `kind`.
fn use_page(desk: &Desk, chromium: &Path, kind: &str) -> Value {
    desk.write("drive.html", include_str!("../fixtures/drive-report.html").replace("KIND", kind));

    let ran = desk.run_shell(&format!(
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
    let desk = Desk::homeless();
    let right = (0..60).map(|n| row("right", f64::from(n) / 60.0));
    let rows =
        right.chain([row("unsure mistake", 0.2), row(HOSTILE, 1.0), row(&"long".repeat(200), 0.1)]);
    desk.write("run.jsonl", log(rows).replace("smollm2-135m:F16", "<b>model</b>"));
    desk.run("report run.jsonl --out report.html").ok();
    let expected = json!({
        "overflows": false,
        "title": "Cleanse report: <b>model</b>",
        "injected": 0,
        "requests": 0,
        "plots": 3 + 5,
        "first": [format!("wrong{HOSTILE}"), "wrongunsure mistake"],
        "listed": [50, 63],
        "searched": "1 of 63 questions",
        "filtered": "3 of 63 questions",
    });
    assert_eq!(use_page(&desk, &chromium, "wrong"), json!([expected, expected]));
}

#[test]
fn a_comparisons_page_sets_changed_answers_side_by_side() {
    let Some(chromium) = tool("chromium") else { return };
    let desk = Desk::homeless();
    let answers = |changed: [&'static str; 2], wrong: &'static str| {
        let all = ["right"; 30].into_iter().chain([wrong; 60]).chain(changed);
        log(all.map(|answer| row(answer, if answer == "right" { 0.9 } else { 0.5 })))
    };
    desk.write("a.jsonl", of_model(&answers(["right"; 2], "wrong"), "<b>model</b>", 2));
    desk.write(
        "b.jsonl",
        of_model(&answers([HOSTILE, "unsure mistake"], "other"), "<img src=x>", 1),
    );
    desk.run("report b.jsonl --against a.jsonl --out report.html").ok();
    let expected = json!({
        "overflows": false,
        "title": "Cleanse comparison against <b>model</b>",
        "injected": 0,
        "requests": 0,
        "plots": 3 + 1,
        "first": ["rightright", format!("wrong{HOSTILE}")],
        "listed": [50, 62],
        "searched": "1 of 62 questions",
        "filtered": "2 of 62 questions",
    });
    assert_eq!(use_page(&desk, &chromium, "turned wrong"), json!([expected, expected]));
}
