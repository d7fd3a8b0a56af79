use super::super::rule::{Lane, Rule};
use super::*;
use crate::{Pause, code};

#[test]
fn a_pause_stops_everything_and_is_never_shortened() {
    let mut ledger = ledger([]);
    ledger
        .at(100)
        .pause(&Pause::all().lasting(ms(3000)), None)
        .unwrap();
    ledger
        .at(1100)
        .pause(&Pause::all().lasting(ms(10)), None)
        .unwrap();
    assert_eq!(ledger.wait_for(&urgent(0)), Some(2000));
    assert_eq!(ledger.snapshot().paused_for(), Some(ms(2000)));
    assert_eq!(ledger.last_pause_end(), 3100 * MS);
    assert!(ledger.enter(&weight(1), Some(1999 * MS), ATTEMPT).is_err());
    let waiter = ledger.queue_for(&weight(1), 2000);
    assert!(
        matches!(ledger.turn(waiter, Waker::noop()), Turn::Wait { until } if until == 3100 * MS)
    );
    assert!(!ledger.at(3099).admitted(waiter));
    assert!(ledger.at(3100).admitted(waiter));
    assert!(ledger.fits(&weight(1)));
    assert_eq!(ledger.snapshot().paused_for(), None);
}

#[test]
fn a_pause_has_a_default_and_a_longest_length() {
    let mut ledger = ledger([]);
    ledger.pause(&Pause::all(), None).unwrap();
    assert_eq!(ledger.wait_for(&weight(1)), Some(5000));
    ledger
        .pause(&Pause::all().lasting(Duration::MAX), None)
        .unwrap();
    assert_eq!(ledger.wait_for(&weight(1)), Some(3 * 86_400_000));
}

#[test]
fn a_named_pause_stops_only_who_pays_into_that_bucket_and_key() {
    let mut ledger = ledger([Bucket::new("orders", 9, WINDOW)
        .per(Scope::Account)
        .named_only()]);
    let order = |key| account(key).cost("orders", 1);
    let id = ledger.take(&order("a"));
    let error = ledger
        .pause(&Pause::buckets(["typo", "orders"]), Some(id))
        .unwrap_err();
    assert_eq!(error.code(), code::UNKNOWN_BUCKET);
    assert_eq!(ledger.pause_on_ticket(id), Some(5000 * MS));
    assert_eq!(ledger.snapshot().buckets()[0].paused_for(), Some(ms(5000)));
    for (claim, paused) in [
        (order("a"), true),
        (order("b"), false),
        (account("a"), false),
    ] {
        assert_eq!(ledger.pause_on_claim(&claim).is_some(), paused);
        assert_eq!(ledger.fits(&claim), !paused);
    }

    ledger.pause(&Pause::buckets(["orders"]), None).unwrap();
    assert_eq!(ledger.pause_on_claim(&order("new")), Some(5000 * MS));
    let waiters = [ledger.queue(&order("a")), ledger.queue(&order("new"))];
    ledger.resume();
    assert_eq!(waiters.map(|id| ledger.admitted(id)), [true, true]);
}

#[test]
fn a_pause_fails_the_waiters_that_cannot_outwait_it_and_frees_the_earmarks_of_the_rest() {
    for by_key in [false, true] {
        let mut ledger = ledger([
            Bucket::in_flight("ip", 2),
            Bucket::in_flight("orders", 1).named_only(),
        ]);
        let order = Claim::new().cost("orders", 1);
        let first = ledger.at(1000).take(&order);
        let [patient, hasty] = [5000, 4999].map(|wait| ledger.queue_for(&order, wait));
        let read = ledger.queue(&Claim::new());
        ledger
            .pause(&Pause::buckets(["orders"]), by_key.then_some(first))
            .unwrap();
        assert_eq!(ledger.refused(hasty).unwrap().retry_after(), Some(ms(5000)));
        assert!(ledger.admitted(read));
        ledger.end(first, Ending::Answered);
        assert!(ledger.at(6000).admitted(patient));
    }
}

#[test]
fn a_paused_waiter_gives_up_its_earmark_in_other_buckets() {
    for by_key in [false, true] {
        let mut ledger = ledger([
            Bucket::in_flight("orders", 1).named_only(),
            Bucket::in_flight("ip", 2),
        ]);
        let order = Claim::new().cost("orders", 1);
        let first = ledger.take(&order);
        let [_, read] = [order, Claim::new()].map(|claim| ledger.queue(&claim));
        let pause = Pause::buckets(["orders"]);
        ledger.pause(&pause, by_key.then_some(first)).unwrap();
        assert!(ledger.admitted(read));
    }
}

#[test]
fn a_new_limit_keeps_what_is_spent() {
    let mut ledger = ledger([Bucket::new("b", 10, WINDOW).reserve(1)]);
    ledger.spend(&weight(8));
    let [light, heavy] = [3, 9].map(|cost| ledger.queue(&weight(cost)));
    ledger.set_limit("b", 12).unwrap();
    assert_eq!([light, heavy].map(|id| ledger.admitted(id)), [true, false]);
    ledger.set_limit("b", 9).unwrap();
    assert_eq!(
        ledger.refused(heavy).unwrap().code(),
        code::WEIGHT_TOO_LARGE
    );
    assert_eq!(
        ledger.set_limit("b", 1).unwrap_err().code(),
        code::INVALID_OPTION
    );
    assert_eq!(
        ledger.set_limit("c", 5).unwrap_err().code(),
        code::UNKNOWN_BUCKET
    );
    assert_eq!(
        (ledger.used(), ledger.snapshot().buckets()[0].limit()),
        (11, 9)
    );
}

#[test]
fn a_lane_of_a_level_decays_in_proportion_to_its_size() {
    let mut ledger = ledger([Bucket::decaying("b", 10, 1, ms(1000)).reserve(5)]);
    ledger.spend(&weight(5));
    assert_eq!(ledger.wait_for(&weight(1)), Some(2002));
    ledger.set_limit("b", 20).unwrap();
    ledger.spend(&weight(10));
    assert_eq!(ledger.wait_for(&weight(1)), Some(1335));
}

#[test]
fn a_local_share_cuts_both_the_limit_and_the_decay() {
    let mut rule = Rule::new(Bucket::decaying("b", 100, 8, ms(1000))).unwrap();
    let whole_rate = rule.rate(Lane::Whole);
    rule.set_share(25);
    assert_eq!(rule.capacity(Lane::Whole), 25);
    assert_eq!(rule.rate(Lane::Whole), whole_rate / 4.0);
}

#[test]
fn a_cold_start_waits_out_the_last_run() {
    let settings = Settings {
        cold_start: Some(ms(10_000)),
        ..Settings::default()
    };
    let mut ledger = ledger_with([Bucket::aligned("b", 10, ms(60_000))], settings);
    assert_eq!(ledger.used(), 10);
    ledger.resume();
    assert_eq!(ledger.wait_for(&urgent(1)), Some(72_060));
    let waiter = ledger.queue(&weight(1));
    ledger.server_reads(40_000, 40_000);
    ledger.server_reads(0, 0);
    assert!(!ledger.at(20_019).admitted(waiter));
    assert!(ledger.at(20_020).admitted(waiter));
    assert_eq!(ledger.used(), 1);
}
