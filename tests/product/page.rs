//! The HTML report in Chromium.

use serde_json::{Value, json};

use crate::support::logs::{log, row};
use crate::support::{Desk, tool};

const HOSTILE: &str = "</script><script>document.title='run'</script><img src=x>";

#[test]
fn the_page_fits_wide_and_narrow_screens_searches_and_keeps_text_as_text() {
    let Some(chromium) = tool("chromium") else { return };
    let desk = Desk::homeless();
    let right = (0..60).map(|n| row("right", f64::from(n) / 60.0));
    let rows =
        right.chain([row("unsure mistake", 0.2), row(HOSTILE, 1.0), row(&"long".repeat(200), 0.1)]);
    desk.write("run.jsonl", log(rows).replace("smollm2-135m:F16", "<b>model</b>"));
    desk.run("report run.jsonl --out report.html").ok();
    desk.write("drive.html", include_str!("../fixtures/drive-report.html"));

    let ran = desk.run_shell(&format!(
        "{} --headless --disable-gpu --no-first-run --disable-background-networking \
         --disable-component-update --disable-sync --disable-quic --user-data-dir=profile \
         $([ $(id -u) = 0 ] && echo --no-sandbox) --allow-file-access-from-files --dump-dom file://$PWD/drive.html",
        chromium.display()
    ));
    let dom = ran.ok().stdout;
    let seen =
        dom.split_once("<output>").and_then(|(_, rest)| rest.split_once("</output>")).unwrap().0;
    let seen: Value = serde_json::from_slice(&hex::decode(seen).unwrap()).unwrap();
    let expected = json!({
        "overflows": false,
        "title": "Cleanse report: <b>model</b>",
        "injected": 0,
        "requests": 0,
        "plots": 3 + 5,
        "first": [format!("wrong{HOSTILE}"), "wrongunsure mistake"],
        "listed": [50, 63],
        "searched": "1 of 63 questions",
        "wrong": "3 of 63 questions",
    });
    assert_eq!(seen, json!([expected, expected]));
}
