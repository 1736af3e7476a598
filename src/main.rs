use std::process::ExitCode;

fn main() -> ExitCode {
    // SAFETY: no other thread exists yet. ONNX Runtime reads this as it loads.
    unsafe { std::env::set_var("ORT_DISABLE_TELEMETRY", "1") };
    cleanse::run_cli()
}
