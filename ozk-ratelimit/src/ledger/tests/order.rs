use std::sync::Arc;
use std::task::Wake;

use super::*;
use crate::code;

#[test]
fn polls_stop_at_the_reserve_and_a_cancel_passes_a_full_queue() {
    let settings = Settings {
        max_queue: 500,
        ..Settings::default()
    };
    let mut ledger = ledger_with([Bucket::new("b", 100, WINDOW).reserve(10)], settings);
    (0..90).for_each(|_| ledger.spend(&weight(1)));
    let polls: Vec<_> = (0..500).map(|_| ledger.queue(&weight(1))).collect();
    let error = ledger
        .enter(&weight(1), Some(PATIENT), ATTEMPT)
        .unwrap_err();
    assert_eq!(error.code(), code::LIMITER_FULL);
    ledger.spend(&urgent(10));
    let cancel = ledger.queue(&urgent(15));
    assert_eq!(ledger.snapshot().queued(), 501);

    assert!(ledger.at(1026).admitted(cancel));
    assert_eq!(polls.iter().position(|&id| !ledger.admitted(id)), Some(85));
    assert_eq!(ledger.snapshot().permits(), 86);
    ledger.queue(&weight(1));
}

#[test]
fn the_floor_is_kept_from_a_flood_of_urgent_requests() {
    let mut ledger = ledger([
        Bucket::new("b", 10, WINDOW).floor(2),
        Bucket::new("c", 14, WINDOW),
    ]);
    ledger.spend(&urgent(8));
    let flood = ledger.queue(&urgent(5));
    assert!(
        !ledger.fits(&weight(2)),
        "its earmark in the other bucket stands"
    );
    ledger.spend(&weight(2).cost("c", 1));
    assert!(ledger.at(1026).admitted(flood));
}

#[test]
fn an_urgent_request_below_the_floor_keeps_its_earmark() {
    let mut ledger = ledger([Bucket::new("b", 10, WINDOW).floor(2)]);
    ledger.spend(&weight(5));
    ledger.queue(&urgent(8));
    assert!(!ledger.fits(&weight(1)));
}

#[test]
fn earmarks_ahead_count_towards_the_floor() {
    let mut ledger = ledger([
        Bucket::new("b", 10, WINDOW).floor(2),
        Bucket::in_flight("slot", 1).named_only(),
    ]);
    let _holds_the_slot = ledger.take(&urgent(4).cost("slot", 1));
    ledger.queue(&urgent(3).cost("slot", 1));
    ledger.queue(&urgent(4));
    assert!(ledger.fits(&weight(2)));
}

#[test]
fn a_wait_fails_as_soon_as_it_is_known_to_be_too_long() {
    let mut ledger = ledger([Bucket::new("b", 1, WINDOW)]);
    let id = ledger.take(&weight(1));
    let [hasty, patient] = [1025, 1026].map(|wait| ledger.queue_for(&weight(1), wait));
    ledger.end(id, Ending::Answered);
    let error = ledger.refused(hasty).unwrap();
    assert_eq!(
        (error.code(), error.retry_after()),
        (code::RATE_LIMIT_TIMEOUT, Some(ms(1026)))
    );
    assert!(ledger.enter(&weight(1), Some(1025 * MS), ATTEMPT).is_err());
    assert!(ledger.at(1026).admitted(patient));
}

#[test]
fn a_heavy_waiter_fails_early_where_a_light_one_could_still_make_it() {
    let mut ledger = ledger([Bucket::new("b", 10, WINDOW)]);
    ledger.spend(&weight(2));
    let id = ledger.at(500).take(&weight(8));
    let heavy = ledger.queue_for(&weight(5), 600);
    ledger.end(id, Ending::Answered);
    assert!(ledger.refused(heavy).is_some());
}

#[test]
fn a_waiter_past_its_deadline_is_never_admitted() {
    let mut ledger = ledger([Bucket::in_flight("b", 1)]);
    let id = ledger.take(&weight(1));
    assert!(ledger.enter(&weight(1), Some(0), ATTEMPT).is_err());
    let [polled, unpolled] = [100, 100].map(|wait| ledger.queue_for(&weight(1), wait));
    assert!(ledger.at(99).refused(polled).is_none());
    assert!(
        ledger
            .at(100)
            .refused(polled)
            .unwrap()
            .message()
            .contains("`b`")
    );
    ledger.withdraw(polled);
    ledger.at(101).end(id, Ending::Answered);
    assert!(ledger.refused(unpolled).is_some());
    assert_eq!(ledger.used(), 0);
}

#[test]
fn room_that_comes_after_a_waiters_deadline_is_not_given_to_it() {
    let mut ledger = ledger([Bucket::in_flight("b", 1)]);
    let id = ledger.take(&weight(1));
    let unpolled = ledger.queue_for(&weight(1), 100);
    ledger.at(101).end(id, Ending::Answered);
    assert!(ledger.refused(unpolled).is_some());
    assert_eq!(ledger.used(), 0);
}

#[test]
fn a_refusal_behind_a_request_in_flight_names_the_bucket_and_the_least_wait() {
    let mut ledger = ledger([Bucket::new("b", 10, WINDOW)]);
    let id = ledger.take(&weight(6));
    let error = ledger.attempt(&weight(8)).unwrap_err();
    assert!(error.message().contains("`b`"), "{error}");
    ledger.end(id, Ending::Answered);
    let _in_flight = ledger.take(&weight(4));
    assert_eq!(ledger.wait_for(&weight(8)), Some(1026));
}

#[test]
fn a_refusal_counts_the_earmarks_ahead() {
    let mut ledger = ledger([Bucket::new("b", 10, WINDOW)]);
    ledger.spend(&weight(4));
    ledger.at(100).spend(&weight(4));
    ledger.queue(&weight(5));
    assert_eq!(
        [1, 2].map(|cost| ledger.wait_for(&weight(cost))),
        [Some(926), Some(1026)]
    );
}

struct Unused;

impl Wake for Unused {
    fn wake(self: Arc<Self>) {}
}

#[test]
fn one_waiter_keeps_time_for_all_and_hands_that_on() {
    let mut ledger = ledger([
        Bucket::new("b", 2, WINDOW),
        Bucket::in_flight("slot", 1).named_only(),
    ]);
    ledger.spend(&weight(2));
    let ids = [5000, 6000, 7000].map(|wait| ledger.queue_for(&weight(1), wait));
    let wakers = ids.map(|_| Waker::from(Arc::new(Unused)));
    let timer = |ledger: &mut Ledger, index: usize| match ledger.turn(ids[index], &wakers[index]) {
        Turn::Wait { until } => until / MS,
        other => panic!("{other:?}"),
    };
    assert_eq!(
        [0, 1, 2, 0].map(|index| timer(&mut ledger, index)),
        [1026, 6000, 7000, 1026]
    );
    assert!(ledger.take_wakers().is_none());

    ledger.withdraw(ids[0]);
    assert!(
        ledger
            .take_wakers()
            .unwrap()
            .iter()
            .any(|it| it.will_wake(&wakers[2]))
    );
    assert_eq!(timer(&mut ledger, 2), 1026);
    assert_eq!(ledger.at(1026).take_wakers().unwrap().len(), 2);
    assert!(ledger.queue.due.is_empty());

    let slot = weight(0).cost("slot", 1);
    let lost = ledger.take(&slot);
    let next = ledger.queue(&slot);
    ledger.end(lost, Ending::Unanswered);
    assert!(matches!(ledger.turn(next, &wakers[0]), Turn::Wait { until } if until == 13_026 * MS));
}

#[test]
fn a_waiter_whose_turn_comes_sooner_takes_over_the_timekeeping() {
    let buckets = [("slow", WINDOW * 2), ("fast", WINDOW)];
    let mut ledger = ledger(buckets.map(|(name, window)| Bucket::new(name, 1, window)));
    ledger.spend(&weight(1));
    let timers = ["slow", "fast"].map(|name| {
        let id = ledger.queue(&weight(0).cost(name, 1));
        match ledger.turn(id, Waker::noop()) {
            Turn::Wait { until } => until / MS,
            other => panic!("{other:?}"),
        }
    });
    assert_eq!(timers, [2052, 1026]);
}

/// Two busy buckets take turns to stop the queue, and each waiter has a key of its own.
#[test]
fn serving_a_waiter_looks_at_a_few_others_however_many_wait() {
    let mut ledger = ledger([
        Bucket::new("fast", 3, ms(100)),
        Bucket::new("slow", 7, ms(300)),
        Bucket::new("keyed", 1, ms(100)).per(Scope::Account),
    ]);
    ledger.spend(&weight(3).cost("keyed", 0));
    let waiters: Vec<_> = (0..2000)
        .map(|key| ledger.queue(&account(&key.to_string())))
        .collect();
    let mut now = 0;
    for id in waiters {
        while !ledger.at(now).admitted(id) {
            now += 7;
            assert!(now < 1_000_000);
        }
        ledger.end(id, Ending::Answered);
    }
    assert!(ledger.queue.looks < 2000 * 8, "{}", ledger.queue.looks);
}

#[test]
fn a_queue_that_two_buckets_stop_in_turn_does_not_move_between_them() {
    let names = ["left", "right"];
    let mut ledger = ledger(names.map(|name| Bucket::in_flight(name, 1000).named_only()));
    let hog = |turn: usize| urgent(0).cost(names[turn % 2], 1000);
    let mut hogging = ledger.take(&hog(0));
    let both = Claim::new().cost("left", 1).cost("right", 1);
    let waiters: Vec<_> = (0..500).map(|_| ledger.queue(&both)).collect();
    for turn in 1..=50 {
        let next = ledger.take(&hog(turn));
        ledger.end(std::mem::replace(&mut hogging, next), Ending::Answered);
    }
    let looks = ledger.queue.looks;
    assert!((500..2000).contains(&looks), "{looks}");
    ledger.end(hogging, Ending::Answered);
    assert!(waiters.into_iter().all(|id| ledger.admitted(id)));
}
