//! Golden vectors: published signatures, reproduced through ozk-sign's public API.

mod counter_proofs;
mod file;
mod scheme;
mod steps;
#[cfg(test)]
mod tests;

use std::path::Path;

use anyhow::{Context, Result};

use self::file::VectorFile;
use super::Report;

const OUR_FILE: &str = "vectors/signing.json";

pub(super) fn run() -> Result<Report> {
    let file = read(&crate::root().join(OUR_FILE))?;
    let mut report = check_all(&file);
    for (name, proof) in counter_proofs::ALL {
        report.check(name, proof(&file));
    }
    report.note(format_args!("{} counter-proofs", counter_proofs::ALL.len()));
    Ok(report)
}

pub(super) fn run_file(path: &Path) -> Result<Report> {
    Ok(check_all(&read(path)?))
}

fn read(path: &Path) -> Result<VectorFile> {
    VectorFile::read(path).with_context(|| path.display().to_string())
}

fn check_all(file: &VectorFile) -> Report {
    let mut report = Report::default();
    for (name, vector) in file.vectors() {
        report.check(name, vector.and_then(|vector| steps::check(&vector, file)));
    }
    report.note(format_args!("{} vectors", file.len()));
    report
}
