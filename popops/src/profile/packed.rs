//! A per-tile figure as short text. The tiles of a chip repeat in rows and columns, and so do their figures.
//!
//! Words are parted by white space. `395` is one tile's value, `395*8` is eight tiles with that value, and `60@2` is
//! sixty tiles, each of which steps from the tile before it as the tile two places back did.

use std::collections::HashMap;
use std::fmt::Write;

use sim::PerTile;

/// A shorter echo saves nothing.
const SHORTEST_ECHO: usize = 3;
/// How many earlier places are tried for an echo.
const TRIES: usize = 16;

/// The words for `figure`, parted by spaces.
pub fn pack(figure: &PerTile) -> String {
    let mut text = String::new();
    if let [(tiles, value)] = figure.0[..] {
        return format!("{value}*{tiles}");
    }
    let values = Vec::from_iter(figure.iter());
    let rises = Vec::from_iter((0..values.len()).map(|tile| rise(&values, tile)));
    let mut seen = HashMap::<&[u64], Vec<usize>>::new();
    let mut at = 0;
    while at < values.len() {
        let same = values[at..].iter().take_while(|&&value| value == values[at]).count();
        let echo = |&from: &usize| {
            (rises[at..].iter().zip(&rises[from..]).take_while(|(a, b)| a == b).count(), from)
        };
        let earlier = rises.get(at..at + SHORTEST_ECHO).and_then(|start| seen.get(start));
        let (len, _) = match earlier.and_then(|places| places.iter().rev().take(TRIES).map(echo).max()) {
            Some((len, from)) if len > same => (len, write!(text, "{len}@{} ", at - from)),
            _ if same > 1 => (same, write!(text, "{}*{same} ", values[at])),
            _ => (1, write!(text, "{} ", values[at])),
        };
        // The middle of a long stretch is like its ends.
        for from in (at..at + len).filter(|from| from - at < TRIES || at + len - from <= TRIES) {
            if let Some(start) = rises.get(from..from + SHORTEST_ECHO) {
                seen.entry(start).or_default().push(from);
            }
        }
        at += len;
    }
    text.pop();
    text
}

/// The figure that `text` describes, or the word that makes no sense or passes `most_tiles`.
pub fn unpack(text: &str, most_tiles: usize) -> Result<PerTile, &str> {
    let mut values = Vec::new();
    for word in text.split_ascii_whitespace() {
        let room = most_tiles - values.len();
        let count = |digits: &str| digits.parse().ok().filter(|count| (1..=room).contains(count)).ok_or(word);
        if let Some((tiles, back)) = word.split_once('@') {
            let back: usize =
                back.parse().ok().filter(|back| (1..=values.len()).contains(back)).ok_or(word)?;
            for tile in values.len()..values.len() + count(tiles)? {
                values.push(rise(&values, tile - back).wrapping_add(values[tile - 1]));
            }
        } else {
            let (value, tiles) = word.split_once('*').unwrap_or((word, "1"));
            values.resize(values.len() + count(tiles)?, value.parse().or(Err(word))?);
        }
    }
    Ok(values.into_iter().collect())
}

fn rise(values: &[u64], tile: usize) -> u64 {
    values[tile].wrapping_sub(if tile == 0 { 0 } else { values[tile - 1] })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn runs_slopes_and_patterns_take_a_few_words() {
        let packed = |values: &mut dyn Iterator<Item = u64>| pack(&values.collect());
        assert_eq!(packed(&mut [7, 0, 0, 0].into_iter()), "7 0*3");
        assert_eq!(packed(&mut (2..1000).map(|tile| 8 * tile)), "16 24 996@1");
        assert_eq!(packed(&mut (0..1000).map(|tile| 104 + tile % 2)), "104 105 104 997@2");
    }

    #[test]
    fn nonsense_and_too_many_tiles_are_named() {
        for (text, word) in
            [("1 x", "x"), ("3@1", "3@1"), ("1 2@0", "2@0"), ("1*0", "1*0"), ("1*8 2", "2"), ("1 8@1", "8@1")]
        {
            assert_eq!(unpack(text, 8), Err(word));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn every_figure_comes_back(values in prop::collection::vec(prop_oneof![8 => 0..3u64, 1 => any::<u64>()], 0..200)) {
            let figure = PerTile::from_iter(values);
            let text = pack(&figure);
            prop_assert_eq!(unpack(&text, 200), Ok(figure));
        }
    }
}
