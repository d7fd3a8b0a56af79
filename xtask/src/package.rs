//! `cargo xtask package`: packages the crates, and runs the quickstart as a user would get it.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::workspace::{libraries, step};
use crate::{cargo, root};

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(crate) fn run() -> Result<()> {
    step("package --workspace --exclude xtask --allow-dirty")?;
    let outside = ozk_testbed::tempdir()?;

    println!("\n==> the quickstart, from the packaged crates");
    let mut patches = String::from("[patch.crates-io]\n");
    for library in libraries()? {
        let folder = format!("{}-{VERSION}", library.name);
        let archive = root().join(format!("target/package/{folder}.crate"));
        succeed(
            Command::new("tar")
                .arg("xf")
                .arg(archive)
                .current_dir(&outside),
        )?;
        patches += &format!("{} = {{ path = '../{folder}' }}\n", library.name);
    }
    let source = format!("version = '{VERSION}'");
    quickstart(&outside.path().join("packaged"), &source, &patches)?;

    println!("\n==> the quickstart, from the last commit by its git URL");
    let source = format!("git = 'file://{}'", root().display());
    quickstart(&outside.path().join("git"), &source, "")
}

/// Pastes the example into a new project, with the dependencies that its first lines name.
fn quickstart(project: &Path, source: &str, patches: &str) -> Result<()> {
    let manifest = format!(
        "[package]
         name = 'quickstart'
         edition = '2024'
         [dependencies]
         ozk-pipeline = {{ {source} }}
         ozk-sim = {{ {source} }}
         tokio = {{ version = '1', features = ['macros', 'rt'] }}
         tracing-subscriber = '0.3'
         {patches}"
    );
    fs::create_dir_all(project.join("src"))?;
    fs::write(project.join("Cargo.toml"), manifest)?;
    let example = root().join("ozk-pipeline/examples/quickstart.rs");
    fs::copy(example, project.join("src/main.rs"))?;
    let mut run = cargo();
    run.args(["run", "--quiet", "--target-dir"])
        .arg(root().join("target/outside"));
    succeed(run.current_dir(project))
}

fn succeed(command: &mut Command) -> Result<()> {
    let status = command
        .status()
        .with_context(|| format!("{command:?} did not start"))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(())
}
