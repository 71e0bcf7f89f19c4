//! Vertices in the chip's own assembly. `docs/assembly.md` gives the language and the description.
//!
//! ```
//! use sim::asm::{Arguments, Assembly};
//!
//! let description = r#"(
//!     entry: "double",
//!     workers: one,
//!     state: [InOut(name: "x", dtype: f32, len: 1)],
//! )"#;
//! let source = "
//! double: ld32   $m0, $mvertex_base, $mzero, 0
//!         ld32   $a0, $m0, $mzero, 0
//!         f32add $a0, $a0, $a0
//!         st32   $a0, $m0, $mzero, 0
//!         exitz  $mzero
//! ";
//! let run = Assembly::from_text(description, source)?.run(&Arguments::default().input("x", &[1.5f32]))?;
//! assert_eq!((run.output::<f32>("x"), run.cycles), (&[3.0][..], 30));
//! # Ok::<(), sim::asm::Error>(())
//! ```

mod arguments;
mod assembler;
mod core;
mod description;
mod error;
mod image;
pub mod limits;
mod listing;
mod run;
mod scalar;
mod source;
mod vertex;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub use self::core::{Trace, Traced};
pub use arguments::Arguments;
use description::Description;
pub use description::Role;
pub use error::{Error, Fault, FieldProblem, Place, Problem};
pub use listing::{Line, Listing};
pub use run::Run;
pub use scalar::{Number, Scalar};
use source::Source;

/// An assembled vertex. It can [`run`](Self::run) by itself, and is a [`Vertex`](crate::Vertex) too. Clones share its code.
#[derive(Clone)]
pub struct Assembly {
    built: Arc<Built>,
    values: BTreeMap<String, Number>,
}

struct Built {
    /// Tells it from every other.
    number: u64,
    name: &'static str,
    description: Description,
    program: core::Program,
    /// Each file that has some of the instructions, as the user wrote it.
    texts: BTreeMap<Arc<str>, String>,
    files: Vec<PathBuf>,
}

/// Something that a vertex takes or gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Port<'a> {
    pub name: &'a str,
    pub role: Role,
    pub scalar: Scalar,
    /// The elements that it must have.
    pub len: Option<usize>,
    /// The field that it is as long as, and how many more elements it has.
    pub like: Option<(&'a str, usize)>,
    /// The boundary on which it must start.
    pub alignment: usize,
    pub is_list: bool,
}

impl Assembly {
    /// Assembles the vertex that the RON file at `path` describes.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let (path, name) = (path.as_ref(), path.as_ref().display().to_string());
        let description = Description::parse(&source::read(path)?, &name)?;
        let beside =
            |files: &[PathBuf]| Vec::from_iter(files.iter().map(|file| path.with_file_name("").join(file)));
        let (mut files, includes) = (beside(&description.source), beside(&description.includes));
        if files.is_empty() {
            return Err(Error::Description { path: name, cause: " `source` must name a file".to_owned() });
        }
        let sources = files.iter().map(|file| Source::load(file, &includes, &description.defines));
        let sources = sources.collect::<Result<_, _>>()?;
        files.push(path.to_owned());
        Self::build(description, sources, files)
    }

    /// Assembles `source`, which is not preprocessed, in place of any files that `description` names.
    pub fn from_text(description: &str, source: &str) -> Result<Self, Error> {
        Self::build(
            Description::parse(description, "description")?,
            vec![Source::plain("source", source)],
            Vec::new(),
        )
    }

    fn build(description: Description, mut sources: Vec<Source>, files: Vec<PathBuf>) -> Result<Self, Error> {
        let stack = format!(
            ".weak {0}; .set {0}, {1}",
            "__worker_stack_max_growth_plus_one",
            u32::from(description.stack) + 1
        );
        sources.extend([
            Source::plain("runtime.s", include_str!("sdk/runtime.s")),
            Source::plain("stack.s", &stack),
        ]);
        let program = assembler::assemble(&sources, &description.entry)?;
        let mut texts = BTreeMap::new();
        for Place { file, .. } in program.places.iter().flatten().map(Arc::as_ref) {
            let plain = sources.iter().find(|source| !source.is_preprocessed && *source.name == **file);
            let text = || {
                plain.map_or_else(
                    || source::read(Path::new(&**file)).unwrap_or_default(),
                    |plain| plain.text.clone(),
                )
            };
            texts.entry(file.clone()).or_insert_with(text);
        }
        static BUILT: AtomicU64 = AtomicU64::new(0);
        let name =
            description.name.as_deref().unwrap_or(description.entry.trim_start_matches("__runCodelet_"));
        let (number, name) = (BUILT.fetch_add(1, Ordering::Relaxed), vertex::lasting(name));
        Ok(Self {
            built: Built { number, name, description, program, texts, files }.into(),
            values: BTreeMap::new(),
        })
    }

    /// The same vertex with a `Value` set.
    pub fn with_value(mut self, name: &str, number: impl Into<Number>) -> Result<Self, Error> {
        let (value, number) =
            (self.built.description.values().find(|value| value.name == name), number.into());
        let value = value.ok_or(FieldProblem::Unknown("Value"));
        value.and_then(|value| value.dtype.encode(number)).map_err(|problem| problem.of(name))?;
        self.values.insert(name.to_owned(), number);
        Ok(self)
    }

    /// The values that have no default and have not been set. In a graph they are parameters.
    pub fn open_values(&self) -> impl Iterator<Item = &str> {
        self.parameters().map(|value| &*value.name)
    }

    /// Its name in profiles: the description's, or else its entry's.
    pub fn name(&self) -> &'static str {
        self.built.name
    }

    /// Its description and its sources, but not what they include.
    pub fn files(&self) -> &[PathBuf] {
        &self.built.files
    }

    /// Its fields, and then its values. An `Input` whose description gives its `values` is left out.
    pub fn ports(&self) -> Vec<Port<'_>> {
        let description = &self.built.description;
        let fields = description.arrays().filter(|(_, array)| array.values.is_none()).map(|(role, array)| {
            let (len, like) = description.size_of(array);
            Port {
                name: &array.name,
                role,
                scalar: array.dtype,
                len,
                like,
                alignment: array.alignment() as usize,
                is_list: array.list.is_some(),
            }
        });
        let values = description.values().map(|value| Port {
            name: &value.name,
            role: Role::Value,
            scalar: value.dtype,
            len: Some(1),
            like: None,
            alignment: 1,
            is_list: false,
        });
        fields.chain(values).collect()
    }
}

/// Refuses a machine whose tile is not the one that the instruction set describes.
pub fn check_target(target: &crate::Target) -> Result<(), Error> {
    let is_mk2 = (target.workers, target.slot_cycles(), target.data_path_bytes)
        == (core::WORKERS, core::WORKERS as u64, 8);
    if is_mk2 && target.tile_bytes == u64::from(core::END - core::BASE) {
        Ok(())
    } else {
        Err(Error::OtherTile)
    }
}

impl std::fmt::Debug for Assembly {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Assembly").field(&self.name()).finish()
    }
}
