//! Settings files, `config`, `doctor` and `models`.

use crate::support::Sandbox;

fn settings(sandbox: &Sandbox, flags: &str) -> toml::Table {
    sandbox.run(&format!("config {flags}")).ok().stdout.parse().unwrap()
}

#[test]
fn later_settings_win_and_the_working_folder_is_not_read() {
    let sandbox = Sandbox::new();
    sandbox.configure("[sampling]\nsamples = 3\nseed = 3\ntop_k = 3");
    sandbox.write("c.toml", "\u{FEFF}[sampling]\r\nseed = 4\r\ntop_k = 4\r\ntemp = 1\r\n");
    sandbox.write("models.toml", "[sampling]\ntop_p = 0.1");
    let expected = toml::toml! { samples = 3 temp = 1.0 top_k = 5 top_p = 0.99 max_tokens = 256 max_thinking_tokens = 2048 seed = 4 };
    assert_eq!(settings(&sandbox, "--config c.toml --top-k 5")["sampling"], expected.into());
}

#[test]
fn a_prompt_of_several_lines_is_the_same_with_windows_line_ends() {
    let sandbox = Sandbox::new();
    sandbox.write("c.toml", "[prompts.short]\r\nsystem = '''\r\nBe brief.\r\nBe kind.'''\r\n");
    let found = settings(&sandbox, "--config c.toml");
    assert_eq!(found["prompts"]["short"]["system"].as_str(), Some("Be brief.\nBe kind."));
}

#[test]
fn what_config_prints_is_a_settings_file() {
    let sandbox = Sandbox::new();
    sandbox.run("config --all -k 7 --prompt paper > saved.toml").ok();
    assert_eq!(
        settings(&sandbox, "--all --config saved.toml"),
        settings(&sandbox, "--all -k 7 --prompt paper")
    );
}

#[test]
fn a_settings_file_of_the_first_release_opens_whole() {
    let (sandbox, released) = (Sandbox::new(), include_str!("../fixtures/settings-format-1.toml"));
    sandbox.write("released.toml", released);
    let found = settings(&sandbox, "--config released.toml");
    fn holds(found: &toml::Value, expected: &toml::Value) -> bool {
        match expected.as_table() {
            Some(table) => table.iter().all(|(key, value)| holds(&found[key], value)),
            None => found == expected,
        }
    }
    assert!(holds(&found.into(), &released.parse::<toml::Table>().unwrap().into()));
}

#[test]
fn an_unknown_key_or_a_wrong_type_names_the_file_and_line() {
    let sandbox = Sandbox::new();
    sandbox.write("c.toml", "prompt = 'short'\n\n[sampling]\ntemperature = 1");
    sandbox
        .run("config --config c.toml")
        .exits(2)
        .says("c.toml, line 4: unknown field `temperature`");
    sandbox.write("c.toml", "[sampling]\nsamples = 'ten'");
    sandbox.run("config --config c.toml").exits(2).says("c.toml, line 2");
}

#[test]
fn a_wrong_name_is_refused_before_anything_is_fetched() {
    let sandbox = Sandbox::homeless();
    sandbox.run("ask Why --offline -m smollm2-1.7").exits(2).says("did you mean smollm2-1.7b?");
    sandbox.run("ask Why --offline -m smollm2-135m:Q9").exits(2).says("no quantization named");
    sandbox.run("ask Why --offline --nli deberta").exits(2).says("nli-deberta-v3-base");
    sandbox
        .run("ask Why --offline --prompt essay")
        .exits(2)
        .says("choose from full, long, paper, short");
    Sandbox::new().run("ask Why --layer 31").exits(2).says("between 1 and 30");
}

#[test]
fn doctor_and_models_say_what_is_missing_and_what_to_do() {
    let sandbox = Sandbox::homeless();
    sandbox.run("doctor").ok().prints("cleanse models pull smollm2-135m:F16");
    sandbox.run("models path smollm2-135m").exits(1).says("cleanse models pull smollm2-135m");
    sandbox.run("models list").ok().prints("smollm2-135m *").prints("untested");
    sandbox.run("models pull bart-large-mnli --offline").exits(1);
    sandbox
        .with("ORT_DYLIB_PATH", "/no/such/library")
        .run("doctor")
        .exits(1)
        .prints("ORT_DYLIB_PATH");
}
