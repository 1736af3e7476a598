//! What `--out` may replace, and that it writes a file whole or not at all.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::support::Desk;
use crate::support::logs::{of_model, simulated};

fn desk() -> Desk {
    let desk = Desk::homeless();
    desk.write("run.jsonl", of_model(&simulated(60, 0), "m:F16", 2));
    desk.write("other.jsonl", of_model(&simulated(60, 1), "模型", 1));
    desk
}

#[test]
fn a_users_work_is_replaced_only_by_force() {
    let desk = desk();
    desk.run("calibrate run.jsonl --out fit.toml").ok();
    let listing = desk.run("report run.jsonl --questions -f csv").ok().stdout;
    let latex = desk.run("report run.jsonl -f latex").ok().stdout;
    desk.write("labels.csv", listing.replacen(",false,", ",true,", 1));
    desk.write("quiz.csv", "question,answer\nWho?,Ada\n");
    desk.write("paper.tex", format!("\\section{{Results}}\n{latex}"));
    desk.write("tables.tex", format!("{latex}We find that\n"));
    desk.write("notes.md", "### Cost\n\n| Model | Price |\n");
    desk.write("index.html", "<!doctype html>\n<title>Mine</title>\n");
    desk.write("logo.svg", "<svg width=\"9\">\n<rect x=\"0\" y=\"0\"/>\n</svg>\n");
    desk.write("book.xlsx", b"PK\x03\x04\xff");
    desk.write("fit.toml", desk.read("fit.toml") + "# Checked in May.\n");
    desk.run("calibrate run.jsonl --out fit.toml").exits(1).says("--force");
    desk.run("report run.jsonl --out edited.html").ok();
    desk.write("edited.html", desk.read("edited.html").replace("</h1>", " for Monday</h1>"));
    for name in "edited.html labels.csv quiz.csv fit.toml paper.tex tables.tex notes.md index.html logo.svg book.xlsx other.jsonl".split(' ') {
        let before = fs::read(desk.path(name)).unwrap();
        let command = format!("report run.jsonl --questions -f csv --out {name}");
        desk.run(&command).exits(1).says("left alone").says("--force");
        assert_eq!(fs::read(desk.path(name)).unwrap(), before, "{name}");
        desk.run(&format!("{command} --force")).ok();
        assert_eq!(desk.read(name), listing);
    }
    // A listing that nobody has edited holds nothing to lose.
    desk.run("report run.jsonl --limit 9 --questions --out fresh.csv").ok();
    desk.run("report run.jsonl --questions --out fresh.csv").ok();

    desk.write("labels.csv", listing.replacen(",false,", ",true,", 1));
    desk.run("calibrate run.jsonl --out labels.csv").exits(1).says("--force");
    desk.run("calibrate run.jsonl --out labels.csv --force").ok();
    for command in ["report", "calibrate"] {
        desk.run(&format!("{command} run.jsonl --out run.jsonl --force"))
            .exits(2)
            .says("the input");
    }
}

#[test]
fn what_is_still_as_it_was_written_is_replaced() {
    let desk = desk();
    for format in ["table", "json", "csv", "markdown", "latex", "html", "svg", "table"] {
        desk.run(&format!("report run.jsonl --limit 6 -f {format} --out out")).ok();
    }
    assert_eq!(desk.read("out"), desk.run("report run.jsonl --limit 6").stdout);
}

#[test]
fn a_full_disk_leaves_the_earlier_file_and_no_draft() {
    let desk = desk();
    for (command, name) in [
        ("report run.jsonl --out out/report.html", "out/report.html"),
        ("calibrate run.jsonl --out out/fit.toml", "out/fit.toml"),
        ("man --out out", "out/cleanse-ask.1"),
    ] {
        fs::create_dir_all(desk.path("out")).unwrap();
        desk.run(command).ok();
        let before = (desk.read(name), desk.files_in("out").len());
        desk.run_with_room(1, command).exits(1).says("free some disk space");
        assert_eq!((desk.read(name), desk.files_in("out").len()), before, "{command}");
    }
}

#[test]
fn a_link_stays_a_link_and_the_file_keeps_its_permissions() {
    let desk = desk();
    desk.write("site/mine.md", "My notes");
    desk.run_shell("ln -s report.md site/latest && ln -s site/latest link && ln -s site/mine.md mine && ln -s loop loop").ok();
    desk.run("report run.jsonl --limit 9 --out link").ok();
    let set_mode =
        |mode| fs::set_permissions(desk.path("site/report.md"), Permissions::from_mode(mode));
    set_mode(0o600).unwrap();
    desk.run("report run.jsonl --out link").ok();
    assert_eq!(desk.read("site/report.md"), desk.run("report run.jsonl").stdout);
    assert!(desk.path("link").is_symlink() && desk.path("site/latest").is_symlink());
    assert_eq!(desk.path("link").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    set_mode(0o400).unwrap();
    for (name, cause) in [
        ("link", "read-only"),
        ("mine", "left alone"),
        ("loop", "loop of symbolic links"),
        ("site", "it is a folder"),
        ("nowhere/report.md", "there is no folder"),
    ] {
        desk.run(&format!("report run.jsonl --limit 9 --out {name}")).exits(1).says(cause);
    }
}

#[test]
fn streams_are_added_to_and_never_replaced() {
    let desk = desk();
    let report = desk.run("report run.jsonl").ok().stdout;
    assert_eq!(desk.run("report run.jsonl --out /dev/stdout").ok().stdout, report);
    desk.write("diary", "Monday\n");
    desk.run("report run.jsonl --out /dev/stdout >> diary").ok();
    desk.run("report run.jsonl --out /dev/fd/3 3>> diary").ok();
    assert_eq!(desk.read("diary"), format!("Monday\n{report}{report}"));
    let piped = "mkfifo pipe; cleanse report run.jsonl --out pipe & cat pipe; test -p pipe";
    assert_eq!(desk.run_shell(piped).ok().stdout, report);

    desk.run("calibrate run.jsonl --out /dev/stdout > fit.toml").ok();
    desk.run("report run.jsonl --calibration fit.toml").ok().prints("Reliability");
}

#[test]
fn manual_pages_replace_only_manual_pages() {
    let desk = Desk::homeless();
    desk.write("pages/cleanse-eval.1", "My own page");
    desk.run("man --out pages").exits(1).says("cleanse-eval.1").says("--force");
    assert_eq!(desk.files_in("pages"), ["cleanse-eval.1"]);
    desk.run("man --out pages --force").ok();
    desk.run("man --out pages").ok();
}

#[test]
fn compare_refuses_a_page_of_the_users_own_before_any_work() {
    let desk = Desk::new();
    desk.write("quiz.csv", "question,answer\nWho?,Ada\n");
    desk.write("study/report.html", "<p>Mine</p>");
    desk.run("compare quiz.csv --quants F16,Q4_0 --out study").exits(1).says("--force");
    assert_eq!(desk.files_in("study"), ["report.html"]);
    assert_eq!(desk.read("study/report.html"), "<p>Mine</p>");
}
