//! What `--out` may replace, and that it writes a file whole or not at all.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::support::Sandbox;
use crate::support::logs::{of_model, simulated};

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::homeless();
    sandbox.write("run.jsonl", of_model(&simulated(60, 0), "m:F16", 2));
    sandbox.write("other.jsonl", of_model(&simulated(60, 1), "模型", 1));
    sandbox
}

#[test]
fn a_users_work_is_replaced_only_by_force() {
    let sandbox = sandbox();
    sandbox.run("calibrate run.jsonl --out fit.toml").ok();
    let listing = sandbox.run("report run.jsonl --questions -f csv").ok().stdout;
    let latex = sandbox.run("report run.jsonl -f latex").ok().stdout;
    sandbox.write("labels.csv", listing.replacen(",false,", ",true,", 1));
    sandbox.write("quiz.csv", "question,answer\nWho?,Ada\n");
    sandbox.write("paper.tex", format!("\\section{{Results}}\n{latex}"));
    sandbox.write("tables.tex", format!("{latex}We find that\n"));
    sandbox.write("notes.md", "### Cost\n\n| Model | Price |\n");
    sandbox.write("index.html", "<!doctype html>\n<title>Mine</title>\n");
    sandbox.write("logo.svg", "<svg width=\"9\">\n<rect x=\"0\" y=\"0\"/>\n</svg>\n");
    sandbox.write("book.xlsx", b"PK\x03\x04\xff");
    sandbox.write("fit.toml", sandbox.read("fit.toml") + "# Checked in May.\n");
    sandbox.run("calibrate run.jsonl --out fit.toml").exits(1).says("--force");
    sandbox.run("report run.jsonl --out edited.html").ok();
    sandbox.write("edited.html", sandbox.read("edited.html").replace("</h1>", " for Monday</h1>"));
    for name in "edited.html labels.csv quiz.csv fit.toml paper.tex tables.tex notes.md index.html logo.svg book.xlsx other.jsonl".split(' ') {
        let before = fs::read(sandbox.path(name)).unwrap();
        let command = format!("report run.jsonl --questions -f csv --out {name}");
        sandbox.run(&command).exits(1).says("left alone").says("--force");
        assert_eq!(fs::read(sandbox.path(name)).unwrap(), before, "{name}");
        sandbox.run(&format!("{command} --force")).ok();
        assert_eq!(sandbox.read(name), listing);
    }
    // A listing that nobody has edited holds nothing to lose.
    sandbox.run("report run.jsonl --limit 9 --questions --out fresh.csv").ok();
    sandbox.run("report run.jsonl --questions --out fresh.csv").ok();

    sandbox.write("labels.csv", listing.replacen(",false,", ",true,", 1));
    sandbox.run("calibrate run.jsonl --out labels.csv").exits(1).says("--force");
    sandbox.run("calibrate run.jsonl --out labels.csv --force").ok();
    for command in ["report", "calibrate"] {
        sandbox
            .run(&format!("{command} run.jsonl --out run.jsonl --force"))
            .exits(2)
            .says("the input");
    }
}

#[test]
fn what_is_still_as_it_was_written_is_replaced() {
    let sandbox = sandbox();
    for format in ["table", "json", "csv", "markdown", "latex", "html", "svg", "table"] {
        sandbox.run(&format!("report run.jsonl --limit 6 -f {format} --out out")).ok();
    }
    assert_eq!(sandbox.read("out"), sandbox.run("report run.jsonl --limit 6").stdout);
}

#[test]
fn a_full_disk_leaves_the_earlier_file_and_no_draft() {
    let sandbox = sandbox();
    for (command, name) in [
        ("report run.jsonl --out out/report.html", "out/report.html"),
        ("calibrate run.jsonl --out out/fit.toml", "out/fit.toml"),
        ("man --out out", "out/cleanse-ask.1"),
    ] {
        fs::create_dir_all(sandbox.path("out")).unwrap();
        sandbox.run(command).ok();
        let before = (sandbox.read(name), sandbox.files_in("out").len());
        sandbox.run_with_room(1, command).exits(1).says("free some disk space");
        assert_eq!((sandbox.read(name), sandbox.files_in("out").len()), before, "{command}");
    }
}

#[test]
fn a_link_stays_a_link_and_the_file_keeps_its_permissions() {
    let sandbox = sandbox();
    sandbox.write("site/mine.md", "My notes");
    sandbox.run_shell("ln -s report.md site/latest && ln -s site/latest link && ln -s site/mine.md mine && ln -s loop loop").ok();
    sandbox.run("report run.jsonl --limit 9 --out link").ok();
    let set_mode =
        |mode| fs::set_permissions(sandbox.path("site/report.md"), Permissions::from_mode(mode));
    set_mode(0o600).unwrap();
    sandbox.run("report run.jsonl --out link").ok();
    assert_eq!(sandbox.read("site/report.md"), sandbox.run("report run.jsonl").stdout);
    assert!(sandbox.path("link").is_symlink() && sandbox.path("site/latest").is_symlink());
    assert_eq!(sandbox.path("link").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    set_mode(0o400).unwrap();
    for (name, cause) in [
        ("link", "read-only"),
        ("mine", "left alone"),
        ("loop", "loop of symbolic links"),
        ("site", "it is a folder"),
        ("nowhere/report.md", "there is no folder"),
    ] {
        sandbox.run(&format!("report run.jsonl --limit 9 --out {name}")).exits(1).says(cause);
    }
}

#[test]
fn streams_are_added_to_and_never_replaced() {
    let sandbox = sandbox();
    let report = sandbox.run("report run.jsonl").ok().stdout;
    assert_eq!(sandbox.run("report run.jsonl --out /dev/stdout").ok().stdout, report);
    sandbox.write("diary", "Monday\n");
    sandbox.run("report run.jsonl --out /dev/stdout >> diary").ok();
    sandbox.run("report run.jsonl --out /dev/fd/3 3>> diary").ok();
    assert_eq!(sandbox.read("diary"), format!("Monday\n{report}{report}"));
    let piped = "mkfifo pipe; cleanse report run.jsonl --out pipe & cat pipe; test -p pipe";
    assert_eq!(sandbox.run_shell(piped).ok().stdout, report);

    sandbox.run("calibrate run.jsonl --out /dev/stdout > fit.toml").ok();
    sandbox.run("report run.jsonl --calibration fit.toml").ok().prints("Reliability");
}

#[test]
fn manual_pages_replace_only_manual_pages() {
    let sandbox = Sandbox::homeless();
    sandbox.write("pages/cleanse-eval.1", "My own page");
    sandbox.run("man --out pages").exits(1).says("cleanse-eval.1").says("--force");
    assert_eq!(sandbox.files_in("pages"), ["cleanse-eval.1"]);
    sandbox.run("man --out pages --force").ok();
    sandbox.run("man --out pages").ok();
}

#[test]
fn compare_refuses_a_page_of_the_users_own_before_any_work() {
    let sandbox = Sandbox::new();
    sandbox.write("quiz.csv", "question,answer\nWho?,Ada\n");
    sandbox.write("study/report.html", "<p>Mine</p>");
    sandbox.run("compare quiz.csv --quants F16,Q4_0 --out study").exits(1).says("--force");
    assert_eq!(sandbox.files_in("study"), ["report.html"]);
    assert_eq!(sandbox.read("study/report.html"), "<p>Mine</p>");
}
