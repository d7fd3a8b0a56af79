//! Signs an order with the signer alone, and sends it with reqwest to a simulated exchange.
//!
//! Retries, quota and masking are then up to you. reqwest also connects after the request was
//! stamped, so a slow handshake uses up the receive window.

use std::time::SystemTime;

use ozk_sign::{Decimal, Params, Payload, QuerySigner, Signer, Unsigned};
use reqwest::header::HeaderMap;
use reqwest::{Client, Method, redirect, retry};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (api_key, secret) = ("my-api-key", "my-api-secret");
    let venue = ozk_sim::Exchange::builder()
        .account(api_key, secret)
        .build();
    let server = venue.listen().await?;
    let host = server.address().to_string();

    let signer = QuerySigner::binance(api_key, secret);
    signer.check()?;
    // A redirect would take the key elsewhere, and a retry could place the order twice.
    let client = Client::builder()
        .redirect(redirect::Policy::none())
        .retry(retry::never())
        .no_proxy()
        .build()?;

    let query = Params::from([("symbol", "BTCUSDT"), ("side", "BUY"), ("type", "MARKET")]);
    let form = Params::new()
        .with("quantity", Decimal::new(1, 3))
        .with("newClientOrderId", "desk/1:a");
    let order = Unsigned::new(&Method::POST, &host, "/fapi/v1/order")
        .with_query(&query)
        .with_body(Payload::Form(&form));

    let mut headers = HeaderMap::new();
    let signed = signer.sign(&order, SystemTime::now().into(), &mut headers)?;

    // Send exactly these bytes. reqwest's own `query` and `form` would encode them again.
    let reply = client
        .post(format!("http://{host}{}", signed.target()))
        .headers(headers)
        .body(signed.body().cloned().unwrap_or_default())
        .send()
        .await
        // Its errors quote the URL, which can hold the signature.
        .map_err(reqwest::Error::without_url)?;
    println!("{}: {}", reply.status(), reply.text().await?);

    let orders = venue.orders();
    let ids: Vec<_> = orders.iter().map(|it| it.client_order_id()).collect();
    assert_eq!(ids, [Some("desk/1:a")]);
    Ok(())
}
