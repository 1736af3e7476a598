//! Whom the server lets in, and its limits.

use std::io::Read;
use std::net::{TcpListener, TcpStream};

use serde_json::json;

use crate::support::Sandbox;
use crate::support::server::{CHAT, Server, asking, sandbox};

fn rest_of(mut stream: TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    text
}

#[test]
fn an_open_address_needs_a_key_and_a_bad_setting_stops_it_before_any_model_loads() {
    let sandbox = Sandbox::homeless();
    sandbox.write("blank.txt", "# none yet\n\n");
    sandbox.write("spaced.txt", "one\ntwo words\n");
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    for (flags, code, saying) in [
        ("--host 0.0.0.0", 2, "give --api-key-file, or --allow-no-key"),
        ("--api-key-file blank.txt", 1, "holds no key"),
        ("--api-key-file spaced.txt", 1, "spaced.txt, line 2"),
        ("--allow-origin example.org", 2, "is no origin"),
        ("--parallel 0", 2, "from 1 to 64"),
        (&format!("--port {}", taken.local_addr().unwrap().port()), 1, "choose another --port"),
        ("--port 0 -m missing.gguf", 1, "missing.gguf"),
    ] {
        sandbox.run(&format!("serve --offline {flags}")).exits(code).says(saying);
    }
}

#[test]
fn keys_hosts_and_origins_are_checked() {
    let sandbox = sandbox();
    sandbox.write("keys.txt", "\u{feff}first-key\r\n# a comment\r\nsecond-key\r\n");
    let server = Server::start(
        &sandbox,
        "--api-key-file keys.txt --allow-host desk.test --allow-origin https://app.test/",
    );
    let models = |name, value: &str| {
        let key = ("Authorization", "Bearer first-key");
        let headers = if name == key.0 { vec![(name, value)] } else { vec![key, (name, value)] };
        server.send("GET", "/v1/models", &headers, "")
    };
    assert_eq!(
        models("Authorization", "bearer second-key").ok().json()["data"][0]["id"],
        "smollm2-135m:F16"
    );
    for wrong in
        ["Bearer first", "Bearer first-key2", "Bearer ", "Basic first-key", "Bearer # a comment"]
    {
        assert_eq!(models("Authorization", wrong).fails(401, "key")["code"], "invalid_api_key");
    }
    server.get("/metrics").fails(401, "key");
    for path in [CHAT, "/v1/ask", "/v1/score", "/v1/check"] {
        server.post(path, &json!({})).fails(401, "key");
    }
    assert!(
        server
            .get("/")
            .ok()
            .header("content-security-policy")
            .unwrap()
            .contains("default-src 'none'")
    );

    for host in ["localhost:1", "[::1]:1", "Desk.test"] {
        models("Host", host).ok();
    }
    for host in ["other.test", "localhost.other.test", "other.test@localhost", "192.0.2.1"] {
        models("Host", host).fails(403, "--allow-host");
    }
    models("Origin", &format!("http://{}", server.address)).ok();
    for origin in
        ["https://other.test", "null", "http://127.0.0.1:1", "https://app.test.other.test"]
    {
        models("Origin", origin).fails(403, "--allow-origin");
    }
    let preflight = [("Origin", "https://app.test"), ("Access-Control-Request-Method", "POST")];
    let allowed = server.send("OPTIONS", CHAT, &preflight, "").ok();
    assert_eq!(allowed.header("access-control-allow-origin"), Some("https://app.test"));
}

#[test]
fn a_body_that_is_too_large_or_too_slow_is_refused_and_no_prompt_is_printed() {
    let sandbox = sandbox();
    sandbox.write("brief.toml", "[server]\nclient_timeout = 1");
    let mut server = Server::start(&sandbox, "--config brief.toml");
    let start = format!("POST {CHAT} HTTP/1.1\r\nHost: {}\r\n", server.address);
    let [unfinished, slow, announced] =
        ["", "Content-Length: 9\r\n\r\n{", "Content-Length: 999999999\r\n\r\n{"]
            .map(|rest| server.write(&format!("{start}{rest}")));
    assert!(!rest_of(unfinished).contains("200"));
    assert!(rest_of(slow).starts_with("HTTP/1.1 408"));
    assert!(rest_of(announced).starts_with("HTTP/1.1 413"));
    let chunk = format!("100000\r\n{}\r\n", " ".repeat(1 << 20));
    let unannounced = format!(
        "{start}Connection: close\r\nTransfer-Encoding: chunked\r\n\r\n{}0\r\n\r\n",
        chunk.repeat(5)
    );
    assert!(rest_of(server.write(&unannounced)).starts_with("HTTP/1.1 413"));
    server
        .post(CHAT, &asking(&"a secret ".repeat(200_000), json!({})))
        .fails(400, "the limit is 1.0 MiB");

    server.chat(&asking("Keep this secret.", json!({"cleanse": {"samples": 2}})));
    assert!(!server.get("/metrics").text.contains("secret"));
    server.terminate();
    let (code, printed) = server.ending();
    assert!(code == Some(0) && !printed.contains("secret"), "{printed}");
}

#[test]
fn it_says_so_while_the_models_load() {
    // This hub accepts a connection, and never answers.
    let hub = TcpListener::bind("127.0.0.1:0").unwrap();
    let sandbox =
        Sandbox::homeless().with("HF_ENDPOINT", format!("http://{}", hub.local_addr().unwrap()));
    let server = Server::loading(&sandbox, "");
    for answered in [server.get("/health"), server.post(CHAT, &asking("Hi", json!({})))] {
        answered.fails(503, "loading");
        assert!(answered.header("retry-after").is_some());
    }
}
