//! Keyword arguments, which are the command's flags.

use std::fmt::Display;
use std::num::NonZeroUsize;
use std::str::FromStr;

use formats::RunSettings;
use popops::Machine;
use popops::workload::Overrides;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt};

use crate::error::{Error, Result};

/// The keywords that have not been taken yet. One that is `None` counts as absent.
pub struct Keywords<'py>(Bound<'py, PyDict>);

impl<'py> Keywords<'py> {
    /// Lets `read` take keywords from `given`, and refuses any that it leaves.
    pub fn read<T>(given: &Bound<'py, PyDict>, read: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let left = Self(given.copy()?);
        let taken = read(&left)?;
        match left.0.keys().iter().next() {
            Some(name) => Err(PyTypeError::new_err(format!("unexpected keyword argument {name:?}")).into()),
            None => Ok(taken),
        }
    }

    pub fn take<T: FromPyObjectOwned<'py>>(&self, name: &str) -> Result<Option<T>> {
        let Some(value) = self.0.get_item(name)? else { return Ok(None) };
        self.0.del_item(name)?;
        let taken = value.extract::<Option<T>>().map_err(Into::<PyErr>::into);
        Ok(taken.map_err(|cause| Error::new_err(format!("{name}={value:?}: {}", cause.value(value.py()))))?)
    }

    /// A switch, which may be given as 0 or 1.
    pub fn flag(&self, name: &str) -> Result<bool> {
        match self.0.get_item(name)? {
            Some(value) if value.is_instance_of::<PyInt>() => Ok(self.take::<u8>(name)? != Some(0)),
            _ => Ok(self.take(name)?.unwrap_or(false)),
        }
    }

    /// A value that is spelled as on the command line.
    pub fn word<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        let parsed = self.take::<String>(name)?.map(|text| text.parse::<T>()).transpose();
        Ok(parsed.map_err(|cause| Error::new_err(format!("{name}: {cause}")))?)
    }

    pub fn machine(&self) -> Result<Machine> {
        Ok(Machine {
            target: self.take("target")?,
            tiles: self.take("tiles")?,
            chips: self.take("chips")?,
            set: self.take("set")?.unwrap_or_default(),
        })
    }

    pub fn overrides(&self) -> Result<Overrides> {
        Ok(Overrides {
            machine: self.machine()?,
            mapping: self.take("mapping")?,
            plan: self.take("plan")?,
            arithmetic: self.word("arithmetic")?,
            allow_oversize: self.flag("allow_oversize")?,
            distribution: self.word("distribution")?,
            seed: self.take("seed")?,
        })
    }

    pub fn threads(&self) -> Result<usize> {
        Ok(self.take::<NonZeroUsize>("threads")?.map_or(0, usize::from))
    }

    pub fn settings(&self) -> Result<RunSettings> {
        Ok(RunSettings {
            estimate: self.flag("estimate")?,
            explain: self.flag("explain")?,
            listings: self.flag("listings")?,
            threads: self.threads()?,
        })
    }
}
