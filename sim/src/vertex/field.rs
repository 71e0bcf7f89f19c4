//! What a vertex declares about its fields.

use std::fmt;

use crate::DType;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Input,
    Regions,
    Output,
    InOut,
    Scratch,
    Parameter,
}

impl Role {
    pub(crate) fn reads(self) -> bool {
        matches!(self, Self::Input | Self::Regions | Self::InOut)
    }

    pub(crate) fn writes(self) -> bool {
        matches!(self, Self::Output | Self::InOut)
    }

    pub(crate) fn noun(self) -> &'static str {
        ["input", "list of regions", "output", "in-out", "scratch", "parameter"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Length {
    Any,
    Exactly(usize),
    Like(&'static str, usize),
}

/// One field of a [`Vertex`](crate::Vertex).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub(crate) name: &'static str,
    pub(crate) role: Role,
    pub(crate) dtype: DType,
    pub(crate) length: Length,
    pub(crate) aligned: bool,
    pub(crate) interleaved: bool,
    pub(crate) random: bool,
    pub(crate) longest_region: usize,
}

impl Field {
    fn new(name: &'static str, role: Role, dtype: DType) -> Self {
        Self {
            name,
            role,
            dtype,
            length: Length::Any,
            aligned: false,
            interleaved: false,
            random: dtype.is_float(),
            longest_region: usize::MAX,
        }
    }

    /// Contiguous elements to read. If the tensor is elsewhere or in pieces, the compiler brings it.
    pub fn input(name: &'static str, dtype: DType) -> Self {
        Self::new(name, Role::Input, dtype)
    }

    /// Elements to read where they lie, as a list of the tensor's contiguous regions.
    pub fn regions(name: &'static str, dtype: DType) -> Self {
        Self::new(name, Role::Regions, dtype)
    }

    /// Contiguous elements, every one of which the vertex must write.
    pub fn output(name: &'static str, dtype: DType) -> Self {
        Self::new(name, Role::Output, dtype)
    }

    /// Contiguous elements to read and write.
    pub fn in_out(name: &'static str, dtype: DType) -> Self {
        Self::new(name, Role::InOut, dtype)
    }

    /// Aligned working memory that lasts while the vertex runs. It is not connected.
    pub fn scratch(name: &'static str, dtype: DType, len: usize) -> Self {
        Self::new(name, Role::Scratch, dtype).len(len).aligned()
    }

    /// A word of vertex state, such as an offset, that differs from vertex to vertex. Estimates treat
    /// vertices that differ only in parameters as one.
    pub fn parameter(name: &'static str) -> Self {
        Self::new(name, Role::Parameter, DType::U32)
    }

    /// A [`parameter`](Self::parameter) that is an `f16` or an `f32`.
    pub fn float_parameter(name: &'static str, dtype: DType) -> Self {
        Self::new(name, Role::Parameter, dtype)
    }

    /// Requires exactly `len` elements.
    pub fn len(self, len: usize) -> Self {
        Self { length: Length::Exactly(len), ..self }
    }

    /// Requires `extra` more elements than field `other` has.
    pub fn len_of(self, other: &'static str, extra: usize) -> Self {
        Self { length: Length::Like(other, extra), ..self }
    }

    /// Requires a start on a vector boundary. The compiler copies a tensor that has none.
    pub fn aligned(self) -> Self {
        Self { aligned: true, ..self }
    }

    /// Requires interleaved memory and a start on a boundary of two vectors, for [wide](crate::Span::wide) loads.
    /// The compiler places the variable there, and refuses the program if that memory runs out.
    pub fn interleaved(self) -> Self {
        Self { interleaved: true, ..self.aligned() }
    }

    /// Has estimates fill this integer field with random values. Otherwise they use zeros, which are
    /// safe as indices. Floats are always drawn from N(0, 1), and constants keep their values.
    pub fn random(self) -> Self {
        Self { random: true, ..self }
    }

    /// Has the compiler cut any region of a [list](Self::regions) into pieces of at most `len` elements.
    pub fn longest_region(self, len: usize) -> Self {
        Self { longest_region: len.max(1), ..self }
    }

    /// The same literal is nearly always at the same address, which saves comparing the text.
    #[inline]
    pub(crate) fn is_named(&self, name: &str) -> bool {
        self.name.len() == name.len() && (std::ptr::eq(self.name, name) || self.name == name)
    }

    /// The field's name.
    pub fn name(&self) -> &'static str {
        self.name
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} of {}", self.name, self.role.noun(), self.dtype)?;
        match self.length {
            Length::Any => {}
            Length::Exactly(len) => write!(f, ", {len} long")?,
            Length::Like(other, 0) => write!(f, ", as long as {other}")?,
            Length::Like(other, extra) => write!(f, ", {extra} longer than {other}")?,
        }
        f.write_str(if self.interleaved {
            ", interleaved"
        } else if self.aligned {
            ", aligned"
        } else {
            ""
        })
    }
}

/// What a vertex can tell about a field without reading it.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    /// Elements; 0 for a parameter.
    pub(crate) len: usize,
    /// Bytes from a vector boundary to the field, in tile memory.
    pub(crate) misalignment: usize,
    pub(crate) regions: Vec<RegionRun>,
}

/// Equal, evenly spaced regions in tile memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RegionRun {
    pub(crate) count: usize,
    /// Elements in each.
    pub(crate) len: usize,
    /// Bytes from a vector boundary to the first.
    pub(crate) misalignment: usize,
    /// Bytes from each to the next, modulo the vector width.
    pub(crate) pitch: usize,
}
