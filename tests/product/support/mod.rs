//! Running the program in a scratch folder.

pub mod gguf;
pub mod hub;
pub mod llama_server;
pub mod logs;
pub mod outline;
pub mod server;
pub mod tiny;
pub mod upstream;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_cleanse");

/// A working folder whose settings choose the small real models. Tests run side by side, so each
/// computes on one thread. Every question gets a phrase, unless a test asks otherwise.
pub struct Sandbox {
    folder: TempDir,
    variables: Vec<(&'static str, String)>,
}

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        let home = std::env::var_os("CLEANSE_HOME").map(PathBuf::from);
        let home = home.unwrap_or_else(|| dirs::cache_dir().unwrap().join("cleanse"));
        let sandbox = Self { folder: TempDir::new().unwrap(), variables: Vec::new() };
        let settings = "model = 'smollm2-135m:F16'\nnli = 'nli-deberta-v3-small'\nany_question = false\n\
                        [sampling]\nmax_tokens = 12\n[engine]\nthreads = 1";
        sandbox.configure(settings);
        // macOS finds the settings through the home folder, and other tools keep theirs in it.
        let user = sandbox.path(if cfg!(target_os = "macos") { "" } else { "user" });
        let config = sandbox.path("config");
        let sandbox =
            sandbox.with("CLEANSE_HOME", home.display()).with("XDG_CONFIG_HOME", config.display());
        // Neither the user's login nor the user's models take part.
        let others = sandbox.path("other-tools");
        let stores = ["HF_HOME", "OLLAMA_MODELS", "LLAMA_CACHE"].into_iter();
        let sandbox =
            stores.fold(sandbox, |sandbox, variable| sandbox.with(variable, others.display()));
        sandbox.with("HOME", user.display())
    }

    /// Makes a sandbox with an empty `CLEANSE_HOME` of its own.
    pub fn homeless() -> Self {
        let sandbox = Self::new();
        let home = sandbox.path("home");
        sandbox.with("CLEANSE_HOME", home.display())
    }

    /// Makes a sandbox with an empty home, and the entailment model and runtime of the usual one.
    pub fn for_own_models() -> Self {
        let nli =
            PathBuf::from(Self::new().run("models pull nli-deberta-v3-small").ok().stdout.trim());
        let sandbox = Self::homeless();
        sandbox.configure(&format!(
            "nli = {:?}\ncalibration = 'none'\nany_question = false\n[engine]\nthreads = 1",
            nli
        ));
        let library = format!("libonnxruntime{}", std::env::consts::DLL_SUFFIX);
        let folders = nli.ancestors().nth(3).unwrap().read_dir().unwrap().flatten();
        let libraries = folders
            .filter(|folder| folder.file_name().to_string_lossy().starts_with("onnxruntime-1."))
            .map(|folder| folder.path().join(&library));
        match libraries.filter(|library| library.exists()).max() {
            Some(library) => sandbox.with("ORT_DYLIB_PATH", library.display()),
            None => sandbox,
        }
    }

    /// Makes the same sandbox, with a random model in `model.gguf`.
    pub fn with_random_model(architecture: &'static str, blocks: u32) -> Self {
        let sandbox = Self::for_own_models();
        sandbox.write("model.gguf", gguf::Gguf::random(architecture, blocks).bytes());
        sandbox
    }

    /// Lets transformers find the models that it has downloaded before, outside any sandbox.
    pub fn with_usual_hub_cache(self) -> Self {
        let caches = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
        let caches = caches.unwrap_or_else(|| dirs::home_dir().unwrap().join(".cache"));
        let usual = std::env::var_os("HF_HOME").map_or(caches.join("huggingface"), PathBuf::from);
        self.with("HUGGINGFACE_HUB_CACHE", usual.join("hub").display())
    }

    /// Replaces the user's own settings.
    pub fn configure(&self, settings: &str) {
        for folder in ["config", "Library/Application Support"] {
            self.write(&format!("{folder}/cleanse/models.toml"), settings);
        }
    }

    pub fn with(mut self, variable: &'static str, value: impl ToString) -> Self {
        self.variables.push((variable, value.to_string()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// Prepares a shell command line in which `cleanse` is the program under test.
    pub fn shell(&self, line: &str) -> Command {
        // scripts/hardware/arm names a script here, which starts the program in an emulator.
        let program = std::env::var("CLEANSE_UNDER_TEST").unwrap_or(BINARY.to_owned());
        let path = format!(
            "{}:{}",
            Path::new(&program).parent().unwrap().display(),
            std::env::var("PATH").unwrap()
        );
        let mut command = Command::new("sh");
        command.args(["-c", line]).current_dir(self.folder.path()).env("PATH", path);
        for variable in ["HF_TOKEN", "HF_TOKEN_PATH", "HUGGING_FACE_HUB_TOKEN", "HF_HUB_CACHE"] {
            command.env_remove(variable);
        }
        command.envs(self.variables.clone());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run_shell(&self, line: &str) -> Ran {
        Ran::of(&mut self.shell(line), b"")
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.feed(arguments, "")
    }

    pub fn feed(&self, arguments: &str, stdin: impl AsRef<[u8]>) -> Ran {
        Ran::of(&mut self.shell(&format!("exec cleanse {arguments}")), stdin.as_ref())
    }

    /// Runs as if the disk were full once a file has this many 512-byte blocks.
    pub fn run_with_room(&self, blocks: u32, arguments: &str) -> Ran {
        self.run_shell(&format!("trap '' XFSZ; ulimit -f {blocks}; exec cleanse {arguments}"))
    }

    /// Names all files under a folder, but for locks and kept instructions.
    pub fn files_in(&self, folder: &str) -> Vec<String> {
        let find = format!("find {folder} -type f ! -name '*.lock' ! -path '*/instructions/*'");
        let listing = self.run_shell(&find).stdout;
        listing.lines().map(|path| path.rsplit('/').next().unwrap().to_owned()).collect()
    }
}

impl Ran {
    fn of(command: &mut Command, stdin: &[u8]) -> Self {
        let mut child = command.spawn().unwrap();
        let mut pipe = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            scope.spawn(move || pipe.write_all(stdin));
            child.wait_with_output().unwrap()
        });
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in: {}", self.stderr);
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} in: {}", self.stdout);
        self
    }

    pub fn lines(&self) -> Vec<Value> {
        json_lines(&self.stdout)
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn numbers(list: &Value) -> Vec<f64> {
    serde_json::from_value(list.clone()).unwrap()
}

/// Takes one field of each object in a list.
pub fn column<'a>(objects: impl IntoIterator<Item = &'a Value>, field: &str) -> Value {
    objects.into_iter().map(|object| object[field].clone()).collect()
}

pub fn cosine(a: &Value, b: &Value) -> f64 {
    let dot = |a: &Value, b: &Value| {
        itertools::zip_eq(numbers(a), numbers(b)).map(|(x, y)| x * y).sum::<f64>()
    };
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()
}

#[track_caller]
pub fn assert_near(found: &Value, expected: f64, tolerance: f64) {
    assert!((found.as_f64().unwrap() - expected).abs() <= tolerance, "{found} is not {expected}");
}

/// The deadline only keeps a broken test from hanging.
#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(300), "it never happened");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Finds a program from outside the project. Without it a test skips, or under CI fails.
pub fn tool(name: &str) -> Option<PathBuf> {
    let tools = Path::new(BINARY).ancestors().nth(2).unwrap().join("tools");
    let path = std::env::var_os("PATH").unwrap();
    let mut folders = std::env::split_paths(&path).chain([tools.join("llama.cpp/bin")]);
    let on_path = folders.find_map(|folder| Some(folder.join(name)).filter(|path| path.exists()));
    crate::reference_files::if_present(on_path.unwrap_or(tools.join(name)))
}
