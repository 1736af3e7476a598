//! Gathers llama.cpp's shared libraries, which the wheel holds beside the module.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let folder_in = |variable| env::var_os(variable).map(PathBuf::from);
    match env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("linux") => println!("cargo:rustc-link-arg=-Wl,-rpath,$ORIGIN"),
        Ok("macos") => {
            println!("cargo:rustc-link-arg=-Wl,-rpath,@loader_path,-undefined,dynamic_lookup")
        }
        _ => {}
    }
    let Some((backends, out)) = folder_in("DEP_LLAMA_BACKENDS_DIR").zip(folder_in("OUT_DIR"))
    else {
        return Ok(());
    };
    for folder in ["backends", "lib", "lib64", "bin"].map(|name| backends.with_file_name(name)) {
        for file in folder.read_dir().into_iter().flatten().flatten() {
            if file
                .path()
                .extension()
                .is_some_and(|ending| ["so", "dylib", "dll"].iter().any(|known| ending == *known))
            {
                fs::copy(file.path(), out.join(file.file_name()))?;
            }
        }
    }
    Ok(())
}
