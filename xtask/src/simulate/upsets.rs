//! What happens to a running engine from outside its calls.

use std::fmt::Write;

use tokio::time::sleep;

use super::desk::Desk;
use super::dice::{any_scale, millis, pick, some_of};
use super::plan;
use super::world::World;

type Upset = (&'static str, fn(&World, &Desk));

pub(super) const UPSETS: &[Upset] = &[
    ("upset: the wall clock steps", |world, _| {
        world
            .wall_clock
            .step_to(pick([0, 0, 0, -300, 700, -45_000, 45_000]));
    }),
    ("upset: the address is banned", |world, _| {
        world.exchange.ban(millis(1..=5000))
    }),
    ("upset: the signer is replaced", |_, desk| {
        let credentials = fastrand::choice(&desk.credentials).expect("a key");
        desk.pipeline
            .set_signer(credentials.signer())
            .expect("a valid signer");
    }),
    ("upset: the policies are replaced", |_, desk| {
        desk.pipeline.set_retry_policy(plan::retry_policy());
        desk.pipeline.set_retry_budget(plan::retry_budget());
        desk.pipeline.set_breaker(plan::breaker());
    }),
    ("upset: a limit is changed", |world, _| {
        let limit = world.plan.weight.amount / pick([1, 1, 2]);
        world
            .limiter
            .set_limit(plan::WEIGHT, limit)
            .expect("a valid limit");
    }),
    ("upset: the pool is closed", |_, desk| desk.pipeline.close()),
];

/// Runs until it is dropped.
pub(super) async fn strike(world: &World) {
    let upsets = some_of(UPSETS);
    // Seldom once the run has lasted long, or a hung call's day would be spent here.
    for round in 0.. {
        sleep(any_scale(8000) * (1 + round / 50)).await;
        let desk = fastrand::choice(&world.desks).expect("a desk");
        if let Some((name, upset)) = fastrand::choice(&upsets) {
            world.notebook.count(name);
            upset(world, desk);
        }
        if round == 3 {
            let warmed = desk.pipeline.warm().await;
            let _ = writeln!(world.notebook.open().printed, "{warmed:?}");
        }
    }
}
