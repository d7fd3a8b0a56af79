use super::super::cell::Meter;
use super::super::window::Window;
use super::*;
use crate::code;

#[test]
fn rolling_weight_is_held_until_a_stretched_window_after_the_reply() {
    let mut ledger = ledger([Bucket::new("b", 10, WINDOW)]);
    let id = ledger.take(&weight(10));
    assert_eq!(ledger.at(5000).wait_for(&weight(1)), None);
    ledger.end(id, Ending::Answered);
    // 1024 ms and 0.1% more, rounded up to a slot.
    assert_eq!(ledger.wait_for(&weight(1)), Some(1026));
    assert!(!ledger.at(6025).fits(&weight(1)));
    assert!(ledger.at(6026).fits(&weight(10)));
}

#[test]
fn the_wait_is_for_just_enough_weight() {
    let mut ledger = ledger([Bucket::new("b", 10, WINDOW)]);
    for (time, cost) in [(0, 2), (0, 1), (1, 3), (200, 4)] {
        ledger.at(time).spend(&weight(cost));
    }
    let waits = [3, 4, 6, 7].map(|cost| ledger.wait_for(&weight(cost)));
    assert_eq!(waits, [826, 827, 827, 1026].map(Some));
    assert_eq!(ledger.at(1026).used(), 7);
    let _in_flight = ledger.take(&weight(2));
    assert_eq!(ledger.wait_for(&weight(5)), Some(200));
}

#[test]
fn an_unanswered_request_ends_two_seconds_after_its_deadline() {
    let mut ledger = ledger([Bucket::new("b", 1, WINDOW), Bucket::in_flight("slot", 1)]);
    let id = ledger.at(100).take(&weight(1));
    ledger.end(id, Ending::Unanswered);
    assert_eq!(ledger.snapshot().permits(), 0);
    assert!(!ledger.at(12_099).fits(&weight(0)));
    assert!(ledger.at(12_100).fits(&weight(0)));
    assert_eq!(ledger.wait_for(&weight(1)), Some(1026));

    let id = ledger.at(20_000).take(&weight(1));
    ledger.at(50_000).end(id, Ending::Unanswered);
    assert_eq!(ledger.wait_for(&weight(1)), Some(1026));
}

#[test]
fn admission_takes_from_all_buckets_or_none() {
    let mut ledger = ledger([
        Bucket::new("b", 10, WINDOW),
        Bucket::new("small", 3, WINDOW),
    ]);
    ledger.spend(&weight(2));
    let error = ledger.attempt(&weight(2)).unwrap_err();
    assert!(error.message().contains("`small`"), "{error}");
    assert_eq!(ledger.used(), 2);
    assert_eq!(
        ledger.attempt(&weight(4)).unwrap_err().code(),
        code::WEIGHT_TOO_LARGE
    );
    assert!(ledger.fits(&weight(8).cost("small", 0)));
}

fn aligned(earliest: u64, latest: u64) -> Ledger {
    let mut ledger = ledger([Bucket::aligned("b", 10, ms(10_000))]);
    ledger.at(500).server_reads(earliest, latest);
    ledger
}

#[test]
fn aligned_weight_is_freed_once_the_boundary_has_surely_passed() {
    let mut ledger = aligned(73_000, 73_100);
    ledger.spend(&weight(6));
    ledger.at(1500).spend(&weight(4));
    // 7 s from the reading to the boundary by the earliest clock, and 0.1% more.
    assert_eq!(ledger.wait_for(&weight(10)), Some(6007));
    assert_eq!([7506, 7507].map(|time| ledger.at(time).used()), [10, 0]);
    ledger.spend(&weight(3));
    assert_eq!(ledger.used(), 3, "more was freed than had been spent");
}

#[test]
fn an_early_release_is_not_merged_into_a_later_one() {
    let mut window = Window::default();
    window.add_rounded(4, 95, 10);
    window.add_rounded(1, 85, 10);
    window.expire(90);
    assert_eq!(window.used(0), 4);
}

#[test]
fn aligned_weight_near_a_boundary_is_held_for_a_whole_window() {
    // The latest clock gains 0.1% of 6.894 s, which carries it past the boundary.
    for (end, wait) in [(7393, 114), (7394, 10_010)] {
        let mut ledger = aligned(73_100, 73_000);
        ledger.at(end).spend(&weight(10));
        let waited = ledger.wait_for(&weight(1)).unwrap();
        assert!((wait..wait + 11).contains(&waited), "{end}: {waited}");
    }
}

#[test]
fn only_an_aligned_bucket_with_a_clock_frees_early() {
    let mut rolling = ledger([Bucket::new("b", 1, WINDOW)]);
    rolling.server_reads(1000, 1000);
    let mut clockless = ledger([Bucket::aligned("b", 1, WINDOW)]);
    clockless.set_server_time(SystemTime::UNIX_EPOCH - ms(1), SystemTime::UNIX_EPOCH);
    for mut ledger in [rolling, clockless] {
        ledger.spend(&weight(1));
        assert_eq!(ledger.wait_for(&weight(1)), Some(1026));
    }
}

#[test]
fn weight_from_before_the_clock_does_not_delay_later_weight() {
    let mut ledger = ledger([Bucket::aligned("b", 10, ms(10_000))]);
    ledger.spend(&weight(4));
    ledger.server_reads(9000, 9000);
    ledger.spend(&weight(6));
    assert_eq!(ledger.at(1001).used(), 4);
}

#[test]
fn a_level_decays_from_the_reply_a_little_slower_than_the_servers() {
    let mut ledger = ledger([Bucket::decaying("b", 15, 33, ms(100_000))]);
    let id = ledger.take(&weight(15));
    ledger.at(60_000).end(id, Ending::Answered);
    // 100 s / 33 × 1.001.
    assert_eq!(ledger.wait_for(&weight(1)), Some(3034));
    assert_eq!(ledger.wait_for(&weight(2)), Some(6067));
    assert!(!ledger.at(63_033).fits(&weight(1)));
    ledger.at(63_034).spend(&weight(1));
    assert_eq!(ledger.wait_for(&weight(1)), Some(3033));
    ledger.at(1_000_000).spend(&weight(15));
    assert_eq!(ledger.used(), 15);
}

#[test]
fn a_tick_leaves_one_steps_decay_unused() {
    let mut ledger = ledger([Bucket::decaying("b", 60, 234, ms(100_000)).tick(ms(1000))]);
    ledger.spend(&weight(57));
    assert!(!ledger.fits(&weight(1)));
}

#[test]
fn an_in_flight_slot_costs_one_and_is_freed_by_the_reply() {
    let mut ledger = ledger([Bucket::in_flight("b", 2)]);
    let first = ledger.take(&weight(50));
    let _second = ledger.take(&weight(0));
    let waiter = ledger.queue(&weight(1));
    ledger.reply(first, 2);
    assert!(ledger.admitted(waiter));
}

#[test]
fn a_day_bucket_keeps_about_a_thousand_entries() {
    let day = Duration::from_secs(86_400);
    let mut ledger = ledger([
        Bucket::new("a", 200_000, day),
        Bucket::aligned("b", 200_000, day),
    ]);
    for request in 0..200_000 {
        let now = request * 430;
        ledger.at(now).server_reads(now + request % 7, now + 10);
        ledger.spend(&weight(1));
    }
    assert_eq!(ledger.used(), 200_000);
    for (_, tally) in &ledger.tallies.all {
        assert_eq!(tally.cells.len(), 1);
        let Meter::Window(window) = &tally.cells[0].meter else {
            panic!()
        };
        assert!(window.releases.len() <= 1030, "{}", window.releases.len());
    }
}

#[test]
fn a_window_may_be_a_leap_year_and_no_longer() {
    let year = Duration::from_secs(31_622_400);
    let builds = |window| Ledger::new(&[Bucket::new("b", 1, window)], Settings::default()).is_ok();
    assert_eq!([year, year + ms(1)].map(builds), [true, false]);
}

#[test]
fn an_ended_requests_ticket_is_used_again() {
    let mut ledger = ledger([Bucket::new("b", 10, WINDOW)]);
    let [ended, flying] = [1, 1].map(|cost| ledger.take(&weight(cost)));
    ledger.end(ended, Ending::Answered);
    assert_eq!(ledger.tickets.in_flight(), [flying]);
    assert_eq!(ledger.take(&weight(1)), ended);
}

#[test]
fn bad_buckets_are_refused_by_name() {
    let bucket = || Bucket::new("b", 10, WINDOW);
    let decaying = |amount, per| Bucket::decaying("b", 10, amount, per);
    let cases = [
        (vec![Bucket::new(" ", 1, WINDOW)], "`name`"),
        (vec![bucket(), bucket()], "`name`"),
        (
            vec![Bucket::in_flight("b", 0)],
            "`limit` of bucket `b` must be at least 1",
        ),
        (vec![Bucket::new("b", 1, Duration::ZERO)], "`window`"),
        (vec![Bucket::aligned("b", 1, Duration::MAX)], "`window`"),
        (vec![decaying(0, WINDOW)], "`decay`"),
        (vec![decaying(1, Duration::MAX)], "`decay`"),
        (
            vec![decaying(1, Duration::from_secs(86_400 * 40))],
            "`decay`",
        ),
        (vec![decaying(10, WINDOW).tick(WINDOW)], "`tick`"),
        (
            vec![decaying(u32::MAX, WINDOW * 1000).tick(Duration::MAX)],
            "`tick`",
        ),
        (vec![bucket().tick(WINDOW)], "`tick`"),
        (vec![bucket().reserve(10)], "`reserve`"),
        (vec![bucket().floor(10)], "`floor`"),
        (vec![bucket().reserve(2).floor(9)], "`floor`"),
    ];
    for (buckets, cause) in cases {
        let error = Ledger::new(&buckets, Settings::default()).err().unwrap();
        assert_eq!(error.code(), code::INVALID_OPTION);
        assert!(error.message().contains(cause), "{error}");
    }
    let heavy = |default_weight| Settings {
        default_weight,
        ..Settings::default()
    };
    assert!(Ledger::new(&[bucket().reserve(4).floor(6)], heavy(6)).is_ok());
    assert!(Ledger::new(&[bucket().reserve(4)], heavy(7)).is_err());
}
