fn main() -> std::process::ExitCode {
    cleanse::run_cli()
}
