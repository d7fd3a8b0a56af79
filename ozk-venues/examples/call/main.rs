//! Makes calls from the command line, to try a key or a config file.
//!
//! ```text
//! cargo run -p ozk-venues --all-features --example call -- \
//!     --config desk.toml --signed GET /fapi/v1/openOrders symbol=BTCUSDT
//! ```

mod arguments;
mod line;

use std::env;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::OnceLock;

use ozk_venues::config::Config;
use ozk_venues::http::Method;
use ozk_venues::{Idempotency, Masker, ParamStyle, Pipeline, RequestBuilder, json};
use tokio::task::JoinSet;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::arguments::Arguments;

/// The config file's masker, once that has been read.
static MASKER: OnceLock<Masker> = OnceLock::new();

// Calls run on a worker, so a reader that stalls our output makes none of them time out.
#[tokio::main(worker_threads = 1)]
async fn main() -> ExitCode {
    let arguments = Arguments::read();
    log_to_stderr();
    let (pipeline, style) = match open(&arguments) {
        Ok(opened) => opened,
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: {error}");
            return ExitCode::from(2);
        }
    };
    let exit_code = make_calls(&pipeline, style, &arguments).await;
    // Other processes on the same Redis learn of the last replies and pauses.
    if let Err(error) = pipeline.limiter().sync().await {
        tracing::warn!(%error, "the shared quota was not brought up to date");
    }
    exit_code
}

/// Every crate's output passes through the masker.
fn log_to_stderr() {
    let usual = Targets::new().with_default(Level::WARN);
    let wanted = env::var("RUST_LOG")
        .ok()
        .filter(|text| !text.trim().is_empty());
    let filter = wanted
        .map(|text| text.replace(' ', "").parse())
        .transpose()
        .unwrap_or_else(|error| {
            let _ = writeln!(io::stderr(), "warning: RUST_LOG is ignored: {error}");
            None
        });
    let masked_stderr = || {
        MASKER
            .get()
            .cloned()
            .unwrap_or_default()
            .writer(io::stderr())
    };
    let output = tracing_subscriber::fmt::layer()
        .with_ansi(false)
        .log_internal_errors(false)
        .with_writer(masked_stderr);
    tracing_subscriber::registry()
        .with(filter.unwrap_or(usual))
        .with(output)
        .init();
}

fn open(arguments: &Arguments) -> ozk_venues::Result<(Pipeline, ParamStyle)> {
    let config = Config::load(&arguments.config)?;
    MASKER.get_or_init(|| config.masker().clone());
    let style = config.param_style();
    Ok((config.build()?, style))
}

async fn make_calls(pipeline: &Pipeline, style: ParamStyle, arguments: &Arguments) -> ExitCode {
    let mut exit_code = ExitCode::SUCCESS;
    let mut to_start = arguments.count.get();
    let mut running = JoinSet::new();
    loop {
        while to_start > 0 && running.len() < arguments.concurrency() {
            running.spawn(request(pipeline, style, arguments).send_raw());
            to_start -= 1;
        }
        let Some(ended) = running.join_next().await else {
            return exit_code;
        };
        let result = ended.expect("a call does not panic");
        if line::failure(&result).is_some() {
            exit_code = ExitCode::FAILURE;
        }
        if writeln!(io::stdout(), "{}", line::describe(&result)).is_err() {
            // Nobody would learn what became of further calls. Those under way may finish.
            (to_start, exit_code) = (0, ExitCode::FAILURE);
        }
    }
}

fn request(pipeline: &Pipeline, style: ParamStyle, arguments: &Arguments) -> RequestBuilder {
    let mut request = pipeline.request(arguments.method.clone(), &arguments.path);
    if arguments.signed {
        request = request.signed();
    }
    if let Some(weight) = arguments.weight {
        request = request.weight(weight);
    }
    if arguments.idempotent {
        request = request.idempotency(Idempotency::Idempotent);
    }
    let has_body = matches!(arguments.method, Method::POST | Method::PUT | Method::PATCH);
    let parameters = arguments.parameters.iter();
    match style {
        ParamStyle::Json if has_body => {
            // Written by hand, to keep the order. Values stay text, so no price becomes a float.
            let members =
                parameters.map(|(name, value)| format!("{}:{}", json!(name), json!(value)));
            let body = format!("{{{}}}", members.collect::<Vec<_>>().join(","));
            request
                .header("content-type", "application/json")
                .body(body)
        }
        ParamStyle::Form if has_body => {
            parameters.fold(request, |it, (name, value)| it.form_param(name, value))
        }
        _ => parameters.fold(request, |it, (name, value)| it.param(name, value)),
    }
}
