//! An API with no preset, in the style of Telegram's bots: the token is in the path, the wait
//! after a 429 is in the body, and a GET sends a message, so it must not be repeated.
//!
//! `cargo run -p ozk-venues --example telegram` talks to a mock on loopback.

use std::time::Duration;

use ozk_sim::{Exchange, Fault};
use ozk_venues::serde_json::{self, Value};
use ozk_venues::{Bucket, Idempotency, Limiter, Pipeline, Reply, Response, Result, Verdict};

pub(crate) const TOKEN: &str = "123456789:made-up-token-of-the-example";

pub(crate) fn bot(server: &str, token: &str) -> Result<Pipeline> {
    Pipeline::builder(format!("{server}/bot{token}"))
        .known_secret(token)
        .limiter(Limiter::new([Bucket::new(
            "messages",
            30,
            Duration::from_secs(1),
        )])?)
        .classifier(classify)
        .build()
}

fn classify(reply: &Reply<'_>) -> Verdict {
    let verdict = Verdict::from_status(reply.status());
    let body: Value = serde_json::from_slice(reply.body()).unwrap_or_default();
    match body["parameters"]["retry_after"].as_u64() {
        Some(seconds) => verdict.retry_after(Duration::from_secs(seconds)),
        None => verdict,
    }
}

pub(crate) async fn send_message(bot: &Pipeline, text: &str) -> Result<Response> {
    let request = bot
        .get("/sendMessage")
        .param("chat_id", 42)
        .param("text", text);
    // Tried again after a 429, but never once it may have been delivered.
    request
        .idempotency(Idempotency::ResendIfNotExecuted)
        .send()
        .await
}

/// Asks for a second's wait, delivers a message, and then delivers one and loses the reply.
pub(crate) fn mock() -> Exchange {
    let flood = r#"{"ok":false,"error_code":429,"parameters":{"retry_after":1}}"#;
    let flood = Fault::reply(ozk_sim::Reply::new(429).json(flood));
    let (mock, path) = (
        Exchange::builder().build(),
        format!("/bot{TOKEN}/sendMessage"),
    );
    mock.route(&path, |_| ozk_sim::Reply::new(200).json(r#"{"ok":true}"#));
    mock.script(path, [flood, Fault::none(), Fault::lost_reply()]);
    mock
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let log = tracing_subscriber::fmt()
        .with_ansi(false)
        .with_max_level(tracing::Level::DEBUG);
    log.with_writer(std::io::stderr).init();
    let mock = mock();
    let server = mock.listen().await?;
    let bot = bot(&server.url(), TOKEN)?;

    for text in ["filled 0.002 BTC", "filled 0.003 BTC"] {
        match send_message(&bot, text).await {
            Ok(reply) => println!("delivered at attempt {}", reply.attempt_count()),
            Err(error) if error.may_have_executed() => println!("perhaps delivered: {error}"),
            Err(error) => println!("not delivered: {error}"),
        }
    }
    Ok(())
}
