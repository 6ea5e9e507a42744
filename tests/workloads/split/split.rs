//! As split.c.
use std::{env, hint::black_box, thread, time::Duration};

fn compute(rounds: u32) {
    black_box((0..rounds).fold(black_box(3u64), |value, _| value.wrapping_mul(value) ^ 1));
}

fn rest(rounds: u32) {
    thread::sleep(Duration::from_nanos(rounds.into()));
}

fn heavy(spend: fn(u32), unit: u32) {
    spend(7 * unit);
}

fn light(spend: fn(u32), unit: u32) {
    spend(3 * unit);
}

fn main() {
    let sleeps = env::args().any(|argument| argument == "wall");
    let spend = if sleeps { rest } else { compute };
    println!("started");
    for serial in 0u32.. {
        let unit = 3_000_000 + serial.wrapping_mul(2_654_435_761) % 6_000_000;
        heavy(spend, unit);
        light(spend, unit);
    }
}
