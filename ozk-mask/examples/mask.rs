//! Masks standard input to standard output as log text.
//!
//! `OZK_SECRETS` holds known secrets, one a line. A PEM block counts as one secret.
//! If any is refused, nothing is written, since that secret would show.

use std::env::{self, VarError};
use std::error::Error;
use std::io;
use std::process::ExitCode;

use ozk_mask::Masker;

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("mask: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<(), Box<dyn Error>> {
    let masker = Masker::new();
    match env::var("OZK_SECRETS") {
        Ok(list) => register_lines(&masker, &list)?,
        Err(VarError::NotPresent) => {}
        // This error's own message would quote the secrets.
        Err(VarError::NotUnicode(_)) => return Err("OZK_SECRETS is not UTF-8".into()),
    }

    let mut masked = masker.writer(io::stdout().lock());
    match io::copy(&mut io::stdin().lock(), &mut masked).and_then(|_| masked.finish()) {
        // A reader such as `head` has seen enough.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => Ok(result?),
    }
}

pub(crate) fn register_lines(masker: &Masker, list: &str) -> Result<(), String> {
    let list = list.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let mut lines = (1..).zip(list.split(['\n', '\r']).map(str::trim));
    while let Some((number, line)) = lines.next() {
        let mut secret = line.to_owned();
        if line.starts_with("-----BEGIN ") && !line.contains("-----END ") {
            let mut rest = lines.clone().map(|(_, line)| line);
            let end = rest.position(|line| line.starts_with("-----END "));
            for (_, line) in lines.by_ref().take(end.map_or(0, |end| end + 1)) {
                secret.extend(["\n", line]);
            }
        }
        if !secret.is_empty() {
            let refused =
                |e: ozk_mask::Error| format!("OZK_SECRETS, line {number}: {}", e.message());
            masker.register(secret).map_err(refused)?;
        }
    }
    Ok(())
}
