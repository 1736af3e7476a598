//! Help, completions, the manual, colours and `--quiet`.

use crate::support::Sandbox;

const COMMANDS: [&str; 12] = [
    "ask",
    "score",
    "eval",
    "report",
    "recluster",
    "compare",
    "calibrate",
    "models",
    "doctor",
    "config",
    "completions",
    "man",
];

#[test]
fn every_command_has_an_example_in_its_help_and_a_manual_page() {
    let sandbox = Sandbox::homeless();
    sandbox.run("man").ok().prints(".TH cleanse 1");
    sandbox.run("man --out pages").ok();
    for command in COMMANDS {
        let help = sandbox.run(&format!("{command} --help")).ok().stdout;
        assert!(help.split_once("Example").unwrap().1.contains(&format!("cleanse {command}")));
        assert!(sandbox.read(&format!("pages/cleanse-{command}.1")).contains("Example"));
    }
    assert!(!sandbox.path("pages/cleanse-benchmark.1").exists());
}

#[test]
fn bash_completes_commands_and_flags() {
    let sandbox = Sandbox::homeless();
    let complete = |words: &[&str]| {
        let (last, line) = (words.len() - 1, words.join(" "));
        let (word, previous) = (words[last], words[last - 1]);
        let script = format!(
            "eval \"$(cleanse completions bash)\"; COMP_WORDS=({line}); COMP_CWORD={last}\n\
             _cleanse cleanse {word} {previous}; echo \"${{COMPREPLY[*]}}\""
        );
        sandbox.write("complete.bash", script);
        sandbox.run_shell("bash complete.bash").ok().stdout
    };
    assert_eq!(complete(&["cleanse", "s"]), "score serve\n");
    assert_eq!(complete(&["cleanse", "ask", "--min-p"]), "--min-probability\n");
}

#[test]
fn a_terminal_gets_colours_unless_no_color_is_set() {
    let sandbox = Sandbox::homeless().with("TERM", "xterm");
    let in_a_terminal = |setting: &str, arguments: &str| {
        let spawn = "import pty, sys; pty.spawn(sys.argv[1:])";
        sandbox.run_shell(&format!("env {setting} python3 -c '{spawn}' cleanse {arguments}")).stdout
    };
    for arguments in ["doctor", "--help", "ask Why -m no-such-model"] {
        assert!(in_a_terminal("-u NO_COLOR", arguments).contains('\x1b'), "{arguments}");
        let plain = in_a_terminal("NO_COLOR=1", arguments);
        assert!(!plain.is_empty() && !plain.contains('\x1b'), "{plain}");
    }
}

#[test]
fn quiet_leaves_only_results_warnings_and_errors() {
    let sandbox = Sandbox::new();
    sandbox.write("q.csv", "question,answer\nWhat is the capital of France?,Paris\n");
    sandbox.run("eval q.csv -k 2 --out loud.jsonl").ok().says("Next:");
    assert_eq!(sandbox.run("eval q.csv -k 2 --out run.jsonl --quiet").ok().stderr, "");
    let cut_off = sandbox.run("-q ask 'Tell me a story' -k 4 -n 3").ok().prints("agree");
    assert!(cut_off.stderr.starts_with("warning:") && !cut_off.stderr.contains("probability"));
    sandbox.run("eval none.csv --out run.jsonl -q").exits(1).says("error:");
}
