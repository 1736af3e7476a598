#[global_allocator]
static HEAP: cleanse_llama::memory::Explaining = cleanse_llama::memory::Explaining;

fn main() -> std::process::ExitCode {
    cleanse::run_cli(std::env::args_os()).into()
}
