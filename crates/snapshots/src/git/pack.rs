//! Reading blobs from one of git's packs.

use std::path::Path;

use gix_hash::{Kind, ObjectId};
use gix_pack::data::decode::header::ResolvedBase;
use gix_pack::{Bundle, cache, data, index};
use gix_zlib::Inflate;

use crate::log::Id;

pub(crate) struct Pack(Bundle);

impl Pack {
    pub(crate) fn open(index: &Path, data: &Path) -> Option<Self> {
        let (index, pack) =
            (index::File::at(index, Kind::Sha1).ok()?, data::File::at(data, Kind::Sha1).ok()?);
        (index.pack_checksum() == pack.checksum()).then_some(Self(Bundle { pack, index }))
    }

    pub(crate) fn blob(&self, id: Id) -> Option<Vec<u8>> {
        let (id, mut buffer) = (ObjectId::from(id.0), Vec::new());
        let (blob, _) =
            self.0.find(&id, &mut buffer, &mut Inflate::default(), &mut cache::Never).ok()??;
        Some(blob.data.to_vec())
    }

    /// The size of an object, if the pack has it and all that it is built from.
    pub(crate) fn size_of(&self, id: &gix_hash::oid) -> Option<u64> {
        let Bundle { pack, index } = &self.0;
        let entry =
            |id: &gix_hash::oid| pack.entry(index.pack_offset_at_index(index.lookup(id)?)).ok();
        let object = entry(id)?;
        if object.header.is_base() {
            return Some(object.decompressed_size);
        }
        let header = pack.decode_header(object, &mut Inflate::default(), &|id| {
            Ok(entry(id).map(ResolvedBase::InPack))
        });
        Some(header.ok()?.object_size)
    }
}
