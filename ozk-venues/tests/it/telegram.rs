//! The `telegram` example, over loopback.

#[path = "../../examples/telegram.rs"]
#[expect(dead_code, reason = "its `main` is not run")]
mod example;

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use ozk_sim::Fault;
use ozk_venues::Outcome;

use crate::support::secs;
use example::TOKEN;

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn it_waits_as_the_body_says_repeats_no_message_and_hides_the_token() {
    let log = Log::default();
    let writer = log.clone();
    let subscriber = tracing_subscriber::fmt()
        .with_ansi(false)
        .with_max_level(tracing::Level::TRACE);
    let _logging =
        tracing::subscriber::set_default(subscriber.with_writer(move || writer.clone()).finish());
    let mock = example::mock();
    let server = mock.listen().await.unwrap();
    let bot = example::bot(&server.url(), TOKEN).unwrap();

    assert_eq!(
        example::send_message(&bot, "one")
            .await
            .unwrap()
            .attempt_count(),
        2
    );
    let lost = example::send_message(&bot, "two").await.unwrap_err();
    assert_eq!(
        (lost.outcome(), lost.is_transient()),
        (Outcome::Unknown, false)
    );
    let requests = mock.requests();
    assert_eq!(requests.len(), 3);
    assert!(requests[1].arrived() - requests[0].arrived() >= secs(1));

    let flood = ozk_sim::Reply::new(429).json(r#"{"parameters":{"retry_after":600}}"#);
    mock.script(requests[0].path(), [Fault::echo(400), Fault::reply(flood)]);
    let echoed = example::send_message(&bot, "three").await.unwrap_err();
    let flooded = example::send_message(&bot, "four").await.unwrap_err();
    assert_eq!(flooded.retry_after(), Some(secs(600)));

    let log = String::from_utf8(log.0.lock().unwrap().clone()).unwrap();
    assert!(log.contains("/sendMessage") && echoed.to_string().contains("/sendMessage"));
    let shown = format!("{log} {bot:?} {lost:?} {echoed:?}");
    assert!(!shown.contains("made-up-token"), "{shown}");
}
