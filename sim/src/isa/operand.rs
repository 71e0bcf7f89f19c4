//! The forms of operands.

/// The forms that one operand may take, as a set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    forms: u32,
    /// Further forms, for when the instruction's first operand is an aux register.
    after_aux: u32,
}

macro_rules! forms {
    ($($(#[$doc:meta])* $name:ident = $bit:literal,)*) => {
        $($(#[$doc])* pub const $name: Operand = Operand { forms: 1 << $bit, after_aux: 0 };)*
    };
}

forms! {
    /// A main register.
    M = 0,
    /// An aligned pair of main registers.
    MM = 1,
    /// An aux register.
    A = 2,
    /// An aligned pair of aux registers.
    AA = 3,
    /// The last three of four aligned aux registers.
    AAA = 4,
    /// Four aligned aux registers.
    AAAA = 5,
    /// An aux register's single in every lane, written with `:B`.
    B = 6,
    /// An aux register's low half in every lane, written with `:BL`.
    BL = 7,
    /// An aux register's high half in every lane, written with `:BU`.
    BU = 8,
    /// With a register: its first two lanes are the second and third operands of every lane.
    BOUNDS = 9,
    /// With a register: it is read, and then written.
    UPDATED = 10,
    /// With a register: one of several loads writes it.
    LOADED = 11,
    /// With a register: it is advanced by a stride, and is written with `+=`.
    STEPPED = 12,
    /// With a register: it is advanced by a fixed amount, and is written with `++`.
    BUMPED = 13,
    /// With a register: it is used and then loaded afresh, and is written with `@`.
    RELOADED = 14,
    /// With a register: its low bits are used up, and it is written with `>>`.
    SHIFTED = 15,
    /// An address in the code.
    LABEL = 16,
    /// An unsigned immediate of 4 bits.
    U4 = 18,
    /// An unsigned immediate of 6 bits.
    U6 = 19,
    /// An unsigned immediate of 8 bits.
    U8 = 20,
    /// An unsigned immediate of 12 bits.
    U12 = 21,
    /// An unsigned immediate of 16 bits.
    U16 = 22,
    /// An unsigned immediate of 20 bits.
    U20 = 23,
    /// A signed immediate of 8 bits.
    S8 = 24,
    /// A signed immediate of 16 bits.
    S16 = 25,
    /// An immediate that has only its top 12 bits.
    H12 = 26,
}

/// The marks that may follow a register, each with its text.
pub const MARKS: [(Operand, &str); 4] = [(STEPPED, "+="), (BUMPED, "++"), (RELOADED, "@"), (SHIFTED, ">>")];
/// The immediates that are a range of integers, each with its least and its greatest.
pub const RANGES: [(Operand, i32, i32); 9] = [
    (U4, 0, 15),
    (U6, 0, 63),
    (U8, 0, 0xff),
    (U12, 0, 0xfff),
    (U16, 0, 0xffff),
    (U20, 0, 0xf_ffff),
    (LABEL, 0, 0x1f_ffff),
    (S8, -0x80, 0x7f),
    (S16, -0x8000, 0x7fff),
];

impl Operand {
    /// The forms of both.
    pub const fn or(self, other: Self) -> Self {
        Self { forms: self.forms | other.forms, after_aux: self.after_aux | other.after_aux }
    }

    /// These forms, but only if the instruction's first operand is an aux register.
    pub const fn if_aux(self) -> Self {
        Self { forms: 0, after_aux: self.forms }
    }

    /// The forms that it has when the instruction's first operand is, or is not, an aux register.
    pub const fn given(self, aux: bool) -> Self {
        Self { forms: self.forms | if aux { self.after_aux } else { 0 }, after_aux: 0 }
    }

    /// Whether any form of `other` is one of these.
    pub const fn allows(self, other: Self) -> bool {
        self.forms & other.forms != 0
    }

    /// Whether `value` fits as an immediate.
    #[inline]
    pub const fn holds(self, value: u32) -> bool {
        let (mut at, mut fits) = (0, self.allows(H12) && value << 12 == 0);
        while at < RANGES.len() {
            let (form, least, greatest) = RANGES[at];
            fits |= self.allows(form) && least <= value as i32 && value as i32 <= greatest;
            at += 1;
        }
        fits
    }
}
