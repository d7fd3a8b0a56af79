//! `cargo xtask ci`: every check, the quickest first.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::cargo;

/// Packages outside the workspace, which have dependencies that nothing else needs.
const OUTSIDERS: &[&str] = &["fuzz/Cargo.toml"];

pub(crate) fn run() -> Result<()> {
    step("fmt --all --check")?;
    step("clippy --locked --workspace --all-targets --all-features -- -D warnings")?;
    for manifest in OUTSIDERS {
        step(&format!("fmt --manifest-path {manifest} --check"))?;
        step(&format!(
            "clippy --manifest-path {manifest} --target-dir target --all-targets -- -D warnings"
        ))?;
    }
    for package in libraries()? {
        let features = package.features.keys().filter(|name| *name != "default");
        let alone = features.map(|feature| format!(" --features {feature}"));
        for features in std::iter::once(String::new()).chain(alone) {
            let name = &package.name;
            step(&format!(
                "clippy --package {name} --no-default-features{features} -- -D warnings"
            ))?;
        }
    }
    step("test --workspace --all-features")?;
    step("doc --workspace --exclude xtask --all-features --no-deps")?;
    step("run --example quickstart")?;
    step("xtask verify")?;
    step("xtask simulate")?;
    println!("\nEvery check passed.");
    Ok(())
}

fn step(arguments: &str) -> Result<()> {
    println!("\n==> cargo {arguments}");
    let started = Instant::now();
    let status = cargo()
        .args(arguments.split(' '))
        .env("RUSTDOCFLAGS", "-D warnings")
        .status()
        .context("cargo did not start")?;
    ensure!(status.success(), "`cargo {arguments}` failed");
    println!("    ok, in {:.0?}", started.elapsed());
    Ok(())
}

#[derive(Deserialize)]
struct Package {
    name: String,
    features: BTreeMap<String, Vec<String>>,
    /// An empty list means that it is not published.
    publish: Option<Vec<String>>,
}

/// The crates that users depend on.
fn libraries() -> Result<Vec<Package>> {
    #[derive(Deserialize)]
    struct Metadata {
        packages: Vec<Package>,
    }
    let output = cargo()
        .args(["metadata", "--no-deps", "--format-version", "1"])
        .output()?;
    ensure!(output.status.success(), "`cargo metadata` failed");
    let mut metadata: Metadata = serde_json::from_slice(&output.stdout)?;
    metadata
        .packages
        .retain(|package| package.publish.is_none());
    Ok(metadata.packages)
}
