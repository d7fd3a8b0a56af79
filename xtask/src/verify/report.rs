//! What a suite found, and the table that shows it.

use std::fmt::Display;

use anyhow::{Error, Result};

#[derive(Default)]
pub(super) struct Report {
    passed: usize,
    failures: Vec<String>,
    notes: Vec<String>,
}

impl Report {
    pub(super) fn not_run(error: Error) -> Self {
        let mut report = Self::default();
        report.check("could not run", Err(error));
        report
    }

    /// Records one check. A failure is printed under the table, with its causes.
    pub(super) fn check(&mut self, name: impl Display, result: Result<()>) {
        match result {
            Ok(()) => self.passed += 1,
            Err(error) => self.failures.push(format!("{name}: {error:#}")),
        }
    }

    /// Adds a few words to the suite's row.
    pub(super) fn note(&mut self, note: impl Display) {
        self.notes.push(note.to_string());
    }

    /// A suite that checked nothing has not passed.
    pub(super) fn is_pass(&self) -> bool {
        self.passed > 0 && self.failures.is_empty()
    }
}

pub(super) fn print_table(reports: &[(&str, Report)]) {
    let width = reports
        .iter()
        .map(|(name, _)| name.len())
        .max()
        .unwrap_or(0);
    println!("{:width$}  result  passed  failed  notes", "suite");
    for (name, report) in reports {
        let result = if report.is_pass() { "pass" } else { "FAIL" };
        let (passed, failed) = (report.passed, report.failures.len());
        let notes = report.notes.join(", ");
        println!("{name:width$}  {result:6}  {passed:6}  {failed:6}  {notes}");
    }
    for (name, report) in reports {
        for failure in &report.failures {
            println!("\nFAIL {name}: {failure}");
        }
    }
}
