//! Finding ONNX Runtime's library, or fetching Microsoft's build of it.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use anyhow::{Context, Result};
use cleanse_base::error::ErrorKind;
use cleanse_base::settings::NliDevice;
use cleanse_onnx::has_cuda;
use itertools::Itertools;

use super::shelf::Shelf;
use super::{Store, variable};

/// A release of one of Microsoft's Python packages, which hold the library.
#[derive(Clone, Copy)]
struct Wheel {
    package: &'static str,
    version: &'static str,
}

// `scripts/package` reads the versions from the next two lines.
const CPU: Wheel = Wheel { package: "onnxruntime", version: "1.32.0" };
/// This is the last release for Intel Macs and for macOS 13.
const CPU_OLDER_MACS: Wheel = Wheel { package: "onnxruntime", version: "1.23.2" };
const CUDA_13: Wheel = Wheel { package: "onnxruntime-gpu", version: "1.32.0" };
/// This is the last release that is built for CUDA 12.
const CUDA_12: Wheel = Wheel { package: "onnxruntime-gpu", version: "1.26.0" };

/// `ort` is built to accept no release before this one.
const OLDEST_MINOR: u32 = 22;
const SYSTEM_FOLDERS: [&str; 6] = [
    "/usr/local/lib",
    "/opt/homebrew/lib",
    "/usr/lib",
    "/usr/lib64",
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib/aarch64-linux-gnu",
];

/// The Python package sets this to the library of the wheel that it depends on.
pub static INSTALLED_RUNTIME: OnceLock<PathBuf> = OnceLock::new();

impl Store<'_> {
    /// Gives the library that would be used, if there is one.
    pub fn find_runtime(&self) -> Option<PathBuf> {
        let beside_binary = cleanse_base::own_file().map(|file| file.with_file_name(file_name()));
        let fetched =
            self.wheels().iter().map(|&wheel| self.wheel_shelf(wheel).folder().join(file_name()));
        let in_system = SYSTEM_FOLDERS.iter().map(|folder| Path::new(folder).join(file_name()));
        let mut found =
            (INSTALLED_RUNTIME.get().cloned().into_iter().chain(beside_binary).chain(fetched))
                .chain(in_system.filter(|path| is_recent(path)))
                .filter(|path| {
                    !self.wants_cuda() || path.with_file_name(provider("cuda")).exists()
                });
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
        for &wheel in self.wheels() {
            if let Some(library) = self.fetch_wheel(wheel)? {
                return Ok(library);
            }
        }
        let named = |wheel: &Wheel| format!("{} {}", wheel.package, wheel.version);
        let wheels = self.wheels().iter().map(named).join(" or ");
        let newer_system = "use macOS 13 or later, or Linux with glibc 2.28 or later";
        let advice = if self.wants_cuda() { "set --nli-device cpu" } else { newer_system };
        Err(cannot_fetch(&format!("pip finds no {wheels} for this system"), advice))
    }

    /// Gives `None` if the wheel is not published for this system.
    fn fetch_wheel(&self, wheel: Wheel) -> Result<Option<PathBuf>> {
        let shelf = self.wheel_shelf(wheel);
        let (target, locked) = (shelf.folder().join(file_name()), shelf.lock()?);
        if !target.exists() {
            let (version, size) = (wheel.version, if self.wants_cuda() { 250 } else { 25 });
            tracing::info!("Downloading ONNX Runtime {version} (about {size} MB) with pip");
            locked.drop_downloads()?;
            let Some(library) = wheel.install(&locked.downloads()?)? else {
                return locked.tidy().map(|()| None);
            };
            // The library comes last, since it marks the folder as whole.
            for name in ["shared", "cuda"].map(provider).iter().filter(|_| self.wants_cuda()) {
                fs::rename(library.with_file_name(name), target.with_file_name(name))?;
            }
            locked.make(&target, |draft| Ok(fs::rename(library, draft)?))?;
        }
        locked.tidy()?;
        Ok(Some(target))
    }

    fn wants_cuda(&self) -> bool {
        self.settings.engine.wanted_nli_device() == NliDevice::Cuda
    }

    /// Lists the wheels that would do, with the best first.
    fn wheels(&self) -> &'static [Wheel] {
        if !self.wants_cuda() {
            return &[CPU, CPU_OLDER_MACS];
        }
        if !has_cuda(13) && has_cuda(12) { &[CUDA_12] } else { &[CUDA_13] }
    }

    fn wheel_shelf(&self, wheel: Wheel) -> Shelf {
        Shelf::at(self.home.join(format!("{}-{}", wheel.package, wheel.version)))
    }
}

impl Wheel {
    /// Gives the library, or `None` if the wheel is not published for this system. pip picks the
    /// file for this platform, and follows the user's mirror and proxy settings.
    fn install(self, folder: &Path) -> Result<Option<PathBuf>> {
        let install_pip = "install Python 3 with pip";
        let output = Command::new("python3")
            .args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check"])
            .args(["--no-deps", "--no-compile", "--only-binary=:all:", "--target", "."])
            // Only the library is used, so any Python's wheel will do. An older pip would still
            // hold the wheel's requirement against the Python that runs it.
            .args(["--python-version", "3.12", "--ignore-requires-python"])
            .arg(format!("{}=={}", self.package, self.version))
            // Both settings are meant for real installs, and would make pip refuse this one.
            .envs([("PIP_USER", "0"), ("PIP_REQUIRE_VIRTUALENV", "0")])
            // `python -m` imports from the working folder, so that must not be the user's.
            .current_dir(folder)
            .stdin(Stdio::null())
            .output()
            .map_err(|error| {
                cannot_fetch(&format!("python3 did not start: {error}"), install_pip)
            })?;
        if output.status.success() {
            return library_in(folder).map(Some);
        }
        let complaint = String::from_utf8_lossy(&output.stderr);
        let last_line = complaint.trim().lines().last().unwrap_or("pip failed");
        let check_network = "check the network and pip's index and proxy settings";
        if complaint.contains("No module named pip") {
            Err(cannot_fetch(last_line, install_pip))
        } else if complaint.contains("(from versions: none)") {
            // pip says this both when its index is out of reach and when no release fits.
            Err(cannot_fetch(&format!("pip finds no release of {}", self.package), check_network))
        } else if complaint.contains("(from versions: ") {
            Ok(None)
        } else {
            Err(cannot_fetch(last_line, check_network))
        }
    }
}

fn cannot_fetch(cause: &str, advice: &str) -> anyhow::Error {
    ErrorKind::Io.error(format!(
        "cannot fetch ONNX Runtime: {cause}\n  {advice}, or set ORT_DYLIB_PATH to a {} of version \
         1.{OLDEST_MINOR} or later",
        file_name()
    ))
}

fn library_in(installed: &Path) -> Result<PathBuf> {
    let prefix = format!("{DLL_PREFIX}onnxruntime.");
    (installed.join("onnxruntime/capi").read_dir()?.flatten())
        .find(|file| file.file_name().to_string_lossy().starts_with(&prefix))
        .map(|file| file.path())
        .context("ONNX Runtime's wheel holds no library")
}

fn file_name() -> String {
    format!("{DLL_PREFIX}onnxruntime{DLL_SUFFIX}")
}

/// Names a part that the library loads from its own folder.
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
