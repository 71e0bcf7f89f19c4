//! NumPy's `.npz` format: a zip archive of `.npy` files.

use std::io::BufReader;
use std::path::Path;

use zip::ZipArchive;

use super::mapped::open_regular;
use super::zip_member::{ZipMember, corrupt};
use super::{Data, Problem, StoredTensor, npy};

pub fn open(path: &Path) -> Result<Vec<StoredTensor>, Problem> {
    let (file, file_len) = open_regular(path)?;
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(corrupt)?;
    let mut tensors = Vec::new();
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(corrupt)?;
        let name = entry.name().map_err(corrupt)?.into_owned();
        let Some(name) = name.strip_suffix(".npy") else { continue };
        let (member, size) = (ZipMember::locate(&entry, file_len)?, entry.size());
        let tensor = npy::read_header(entry, size, path, |skip, len| Data::Zipped { member, skip, len });
        let tensor = tensor.map_err(|cause| corrupt(format!("member {name:?}: {cause}")))?;
        tensors.push(StoredTensor { name: name.to_owned(), ..tensor });
    }
    Ok(tensors)
}
