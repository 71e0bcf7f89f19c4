//! What moving data costs, and that it arrives.

use sim::StepKind::{Copy, Exchange, Sync};
use sim::{HostTensor, Program, Target, f16};

use crate::rig::{Rig, tiles, words_of};

/// The cycles of an exchange in which each sender's `words` go to each of its receivers.
fn cost(target: &Target, words: usize, messages: &[(usize, &[usize])]) -> u64 {
    let mut rig = Rig::new(target);
    let all = rig.words("all", &messages.iter().map(|message| message.0).collect::<Vec<_>>(), words);
    for (at, (_, receivers)) in messages.iter().enumerate() {
        let message = all.range(at * words..(at + 1) * words).unwrap();
        rig.send(&message.broadcast(receivers.len()).unwrap(), receivers);
    }
    rig.cycles().exchange
}

/// How many times over an exchange takes its message's length.
fn rounds(target: &Target, messages: &[(usize, &[usize])]) -> f64 {
    (cost(target, 4000, messages) - cost(target, 2000, messages)) as f64 / 2000.0
}

#[test]
fn latency_follows_position() {
    // The test vectors of ipu-stack, for the C600's 23 rows.
    for (from, to, cycles) in [(0, 1286, 59), (736, 100, 116), (1286, 1471, 59), (32, 0, 62)] {
        assert_eq!(cost(&Target::mk2(), 1, &[(from, &[to])]), cycles, "{from} to {to}");
    }
}

#[test]
fn a_tile_sends_and_hears_at_once_but_one_stream_each_way() {
    let mk2 = Target::mk2();
    assert_eq!(rounds(&mk2, &[(0, &[2])]), 1.0);
    assert_eq!(rounds(&mk2, &[(0, &[2]), (2, &[0])]), 1.0);
    assert_eq!(rounds(&mk2, &[(0, &[4]), (2, &[4])]), 2.0);
    assert_eq!(rounds(&mk2, &[(0, &[2]), (0, &[4])]), 2.0);
}

#[test]
fn multicast_is_free_and_paired_unless_a_neighbour_needs_its_wire() {
    let (mk2, listeners) = (Target::mk2(), tiles(2..100));
    assert_eq!(rounds(&Target { paired_exchange: false, ..mk2.clone() }, &[(0, &listeners)]), 1.0);
    assert_eq!(rounds(&mk2, &[(0, &listeners)]), 0.5);
    assert_eq!(rounds(&mk2, &[(0, &[2, 4]), (8, &[3, 10])]), 1.0);
    assert_eq!(rounds(&mk2, &[(0, &[2, 4]), (1, &[6, 8])]), 1.0);
}

#[test]
fn an_irregular_pattern_costs_more_than_its_busiest_tile() {
    // No tile hears more than two messages, but every two of the three share a receiver.
    let target = Target { paired_exchange: false, ..Target::mk2() };
    assert_eq!(rounds(&target, &[(0, &[10, 12]), (2, &[12, 14]), (4, &[14, 10])]), 3.0);
}

#[test]
fn adjacent_copies_share_an_exchange_unless_one_needs_the_other() {
    let mut rig = Rig::mk2();
    let x = rig.words("x", &[0, 1], 8);
    let first = rig.send(&x.range(0..8).unwrap(), &[2]);
    rig.send(&x.range(8..16).unwrap(), &[3]);
    assert_eq!(rig.kinds(), [Sync, Exchange]);
    let onward = rig.send(&first, &[4]);
    rig.output("onward", &onward);
    assert_eq!(rig.kinds(), [Sync, Exchange, Sync, Exchange]);
    assert_eq!(words_of(&rig.run(), "onward"), [0, 1, 2, 3, 4, 5, 6, 7]);
}

#[test]
fn a_copy_onto_its_own_source_reads_the_old_values() {
    let mut rig = Rig::mk2();
    let x = rig.words("x", &[0, 1, 2], 2);
    rig.program.push(Program::copy(&x.range(0..5).unwrap(), &x.range(1..6).unwrap()));
    rig.output("x", &x);
    assert_eq!(words_of(&rig.run(), "x"), [0, 0, 1, 2, 3, 4]);
}

#[test]
fn halves_that_split_a_word_are_staged() {
    let values: Vec<f16> = (0..16u8).map(f16::from).collect();
    for (start, kinds) in [(2, &[Sync, Exchange][..]), (3, &[Sync, Exchange, Copy])] {
        let mut rig = Rig::mk2();
        let x = rig.input("x", HostTensor::vector(&values), &[0]);
        let y = rig.send(&x.range(start..start + 8).unwrap(), &[2]);
        rig.output("y", &y);
        assert_eq!(rig.kinds(), kinds);
        assert_eq!(rig.run().outputs["y"], HostTensor::vector(&values[start..start + 8]));
    }
}

#[test]
fn a_copy_within_a_tile_is_compute_at_a_vector_a_cycle_if_aligned() {
    let copy = |start, words| {
        let mut rig = Rig::mk2();
        let x = rig.words("x", &[5], start + words);
        rig.send(&x.range(start..start + words).unwrap(), &[5]);
        assert_eq!(rig.kinds(), [Copy]);
        rig.cycles().compute
    };
    assert_eq!(copy(0, 2400) - copy(0, 1200), 600);
    assert_eq!(copy(1, 2400) - copy(1, 1200), 1200);
}

/// An all-to-all among the first `count` tiles.
fn all_to_all(target: &Target, count: usize, words: usize) -> u64 {
    let mut rig = Rig::new(target);
    let x = rig.words("x", &tiles(0..count), count * words).reshape(&[count, count, words]).unwrap();
    let y = rig.send(&x.transpose(&[1, 0, 2]).unwrap(), &tiles(0..count));
    rig.output("y", &y);
    let run = rig.run();
    assert_eq!(words_of(&run, "y")[words], (count * words) as u32);
    run.execution.cycles.exchange
}

#[test]
fn a_dense_pattern_costs_about_what_scheduling_it_would() {
    // 64 tiles send 4096 messages, the most that are scheduled one by one on this chip.
    let target = Target::mk2().with_tiles(256);
    for words in [1, 10, 100] {
        let (scheduled, dense) =
            (all_to_all(&target, 64, words) + words as u64, all_to_all(&target, 65, words));
        assert!(dense.abs_diff(scheduled) * 50 <= scheduled, "{words} words: {scheduled} and {dense}");
    }
}

#[test]
fn a_dense_pattern_across_chips_pays_for_packets_and_for_each_tiles_rate() {
    let two_chips = Target { chips: 2, tiles: 33, ..Target::mk2() };
    for (target, words) in [(two_chips.clone(), 1), (Target { link_tile_gb_per_s: 0.1, ..two_chips }, 256)] {
        let (scheduled, dense) = (all_to_all(&target, 64, words), all_to_all(&target, 65, words));
        // The scheduler packs messages of two lengths loosely, so it is above the bound that a pattern takes.
        assert!(
            dense * 10 >= scheduled * 6 && dense * 10 <= scheduled * 11,
            "{words} words: {scheduled} and {dense}"
        );
    }
}

#[test]
fn a_dense_multicast_crosses_to_a_chip_once() {
    let target = Target { chips: 2, ..Target::mk2().with_tiles(128) };
    let all_gather = |listeners: usize| {
        let mut rig = Rig::new(&target);
        let x = rig.words("x", &tiles(0..128), 64);
        rig.send(&x.broadcast(listeners).unwrap(), &tiles(128..128 + listeners));
        rig.cycles().exchange
    };
    // 32 listeners hear 4096 messages, the most that are scheduled one by one.
    let (scheduled, dense) = (all_gather(32), all_gather(128));
    assert!(dense * 2 >= scheduled && dense * 10 <= scheduled * 11, "{scheduled} and {dense}");
}

#[test]
fn a_multicast_does_not_cheapen_the_small_messages_beside_it() {
    let target = Target { chips: 2, ..Target::mk2().with_tiles(128) };
    let [alone, beside] = [false, true].map(|has_multicast| {
        let mut rig = Rig::new(&target);
        let x = rig.words("x", &tiles(0..128), 160).reshape(&[128, 160]).unwrap();
        rig.send(&x.slice(1, 0..128).unwrap().transpose(&[1, 0]).unwrap(), &tiles(128..256));
        if has_multicast {
            rig.send(&x.slice(1, 128..160).unwrap().broadcast(128).unwrap(), &tiles(128..256));
        }
        rig.cycles().exchange
    });
    assert!(alone < beside && beside < 2 * alone, "{alone} and {beside}");
}

#[test]
fn a_sync_costs_more_if_a_distant_tile_finishes_last() {
    let mk1 = Target::named("mk1").unwrap();
    let sync = |to| {
        let mut rig = Rig::new(&mk1);
        let x = rig.words("x", &[1], 1);
        rig.send(&x, &[to]);
        rig.cycles().sync
    };
    assert_eq!(sync(0), mk1.sync_cycles);
    assert_eq!(sync(36), mk1.sync_cycles + 18 * mk1.sync_row_cycles);
    assert_eq!(sync(3 * 76), mk1.sync_cycles + 3 * mk1.sync_column_cycles);
}

#[test]
fn links_add_latency_for_each_hop_and_are_shared() {
    let target = Target { chips: 8, clock_mhz: 1000.0, ..Target::mk2().with_tiles(16) };
    let hop = |chip: usize| cost(&target, 1, &[(0, &[16 * chip])]) as f64;
    assert_eq!(hop(6) - hop(2), 2.0 * target.link_hop_ns);
    assert!((hop(1) - hop(2) - target.link_card_ns).abs() <= 1.0);

    let spread = |chip: usize| {
        let receivers = tiles(16 * chip..16 * (chip + 1));
        rounds(&target, &receivers.chunks(1).enumerate().collect::<Vec<_>>())
    };
    let one_link = 16.0 * 4.0 / target.link_gb_per_s;
    assert!((spread(2) - one_link).abs() < 0.01 && (spread(1) - one_link / 2.0).abs() < 0.01);
}

#[test]
fn host_transfers_stand_outside_the_total() {
    let target = Target { clock_mhz: 1000.0, host_latency_us: 2.0, host_gb_per_s: 4.0, ..Target::mk2() };
    let mut rig = Rig::new(&target);
    let x = rig.words("x", &[0, 1], 500);
    rig.output("x", &x);
    assert_eq!((rig.cycles().total, rig.cycles().host), (0, 2 * (2000 + 1000)));
}
