//! Fetching models, against a mock hub on loopback.

use itertools::Itertools;

use crate::support::hub::Fault::{
    self, Coded, Corrupt, Cut, IgnoreRange, RateLimited, RedirectTo, Stall, Status, WrongRange,
};
use crate::support::hub::{EXPIRED_TOKEN, Files, Hub, sha256};
use crate::support::tiny::Tiny;
use crate::support::{Sandbox, wait_until};

const PULL: &str = "models pull hf.co/owner/repo:q4_k_m";

fn weights() -> Vec<u8> {
    (0..50_000_u32).flat_map(u32::to_le_bytes).collect()
}

fn ggufs() -> Files {
    [
        ("README.md".to_owned(), vec![1]),
        ("m.F16.gguf".to_owned(), vec![2]),
        ("m.Q4_K_M.gguf".to_owned(), weights()),
    ]
    .into()
}

fn sandbox_with(faults: &[Fault]) -> (Sandbox, Hub) {
    let hub = Hub::serving(ggufs(), faults);
    (Sandbox::homeless().with("HF_ENDPOINT", hub.url()), hub)
}

fn assert_pulls(sandbox: &Sandbox) {
    assert!(std::fs::read(sandbox.run(PULL).ok().stdout.trim()).unwrap() == weights());
    assert_eq!(sandbox.files_in("home"), ["Q4_K_M.gguf"]);
}

fn offsets(hub: &Hub) -> Vec<usize> {
    hub.weight_requests().iter().map(|request| request.from_byte).collect()
}

/// A registry entry `mock` that pins these files.
fn entry(files: &Files, bytes: impl Fn(&Vec<u8>) -> u64) -> String {
    let file = |(name, data)| {
        format!("{{ name = {name:?}, bytes = {}, sha256 = {:?} }}", bytes(data), sha256(data))
    };
    format!(
        "[models.mock]\nrepo = 'owner/repo'\nquant = 'Q8_0'\nfiles = [{}]",
        files.iter().map(file).join(", ")
    )
}

#[test]
fn first_use_announces_converts_and_tidies_and_later_use_makes_no_request() {
    let files = Tiny::saying(&["Oslo"]).files();
    let hub = Hub::serving(files.clone(), &[]);
    let sandbox = Sandbox::for_own_models().with("HF_ENDPOINT", hub.url());
    sandbox.write("c.toml", entry(&files, |data| data.len() as u64));
    let ask = "ask Why -m mock --config c.toml";
    sandbox.run(&format!("{ask} --offline")).exits(1).says("downloads are off");
    assert_eq!(hub.requests().len(), 0);

    let size = files.values().map(Vec::len).sum::<usize>() as f64 / 1000.0;
    sandbox
        .run(ask)
        .ok()
        .says(&format!("Downloading mock ({size:.1} kB) from owner/repo"))
        .prints("Oslo");
    assert_eq!(sandbox.files_in("home"), ["Q8_0.gguf"]);
    assert_eq!(sandbox.run(ask).ok().stderr, "");
    assert_eq!(hub.requests().len(), files.len());
}

#[test]
fn a_cut_or_stalled_download_resumes_where_it_stopped() {
    let (sandbox, hub) = sandbox_with(&[Cut, Stall]);
    assert_pulls(&sandbox.with("HF_HUB_DOWNLOAD_TIMEOUT", 2));
    assert_eq!(offsets(&hub), [0, 100_000, 150_000]);
}

#[test]
fn a_busy_server_a_wrong_hash_and_an_ignored_range_are_retried() {
    let cases = [(&[Status(429), Status(503)][..], 3), (&[Corrupt], 2), (&[Cut, IgnoreRange], 2)];
    for (faults, requests) in cases {
        let (sandbox, hub) = sandbox_with(faults);
        assert_pulls(&sandbox);
        assert_eq!(hub.weight_requests().len(), requests);
    }
}

#[test]
fn the_wait_after_a_rate_limit_is_the_one_that_the_hub_gives() {
    let (sandbox, _hub) = sandbox_with(&[RateLimited(1)]);
    sandbox.run(PULL).ok().says("Trying again in 1 s (429");
}

#[test]
fn an_expired_token_stops_no_public_download_and_is_named_for_a_private_one() {
    let (sandbox, hub) = sandbox_with(&[]);
    sandbox.write("other-tools/token", EXPIRED_TOKEN);
    assert_pulls(&sandbox);
    assert!(hub.weight_requests().last().unwrap().token.is_none());
    let (sandbox, _hub) = sandbox_with(&[Status(401)]);
    sandbox.with("HF_TOKEN", EXPIRED_TOKEN).run(PULL).exits(1).says("renew HF_TOKEN");
}

#[test]
fn a_hash_that_stays_wrong_leaves_nothing() {
    let (sandbox, _hub) = sandbox_with(&[Corrupt, Corrupt]);
    sandbox.run(PULL).exits(1).says("wrong hash");
    assert_eq!(sandbox.files_in("home"), [""; 0]);
}

#[test]
fn a_download_that_gave_up_or_was_killed_is_never_used_and_resumes_in_the_next_run() {
    let (sandbox, hub) =
        sandbox_with(&[Cut, Status(500), Status(500), Status(500), Status(500), Stall]);
    sandbox.run(PULL).exits(1).says("the same command resumes");
    let mut child = sandbox.shell(&format!("exec cleanse {PULL}")).spawn().unwrap();
    wait_until(|| !sandbox.run_shell("find home -size 150000c").stdout.is_empty());
    child.kill().and_then(|()| child.wait()).unwrap();
    sandbox.run("models path hf.co/owner/repo:Q4_K_M").exits(1);
    assert_pulls(&sandbox);
    assert_eq!(offsets(&hub).last(), Some(&150_000));
}

#[test]
fn a_refusal_names_the_repository_and_the_token_where_it_would_help() {
    for status in [401, 403, 404] {
        let (sandbox, hub) = sandbox_with(&[Status(status)]);
        let ran = sandbox.run(PULL).exits(1).says("owner/repo").says(&status.to_string());
        assert_eq!(
            (ran.stderr.contains("HF_TOKEN"), hub.weight_requests().len()),
            (status != 404, 1)
        );
    }
}

#[test]
fn the_token_does_not_follow_a_redirect_to_another_host() {
    let storage = Hub::serving(ggufs(), &[]);
    let (sandbox, hub) = sandbox_with(&[RedirectTo(format!("http://localhost:{}", storage.port))]);
    assert_pulls(&sandbox.with("HF_TOKEN", "made-up"));
    let tokens = |hub: &Hub| {
        hub.weight_requests().iter().map(|request| request.token.is_some()).collect_vec()
    };
    assert_eq!((tokens(&hub), tokens(&storage)), (vec![true], vec![false]));
}

#[test]
fn the_token_comes_from_the_environment_or_else_from_the_saved_login() {
    for (variable, value, expected) in [
        ("HF_TOKEN", "", "saved"),
        ("HF_TOKEN_PATH", "moved-token", "moved"),
        ("HF_TOKEN", "given", "given"),
    ] {
        let (sandbox, hub) = sandbox_with(&[]);
        sandbox.write("other-tools/token", "saved\n");
        sandbox.write("moved-token", "moved\r\n");
        assert_pulls(&sandbox.with(variable, value));
        assert!(hub.requests().iter().all(|request| request.token.as_deref() == Some(expected)));
    }
}

#[test]
fn the_proxy_of_the_scheme_comes_first_and_socks_works_and_loopback_needs_none() {
    let mock = || Hub::serving([("m.Q4_K_M.gguf".to_owned(), weights())].into(), &[]);
    // No such host exists, so only a proxy can answer for it.
    let sandbox = || {
        Sandbox::homeless()
            .with("HF_ENDPOINT", "http://hub.invalid")
            .with("no_proxy", "other.invalid")
    };
    let (chosen, passed_over) = (mock(), mock());
    assert_pulls(&sandbox().with("http_proxy", chosen.url()).with("ALL_PROXY", passed_over.url()));
    assert_eq!(chosen.requests()[0].path, "hub.invalid:80");
    let socks = mock().url().replace("http", "socks5h");
    assert_pulls(&sandbox().with("http_proxy", "").with("HTTP_PROXY", "").with("all_proxy", socks));
    assert_pulls(
        &sandbox().with("HF_ENDPOINT", mock().url()).with("http_proxy", passed_over.url()),
    );
    let excepted =
        sandbox().with("http_proxy", passed_over.url()).with("no_proxy", "a.invalid, hub.invalid");
    excepted.run(PULL).exits(1).says("cannot download");
    sandbox().with("http_proxy", "gopher://x").run(PULL).exits(1).says("HTTP_PROXY names no proxy");
    assert!(passed_over.requests().is_empty());
}

#[test]
fn the_hubs_reason_decides_the_advice() {
    for (fault, advice) in [
        (Status(402), "a limit on downloads"),
        (Coded(404, "RevisionNotFound"), "no such revision"),
        (Coded(404, "EntryNotFound"), "no such file"),
        (Coded(403, "GatedRepo"), "accept its terms"),
    ] {
        sandbox_with(&[fault]).0.run(PULL).exits(1).says(advice);
    }
}

#[test]
fn a_revision_and_a_name_are_escaped_and_a_wrong_range_is_never_appended() {
    let hub = Hub::serving([("m#1.Q8_0.gguf".to_owned(), weights())].into(), &[Cut, WrongRange]);
    let sandbox = Sandbox::homeless().with("HF_ENDPOINT", hub.url());
    // It has no hash, which would find the damage too.
    let file = format!("{{ name = 'm#1.Q8_0.gguf', bytes = {} }}", weights().len());
    sandbox.configure(&format!("[models.mock]\nrepo = 'owner/repo'\nrevision = 'refs/pr/1'\nquant = 'Q8_0'\nfiles = [{file}]"));
    assert!(
        std::fs::read(sandbox.run("models pull mock").ok().stdout.trim()).unwrap() == weights()
    );
    assert_eq!(hub.requests()[0].path, "/owner/repo/resolve/refs%2Fpr%2F1/m%231.Q8_0.gguf");
}

#[test]
fn hf_hub_offline_stops_a_download_and_not_a_model_that_is_here() {
    let (sandbox, hub) = sandbox_with(&[]);
    let sandbox = sandbox.with("HF_HUB_OFFLINE", 1);
    sandbox.run(PULL).exits(1).says("HF_HUB_OFFLINE");
    assert_eq!(hub.requests().len(), 0);
    let sandbox = sandbox.with("HF_HUB_OFFLINE", 0);
    assert_pulls(&sandbox);
    assert_pulls(&sandbox.with("HF_HUB_OFFLINE", 1));
}

#[test]
fn two_first_runs_at_once_download_once() {
    let (sandbox, hub) = sandbox_with(&[Stall]);
    let sandbox = sandbox.with("HF_HUB_DOWNLOAD_TIMEOUT", 2);
    std::thread::scope(|scope| {
        scope.spawn(|| sandbox.run(PULL).ok());
        wait_until(|| !hub.weight_requests().is_empty());
        assert_pulls(&sandbox);
    });
    assert_eq!(offsets(&hub), [0, 100_000]);
}

#[test]
fn too_little_memory_or_disk_is_refused_with_both_sizes_before_any_request() {
    let (sandbox, hub) = sandbox_with(&[]);
    let petabyte = |_: &Vec<u8>| 1_000_000_000_000_000;
    sandbox.configure(&format!(
        "{}\n{}",
        entry(&[("m.Q8_0.gguf".to_owned(), vec![])].into(), petabyte),
        entry(&[("model.onnx".to_owned(), vec![])].into(), petabyte)
            .replace("models.mock", "nli_models.huge"),
    ));
    sandbox.run("models pull mock").exits(1).says("needs 1.0 PB of memory, and this machine has");
    sandbox.run("models pull huge").exits(1).says("needs 1.0 PB of disk, and").says("is free");
    assert_eq!(hub.requests().len(), 0);
}
