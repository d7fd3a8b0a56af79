//! The same story in every dialect, with the words that each venue documents.

use ozk_sim::{Dialect, Fault, Limit, OrderStatus, Verdict};

use crate::client::*;

/// A status, and text that the body holds.
type Words = (u16, &'static str);
/// A method, a path and the parameter for the client order id.
type Operation = (&'static str, &'static str, &'static str);

struct Venue {
    dialect: Dialect,
    time: (&'static str, &'static str),
    read: (&'static str, &'static str),
    place: Operation,
    look_up: Operation,
    cancel: Operation,
    duplicate: Words,
    absent: Words,
    bad_key: Words,
    bad_signature: Words,
    bad_timestamp: Words,
    rate_limited: Words,
    order_limited: Words,
    banned: Words,
    unknown: Words,
}

const USDM: Venue = Venue {
    dialect: Dialect::BinanceUsdm,
    time: (TIME, r#"{"serverTime":1767225600000}"#),
    read: ("GET", "/fapi/v3/account"),
    place: ("POST", ORDER, "newClientOrderId"),
    look_up: ("GET", ORDER, "origClientOrderId"),
    cancel: ("DELETE", ORDER, "origClientOrderId"),
    duplicate: (400, "-4116"),
    absent: (400, "-2013"),
    bad_key: (401, "-2015"),
    bad_signature: (400, "-1022"),
    bad_timestamp: (400, "-1021"),
    rate_limited: (429, "-1003"),
    order_limited: (429, "-1015"),
    banned: (418, "banned until 1767225720000"),
    unknown: (503, "Unknown error, please check"),
};

const VENUES: [Venue; 5] = [
    USDM,
    Venue {
        dialect: Dialect::BinanceSpot,
        time: ("/api/v3/time", USDM.time.1),
        read: ("GET", "/api/v3/account"),
        place: ("POST", "/api/v3/order", "newClientOrderId"),
        look_up: ("GET", "/api/v3/order", "origClientOrderId"),
        cancel: ("DELETE", "/api/v3/order", "origClientOrderId"),
        duplicate: (400, "-2010"),
        unknown: (504, "-1007"),
        ..USDM
    },
    Venue {
        dialect: Dialect::Okx,
        time: ("/api/v5/public/time", r#""data":[{"ts":"1767225600000"}]"#),
        read: ("GET", "/api/v5/account/balance"),
        place: ("POST", "/api/v5/trade/order", "clOrdId"),
        look_up: ("GET", "/api/v5/trade/order", "clOrdId"),
        cancel: ("POST", "/api/v5/trade/cancel-order", "clOrdId"),
        duplicate: (200, r#""sCode":"51016""#),
        absent: (200, "51603"),
        bad_key: (401, "50111"),
        bad_signature: (401, "50113"),
        bad_timestamp: (401, "50102"),
        rate_limited: (429, "50011"),
        order_limited: (200, "50061"),
        banned: (429, "50011"),
        unknown: (400, "50004"),
    },
    Venue {
        dialect: Dialect::Bybit,
        time: ("/v5/market/time", r#""time":1767225600000"#),
        read: ("GET", "/v5/account/wallet-balance"),
        place: ("POST", "/v5/order/create", "orderLinkId"),
        look_up: ("GET", "/v5/order/realtime", "orderLinkId"),
        cancel: ("POST", "/v5/order/cancel", "orderLinkId"),
        duplicate: (200, "110072"),
        absent: (200, r#""list":[]"#),
        bad_key: (200, "10003"),
        bad_signature: (200, "10004"),
        bad_timestamp: (200, "10002"),
        rate_limited: (200, "10006"),
        order_limited: (200, "10006"),
        banned: (403, "access too frequent"),
        unknown: (200, "10000"),
    },
    Venue {
        dialect: Dialect::Kraken,
        time: ("/0/public/Time", r#""unixtime":1767225600"#),
        read: ("POST", "/0/private/Balance"),
        place: ("POST", "/0/private/AddOrder", "cl_ord_id"),
        look_up: ("POST", "/0/private/OpenOrders", "cl_ord_id"),
        cancel: ("POST", "/0/private/CancelOrder", "cl_ord_id"),
        duplicate: (200, "not unique"),
        absent: (200, r#""open":{}"#),
        bad_key: (200, "EAPI:Invalid key"),
        bad_signature: (200, "EAPI:Invalid signature"),
        bad_timestamp: (200, "EAPI:Invalid nonce"),
        rate_limited: (200, "EAPI:Rate limit exceeded"),
        order_limited: (200, "EOrder:Rate limit exceeded"),
        banned: (200, "EService: Throttled: 1767225720"),
        unknown: (200, "EService:Deadline elapsed"),
    },
];

#[track_caller]
fn assert_says(response: Response, (status, text): Words) {
    assert!(
        response.status == status && response.body.contains(text),
        "{response:?} is not {status} {text}"
    );
}

fn on(signer: Signer, (method, path, name): Operation, client_id: &str) -> String {
    signer.sign(method, path, &[(name, client_id)])
}

#[tokio::test(start_paused = true)]
async fn an_order_is_placed_found_and_cancelled() {
    for venue in VENUES {
        let exchange = builder(venue.dialect).build();
        let alice = Signer::new(venue.dialect, &exchange);
        let bob = Signer {
            key: "bob-key",
            ..alice
        };
        assert_says(
            send(&exchange, &get(venue.time.0)).await,
            (200, venue.time.1),
        );
        assert_says(
            send(&exchange, &on(alice, venue.look_up, "grid1")).await,
            venue.absent,
        );
        send(&exchange, &on(alice, venue.place, "grid1")).await;
        assert_says(
            send(&exchange, &on(alice, venue.place, "grid1")).await,
            venue.duplicate,
        );
        assert_says(
            send(&exchange, &on(alice, venue.look_up, "grid1")).await,
            (200, "grid1"),
        );

        assert_says(
            send(&exchange, &on(bob, venue.look_up, "grid1")).await,
            venue.absent,
        );
        send(&exchange, &on(bob, venue.cancel, "grid1")).await;
        assert_eq!(exchange.orders()[0].status(), OrderStatus::Open);

        send(&exchange, &on(alice, venue.cancel, "grid1")).await;
        let [order] = &exchange.orders()[..] else {
            panic!("{:?}", exchange.orders())
        };
        assert_eq!(
            (order.account(), order.client_order_id()),
            ("alice-key", Some("grid1"))
        );
        assert_eq!(order.status(), OrderStatus::Cancelled);

        send(&exchange, &on(alice, venue.place, "grid1")).await;
        assert_eq!(
            exchange.orders().len(),
            if venue.dialect == Dialect::Bybit {
                1
            } else {
                2
            }
        );
    }
}

#[tokio::test(start_paused = true)]
async fn bad_credentials_place_nothing() {
    for venue in VENUES {
        let exchange = builder(venue.dialect).build();
        let good = Signer::new(venue.dialect, &exchange);
        send(&exchange, &good.sign(venue.read.0, venue.read.1, &[])).await;
        assert_eq!(last_verdict(&exchange), Verdict::Accepted);
        for (signer, words) in [
            (
                Signer {
                    key: "nobody",
                    ..good
                },
                venue.bad_key,
            ),
            (
                Signer {
                    secret: "b3RoZXI=",
                    ..good
                },
                venue.bad_signature,
            ),
            (
                Signer {
                    millis: START - 45_000,
                    nonce: Some(0),
                    ..good
                },
                venue.bad_timestamp,
            ),
        ] {
            assert_says(send(&exchange, &on(signer, venue.place, "a")).await, words);
        }
        assert!(exchange.orders().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn limits_bans_and_unknown_outcomes_have_the_venues_words() {
    for venue in VENUES {
        let exchange = builder(venue.dialect)
            .weight_limits([Limit::sliding(30, ms(1000))])
            .order_limits([Limit::sliding(1, ms(1000))])
            .build();
        let signer = Signer::new(venue.dialect, &exchange);
        exchange.script(venue.place.1, [Fault::status_unknown()]);
        assert_says(
            send(&exchange, &on(signer, venue.place, "a")).await,
            venue.unknown,
        );
        assert_says(
            send(&exchange, &on(signer, venue.place, "b")).await,
            venue.order_limited,
        );
        assert_eq!(exchange.orders().len(), 1);

        exchange.spend(30);
        assert_says(
            send(&exchange, &get(venue.time.0)).await,
            venue.rate_limited,
        );
        exchange.ban(ms(120_000));
        assert_says(send(&exchange, &get(venue.time.0)).await, venue.banned);
    }
}
