//! Finding ONNX Runtime's library, or fetching Microsoft's build of it.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, ensure};

use super::shelf::Shelf;
use super::{Store, variable};
use crate::settings::NliDevice;

const VERSION: &str = "1.32.0";
/// The oldest release that `ort` is built to accept.
const OLDEST_MINOR: u32 = 22;
const SYSTEM_FOLDERS: [&str; 6] = [
    "/usr/local/lib",
    "/opt/homebrew/lib",
    "/usr/lib",
    "/usr/lib64",
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib/aarch64-linux-gnu",
];

impl Store<'_> {
    /// The library that would be used, if there is one.
    pub fn find_runtime(&self) -> Option<PathBuf> {
        let beside_binary = std::env::current_exe().ok().map(|exe| exe.with_file_name(file_name()));
        let in_system = SYSTEM_FOLDERS.iter().map(|folder| Path::new(folder).join(file_name()));
        let mut found = (beside_binary.into_iter().chain([self.own_runtime()]))
            .chain(in_system.filter(|path| is_recent(path)))
            .filter(|path| !self.wants_cuda() || path.with_file_name(provider("cuda")).exists());
        variable("ORT_DYLIB_PATH")
            .map(PathBuf::from)
            .or_else(|| self.settings.engine.onnxruntime.clone())
            .or_else(|| found.find(|path| path.exists()))
    }

    pub fn fetch_runtime(&self) -> Result<PathBuf> {
        if let Some(path) = self.find_runtime() {
            return Ok(path);
        }
        self.may_download("ONNX Runtime")?;
        let (target, locked) = (self.own_runtime(), self.runtime_shelf().lock(self.progress)?);
        if !target.exists() {
            let size = if self.wants_cuda() { "250 MB" } else { "25 MB" };
            self.progress
                .say(&format!("Downloading ONNX Runtime {VERSION} (about {size}) with pip"));
            locked.drop_downloads()?;
            let library = install_wheel(self.package(), &locked.downloads()?).map_err(|error| {
                anyhow!(
                    "cannot fetch ONNX Runtime: {error:#}\n  install Python 3 with pip, or set \
                     ORT_DYLIB_PATH to a {} of version 1.{OLDEST_MINOR} or later",
                    file_name()
                )
            })?;
            // The library comes last, since it marks the folder as whole.
            for name in ["shared", "cuda"].map(provider).iter().filter(|_| self.wants_cuda()) {
                fs::rename(library.with_file_name(name), target.with_file_name(name))?;
            }
            locked.make(&target, |draft| Ok(fs::rename(library, draft)?))?;
        }
        locked.tidy()?;
        Ok(target)
    }

    fn wants_cuda(&self) -> bool {
        self.settings.engine.wanted_nli_device() == NliDevice::Cuda
    }

    fn package(&self) -> &'static str {
        if self.wants_cuda() { "onnxruntime-gpu" } else { "onnxruntime" }
    }

    fn runtime_shelf(&self) -> Shelf {
        Shelf::at(self.home.join(format!("{}-{VERSION}", self.package())))
    }

    fn own_runtime(&self) -> PathBuf {
        self.runtime_shelf().folder().join(file_name())
    }
}

fn file_name() -> String {
    format!("{DLL_PREFIX}onnxruntime{DLL_SUFFIX}")
}

/// A part that the library loads from its own folder.
fn provider(name: &str) -> String {
    format!("{DLL_PREFIX}onnxruntime_providers_{name}{DLL_SUFFIX}")
}

/// Judges by the version in the name that the link leads to, as in `libonnxruntime.so.1.21.0`.
fn is_recent(link: &Path) -> bool {
    let minor = || {
        let name = link.canonicalize().ok()?.file_name()?.to_str()?.to_owned();
        name.split_once(".1.")?.1.split('.').next()?.parse::<u32>().ok()
    };
    minor().is_some_and(|minor| minor >= OLDEST_MINOR)
}

/// pip picks the wheel for this platform and follows the user's mirror and proxy settings. Only
/// the library in the wheel is used, so any Python version's wheel will do.
fn install_wheel(package: &str, folder: &Path) -> Result<PathBuf> {
    let output = Command::new("python3")
        .args([
            "-m",
            "pip",
            "install",
            "--quiet",
            "--no-deps",
            "--no-compile",
            "--only-binary=:all:",
        ])
        .args(["--disable-pip-version-check", "--python-version", "3.12", "--target", "."])
        .arg(format!("{package}=={VERSION}"))
        // `python -m` imports from the working folder, so that must not be the user's.
        .current_dir(folder)
        .stdin(Stdio::null())
        .output()
        .context("python3 did not start")?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}", complaint.trim().lines().last().unwrap_or("pip failed"));
    let prefix = format!("{DLL_PREFIX}onnxruntime.");
    (folder.join("onnxruntime/capi").read_dir()?.flatten())
        .find(|file| file.file_name().to_string_lossy().starts_with(&prefix))
        .map(|file| file.path())
        .context("the wheel holds no library")
}
