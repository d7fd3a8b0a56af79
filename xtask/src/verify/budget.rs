//! The dependency budget: third-party crates in each default graph, normal and build.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};

use super::Report;

const BUDGETS: [(&str, usize); 4] = [
    ("ozk-mask", 20),
    ("ozk-sign", 35),
    ("ozk-ratelimit", 20),
    ("ozk-pipeline", 85),
];
const WITHOUT_RUNTIME: [&str; 2] = ["ozk-mask", "ozk-sign"];

pub(super) fn run() -> Result<Report> {
    let mut report = Report::default();
    for (package, budget) in BUDGETS {
        let tree = cargo_tree(package)?;
        let crates = third_party(&tree);
        report.note(format_args!("{package} {}/{budget}", crates.len()));
        report.check(package, within(&crates, budget));
        if WITHOUT_RUNTIME.contains(&package) {
            report.check(package, has_no_runtime(&crates));
        }
    }
    Ok(report)
}

fn cargo_tree(package: &str) -> Result<String> {
    let output = crate::cargo()
        .args(["tree", "--package", package, "--edges", "normal,build"])
        .args(["--prefix", "none", "--color", "never"])
        .output()
        .context("cannot start cargo")?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "cargo tree failed: {complaint}");
    Ok(String::from_utf8(output.stdout)?)
}

/// Each name and version once.
type Crates<'a> = BTreeSet<(&'a str, &'a str)>;

fn third_party(tree: &str) -> Crates<'_> {
    tree.lines()
        .filter_map(|line| {
            let mut words = line.split(' ');
            words.next().zip(words.next())
        })
        .filter(|(name, _)| !name.starts_with("ozk-"))
        .collect()
}

fn within(crates: &Crates<'_>, budget: usize) -> Result<()> {
    let names: Vec<_> = crates.iter().map(|&(name, _)| name).collect();
    let (count, names) = (names.len(), names.join(" "));
    ensure!(
        count <= budget,
        "{count} crates, over the budget of {budget}: {names}"
    );
    Ok(())
}

fn has_no_runtime(crates: &Crates<'_>) -> Result<()> {
    ensure!(
        crates.iter().all(|&(name, _)| name != "tokio"),
        "depends on tokio"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const TREE: &str = "ozk-sign v0.1.0 (/a b/ozk-sign)\nsyn v2.0.1\ntokio v1.0.0\n\
                        syn v2.0.1 (*)\nsyn v3.0.0\nderive v1.0.0 (proc-macro)\n";

    #[test]
    fn each_version_counts_once_and_ours_not_at_all() {
        assert!(within(&third_party(TREE), 4).is_ok());
        assert!(within(&third_party(TREE), 3).is_err());
    }

    #[test]
    fn a_runtime_is_found() {
        assert!(has_no_runtime(&third_party(TREE)).is_err());
        assert!(has_no_runtime(&third_party("syn v2.0.1")).is_ok());
    }
}
