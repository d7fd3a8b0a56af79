//! The canary check on a config file.

use std::cell::RefCell;
use std::path::Path;
use std::{env, fs, io};

use anyhow::Result;
use ozk_canary::Canary;
use ozk_venues::config::{Config, Source};
use percent_encoding::percent_decode_str;

use super::keys::{API_KEY, PASSPHRASE};
use super::{ESCAPED_SECRET, MARK, SECRET, is_clean, is_red};
use crate::verify::Report;

/// It passes for a private path wherever a signer cares.
const PATH: &str = "/0/private/canary";

/// A user's own file.
pub(in crate::verify) fn run_file(path: &Path) -> Result<Report> {
    // For its errors, which name the file, and its limits on size.
    let _ = Config::load(path)?;
    let folder = path.parent().unwrap_or(Path::new(""));
    let read = |source: Source<'_>| match source {
        Source::Env(name) => env::var(name).map(Vec::from).map_err(io::Error::other),
        Source::File(file) => fs::read(folder.join(file)),
        _ => Err(io::ErrorKind::Unsupported.into()),
    };
    let mut report = Report::default();
    report.check(path.display(), check_file(&fs::read(path)?, read));
    report.note("nothing was sent");
    Ok(report)
}

/// A file with a secret of each kind.
pub(super) fn check(report: &mut Report) {
    let file = br#"
        venue = "okx"
        base_url = "http://127.0.0.1:9"
        proxy = { env = "PROXY_URL" }
        known_secrets = [{ env = "BOT_TOKEN" }]
        headers = { x-desk = { env = "DESK" } }
        redis = { url = { env = "REDIS_URL" } }
        [credentials]
        api_key = { env = "API_KEY" }
        secret = { file = "secret.txt" }
        passphrase = { env = "PASSPHRASE" }
    "#;
    let with_desk = |desk: &'static str| {
        move |source: Source<'_>| {
            Ok(Vec::from(match source {
                Source::Env("PROXY_URL") => format!("http://desk:p{ESCAPED_SECRET}@127.0.0.1:9"),
                Source::Env("REDIS_URL") => format!("redis://:r{ESCAPED_SECRET}@127.0.0.1:9"),
                Source::Env("BOT_TOKEN") => format!("7301946628:{MARK}"),
                Source::Env("DESK") => desk.to_owned(),
                Source::Env("API_KEY") => API_KEY.to_owned(),
                Source::Env("PASSPHRASE") => PASSPHRASE.to_owned(),
                _ => format!("\u{feff}s{SECRET}\r\n"),
            }))
        }
    };
    let read = with_desk("Bearer Vn3Jw8Ue5Ck1Ra7Z");
    let debug = Config::parse(file, read).map(|config| format!("{config:?}"));
    report.check(
        "Debug of a config",
        debug.map_err(Into::into).and_then(|text| is_clean(&text)),
    );
    report.check("config file", check_file(file, read));
    let too_short = is_red(check_file(file, with_desk("Vn3Jw8U")), "`DESK` showed in");
    report.check("counter-proof: config file", too_short);
}

/// Seeks all that the file points to, whether or not its reader took it for a secret.
fn check_file(file: &[u8], read: impl Fn(Source<'_>) -> io::Result<Vec<u8>>) -> Result<()> {
    let secrets = RefCell::new(Vec::new());
    let config = Config::parse(file, |source| {
        let bytes = read(source)?;
        let secret = secret_in(&String::from_utf8_lossy(&bytes));
        secrets
            .borrow_mut()
            .extend(secret.map(|secret| (format!("{source:?}"), secret)));
        Ok(bytes)
    })?;
    let builder = config.into_pipeline_builder()?;
    let can_sign = builder.clone().build()?.signer().is_some();

    let mut canary = Canary::new(builder).request(|peer| peer.get(PATH));
    if can_sign {
        canary = canary.request(|peer| peer.post(PATH).signed());
    }
    for (name, secret) in secrets.into_inner() {
        canary = canary.unsent_secret(&name, secret);
    }
    Ok(canary.check()?)
}

/// A PEM block is a certificate, or a key that its signer declares. Of a URL, the login counts.
fn secret_in(text: &str) -> Option<String> {
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.contains("-----BEGIN") {
        return None;
    }
    let Some((_, address)) = text.split_once("://") else {
        return Some(text.to_owned());
    };
    let (login, _) = address.rsplit_once('@')?;
    let password = match login.split_once(':') {
        Some((user, "")) => user,
        Some((_, password)) => password,
        None => login,
    };
    Some(
        percent_decode_str(password)
            .decode_utf8_lossy()
            .into_owned(),
    )
}
