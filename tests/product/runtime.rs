//! Fetching ONNX Runtime with the real pip, from a folder of made-up wheels.

use std::env::consts::DLL_SUFFIX;

use crate::support::{Ran, Sandbox};

const PULL: &str = "models pull ./nli";

/// The sandbox's pip sees only the wheels that [`publish`] makes.
fn sandbox_with_own_index() -> Sandbox {
    let sandbox = Sandbox::homeless();
    for file in ["model.onnx", "config.json", "tokenizer.json"] {
        sandbox.write(&format!("nli/{file}"), "{}");
    }
    let wheels = sandbox.path("wheels");
    std::fs::create_dir(&wheels).unwrap();
    sandbox
        .with("PIP_NO_INDEX", 1)
        .with("PIP_FIND_LINKS", wheels.display())
        .with("ORT_DYLIB_PATH", "")
}

/// Makes a wheel whose libraries hold its version, and which no Python is new enough for.
fn publish(sandbox: &Sandbox, package: &str, version: &str, platform: &str) {
    let name = format!("{}-{version}", package.replace('-', "_"));
    let write = |file: &str, text: &str| sandbox.write(&format!("{name}/{file}"), text);
    let metadata = format!(
        "Metadata-Version: 2.1\nName: {package}\nVersion: {version}\nRequires-Python: >=99\n"
    );
    write(&format!("{name}.dist-info/METADATA"), &metadata);
    write(&format!("{name}.dist-info/WHEEL"), "Wheel-Version: 1.0\nRoot-Is-Purelib: false\n");
    write(&format!("{name}.dist-info/RECORD"), "");
    for part in [&format!(".{version}"), "_providers_shared", "_providers_cuda"] {
        write(&format!("onnxruntime/capi/libonnxruntime{part}{DLL_SUFFIX}"), version);
    }
    let wheel = format!("../wheels/{name}-py3-none-{platform}.whl");
    sandbox.run_shell(&format!("cd {name} && python3 -m zipfile -c {wheel} *")).ok();
}

fn fetched(sandbox: &Sandbox, folder: &str) -> String {
    sandbox.read(&format!("home/{folder}/libonnxruntime{DLL_SUFFIX}"))
}

#[test]
fn a_system_without_the_newest_wheel_gets_an_older_one_and_keeps_it() {
    let sandbox = sandbox_with_own_index().with("PIP_REQUIRE_VIRTUALENV", 1).with("PIP_USER", 1);
    publish(&sandbox, "onnxruntime", "1.32.0", "another_system");
    publish(&sandbox, "onnxruntime", "1.23.2", "any");
    sandbox.run(PULL).ok();
    assert_eq!(fetched(&sandbox, "onnxruntime-1.23.2"), "1.23.2");
    sandbox.run(&format!("{PULL} --offline")).ok();
}

#[test]
fn a_failure_tells_a_missing_python_from_an_empty_index_and_an_old_system() {
    let sandbox = sandbox_with_own_index();
    let fails = |ran: Ran, cause, advice| ran.exits(1).says(cause).says(advice).stderr;
    let without_python = format!("PATH=/nowhere '{}' {PULL}", crate::support::BINARY);
    fails(sandbox.run_shell(&without_python), "python3 did not start", "install Python 3");

    let unreachable = fails(sandbox.run(PULL), "no release of onnxruntime", "check the network");
    publish(&sandbox, "onnxruntime", "1.19.2", "any");
    let too_old = fails(sandbox.run(PULL), "1.23.2 for this system", "macOS 13 or later");
    assert!(!unreachable.contains("install Python") && !too_old.contains("install Python"));
}

#[test]
#[cfg(target_os = "linux")]
fn the_gpu_wheel_is_the_one_for_the_installed_cuda() {
    if std::fs::read("/etc/ld.so.cache").is_ok_and(|cache| {
        cache.windows(b"libcudart.so.13".len()).any(|name| name == b"libcudart.so.13")
    }) {
        return crate::reference_files::skip("this machine has CUDA 13, which cannot be hidden");
    }
    let sandbox = sandbox_with_own_index();
    sandbox.configure("[engine]\nnli_device = 'cuda'");
    let libraries = sandbox.path("");
    let sandbox = sandbox.with("LD_LIBRARY_PATH", libraries.display());
    for (cuda, version) in [(12, "1.26.0"), (13, "1.32.0")] {
        publish(&sandbox, "onnxruntime-gpu", version, "any");
        sandbox.run_shell(&format!("cc -shared -x c /dev/null -o libcudart.so.{cuda}")).ok();
        sandbox.run(PULL).ok();
        assert_eq!(fetched(&sandbox, &format!("onnxruntime-gpu-{version}")), version);
    }
}
