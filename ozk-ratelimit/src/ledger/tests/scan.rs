//! The indexed queue against the plain scan that defines its order.

use std::collections::{BTreeMap, BTreeSet};

use super::*;

const LIMIT: u32 = 10;
const RESERVE: u32 = 3;

#[derive(Clone)]
struct Request {
    id: TicketId,
    urgent: bool,
    /// Each counter's name and capacity, and the cost in it.
    costs: Vec<((String, u32), u32)>,
}

#[derive(Default)]
struct Scan {
    waiting: Vec<Request>,
    flying: Vec<Request>,
}

impl Scan {
    fn run(&mut self) {
        let mut taken = BTreeMap::new();
        for (counter, cost) in self.flying.iter().flat_map(|it| &it.costs) {
            *taken.entry(counter.clone()).or_insert(0) += cost;
        }
        let mut closed = BTreeSet::new();
        self.waiting.sort_by_key(|request| !request.urgent);
        self.waiting.retain(|request| {
            if request
                .costs
                .iter()
                .any(|(counter, _)| closed.contains(counter))
            {
                return true;
            }
            let mut fits = true;
            for (counter, cost) in &request.costs {
                let taken = taken.entry(counter.clone()).or_insert(0);
                *taken += cost;
                if *taken > counter.1 {
                    closed.insert(counter.clone());
                    fits = false;
                }
            }
            self.flying.extend(fits.then(|| request.clone()));
            !fits
        });
    }
}

fn arrive(ledger: &mut Ledger, random: &mut fastrand::Rng) -> Request {
    let (is_urgent, key) = (random.u8(..5) == 0, random.u8(..3).to_string());
    let mut claim = account(&key).or(&if is_urgent { urgent(0) } else { weight(0) });
    let mut costs = Vec::new();
    for name in ["plain", "other", "reserved", "keyed"] {
        if random.bool() {
            continue;
        }
        let cost = random.u32(1..=LIMIT - RESERVE);
        claim = claim.cost(name, cost);
        let counter = if name == "keyed" { &key } else { name };
        costs.push(((counter.to_owned(), LIMIT), cost));
        if name == "reserved" && !is_urgent {
            costs.push((("normal".to_owned(), LIMIT - RESERVE), cost));
        }
    }
    let (Entry::Admitted(id) | Entry::Queued(id)) =
        ledger.enter(&claim, Some(PATIENT), ATTEMPT).unwrap();
    Request {
        id,
        urgent: is_urgent,
        costs,
    }
}

#[test]
fn the_queue_admits_exactly_whom_a_full_scan_would() {
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let bucket = |name| Bucket::in_flight(name, LIMIT).named_only();
        let mut ledger = ledger([
            bucket("plain"),
            bucket("other"),
            bucket("reserved").reserve(RESERVE),
            bucket("keyed").per(Scope::Account),
        ]);
        let mut scan = Scan::default();
        for step in 0..150 {
            match random.u8(..10) {
                0 if !scan.waiting.is_empty() => {
                    ledger.withdraw(scan.waiting.remove(random.usize(..scan.waiting.len())).id);
                }
                1..=4 if !scan.flying.is_empty() => {
                    let ended = scan.flying.swap_remove(random.usize(..scan.flying.len()));
                    ledger.end(ended.id, Ending::Answered);
                }
                _ => scan.waiting.push(arrive(&mut ledger, &mut random)),
            }
            scan.run();
            let admitted = scan
                .flying
                .iter()
                .all(|request| ledger.admitted(request.id));
            let same = admitted && ledger.snapshot().permits() == scan.flying.len();
            assert!(same, "seed {seed}, step {step}");
        }
    }
}
