//! `eval`: what it writes, and that nothing is lost.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::logs::{FORMAT_1, results};
use crate::support::{Sandbox, column, json_lines, tool, wait_until};

const QUIZ: &str = include_str!("../fixtures/quiz.csv");
const EVAL: &str = "eval quiz.csv -k 4 -n 6";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("quiz.csv", QUIZ);
    sandbox
}

/// The rows of one undisturbed run.
fn whole_run() -> &'static [Value] {
    static ROWS: std::sync::OnceLock<Vec<Value>> = std::sync::OnceLock::new();
    ROWS.get_or_init(|| {
        let sandbox = sandbox();
        sandbox.run(&format!("{EVAL} --out run.jsonl")).ok().says("8 questions in run.jsonl");
        results(&sandbox.read("run.jsonl"))
    })
}

#[test]
fn a_row_holds_the_grade_and_the_samples_of_the_question_asked_alone() {
    let row = |id: &str| whole_run().iter().find(|row| row["id"] == id).unwrap();
    assert_eq!((&row("france")["rouge_l"], &row("france")["correct"]), (&json!(1.0), &json!(true)));
    assert_eq!(row("cup")["correct"], Value::Null);
    assert_eq!(row("museum-1")["passage"], row("museum-2")["passage"]);
    // In the run, this one's passage was already in the cells.
    let passage = "The museum moved to Tartu in 1963. It shows maps, clocks and old boats.";
    let alone = Sandbox::new().run(&format!(
        "ask 'What does it show besides maps?' --context '{passage}' --json -k 4 -n 6"
    ));
    assert_eq!(alone.ok().json()["samples"], row("museum-2")["samples"]);
}

#[test]
fn a_kill_a_cut_line_and_a_full_disk_all_resume_to_the_same_log() {
    let (sandbox, command) = (sandbox(), format!("{EVAL} --out run.jsonl"));
    let lines = || {
        std::fs::read(sandbox.path("run.jsonl"))
            .unwrap_or_default()
            .iter()
            .filter(|&&b| b == b'\n')
            .count()
    };
    sandbox.run_with_room(1, &command).exits(1).says("free some disk space");
    sandbox.run_with_room(16, &command).exits(1).says("run the same command again");
    assert!(!sandbox.read("run.jsonl").ends_with('\n'));

    let (before, mut child) =
        (lines(), sandbox.shell(&format!("exec cleanse {command}")).spawn().unwrap());
    wait_until(|| lines() > before);
    child.kill().and_then(|()| child.wait()).unwrap();
    let log = std::fs::read(sandbox.path("run.jsonl")).unwrap();
    sandbox.write("run.jsonl", &log[..log.len() - 100]);
    sandbox.run("report run.jsonl").ok().says("unfinished");

    sandbox.run(&command).ok().says("Resuming");
    assert_eq!(results(&sandbox.read("run.jsonl")), whole_run());
}

#[test]
fn a_larger_limit_extends_a_log_even_if_an_editor_took_its_last_line_end() {
    let sandbox = sandbox();
    sandbox.run(&format!("{EVAL} --limit 2 --out run.jsonl")).ok();
    sandbox.write("run.jsonl", sandbox.read("run.jsonl").trim_end());
    sandbox.run(&format!("{EVAL} --limit 3 --out run.jsonl")).ok().says("2 done, 1 to go");
    assert_eq!(results(&sandbox.read("run.jsonl")), whole_run()[..3]);
}

#[test]
fn resuming_with_other_settings_names_the_difference_and_leaves_the_log() {
    let sandbox = sandbox();
    sandbox.run(&format!("{EVAL} --limit 1 --out run.jsonl")).ok();
    let log = sandbox.read("run.jsonl") + "{\"cut";
    sandbox.write("run.jsonl", &log);
    let refused = |flags: &str, difference: &str| {
        sandbox.run(&format!("{EVAL} --out run.jsonl {flags}")).exits(1).says(difference);
        assert_eq!(sandbox.read("run.jsonl"), log);
    };
    refused("--seed 5 --shard 1/2", "seed was 0 and is now 5; shard was");
    refused("-m smollm2-135m:Q8_0", "model was smollm2-135m:F16 and is now smollm2-135m:Q8_0");
    sandbox.write("quiz.csv", QUIZ.replace("Paris", "Lyon"));
    refused("", "the data, quiz.csv, has changed");
}

#[test]
fn another_machine_gives_only_a_warning() {
    let sandbox = sandbox();
    sandbox.run(&format!("{EVAL} --limit 1 --out run.jsonl")).ok();
    sandbox.write(
        "run.jsonl",
        sandbox.read("run.jsonl").replacen("\"hardware\":\"", "\"hardware\":\"another ", 1),
    );
    let finished = sandbox.run(&format!("{EVAL} --limit 1 --out run.jsonl")).ok();
    assert!(!finished.stderr.contains("warning"), "{}", finished.stderr);
    sandbox
        .run(&format!("{EVAL} --limit 2 --out run.jsonl"))
        .ok()
        .says("warning: part of this run");
}

#[test]
fn flipping_a_setting_that_changes_rounding_warns_by_name() {
    let sandbox = sandbox();
    sandbox.write("c.toml", "[engine]\nown_kernel = false\nnli_int8 = false");
    sandbox.run(&format!("{EVAL} --limit 1 --out run.jsonl")).ok();
    sandbox
        .run(&format!("{EVAL} --limit 2 --out run.jsonl --config c.toml"))
        .ok()
        .says("has own_kernel = true, and part has own_kernel = false")
        .says("has nli_int8 = true, and part has nli_int8 = false");
}

#[test]
fn an_unfinished_log_of_an_earlier_method_is_refused_untouched_with_the_step_to_take() {
    let sandbox = Sandbox::new();
    let released = include_str!("../fixtures/compare-format-1/smollm2-135m-F16.jsonl");
    let begun = released.split_inclusive('\n').take(2).collect::<String>();
    sandbox.write("run.jsonl", &begun);
    sandbox.write("quiz.csv", QUIZ);
    sandbox
        .run("eval quiz.csv --out run.jsonl")
        .exits(1)
        .says("give --out another name to start again");
    assert_eq!(sandbox.read("run.jsonl"), begun);
    sandbox.run("report run.jsonl").ok().says("is unfinished");
}

#[test]
fn a_german_data_set_gets_the_multilingual_model_unless_its_log_was_begun_in_english() {
    let sandbox = Sandbox::new();
    sandbox
        .configure("model = 'smollm2-135m:F16'\n[languages]\nenglish_nli = 'nli-deberta-v3-small'");
    sandbox.write("english.toml", "[languages]\nquestions = 'english'");
    sandbox
        .write("q.csv", "question\nWer schrieb den Faust?\nWie heißt die Hauptstadt von Italien?");
    let eval = "eval q.csv -k 2 -n 2 -t 1";
    sandbox.run(&format!("{eval} --out new.jsonl")).ok();
    sandbox.run(&format!("{eval} --out old.jsonl --limit 1 --config english.toml")).ok();
    sandbox.run(&format!("{eval} --out old.jsonl")).ok().says("1 done, 1 to go");
    let used = ["new.jsonl", "old.jsonl"].map(|log| {
        let header = json_lines(&sandbox.read(log)).remove(0);
        json!([header["names"]["nli"], header["identity"]["language_instruction"].is_string()])
    });
    assert_eq!(used, [json!(["mdeberta-v3-base", true]), json!(["nli-deberta-v3-small", false])]);
    assert!(!sandbox.read("new.jsonl").contains("not_english"));
}

#[test]
fn out_may_not_name_the_input_another_file_or_a_log_in_use() {
    let sandbox = Sandbox::homeless();
    sandbox.write("quiz.csv", QUIZ);
    sandbox.write("notes.txt", "mine");
    sandbox.write("run.jsonl", FORMAT_1);
    sandbox.run("eval quiz.csv --offline --out ./quiz.csv").exits(2).says("names the input");
    sandbox.run("eval quiz.csv --offline --out notes.txt").exits(1).says("no run log");
    let writer = std::fs::File::open(sandbox.path("run.jsonl")).unwrap();
    writer.lock().unwrap();
    sandbox
        .run("eval quiz.csv --offline --out run.jsonl")
        .exits(1)
        .says("another process is writing");
    assert_eq!(
        ["quiz.csv", "notes.txt", "run.jsonl"].map(|name| sandbox.read(name)),
        [QUIZ, "mine", FORMAT_1]
    );
}

#[test]
fn the_whole_file_is_checked_before_a_model_is_needed() {
    let sandbox = Sandbox::homeless();
    sandbox.write("quiz.csv", format!("{QUIZ}last,,,Oslo\n"));
    sandbox
        .run("eval quiz.csv --offline --limit 1 --out run.jsonl")
        .exits(1)
        .says("quiz.csv, row 10: the question is empty");
    sandbox.write("quiz.csv", QUIZ);
    sandbox.run("eval quiz.csv --offline --out run.jsonl").exits(1).says("downloads are off");
    assert!(!sandbox.path("run.jsonl").exists());
}

#[test]
fn a_question_that_fails_is_recorded_and_the_run_goes_on() {
    let sandbox = Sandbox::new();
    let long = "word ".repeat(9000);
    sandbox.write(
        "q.csv",
        format!("id,question,context,answer\n1,Why?,,a\n2,Why?,{long},a\n3,How?,,a\n"),
    );
    sandbox
        .run("eval q.csv -k 2 -n 1 --out run.jsonl")
        .ok()
        .says("question 2 failed")
        .says("1 failed");
    let rows = results(&sandbox.read("run.jsonl"))
        .into_iter()
        .sorted_by_key(|row| row["id"].to_string())
        .collect_vec();
    assert_eq!(column(&rows, "status"), json!(["ok", "failed", "ok"]));
    assert!(rows[1]["error"].as_str().unwrap().contains("holds 8192"));
    let report = &sandbox.run("report run.jsonl --format json").ok().json()["runs"][0];
    assert_eq!((&report["failed"], &report["graded"]), (&json!(1), &json!(2)));
}

#[test]
fn shards_run_by_gnu_parallel_join_to_the_whole_run() {
    if tool("parallel").is_none() {
        return;
    }
    let sandbox = sandbox();
    sandbox
        .run_shell(&format!(
            "parallel -j 2 cleanse {EVAL} --shard {{}}/3 --out part-{{}}.jsonl ::: 1 2 3"
        ))
        .ok();
    let parts = [1, 2, 3].map(|index| results(&sandbox.read(&format!("part-{index}.jsonl"))));
    assert!(parts.iter().all(|part| !part.is_empty()));
    assert_eq!(
        parts.concat().into_iter().sorted_by_key(|row| row["position"].as_u64()).collect_vec(),
        whole_run()
    );

    let joined = sandbox.run("report part-*.jsonl --format json").ok();
    assert_eq!(
        (joined.stderr.as_str(), column(joined.json()["runs"].as_array().unwrap(), "questions")),
        ("", json!([8]))
    );
    let faulty = sandbox.run("report part-1.jsonl part-3.jsonl part-3.jsonl --format json").ok();
    let faulty = faulty.says("shard 2/3 is missing").says("shard 3/3 is doubled");
    assert_eq!(faulty.json()["runs"][0]["questions"], parts[0].len() + parts[2].len());
}

#[test]
fn the_paper_prompt_grades_by_the_first_reference_only() {
    let sandbox = Sandbox::for_own_models();
    crate::support::tiny::Tiny::saying(&["Oslo"]).save(&sandbox.path("tiny"));
    sandbox.write(
        "q.jsonl",
        json!({"question": "Where?", "answers": ["Christiania", "Oslo"]}).to_string(),
    );
    let graded = ["short", "paper"].map(|prompt| {
        sandbox.run(&format!("eval q.jsonl -m ./tiny --prompt {prompt} --out {prompt}.jsonl")).ok();
        let report = sandbox.run(&format!("report {prompt}.jsonl --format json")).ok().json();
        json!([
            json_lines(&sandbox.read(&format!("{prompt}.jsonl")))[1]["correct"],
            report["runs"][0]["accuracy"]
        ])
    });
    assert_eq!(graded, [json!([true, 1.0]), json!([false, 0.0])]);
}
