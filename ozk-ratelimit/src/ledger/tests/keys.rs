use super::*;
use crate::{Pause, code};

fn keys(ledger: &mut Ledger) -> usize {
    ledger.snapshot().buckets()[0].keys()
}

#[test]
fn scopes_combine_and_a_missing_key_is_one_more() {
    let mut ledger = ledger([Bucket::new("b", 1, WINDOW)
        .per(Scope::Account)
        .per(Scope::Instrument)]);
    let claims = [
        account("a").key(Scope::Instrument, "x"),
        account("a").key(Scope::Instrument, "y"),
        account("b").key(Scope::Instrument, "x"),
        account("a"),
        Claim::new(),
    ];
    for claim in claims {
        ledger.spend(&claim);
        assert!(!ledger.fits(&claim.key(Scope::Endpoint, "not counted")));
    }
    assert_eq!(keys(&mut ledger), 5);
}

#[test]
fn a_key_is_dropped_only_when_nothing_is_left_of_it() {
    let mut ledger = ledger([Bucket::new("b", 5, WINDOW).per(Scope::Account)]);
    for key in ["idle", "again", "in flight"] {
        ledger.spend(&account(key));
    }
    let paused = ledger.take(&account("paused"));
    ledger
        .pause(&Pause::buckets(["b"]).lasting(ms(3000)), Some(paused))
        .unwrap();
    ledger.end(paused, Ending::Unsent);
    ledger.at(500).spend(&account("again"));
    let in_flight = ledger.take(&account("in flight"));

    let counts = [1025, 1026, 1526, 3000].map(|time| keys(ledger.at(time)));
    assert_eq!(counts, [4, 3, 2, 1]);
    ledger.end(in_flight, Ending::Answered);
    assert_eq!(keys(ledger.at(4026)), 0);
}

#[test]
fn the_table_of_keys_is_bounded() {
    let settings = Settings {
        max_keys: 2,
        ..Settings::default()
    };
    let buckets = [
        Bucket::new("ip", 9, WINDOW),
        Bucket::new("b", 5, WINDOW).per(Scope::Account),
    ];
    let mut ledger = ledger_with(buckets, settings);
    for key in ["a", "b", "a"] {
        ledger.spend(&account(key));
    }
    assert_eq!(
        ledger.attempt(&account("c")).unwrap_err().code(),
        code::LIMITER_FULL
    );
    assert_eq!(ledger.used(), 3);

    // A pause that cannot be kept for its key is kept for all.
    let id = ledger.take(&account("c").cost("b", 0));
    ledger.pause(&Pause::buckets(["b"]), Some(id)).unwrap();
    assert!(!ledger.fits(&account("a")));
}
