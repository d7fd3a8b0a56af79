//! Making one call, and printing its result in every way that a program could.

use std::collections::BTreeMap;
use std::time::Duration;

use ozk_pipeline::{
    Error, Idempotency, Pause, Pipeline, RequestBuilder, Response, Result, RetryPolicy,
};
use tokio::time::{sleep, timeout};

use crate::case::Caller;
use crate::peer::UNDER_TEST;
use crate::record::Record;

const MOMENT: Duration = Duration::from_millis(50);
/// Longer than any timeout can be.
const LONG_PAUSE: Duration = Duration::from_secs(31 * 24 * 3600);

/// The call's error, if it failed.
pub(crate) async fn walk(
    caller: Caller,
    request: RequestBuilder,
    pipeline: &Pipeline,
    record: &Record,
) -> Option<Error> {
    record.debug("a request", &request);
    let request = request.header(UNDER_TEST, "1");
    let resendable = |request: RequestBuilder| request.idempotency(Idempotency::Idempotent);
    let request = match caller {
        Caller::Retries => resendable(request).retry_policy(RetryPolicy::default()),
        Caller::Hedges => resendable(request).hedge_after(MOMENT),
        Caller::Cancels => request.cancel_on(sleep(MOMENT)),
        // Retrying has its own cases.
        _ => request.retry_policy(RetryPolicy::none()),
    };
    let result = async {
        if caller == Caller::FindsLimiterPaused {
            pipeline
                .limiter()
                .pause(&Pause::all().lasting(LONG_PAUSE))?;
        }
        let response = match caller {
            Caller::Streams => return stream(request, record).await,
            Caller::SendsRaw => request.send_raw().await?,
            Caller::Drops => match timeout(MOMENT, request.send()).await {
                Ok(result) => result?,
                Err(_) => return Ok(()),
            },
            _ => request.send().await?,
        };
        read(&response, record);
        Ok(())
    };
    result.await.inspect_err(|error| record.error(error)).err()
}

async fn stream(request: RequestBuilder, record: &Record) -> Result<()> {
    let mut response = request.send_streaming().await?;
    record.debug("a response", &response);
    while response.chunk().await?.is_some() {}
    Ok(())
}

fn read(response: &Response, record: &Record) {
    record.debug("a response", response);
    record.text("masked_text()", response.masked_text());
    // A decoder's error quotes the value, or the key, that it did not expect.
    let errors = [
        response.error().cloned(),
        response.json::<u64>().err(),
        response.json::<BTreeMap<String, u64>>().err(),
        response.json::<BTreeMap<bool, String>>().err(),
    ];
    for error in errors.iter().flatten() {
        record.error(error);
    }
}
