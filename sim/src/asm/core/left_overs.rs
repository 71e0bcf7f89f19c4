//! What registers and memory hold before they are set.

/// What every place holds on a first run. As floats of either size it is large.
pub(super) const LEFT_OVER: u32 = 0x7b55_7b55;

/// What the places that were read without being set hold on a further run.
#[derive(Clone, Copy)]
pub(in crate::asm) enum LeftOvers {
    Zeros,
    /// Each has its own bits, which as floats of either size are far below zero.
    Distinct,
    /// Likewise, but any two compare the other way.
    Reversed,
}

impl LeftOvers {
    pub(in crate::asm) const ALL: [Self; 3] = [Self::Zeros, Self::Distinct, Self::Reversed];

    /// The bits of the place with this number, which is below 2^22.
    pub(super) fn at(self, place: u32) -> u32 {
        // An odd factor scatters the numbers and keeps them apart.
        let scattered = (place + 1).wrapping_mul(0x9e37_79b1);
        let own = match self {
            Self::Zeros => return 0,
            Self::Distinct => scattered,
            Self::Reversed => !scattered,
        };
        0xf000_f000 | (own >> 11 & 0x7ff) << 16 | own & 0x7ff
    }
}
