//! NumPy's `.npz` format: a zip archive of `.npy` files.

use std::sync::Arc;

use zip::ZipArchive;

use super::zip_member::{ZipMember, corrupt};
use super::{OpenFile, Place, StoredTensor, npy};
use crate::Problem;

pub fn open(file: &Arc<OpenFile>) -> Result<Vec<StoredTensor>, Problem> {
    let mut archive = ZipArchive::new(file.reader()).map_err(corrupt)?;
    let mut tensors = Vec::new();
    for index in 0..archive.len() {
        let name =
            archive.name_for_index(index).transpose().map_err(corrupt)?.unwrap_or_default().into_owned();
        let Some(name) = name.strip_suffix(".npy").filter(|name| !is_from_macos(name)) else { continue };
        let entry = archive.by_index(index).map_err(corrupt)?;
        let (member, size) = (ZipMember::locate(&entry, file.len())?, entry.size());
        let place = |skip, len| Place::Zipped { file: file.clone(), member, skip, len };
        let tensor = npy::read_header(entry, size, file.path(), place);
        let tensor = tensor.map_err(|cause| corrupt(format!("member {name:?}: {cause}")))?;
        tensors.push(StoredTensor { name: name.to_owned(), ..tensor });
    }
    Ok(tensors)
}

/// macOS adds a member of attributes for each file, under a name with the same extension.
fn is_from_macos(name: &str) -> bool {
    name.split('/').any(|part| part == "__MACOSX" || part.starts_with("._"))
}
