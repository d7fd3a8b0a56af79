use http::header::{CONTENT_LENGTH, HOST, TRANSFER_ENCODING};
use http::{HeaderValue, Method, Request, Version};
use ozk_core::Result;

use crate::{Body, failure};

/// Makes the request's head agree with its body, so that the peer finds the end where it is.
pub(crate) fn frame(request: &mut Request<Body>, host: &HeaderValue) -> Result<()> {
    if request.uri().authority().is_some() || request.method() == Method::CONNECT {
        return Err(failure::invalid_request(
            "the URI must be a path and query: a transport serves one origin",
        ));
    }
    *request.version_mut() = Version::HTTP_11;

    let (mut has_host, mut has_framing) = (false, false);
    for name in request.headers().keys() {
        has_host |= name == HOST;
        has_framing |= name == CONTENT_LENGTH || name == TRANSFER_ENCODING;
    }
    if has_framing {
        adopt_declared_length(request)?;
    }
    if !has_host {
        set(request, HOST, host.clone())?;
    }
    let expects_body = matches!(
        *request.method(),
        Method::POST | Method::PUT | Method::PATCH
    );
    match request.body().length() {
        // Some venues answer 411 without it.
        Some(0) if expects_body => set(request, CONTENT_LENGTH, HeaderValue::from_static("0")),
        Some(0) => Ok(()),
        Some(length) => set(request, CONTENT_LENGTH, length.into()),
        // Left to itself, hyper would drop the stream of a GET.
        None => set(
            request,
            TRANSFER_ENCODING,
            HeaderValue::from_static("chunked"),
        ),
    }
}

/// Moves a caller's own `Content-Length` onto the body, where it is enforced.
fn adopt_declared_length(request: &mut Request<Body>) -> Result<()> {
    request.headers_mut().remove(TRANSFER_ENCODING);
    let Some(declared) = request.headers_mut().remove(CONTENT_LENGTH) else {
        return Ok(());
    };
    let known = request.body().length();
    let length = (declared.to_str().ok())
        .and_then(|text| text.trim().parse().ok())
        .filter(|&declared| known.is_none_or(|known| known == declared))
        .ok_or_else(|| failure::invalid_request("Content-Length is not the body's length"))?;
    let body = request.body_mut();
    *body = std::mem::take(body).with_length(length);
    Ok(())
}

fn set(request: &mut Request<Body>, name: http::HeaderName, value: HeaderValue) -> Result<()> {
    match request.headers_mut().try_insert(name, value) {
        Ok(_) => Ok(()),
        Err(_) => Err(failure::invalid_request("the request has too many headers")),
    }
}
