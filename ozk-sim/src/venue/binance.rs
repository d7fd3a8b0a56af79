//! Binance spot and USD-M futures: endpoints, signatures, limits and errors.

use std::time::Duration;

use serde_json::json;

use super::binance_orders as orders;
use super::{
    Access, Action, Call, Credentials, Endpoint, Refusal, Venue, check_stamp, has_content_type,
    require,
};
use crate::account::Account;
use crate::clock::{MILLISECOND, SECOND, ceil, millis};
use crate::params::Params;
use crate::quota::{Counts, Penalty, Per, Reading, Rule};
use crate::{Limit, Reply, Request};

const ACCOUNT: &str = r#"{"canTrade":true,"balances":[],"assets":[],"positions":[]}"#;
const DEPTH: &str =
    r#"{"lastUpdateId":1,"bids":[["49999.90","1.000"]],"asks":[["50000.10","1.000"]]}"#;
const PRICE: &str = r#"{"symbol":"BTCUSDT","price":"50000.00"}"#;
const LISTEN_KEY: &str = r#"{"listenKey":"simulated-listen-key"}"#;
/// As milliseconds this is the year 5138, so a larger stamp is in microseconds.
const MICROSECOND_STAMPS_FROM: u64 = 100_000_000_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Binance {
    Spot,
    Usdm,
}

fn spot(call: &Call<'_>) -> Option<Endpoint> {
    use Action::{Fixed, Info, Time, Trade};
    let has = |name| call.params.get(name).is_some();
    let trade = |action| Endpoint {
        free_on_success: true,
        ..Endpoint::signed(Trade(action), 1)
    };
    Some(
        match (
            call.request.method(),
            call.request.path().strip_prefix("/api/v3/")?,
        ) {
            ("GET", "ping") => Endpoint::public(Fixed("{}"), 1),
            ("GET", "time") => Endpoint::public(Time, 1),
            ("GET", "exchangeInfo") => Endpoint::public(Info(exchange_info), 20),
            ("GET", "depth") => {
                let weight = match call.params.number("limit").unwrap_or(100) {
                    ..=100 => 5,
                    101..=500 => 25,
                    501..=1000 => 50,
                    _ => 250,
                };
                Endpoint::public(Fixed(DEPTH), weight)
            }
            ("GET", "klines") => Endpoint::public(Fixed("[]"), 2),
            ("GET", "ticker/price") => {
                Endpoint::public(Fixed(PRICE), if has("symbol") { 2 } else { 4 })
            }
            ("POST", "order") => trade(orders::place).placing(1),
            ("POST", "orderList/oco") => trade(orders::place_oco).placing(2),
            ("DELETE", "order") => trade(orders::cancel),
            ("DELETE", "openOrders") => trade(orders::cancel_all),
            ("GET", "order") => Endpoint::signed(Trade(orders::look_up), 4),
            ("GET", "openOrders") => {
                Endpoint::signed(Trade(orders::open), if has("symbol") { 6 } else { 80 })
            }
            ("GET", "account") => Endpoint::signed(Fixed(ACCOUNT), 20),
            ("GET", "myTrades") => {
                Endpoint::signed(Fixed("[]"), if has("orderId") { 5 } else { 20 })
            }
            _ => return None,
        },
    )
}

fn usdm(call: &Call<'_>) -> Option<Endpoint> {
    use Action::{Fixed, Info, Time, Trade};
    let has = |name| call.params.get(name).is_some();
    let limit = call.params.number("limit").unwrap_or(500);
    Some(
        match (
            call.request.method(),
            call.request.path().strip_prefix("/fapi/")?,
        ) {
            ("GET", "v1/ping") => Endpoint::public(Fixed("{}"), 1),
            ("GET", "v1/time") => Endpoint::public(Time, 1),
            ("GET", "v1/exchangeInfo") => Endpoint::public(Info(exchange_info), 1),
            ("GET", "v1/depth") => {
                let weight = match limit {
                    ..=50 => 2,
                    51..=100 => 5,
                    101..=500 => 10,
                    _ => 20,
                };
                Endpoint::public(Fixed(DEPTH), weight)
            }
            ("GET", "v1/klines") => {
                let weight = match limit {
                    ..100 => 1,
                    100..500 => 2,
                    500..=1000 => 5,
                    _ => 10,
                };
                Endpoint::public(Fixed("[]"), weight)
            }
            ("GET", "v1/ticker/price" | "v2/ticker/price") => {
                Endpoint::public(Fixed(PRICE), if has("symbol") { 1 } else { 2 })
            }
            ("POST" | "PUT" | "DELETE", "v1/listenKey") => Endpoint {
                access: Access::Key,
                ..Endpoint::public(Fixed(LISTEN_KEY), 1)
            },
            ("POST", "v1/order") => Endpoint::signed(Trade(orders::place), 0).placing(1),
            ("POST", "v1/batchOrders") => {
                Endpoint::signed(Trade(orders::place_batch), 5).placing(5)
            }
            ("DELETE", "v1/order") => Endpoint::signed(Trade(orders::cancel), 1),
            ("DELETE", "v1/allOpenOrders") => Endpoint::signed(Trade(orders::cancel_all), 1),
            ("GET", "v1/order") => Endpoint::signed(Trade(orders::look_up), 1),
            ("GET", "v1/openOrders") => {
                Endpoint::signed(Trade(orders::open), if has("symbol") { 1 } else { 40 })
            }
            ("GET", "v2/account" | "v3/account") => Endpoint::signed(Fixed(ACCOUNT), 5),
            (
                "GET",
                "v2/balance" | "v3/balance" | "v2/positionRisk" | "v3/positionRisk"
                | "v1/userTrades",
            ) => Endpoint::signed(Fixed("[]"), 5),
            _ => return None,
        },
    )
}

impl Venue for Binance {
    fn rules(&self) -> Vec<Rule> {
        let limit = |amount, seconds| Limit::aligned(amount, Duration::from_secs(seconds));
        match self {
            Self::Spot => vec![
                self.weight_rule(limit(6000, 60)),
                Rule {
                    counts: Counts::Requests,
                    ..self.weight_rule(limit(300_000, 300))
                },
                Rule::new(Counts::Orders, Per::Account, limit(100, 10)),
                Rule::new(Counts::Orders, Per::Account, limit(200_000, 86_400)),
            ],
            Self::Usdm => vec![
                self.weight_rule(limit(2400, 60)),
                Rule::new(Counts::Placements, Per::Account, limit(1200, 60)),
                Rule::new(Counts::Orders, Per::Account, limit(300, 10)),
            ],
        }
    }

    fn weight_rule(&self, limit: Limit) -> Rule {
        Rule {
            penalty: Penalty::BanForPressingOn,
            ..Rule::new(Counts::Weight, Per::Address, limit)
        }
    }

    fn instrument(&self) -> &'static str {
        "symbol"
    }

    fn params(&self, request: &Request) -> Params {
        Params::from_forms(&[request.query().as_bytes(), form_body(request)])
    }

    fn endpoint(&self, call: &Call<'_>) -> Endpoint {
        let known = match self {
            Self::Spot => spot(call),
            Self::Usdm => usdm(call),
        };
        known.unwrap_or(Endpoint::public(Action::NotFound, 1))
    }

    fn credentials<'a>(&self, call: &Call<'a>) -> Credentials<'a> {
        let stamp = call
            .params
            .number("timestamp")
            .map(|stamp| match (self, stamp) {
                (Self::Spot, MICROSECOND_STAMPS_FROM..) => Duration::from_micros(stamp),
                _ => Duration::from_millis(stamp),
            });
        Credentials {
            api_key: call.request.header("X-MBX-APIKEY"),
            signature: call.params.get("signature").unwrap_or_default(),
            stamp,
            nonce: None,
        }
    }

    fn verify(
        &self,
        call: &Call<'_>,
        claims: &Credentials<'_>,
        account: &mut Account,
    ) -> Result<(), Refusal> {
        let query = call.request.query().as_bytes();
        let body = form_body(call.request);
        let is_signature = |pair: &&[u8]| pair.starts_with(b"signature=");
        let unsigned = |part| {
            pairs(part)
                .filter(|pair| !is_signature(pair))
                .collect::<Vec<_>>()
                .join(&b'&')
        };
        let message = [unsigned(query), unsigned(body)].concat();
        let mut parts = [query, body].into_iter();
        let placed = match self {
            Self::Spot => parts.any(|part| pairs(part).any(|pair| is_signature(&pair))),
            Self::Usdm => parts.any(|part| {
                pairs(part)
                    .next_back()
                    .is_some_and(|pair| is_signature(&pair))
            }),
        };
        let signed =
            placed && message.is_ascii() && account.key.verifies(&message, claims.signature);
        require(signed, Refusal::BadSignature)?;

        let window = match call.params.get("recvWindow") {
            None => Some(5 * SECOND),
            Some(text) => text
                .parse()
                .ok()
                .and_then(|ms: f64| Duration::try_from_secs_f64(ms / 1e3).ok()),
        };
        let window = window.filter(|window| *self == Self::Usdm || *window <= 60 * SECOND);
        check_stamp(claims.stamp, window, call.now)
    }

    fn time(&self, call: &Call<'_>) -> Reply {
        let unit = call.request.header("X-MBX-TIME-UNIT").unwrap_or_default();
        let micros = *self == Self::Spot && unit.eq_ignore_ascii_case("MICROSECOND");
        let time = if micros {
            call.now.as_micros()
        } else {
            call.now.as_millis()
        };
        Reply::new(200).json(format_args!(r#"{{"serverTime":{time}}}"#))
    }

    fn fixed(&self, json: &str, _now: Duration) -> Reply {
        Reply::new(200).json(json)
    }

    fn refuse(&self, refusal: Refusal, now: Duration) -> Reply {
        let wait = |reply: Reply, wait| match self {
            Self::Spot => reply.header("Retry-After", ceil(wait, SECOND)),
            Self::Usdm => reply,
        };
        match refusal {
            Refusal::RateLimited(left) => wait(error(429, -1003, "Too many requests."), left),
            Refusal::OrderLimited(left) => wait(error(429, -1015, "Too many new orders."), left),
            Refusal::Banned(left) => {
                let until = ceil(now.saturating_add(left), MILLISECOND);
                let message = format!(
                    "Way too many requests; IP banned until {until}. \
                     Please use the websocket for live updates to avoid bans."
                );
                wait(error(418, -1003, &message), left)
            }
            Refusal::BadKey => error(
                401,
                -2015,
                "Invalid API-key, IP, or permissions for action.",
            ),
            Refusal::BadSignature => error(400, -1022, "Signature for this request is not valid."),
            Refusal::BadTimestamp | Refusal::Expired | Refusal::BadNonce => error(
                400,
                -1021,
                "Timestamp for this request is outside of the recvWindow.",
            ),
            Refusal::NotFound => Reply::new(404),
            Refusal::Overloaded => error(
                503,
                -1008,
                "Server is currently overloaded with other requests.",
            ),
            Refusal::StatusUnknown => match self {
                Self::Spot => error(
                    504,
                    -1007,
                    "Timeout waiting for response from backend server. \
                     Send status unknown; execution status unknown.",
                ),
                Self::Usdm => error(
                    503,
                    -1000,
                    "Unknown error, please check your request or try again later.",
                ),
            },
        }
    }

    fn report_usage(
        &self,
        reply: Reply,
        readings: &[Reading],
        _: Option<Refusal>,
        _: Duration,
    ) -> Reply {
        readings
            .iter()
            .fold(reply, |reply, Reading { rule, used }| {
                let name = match rule.counts {
                    Counts::Weight => "USED-WEIGHT",
                    Counts::Orders | Counts::Placements if reply.status == 200 => "ORDER-COUNT",
                    _ => return reply,
                };
                match interval(rule.limit.window) {
                    Some((count, unit)) => {
                        reply.header(&format!("X-MBX-{name}-{count}{}", &unit[..1]), used)
                    }
                    None => reply,
                }
            })
    }
}

fn form_body(request: &Request) -> &[u8] {
    let is_form = has_content_type(request, "application/x-www-form-urlencoded");
    if is_form && request.method() != "GET" {
        request.body()
    } else {
        &[]
    }
}

fn pairs(form: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    form.split(|&byte| byte == b'&')
}

pub(super) fn error(status: u16, code: i32, message: &str) -> Reply {
    Reply::new(status).json(json!({ "code": code, "msg": message }))
}

/// A window in Binance's units, if it is a whole number of seconds.
fn interval(window: Duration) -> Option<(u64, &'static str)> {
    let units = [
        (86_400, "DAY"),
        (3600, "HOUR"),
        (60, "MINUTE"),
        (1, "SECOND"),
    ];
    let whole = |(seconds, _): &(u64, _)| {
        window.subsec_nanos() == 0 && window.as_secs().is_multiple_of(*seconds)
    };
    units
        .into_iter()
        .find(whole)
        .map(|(seconds, unit)| (window.as_secs() / seconds, unit))
}

fn exchange_info(rules: &[Rule], now: Duration) -> Reply {
    let describe = |rule: &Rule| {
        let kind = match rule.counts {
            Counts::Weight => "REQUEST_WEIGHT",
            Counts::Requests => "RAW_REQUESTS",
            Counts::Orders | Counts::Placements | Counts::Transactions => "ORDERS",
        };
        let (count, unit) = interval(rule.limit.window)?;
        Some(
            json!({ "rateLimitType": kind, "interval": unit, "intervalNum": count, "limit": rule.limit.amount }),
        )
    };
    let limits: Vec<_> = rules.iter().filter_map(describe).collect();
    Reply::new(200).json(json!({
        "timezone": "UTC",
        "serverTime": millis(now),
        "rateLimits": limits,
        "symbols": [{ "symbol": "BTCUSDT", "status": "TRADING" }],
    }))
}
