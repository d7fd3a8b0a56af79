//! Any config file opens and builds or gives an error, and no secret is in an error or a `Debug`.
//!
//! `@@` in the input stands for a secret pasted there. Variables and files are made up, so
//! nothing is read from the machine and nothing is connected to.

#![no_main]

use std::io;
use std::path::Path;

use ozk_venues::config::{Config, Source};

/// What every variable and file holds.
const STORED: &str = "Zk9xW2p7Lr4Tn8Vb1Hs6Yd3Gm5Qc0Ja2";
const PASTED: &str = "pX7sD2fJ9kL4mK3vQ9xT2bL7wZ5nR8cY";

fn read(source: Source<'_>) -> io::Result<Vec<u8>> {
    match source {
        Source::Env("URL") => Ok(format!("http://desk:{STORED}@127.0.0.1:1").into()),
        Source::Env("EMPTY") => Ok(Vec::new()),
        Source::Env(name) if name.len() < 8 => Ok(STORED.into()),
        Source::File(path) if path == Path::new("key.pem") => Ok(STORED.into()),
        _ => Err(io::ErrorKind::NotFound.into()),
    }
}

libfuzzer_sys::fuzz_target!(
    init: {
        // `proxy_from_env` would read it.
        for (name, _) in std::env::vars_os() {
            // SAFETY: libFuzzer has started no other thread yet.
            unsafe { std::env::remove_var(name) };
        }
    },
    |data: &[u8]| {
        let file = match str::from_utf8(data) {
            Ok(text) => text.replace("@@", PASTED).into_bytes(),
            Err(_) => data.to_vec(),
        };
        // For `https`, a build would read the platform's roots.
        let build = |config: Config| config.into_pipeline_builder()?.base_url("http://127.0.0.1:1").build();
        match Config::parse(file, read).and_then(build) {
            Ok(pipeline) => assert!(!format!("{pipeline:?}").contains(STORED)),
            Err(error) => {
                let shown = format!("{error} {error:?}");
                assert!(!shown.contains(STORED), "{shown}");
                // A bucket's name is public: logs and metrics have it too.
                assert!(!shown.contains(PASTED) || shown.contains("bucket `"), "{shown}");
            }
        }
    }
);
