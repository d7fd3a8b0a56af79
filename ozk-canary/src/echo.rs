//! How a peer quotes what it was sent.

use std::fmt::Write;

use ozk_pipeline::http::request::Parts;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

/// Where a pipeline cuts an error's excerpt, and where it is told to cut a logged body.
pub(crate) const EDGE: usize = 512;
/// The most of a secret that comes before a cut.
const BEFORE_CUT: usize = 64;

#[derive(Clone, Copy)]
pub(crate) enum Quote {
    Request,
    Secret(usize),
    Signature,
}

#[derive(Clone, Copy)]
pub(crate) enum Encoding {
    Raw,
    Percent,
    Json,
}

impl Encoding {
    pub(crate) const ALL: [Self; 3] = [Self::Raw, Self::Percent, Self::Json];

    pub(crate) fn apply(self, text: &str) -> String {
        match self {
            Self::Raw => text.to_owned(),
            Self::Percent => utf8_percent_encode(text, NON_ALPHANUMERIC).to_string(),
            Self::Json => {
                let quoted = serde_json::Value::from(text).to_string();
                quoted[1..quoted.len() - 1].replace('/', "\\/")
            }
        }
    }

    /// A body of prose, a form or JSON, with the quote where venues put a code or a message.
    pub(crate) fn body(self, quote: &str) -> String {
        match self {
            Self::Raw => format!("refused {quote} today"),
            Self::Percent => format!("msg={quote}"),
            Self::Json => format!(r#"{{"code":"{quote}","error":["{quote}"],"{quote}":1}}"#),
        }
    }

    /// A body in which [`EDGE`] falls inside the quote.
    pub(crate) fn across_edge(self, quote: &str) -> String {
        let (open, close) = match self {
            Self::Raw => ("", ""),
            Self::Percent => ("msg=", ""),
            Self::Json => ("\"", "\""),
        };
        let filler = ".".repeat(EDGE - open.len() - start_of(quote).chars().count());
        [open, &filler, quote, close].concat()
    }

    /// A body that ends inside the quote, long enough for its excerpt to show something.
    pub(crate) fn cut_inside(self, quote: &str) -> String {
        let open = match self {
            Self::Raw => "",
            Self::Percent => "msg=",
            Self::Json => r#"{"msg":""#,
        };
        [open, &".".repeat(EDGE / 2), start_of(quote)].concat()
    }
}

/// Some of `text`, and never all.
fn start_of(text: &str) -> &str {
    let last = text.char_indices().take(BEFORE_CUT).last();
    &text[..last.map_or(0, |(at, _)| at)]
}

/// The request as it would be on the wire.
pub(crate) fn request_text(head: &Parts, body: &[u8]) -> String {
    let mut text = format!("{} {} HTTP/1.1\r\n", head.method, head.uri);
    for (name, value) in &head.headers {
        let _ = write!(
            text,
            "{name}: {}\r\n",
            String::from_utf8_lossy(value.as_bytes())
        );
    }
    text + "\r\n" + &String::from_utf8_lossy(body)
}
