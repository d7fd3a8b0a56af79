//! The check goes red where it must, and touches nothing that the pipeline shares.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ozk_canary::Canary;
use ozk_pipeline::http::HeaderMap;
use ozk_pipeline::sign::{Signed, Signer, Stamp, Unsigned};
use ozk_pipeline::{
    BoxFuture, Bucket, Call, Error, Hook, Limiter, Pipeline, PipelineBuilder, QuerySigner,
    Response, Result, Secret, Token,
};

const TOKEN: &str = "7301946628:AAGk2vXq9Tz0LmWb4RcY";

fn builder() -> PipelineBuilder {
    Pipeline::builder("http://127.0.0.1:9")
}

fn token_in_path(builder: PipelineBuilder) -> Canary<'static> {
    Canary::new(builder)
        .secret("the token", TOKEN)
        .request(|chat| chat.get(format!("/bot{TOKEN}/getMe")))
}

fn failure(canary: Canary<'_>) -> String {
    let failure = canary.check().unwrap_err().to_string();
    assert!(!failure.contains(&TOKEN[11..]), "{failure}");
    failure
}

#[test]
fn an_unregistered_token_is_found_in_every_kind_of_place() {
    let failure = failure(token_in_path(builder()));
    for place in [
        "the log field `url.full`",
        "the log field `body`",
        "the log field `cause`",
        "the span field `url.full`",
        "the Display of an error",
        "the Debug of an error",
        "the source() of an error",
        "the Debug of a request",
        "the Debug of an attempt",
        "the Debug of a response",
        "masked_text()",
    ] {
        let line = format!("the token showed in {place}");
        assert!(failure.contains(&line), "{line}: {failure}");
    }
}

#[tokio::test]
async fn a_registered_token_passes_even_inside_a_runtime() {
    token_in_path(builder().known_secret(TOKEN))
        .check()
        .unwrap();
}

#[test]
fn a_check_that_proves_nothing_fails() {
    let canary = || Canary::new(builder().known_secret(TOKEN));
    let with_token = || canary().secret("the token", TOKEN);
    let leaves_base = |chat: &Pipeline| chat.get(format!("/../{TOKEN}"));
    for (canary, reason) in [
        (with_token(), "there is no request"),
        (canary().request(|chat| chat.get("/")), "there is no secret"),
        (
            with_token().request(|chat| chat.get("/")),
            "no request carried the token",
        ),
        (
            with_token().request(leaves_base),
            "request 1 never left: http.request.invalid",
        ),
        (with_token().request(leaves_base), "logged nothing"),
        (canary().secret("the pin", " 1 "), "the pin is too short"),
        (
            token_in_path(builder().base_url(TOKEN)),
            "could not run: http.options.invalid",
        ),
    ] {
        let failure = failure(canary);
        assert!(failure.contains(reason), "{reason}: {failure}");
    }
}

#[test]
fn a_hook_that_logs_the_signature_of_a_signer_of_your_own_is_found() {
    #[derive(Debug)]
    struct Fixed;
    impl Signer for Fixed {
        fn sign(
            &self,
            request: &Unsigned<'_>,
            _: Stamp,
            headers: &mut HeaderMap,
        ) -> Result<Signed> {
            Signed::unchanged(request, "5f0c9e21d7b34a68", headers)
        }
        fn secrets(&self) -> Vec<Secret> {
            vec![TOKEN.into()]
        }
    }
    struct Careless;
    impl Hook for Careless {
        fn after_attempt(&self, _: &Call, result: Result<&Response, &Error>) {
            tracing::trace!(raw = result.ok().and_then(|response| response.text().ok()));
        }
    }
    let canary = |builder| Canary::new(builder).request(|venue| venue.get("/").signed());
    canary(builder().signer(Fixed)).check().unwrap();
    let failure = failure(canary(builder().signer(Fixed).hook(Careless)));
    assert!(failure.contains("a signature showed in the log field `raw`"));
    assert!(failure.contains("a secret of the signer showed in the log field `raw`"));
}

#[tokio::test]
async fn the_limiter_the_token_source_and_the_connector_are_left_alone() {
    let limiter = Limiter::new([Bucket::new("orders", 1, Duration::from_secs(60))]).unwrap();
    let uses = Arc::new(AtomicU32::new(0));
    let (fetches, connects) = (uses.clone(), uses.clone());
    let builder = builder()
        .limiter(limiter.clone())
        .bearer(move || {
            fetches.fetch_add(1, Relaxed);
            async { Ok(Token::new(TOKEN, Duration::from_secs(60))) }
        })
        .connector(move || {
            connects.fetch_add(1, Relaxed);
            async { Ok(tokio::io::empty()) }
        });
    let canary = Canary::new(builder).request(|venue| venue.post("/order").cost("orders", 1));
    canary.check().unwrap();

    assert_eq!(uses.load(Relaxed), 0);
    assert_eq!(limiter.snapshot().paused_for(), None);
    assert_eq!(limiter.snapshot().buckets()[0].used(), 0);
}

#[test]
fn every_failure_path_is_reached() {
    #[derive(Default)]
    struct Codes(Mutex<Vec<String>>);
    impl Hook for Codes {
        fn after_attempt(&self, _: &Call, result: Result<&Response, &Error>) {
            let code = result.err().map_or("ok", Error::code);
            self.0.lock().unwrap().push(code.to_owned());
        }
    }
    let codes = Arc::new(Codes::default());
    let signer = QuerySigner::binance("Kq81mZp3Xw7vB2nT", "Sd49hLc6Yr0fG5jU");
    let canary = Canary::new(builder().signer(signer).hook(codes.clone()));
    canary
        .request(|venue| venue.post("/order").signed())
        .check()
        .unwrap();

    let mut seen = codes.0.lock().unwrap().clone();
    // Three attempts in each of three encodings, though a POST is not retried by default.
    assert_eq!(seen.iter().filter(|code| code.ends_with("503")).count(), 9);
    seen.sort();
    seen.dedup();
    let expected = "http.attempt_timeout http.cancelled http.network \
        http.network.stale_connection http.rate_limit.timeout http.response.too_large \
        http.status.302 http.status.400 http.status.401 http.status.409 http.status.418 \
        http.status.429 http.status.500 http.status.503 http.timeout ok";
    assert_eq!(seen.join(" "), expected);
}

#[test]
fn a_request_that_a_hook_makes_does_not_pass_for_yours() {
    struct LogsIn;
    impl Hook for LogsIn {
        fn before_call<'a>(&'a self, call: &'a mut Call) -> BoxFuture<'a, Result<()>> {
            Box::pin(async move {
                if call.path() != "/login" {
                    call.pipeline().post("/login").send().await?;
                }
                Ok(())
            })
        }
    }
    let failure = failure(token_in_path(builder().known_secret(TOKEN).hook(LogsIn)));
    assert!(
        failure.contains("request 1 never left: http.status.404"),
        "{failure}"
    );
}
