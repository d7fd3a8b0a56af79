//! ozk and its peers, each set up to send the order as cheaply as it can.

use std::time::{Instant, SystemTime};

use anyhow::{Result, ensure};
use governor::DefaultDirectRateLimiter;
use http::{Extensions, HeaderName, HeaderValue, Uri};
use http_body_util::{BodyExt, Empty};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use ozk_pipeline::{Bytes, HttpTransport, Pipeline};
use reqwest::{Certificate, Request, Response, Url, redirect};
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware, Middleware, Next};
use reqwest_retry::{RetryTransientMiddleware, policies::ExponentialBackoff};
use reqwest_tracing::{SpanBackendWithUrl, TracingMiddleware};

use crate::order::{self, API_KEY, KEY_HEADER, PATH};
use crate::server::Server;

const KEY: (HeaderName, HeaderValue) = (
    HeaderName::from_static(KEY_HEADER),
    HeaderValue::from_static(API_KEY),
);

/// The bare peers hold a URL that is signed and parsed already. No peer has a timeout.
pub enum Client {
    Ozk(Pipeline),
    HyperUtil(Box<legacy::Client<HttpConnector, Empty<Bytes>>>, Uri),
    Reqwest(reqwest::Client, Url),
    ReqwestStack(ClientWithMiddleware, Url),
}

impl Client {
    pub fn ozk(server: &Server) -> Result<Self> {
        let mut connections = HttpTransport::builder().max_connections(1000);
        if let Some(pem) = &server.ca_pem {
            connections = connections.extra_ca(pem);
        }
        let pipeline = Pipeline::builder(&server.url)
            .signer(order::signer())
            .limiter(order::limiter()?)
            .connections(|_| connections);
        Ok(Self::Ozk(pipeline.build()?))
    }

    pub fn hyper_util(server: &Server) -> Result<Self> {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        let client = legacy::Client::builder(TokioExecutor::new()).build(connector);
        Ok(Self::HyperUtil(
            Box::new(client),
            signed_url(server)?.parse()?,
        ))
    }

    pub fn reqwest(server: &Server) -> Result<Self> {
        Ok(Self::Reqwest(
            reqwest_client(server)?,
            signed_url(server)?.parse()?,
        ))
    }

    pub fn reqwest_stack(server: &Server) -> Result<Self> {
        let backoff = ExponentialBackoff::builder().build_with_max_retries(2);
        let client = ClientBuilder::new(reqwest_client(server)?)
            .with(RetryTransientMiddleware::new_with_policy(backoff))
            .with(LimitSignLog(order::governors()))
            .with(TracingMiddleware::<SpanBackendWithUrl>::new());
        Ok(Self::ReqwestStack(
            client.build(),
            format!("{}{PATH}", server.url).parse()?,
        ))
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Ozk(..) => "ozk",
            Self::HyperUtil(..) => "hyper-util",
            Self::Reqwest(..) => "reqwest",
            Self::ReqwestStack(..) => "reqwest-stack",
        }
    }

    /// Sends the order, and returns the whole body of a reply that must be a 200.
    pub async fn order(&self) -> Result<Bytes> {
        let (name, value) = KEY;
        let (status, body) = match self {
            Self::Ozk(pipeline) => {
                let [symbol, side, kind, in_force, quantity, price, id] = order::params();
                let response = pipeline
                    .post(PATH)
                    .param(symbol.0, symbol.1)
                    .param(side.0, side.1)
                    .param(kind.0, kind.1)
                    .param(in_force.0, in_force.1)
                    .param(quantity.0, quantity.1)
                    .param(price.0, price.1)
                    .param(id.0, id.1)
                    .signed()
                    .weight(1)
                    .send()
                    .await?;
                (response.status(), response.bytes().clone())
            }
            Self::HyperUtil(client, uri) => {
                let request = http::Request::post(uri.clone()).header(name, value);
                let response = client.request(request.body(Empty::new())?).await?;
                (
                    response.status(),
                    response.into_body().collect().await?.to_bytes(),
                )
            }
            Self::Reqwest(client, url) => {
                let response = client.post(url.clone()).header(name, value).send().await?;
                (response.status(), response.bytes().await?)
            }
            Self::ReqwestStack(client, url) => {
                let mut url = url.clone();
                url.query_pairs_mut().extend_pairs(order::params());
                let response = client.post(url).header(name, value).send().await?;
                (response.status(), response.bytes().await?)
            }
        };
        ensure!(status == 200, "{} was answered with {status}", self.name());
        Ok(body)
    }
}

fn signed_url(server: &Server) -> Result<String> {
    let query = order::sign(order::query(), SystemTime::now())?;
    Ok(format!("{}{PATH}?{query}", server.url))
}

fn reqwest_client(server: &Server) -> Result<reqwest::Client> {
    let authority = server
        .ca_pem
        .as_deref()
        .map(Certificate::from_pem)
        .transpose()?;
    let builder = reqwest::Client::builder()
        .no_proxy()
        .http1_only()
        .redirect(redirect::Policy::none())
        .retry(reqwest::retry::never())
        .tls_certs_only(authority);
    Ok(builder.build()?)
}

/// What a user writes around each attempt. It logs the same two events as ozk, unmasked.
struct LimitSignLog([DefaultDirectRateLimiter; 2]);

#[async_trait::async_trait]
impl Middleware for LimitSignLog {
    async fn handle(
        &self,
        mut request: Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> reqwest_middleware::Result<Response> {
        for limiter in &self.0 {
            limiter.until_ready().await;
        }
        let mut query = String::with_capacity(256);
        query.push_str(request.url().query().unwrap_or_default());
        request
            .url_mut()
            .set_query(Some(&order::sign(query, SystemTime::now())?));
        if !tracing::enabled!(tracing::Level::DEBUG) {
            return next.run(request, extensions).await;
        }

        let (method, start) = (request.method().clone(), Instant::now());
        tracing::debug!(http.request.method = %method, url.full = %request.url(), attempt = 1, "sending");
        let response = next.run(request, extensions).await?;
        tracing::debug!(
            http.request.method = %method,
            url.full = %response.url(),
            attempt = 1,
            http.response.status_code = response.status().as_u16(),
            elapsed_ms = start.elapsed().as_millis() as u64,
            "succeeded"
        );
        Ok(response)
    }
}
