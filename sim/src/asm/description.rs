//! What assembly does not say about itself: its entry, its workers and its state.

use std::path::PathBuf;

use ron::extensions::Extensions;
use serde::Deserialize;

use super::core::{BASE, END, INTERLEAVED};
use super::{Error, FieldProblem, Number, Scalar, limits};

/// Nothing longer can be in a tile.
pub(super) const LONGEST: usize = (END - BASE) as usize;

#[derive(Deserialize)]
#[serde(rename = "Vertex", deny_unknown_fields)]
pub(super) struct Description {
    pub(super) name: Option<String>,
    #[serde(default, deserialize_with = "one_or_many")]
    pub(super) source: Vec<PathBuf>,
    #[serde(default)]
    pub(super) includes: Vec<PathBuf>,
    #[serde(default)]
    pub(super) defines: Vec<String>,
    pub(super) entry: String,
    pub(super) workers: Workers,
    #[serde(default)]
    pub(super) state: Vec<Member>,
    #[serde(default = "usual_stack")]
    pub(super) stack: u16,
    #[serde(default)]
    pub(super) fp_ctl: u32,
    #[serde(default = "usual_slots")]
    pub(super) max_slots: u64,
}

fn usual_stack() -> u16 {
    512
}

fn usual_slots() -> u64 {
    limits::SLOTS
}

fn one_or_many<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<PathBuf>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "`source` must be a file's name, or a list of them")]
    enum Files {
        One(PathBuf),
        Many(Vec<PathBuf>),
    }
    Ok(match Files::deserialize(deserializer)? {
        Files::One(file) => vec![file],
        Files::Many(files) => files,
    })
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Workers {
    One,
    All,
}

/// A member of the C struct that is the vertex's state.
#[derive(Deserialize)]
pub(super) enum Member {
    Input(Array),
    Output(Array),
    InOut(Array),
    Scratch(Array),
    Length(Count),
    Regions(Count),
    Value(Value),
}

/// How a pointer is held.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Layout {
    #[default]
    OnePtr,
    Span,
    ShortSpan,
    ScaledPtr128,
    DeltaNElements,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Array {
    pub(super) name: String,
    pub(super) dtype: Scalar,
    #[serde(default)]
    pub(super) layout: Layout,
    /// For a list of regions, the layout of the pointer to their pointers.
    pub(super) list: Option<Layout>,
    pub(super) regions: Option<usize>,
    align: Option<u32>,
    pub(super) len: Option<usize>,
    pub(super) like: Option<String>,
    #[serde(default)]
    pub(super) plus: u16,
    pub(super) values: Option<Vec<Number>>,
    pub(super) at: Option<u32>,
    #[serde(default)]
    pub(super) interleaved: bool,
    #[serde(default)]
    pub(super) own_bank: bool,
}

/// A field's elements or regions, divided by `per` and rounded up, with `plus` added.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Count {
    pub(super) of: String,
    pub(super) dtype: Scalar,
    pub(super) per: Option<std::num::NonZeroUsize>,
    #[serde(default)]
    pub(super) plus: i32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Value {
    pub(super) name: String,
    pub(super) dtype: Scalar,
    pub(super) default: Option<Number>,
}

/// What a vertex does with something that it is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Role {
    Input,
    Output,
    InOut,
    Scratch,
    Value,
}

impl Role {
    /// Whether it takes a tensor.
    pub fn reads(self) -> bool {
        matches!(self, Self::Input | Self::InOut)
    }

    /// Whether it gives one.
    pub fn writes(self) -> bool {
        matches!(self, Self::Output | Self::InOut)
    }
}

impl Member {
    pub(super) fn array(&self) -> Option<(Role, &Array)> {
        match self {
            Self::Input(array) => Some((Role::Input, array)),
            Self::Output(array) => Some((Role::Output, array)),
            Self::InOut(array) => Some((Role::InOut, array)),
            Self::Scratch(array) => Some((Role::Scratch, array)),
            Self::Length(_) | Self::Regions(_) | Self::Value(_) => None,
        }
    }
}

impl Array {
    /// The boundary on which it, or each of its regions, must start.
    pub(super) fn alignment(&self) -> u32 {
        let least = if self.layout == Layout::ScaledPtr128 { 16 } else { self.dtype.bytes() as u32 };
        self.align.unwrap_or(1).max(least)
    }

    fn check(&self, role: Role, description: &Description) -> Result<(), &'static str> {
        let require = |holds: bool, rule| if holds { Ok(()) } else { Err(rule) };
        let sizes = [self.len.is_some(), self.like.is_some(), self.values.is_some()]
            .into_iter()
            .filter(|given| *given)
            .count();
        let model = |name| description.arrays().find(|(_, other)| other.name == name && other.like.is_none());
        require(
            self.align.is_none_or(|align| align.is_power_of_two() && align <= 1 << 15),
            "`align` must be a power of two, up to 32768",
        )?;
        require(sizes <= 1, "it may have only one of `len`, `like` and `values`")?;
        require(sizes == 1 || role != Role::Scratch, "scratch needs `len` or `like`")?;
        require(self.len.is_none_or(|len| len <= LONGEST), "its `len` is more than a tile holds")?;
        require(
            self.like.as_deref().is_none_or(|name| model(name).is_some()),
            "`like` must name a field that has no `like` itself",
        )?;
        require(self.plus == 0 || self.like.is_some(), "`plus` needs `like`")?;
        require(self.values.is_none() || role == Role::Input, "only an Input can have `values`")?;
        require(self.layout != Layout::DeltaNElements, "delta_n_elements is a layout for `list`")?;
        require(
            self.regions.is_none_or(|count| self.list.is_some() && (1..LONGEST).contains(&count)),
            "`regions` needs `list`, and must be at least 1 and fit in a tile",
        )?;
        let least = if self.interleaved { INTERLEAVED } else { BASE };
        require(
            self.at.is_none_or(|at| (least..END).contains(&at) && at % self.alignment() == 0),
            "`at` must be an aligned address in the tile, and from 0x80000 if it is interleaved",
        )
    }
}

impl Description {
    pub(super) fn parse(text: &str, path: &str) -> Result<Self, Error> {
        let options = ron::Options::default()
            .with_default_extension(Extensions::IMPLICIT_SOME | Extensions::UNWRAP_VARIANT_NEWTYPES);
        let refuse = |cause: String| Error::Description { path: path.to_owned(), cause };
        let description: Self = options
            .from_str(text)
            .map_err(|error| refuse(format!("{}: {}", error.span.start, error.code)))?;
        if description.state.len() > limits::MEMBERS {
            return Err(refuse(format!(" the state is past the limit of {} members", limits::MEMBERS)));
        }
        description.check().map(|()| description)
    }

    fn check(&self) -> Result<(), Error> {
        let names: Vec<_> = self
            .arrays()
            .map(|(_, array)| &array.name)
            .chain(self.values().map(|value| &value.name))
            .collect();
        for (position, name) in names.iter().enumerate() {
            if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || c == '_') {
                return Err(FieldProblem::Declaration("a name is made of letters, digits and `_`").of(name));
            } else if names[..position].contains(name) {
                return Err(FieldProblem::Declaration("it is declared twice").of(name));
            }
        }
        for member in &self.state {
            if let Some((role, array)) = member.array() {
                array.check(role, self).map_err(|rule| FieldProblem::Declaration(rule).of(&array.name))?;
            } else if let Member::Length(count) | Member::Regions(count) = member {
                self.position(&count.of).ok_or_else(|| FieldProblem::Unknown("field").of(&count.of))?;
            }
        }
        Ok(())
    }

    pub(super) fn arrays(&self) -> impl Iterator<Item = (Role, &Array)> {
        self.state.iter().filter_map(Member::array)
    }

    /// Which of the arrays has this name.
    pub(super) fn position(&self, name: &str) -> Option<usize> {
        self.arrays().position(|(_, array)| array.name == name)
    }

    /// An array's length if the description fixes it, or else the field that it follows and by how much.
    pub(super) fn size_of<'a>(&'a self, array: &'a Array) -> (Option<usize>, Option<(&'a str, usize)>) {
        let fixed = |array: &Array| array.len.or(array.values.as_ref().map(Vec::len));
        let plus = usize::from(array.plus);
        match self.arrays().find(|(_, other)| array.like.as_ref() == Some(&other.name)) {
            None => (fixed(array), None),
            Some((_, model)) => {
                fixed(model).map_or((None, Some((&model.name, plus))), |len| (Some(len + plus), None))
            }
        }
    }

    pub(super) fn values(&self) -> impl Iterator<Item = &Value> {
        self.state
            .iter()
            .filter_map(|member| if let Member::Value(value) = member { Some(value) } else { None })
    }
}
